"""Images without labels."""

from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS

from mmdg.datasets.dataset import DomainDataset
from mmdg.datasets.images import list_images
from mmdg.datasets.record import Listing, Record
from mmdg.errors import MmdgError


@DATASETS.register_module()
class ImageFolderDomain(DomainDataset):
    """Every image below ``root``, at any depth."""

    def __init__(self, root: str | Path, labelled: bool = False, **common: Any) -> None:
        if labelled:
            raise MmdgError(f"{root}: a bare folder has no labels. Use CocoDomain, VocDomain or YoloDomain.")
        super().__init__(root, labelled=False, **common)

    def read(self) -> Listing:
        return Listing(self.location, [Record(path) for path in list_images(self.location)])
