"""A part of each target on which to choose settings, for data that has no training split there."""

from collections.abc import Mapping
from typing import Any

from mmdet.registry import DATASETS

from .classification import UnseenDomains

_EVERY = 4


@DATASETS.register_module()
class HeldBackDomains(UnseenDomains):
    """Every fourth image of each unseen domain, in the reader's order. With ``rest``, all the others."""

    def __init__(self, domains: Mapping[str, Any], seen: str, rest: bool = False, **options: Any) -> None:
        def part(settings: Mapping[str, Any]) -> dict[str, Any]:
            images = range(len(DATASETS.build(settings)))
            return dict(settings, indices=[image for image in images if (image % _EVERY == 0) != rest])

        parts = {name: part(each) if each and name != seen else None for name, each in domains.items()}
        super().__init__(parts, seen, **options)
