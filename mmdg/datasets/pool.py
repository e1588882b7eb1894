"""Several data sets as one domain."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import DATASETS

from ..errors import MmdgError
from ..settings import Settings
from .counts import Counts
from .dataset import DomainDataset
from .translations import use_translations


@DATASETS.register_module()
class PooledDomain(DomainDataset):
    """The images of ``parts``, which are readers' configs. Each is read with this one's ``classes``.

    An image that several parts list comes once, and those whose paths are in ``without`` are left out.
    """

    def __init__(self, parts: Sequence[Settings], without: Sequence[str] = (), **common: Any) -> None:
        self.parts, self.without = parts, set(without)
        super().__init__(f"{len(parts)} parts", **common)

    def load_data_list(self) -> list[dict]:
        if self.labelled and self._classes is None:
            raise MmdgError("PooledDomain needs `classes`, so that its parts number them alike.")
        self.counts, scored = Counts(), set()
        infos: dict[str, dict] = {}
        for number, settings in enumerate(self.parts):
            part = DATASETS.build(dict(settings, classes=self._classes, labelled=self.labelled))
            scored.update(part.metainfo["scored_classes"])
            self.counts.dropped_boxes += part.counts.dropped_boxes
            for kind, messages in part.counts.problems.items():
                self.counts.problems.setdefault(kind, []).extend(messages)
            for info in map(part.get_data_info, range(len(part))):
                if info["img_path"] in infos:
                    self.counts.note("repeated_images", info["img_path"])
                elif info["img_path"] not in self.without:
                    place = dict(img_id=len(infos), relative_path=f"{number}/{info['relative_path']}")
                    infos[info["img_path"]] = info | place
        self._metainfo["scored_classes"] = tuple(name for name in self._classes or () if name in scored)
        self.counts.images, selected = len(infos), self._select(list(infos.values()))
        if self.translations is not None:
            use_translations(selected, self.translations)
        return selected
