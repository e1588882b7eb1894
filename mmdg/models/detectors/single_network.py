"""One detector, trained against a domain classifier: MAD and its baselines."""

from collections.abc import Mapping
from typing import Any

from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor

from .base import DetectorWrapper, domain_of
from .batch import encode
from .families import instance_channels


@MODELS.register_module()
class SingleNetworkDetector(DetectorWrapper):
    """The detection loss on every image, plus the losses of ``adversary`` (MAD, Eq. 10), if there is one."""

    def __init__(
        self, detector: Mapping[str, Any], adversary: Mapping[str, Any] | None = None, stride: int = 16
    ) -> None:
        super().__init__(detector, stride)
        self.adversary = self._build_adversary(adversary, instance_channels=instance_channels(self.detector))
        self.has_idle_modules = self.adversary is not None and not self.adversary.weights["dc"]

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict[str, Any]:
        batch = encode(self.detector, batch_inputs, batch_data_samples)
        losses, instances = self._detection_loss(batch)
        if self.adversary is not None:
            domains = [domain_of(sample) for sample in batch_data_samples]
            losses |= self.adversary(batch.image_features(self.level, self.stride), instances, domains)
        return losses
