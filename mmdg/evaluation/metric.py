"""The metric that scores every named test domain in one run."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import METRICS
from mmdet.structures.bbox import get_box_tensor
from mmengine.evaluator import BaseMetric
from mmengine.logging import MMLogger

from mmdg.errors import MmdgError, check_choice
from mmdg.files import write_text

from .matching import Detections, Truth
from .precision import SIZE_VARIANTS, VARIANTS
from .scores import Scores, score_domains
from .tables import class_table, domain_table

PLAIN_DOMAIN = "test"  # the name of a data set that is no DomainMix


@METRICS.register_module()
class DomainMetric(BaseMetric):
    """COCO AP, AP50, AP by size and both VOC variants for each domain, as ``DOMAIN/VARIANT`` in percent.

    Args:
        headline: The variant that the table of classes shows.
        out_file: Where to write all scores. By default ``scores.json`` beside the run's log.
    """

    default_prefix = ""

    def __init__(self, headline: str = "AP50", out_file: str | Path | None = None) -> None:
        # "gpu" is mmengine's name for gathering through the process group, on any backend.
        # Its "cpu" needs a working directory that all ranks share and can write to.
        super().__init__(collect_device="gpu")
        check_choice("DomainMetric.headline", headline, VARIANTS)
        self.headline, self.out_file = headline, out_file

    def process(self, data_batch: dict, data_samples: Sequence[dict]) -> None:
        mixed = self.dataset_meta.get("domains")
        # Stock data sets have one flag for difficult boxes and crowds. Only VOCDataset has this key.
        flag_is_crowd = "dataset_type" not in self.dataset_meta
        # One entry an image, in order: mmengine drops the sampler's padding by position.
        for sample in data_samples:
            domain = _mixed_domain(sample, mixed) if mixed else PLAIN_DOMAIN
            instances = sample["instances"] if "instances" in sample else _packed_instances(sample)
            truth = truth_of(instances, flag_is_crowd)
            self.results.append((domain, _detections(sample, self.dataset_meta["classes"]), truth))

    def compute_metrics(self, results: list) -> dict[str, float]:
        images = defaultdict(list)
        for domain, found, truth in results:
            images[domain].append((found, truth))
        scores = score_domains(images, {"domains": {PLAIN_DOMAIN: self.dataset_meta}, **self.dataset_meta})
        publish(scores, f"{domain_table(scores)}\n{class_table(scores, self.headline)}", self.out_file)
        return {
            f"{name}/{variant}": value
            for name, domain in scores["domains"].items()
            for variant in (*VARIANTS, *SIZE_VARIANTS)
            if (value := domain[variant]) is not None
        }


def publish(scores: Scores, tables: str, out_file: str | Path | None) -> None:
    """Log the tables, and save the scores: by default beside the log."""
    logger = MMLogger.get_current_instance()
    logger.info(f"Scores in percent\n{tables}")
    if path := out_file or (logger.log_file and Path(logger.log_file).with_name("scores.json")):
        write_text(path, json.dumps(scores, indent=2) + "\n")
        logger.info(f"Scores saved to {path}")


def _mixed_domain(sample: dict, domains: Collection[str]) -> str:
    if "domain" not in sample or "instances" not in sample:
        raise MmdgError(
            f"{sample.get('img_path')}: DomainMetric got no domain or no true boxes with this image. "
            "Set `test_mode=True` on each data set of the DomainMix that is scored."
        )
    if sample["domain"] not in domains:
        raise MmdgError(
            f'{sample.get("img_path")}: its domain "{sample["domain"]}" is not one of {", ".join(domains)}. '
            "Give the transform that renamed it the `domain` of its data set."
        )
    return sample["domain"]


def _packed_instances(sample: dict) -> list[dict]:
    if "bboxes" not in sample.get("gt_instances", {}):
        raise MmdgError(
            f"{sample.get('img_path')}: DomainMetric got no true boxes with this image. "
            "Put the data set in a DomainMix, or add LoadAnnotations after Resize in its pipeline."
        )
    return [
        dict(bbox=box, bbox_label=label, ignore_flag=key == "ignored_instances")
        for key in ("gt_instances", "ignored_instances")
        if "bboxes" in (part := sample.get(key, {}))
        for box, label in zip(get_box_tensor(part["bboxes"]).tolist(), part["labels"].tolist(), strict=True)
    ]


def truth_of(instances: Sequence[dict], flag_is_crowd: bool) -> Truth:
    ignored = np.array([item.get("ignore_flag", False) for item in instances], bool)
    crowd = np.array(
        [item.get("crowd", flag_is_crowd and item.get("ignore_flag")) for item in instances], bool
    )
    boxes = np.array([item["bbox"] for item in instances], float).reshape(-1, 4)
    labels = np.array([item["bbox_label"] for item in instances], int)
    areas = np.array([item.get("area", np.nan) for item in instances], float)
    return Truth(boxes, labels, ignored | crowd, crowd, areas)


def _detections(sample: dict, classes: Sequence[str]) -> Detections:
    if "tiles" in sample:
        raise MmdgError(
            "The test pipeline has Tiles, which a plain detector ignores. Write the model as "
            '`dict(type="SingleNetworkDetector", detector=...)`, which loads the same checkpoint.'
        )
    found = sample["pred_instances"]
    labels = found["labels"].to("cpu", torch.long).numpy()
    if labels.max(initial=0) >= len(classes):
        raise MmdgError(
            f"The detector predicts class number {labels.max()}, but the data has {len(classes)} classes. "
            "Give the data set the detector's `classes`, in the detector's order."
        )
    boxes, scores = (values.to("cpu", torch.float32).numpy() for values in (found["bboxes"], found["scores"]))
    return Detections(boxes, labels, scores)
