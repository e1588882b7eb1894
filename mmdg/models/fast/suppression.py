"""Non-maximum suppression that stops once it has enough boxes."""

import torch
from torch import Tensor
from torchvision.ops import nms

_FEWEST_ON_CPU, _FEWEST_ON_GPU = 256, 2**14  # boxes at a time. A GPU waits once for each call.


def best_boxes(
    boxes: Tensor, scores: Tensor, groups: Tensor, usable: Tensor, iou: float, most: int
) -> list[Tensor]:
    """For each image, the indices of the ``most`` best boxes that survive NMS within their ``groups`` (N,).

    ``boxes`` are (B, N, 4), and ``scores`` and ``usable`` (B, N).
    """
    scores, order = scores.masked_fill(~usable, -torch.inf).sort(dim=1, descending=True, stable=True)
    boxes = boxes.masked_fill(~usable[..., None], 0)
    apart = boxes + groups[:, None] * (boxes.amax(dim=(1, 2), keepdim=True) + 1)
    apart = apart.gather(1, order[..., None].expand_as(apart))
    return [
        order[image][_survivors(apart[image, :count], scores[image, :count], iou, most)]
        for image, count in enumerate(usable.sum(dim=1).tolist())
    ]


def _survivors(boxes: Tensor, scores: Tensor, iou: float, most: int) -> Tensor:
    """Of boxes in order of score. Only a better box that has survived can suppress one."""
    every = torch.arange(len(boxes), device=boxes.device)
    kept = every[:0]
    for more in every.split(max(3 * most // 2, _FEWEST_ON_CPU if boxes.is_cpu else _FEWEST_ON_GPU)):
        kept = torch.cat([kept, more])
        kept = kept[nms(boxes[kept], scores[kept], iou)]
        if len(kept) >= most:
            break
    return kept[:most]
