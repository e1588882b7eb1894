"""Cityscapes and Foggy Cityscapes, with boxes taken from the instance masks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmdet.registry import DATASETS
from scipy import ndimage

from mmdg.datasets.cache import scan_files
from mmdg.datasets.dataset import DomainDataset, check_choice
from mmdg.datasets.images import list_files, open_image
from mmdg.datasets.record import Box, Listing, Record
from mmdg.errors import MmdgError

from .download import require

_LABELS = {24: "person", 25: "rider", 26: "car", 27: "truck", 28: "bus", 31: "train", 32: "motor", 33: "bike"}
_SCENES = {"train": 2975, "val": 500, "test": 1525}
_SITE = "from https://www.cityscapes-dataset.com/downloads/ (it needs an account)"


@DATASETS.register_module()
class CityscapesDomain(DomainDataset):
    """One split of Cityscapes.

    Args:
        root: The folder that holds ``gtFine`` and ``leftImg8bit`` or ``leftImg8bit_foggy``.
        split: "train", "val" or "test".
        fog: None for clear images, or one or more of the levels 0.005, 0.01 and 0.02.
        groups: Whether a region of objects that were not told apart is a box ("keep") or a crowd ("ignore").
    """

    synonyms: ClassVar[Mapping[str, Sequence[str]]] = dict(
        motor=("motorcycle", "motorbike"), bike=("bicycle",)
    )

    def __init__(
        self,
        root: str | Path,
        split: str,
        fog: float | Sequence[float] | None = None,
        groups: str = "keep",
        **common: Any,
    ) -> None:
        levels: list = list(fog) if isinstance(fog, list | tuple) and fog else [] if fog is None else [fog]
        for level in levels:
            check_choice("fog", level, (0.005, 0.01, 0.02))
        check_choice("split", split, list(_SCENES))
        check_choice("groups", groups, ("keep", "ignore"))
        self.split, self.fog, self.groups = split, sorted(set(levels)), groups
        fog_name = self.fog[0] if len(self.fog) == 1 else "+".join(map(str, self.fog)) or "none"
        protocol: dict = dict(split=split, fog=fog_name, groups=groups)
        super().__init__(root, protocol, _SCENES[split] * max(1, len(self.fog)), **common)

    def read(self) -> Listing:
        folder, images = self._images()
        records = self._records(folder, images) if self.labelled else [Record(path) for path in images]
        return Listing(self.location, records, list(_LABELS.values()))

    def _images(self) -> tuple[Path, list[Path]]:
        foggy = "_foggy" if self.fog else ""
        download = f"leftImg8bit_trainvaltest{foggy}.zip and gtFine_trainvaltest.zip {_SITE}"
        folder = require(self.location / f"leftImg8bit{foggy}" / self.split, download)
        endings = tuple(f"_leftImg8bit_foggy_beta_{level}.png" for level in self.fog) or ("_leftImg8bit.png",)
        images = list_files(folder, tuple(ending.lower() for ending in endings))
        for ending in endings:
            if not any(image.name.endswith(ending) for image in images):
                raise MmdgError(f"{folder}: no image ends in {ending}. Download {download}, and unpack them.")
        return folder, images

    def _records(self, folder: Path, images: list[Path]) -> list[Record]:
        download = f"gtFine_trainvaltest.zip {_SITE}"
        labels = require(self.location / "gtFine" / self.split, download)
        scenes = [image.relative_to(folder).as_posix().rpartition("_leftImg8bit")[0] for image in images]
        masks = [require(labels / f"{scene}_gtFine_instanceIds.png", download) for scene in scenes]
        scans = scan_files("cityscapes1", labels, masks, _scan_mask)
        return [
            Record(image, [self._box(*region) for region in regions], mask, (width, height))
            for image, mask, (width, height, regions) in zip(images, masks, scans, strict=True)
        ]

    def _box(self, label: int, group: bool, x1: int, y1: int, x2: int, y2: int) -> Box:
        corners = float(x1), float(y1), float(x2), float(y2)
        return Box(_LABELS[label], corners, crowd=group and self.groups == "ignore")


def _scan_mask(path: Path) -> list:
    """The mask's width, height and regions. An id is label * 1000 + n, or the bare label for a group."""
    with open_image(path) as image:
        ids = np.asarray(image)
        if ids.ndim != 2 or ids.dtype.kind not in "iu" or ids.max() > 0xFFFF:
            raise ValueError("it is not a mask of instance ids")
    regions = []
    for value, extent in enumerate(ndimage.find_objects(ids), 1):
        label = value // 1000 or value
        if extent and label in _LABELS:
            rows, columns = extent
            regions.append([label, value < 1000, columns.start, rows.start, columns.stop, rows.stop])
    return [ids.shape[1], ids.shape[0], regions]
