"""Earlier generated images, which keep a discriminator from forgetting."""

import torch
from torch import Tensor, nn


class HistoryPool(nn.Module):
    """Stores images until it is full; then swaps each new one for a stored one with probability 1/2.

    The state is in buffers, so checkpoints hold it. Choices are tensors, so the host never waits for them.
    """

    images: Tensor
    count: Tensor

    def __init__(self, size: int, side: int) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, 3, side, side))
        self.register_buffer("count", torch.zeros(1, dtype=torch.long))

    def forward(self, images: Tensor) -> Tensor:
        """The (N, 3, side, side) images to show the discriminator in place of these, detached."""
        images = images.detach().to(self.images.dtype)
        if len(self.images) == 0:
            return images
        return torch.cat([self._exchange(image) for image in images.split(1)])

    def _exchange(self, image: Tensor) -> Tensor:
        filling = self.count < len(self.images)
        swap = ~filling & (torch.rand(1, device=image.device) < 0.5)
        slot = torch.where(filling, self.count, torch.randint_like(self.count, len(self.images)))
        stored = self.images.index_select(0, slot)
        self.images.index_copy_(0, slot, torch.where(filling | swap, image, stored))
        self.count += filling
        return torch.where(swap, stored, image)
