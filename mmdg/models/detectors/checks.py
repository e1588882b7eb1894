"""Refuses an objective that could not act, and a domain that nothing would read."""

from collections.abc import Mapping, Sequence

import torch
from mmdet.structures import DetDataSample

from ...datasets.domain import DomainSpec
from ...errors import MmdgError, check_choice
from ..batch import Batch
from ..discriminators import DomainDiscriminator
from ..families import DetectorFamily
from ..objectives import Objective, SelfTraining


def require_needs(objectives: Mapping[str, Objective], family: DetectorFamily, has_teacher: bool) -> None:
    """``objectives`` are in the order in which they run, under their places in the config."""
    paired = [describe(place, each) for place, each in objectives.items() if each.pairs_views]
    if len(paired) > 1 and any(
        isinstance(each, SelfTraining) and each.mosaic for each in objectives.values()
    ):
        raise MmdgError(
            f"{' and '.join(paired)} share the strong view, which a `mosaic` lays out anew for one of them. "
            "Set `mosaic` and `ignore_above` to None."
        )
    has_discriminator = False
    for place, objective in objectives.items():
        offers = {
            "teacher": (has_teacher, "an EMA teacher, which only a TeacherStudentDetector has"),
            "rois": (bool(family.roi_stages), "an RoI head, and this detector has none"),
            "softmax_rois": (
                family.takes_soft_targets,
                "a standard or cascade RoI head with a softmax, and this detector has none",
            ),
            "image_weights": (
                family.can_weight_images,
                "to weight each image's losses, which this detector, like a two-stage DETR, does not allow",
            ),
            "ignored_boxes": (
                family.spares_ignored,
                "a `mosaic` for its `ignore_above`, as this detector learns ignored boxes as background",
            ),
            "discriminator": (
                has_discriminator,
                "a DomainDiscriminator before it; with `reversal=0`, that gives no adversarial gradient",
            ),
        }
        for need in objective.needs:
            check_choice(f"{type(objective).__name__}.needs", need, list(offers))
            if not offers[need][0]:
                raise MmdgError(f"{describe(place, objective)} needs {offers[need][1]}.")
        has_discriminator |= isinstance(objective, DomainDiscriminator)


def domains_read(objective: Objective, domains: Sequence[DomainSpec]) -> set[str]:
    """Found by offering it both views of one image from each domain."""
    samples = [
        DetDataSample(metainfo=dict(domain=domain.name, domain_spec=domain, image=image, strong=strong))
        for image, domain in enumerate(domains)
        for strong in (False, True)
    ]
    return {samples[row].domain for row in objective.rows(Batch(torch.empty(0), samples))}


def without_rows(place: str, objective: Objective, domains: Sequence[DomainSpec]) -> MmdgError:
    kinds = (f"{d.name} ({'labelled' if d.labelled else 'unlabelled'} {d.role})" for d in domains)
    return MmdgError(
        f"{describe(place, objective)} has no images to act on among {', '.join(dict.fromkeys(kinds))}. "
        "Add its domain to the DomainMix, with `labelled=False` if it has no labels, and fill batches with "
        "DomainBatchSampler; or switch it off."
    )


def describe(place: str, objective: Objective) -> str:
    return f"{type(objective).__name__} (`model.{place}`)"
