"""A Hugging Face detector behind MMDetection's interface."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import torch
from mmdet.models.detectors import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh, get_box_tensor
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torchvision.ops import box_iou

from ..checkpoints import Weights
from ..class_rows import carry_rows, matching_rows
from ..datasets.classes import as_names
from ..errors import MmdgError
from ..huggingface import class_names, is_open_vocabulary, model_config, open_pretrained
from ..settings import Settings
from .families import DetectorFamily, register_family
from .heads import SAME_OBJECT

if TYPE_CHECKING:
    from transformers import BaseImageProcessor, PreTrainedConfig, PreTrainedModel
    from transformers.utils import ModelOutput

# These read only the backbone's last map, and compute no coordinate before their heads.
_PLAIN_DETRS = ("detr", "table-transformer")
_CLASSIFICATION_LOSSES = ("loss_ce", "loss_vfl", "loss_mal", "loss_focal", "loss_bce")


@MODELS.register_module()
class HuggingFaceDetector(BaseDetector):
    """``AutoModelForObjectDetection``, with its own loss, normalisation and post-processing.

    Args:
        name: On the Hugging Face Hub, or a ``save_pretrained`` folder.
        classes: The data's, or None for the model's own. Those that it knows keep their weights.
        aliases: From the model's names to ``classes``. Several names may join in one class.
        pretrained: Whether `init_weights` loads the model's weights.
        options: Values of the model's config to replace, such as ``dict(dropout=0.0)``.
        frozen_backbone: Trains only what follows the backbone, in under half the time.
    """

    def __init__(
        self,
        name: str,
        classes: Sequence[str] | None,
        aliases: Mapping[str, str] | Sequence[tuple[str, str]] = (),
        pretrained: bool = True,
        options: Settings | None = None,
        frozen_backbone: bool = False,
        data_preprocessor: Settings | None = None,
    ) -> None:
        config = model_config(name, **options or {})
        if is_open_vocabulary(config):
            raise MmdgError(f"{name} is an open-vocabulary model, which can label but cannot be trained.")
        processor = open_pretrained("AutoImageProcessor", name)
        super().__init__(data_preprocessor or _normalisation(processor))
        self.name, self.aliases, self.pretrained, self.processor = name, dict(aliases), pretrained, processor
        self.own_classes = class_names(config)
        self.classes = self.own_classes if classes is None else as_names(classes)
        self.model = _build(config, self.classes)
        self.model.train()
        # transformers means to freeze a ResNet up to its first stage, but misspells the stages of its own.
        for key, parameter in self.resnet.named_parameters() if self.resnet else ():
            parameter.requires_grad |= key.startswith(
                ("encoder.stages.1", "encoder.stages.2", "encoder.stages.3")
            )
        if frozen_backbone and self.conv_encoder is not None:
            self.conv_encoder.requires_grad_(False)
        self.predictions = nn.Identity()
        """All that the loss is computed from passes here, with the images first."""
        takes_mask = "pixel_mask" in inspect.signature(self.model.forward).parameters
        self._masks_padding = takes_mask and bool(processor.do_pad)

    def init_weights(self) -> None:
        if self.pretrained:
            self.load_state_dict(self.pretrained_weights())
        self._is_init = True

    def pretrained_weights(self) -> Weights:
        """The download's, with the rows of `classes`."""
        saved, loading = open_pretrained(
            "AutoModelForObjectDetection", self.name, config=model_config(self.name), output_loading_info=True
        )
        if missing := sorted(loading["missing_keys"]):
            raise MmdgError(f"{self.name} is no trained detector: it lacks {missing[0]}.")
        weights = saved.state_dict()
        if self.classes != self.own_classes:
            with torch.device("meta"):
                wider = _build(self.model.config, [*self.classes, ""]).state_dict()
            rows = matching_rows(self.own_classes, self.classes, self.aliases)
            weights = carry_rows(weights, len(self.own_classes), self.model.state_dict(), wider, rows)
        own = self.model.state_dict()
        if other := [key for key in own if key not in weights or weights[key].shape != own[key].shape]:
            raise MmdgError(
                f"With these `options`, the weights of {self.name} do not fit {other[0]}. Remove them."
            )
        return {f"model.{key}": value for key, value in weights.items()}

    @property
    def conv_encoder(self) -> nn.Module | None:
        """The module whose ``model`` is the backbone. A plain vision transformer, such as YOLOS, has none."""
        parts = (part for part in self.model.modules() if type(part).__name__.endswith("ConvEncoder"))
        return next((part for part in parts if hasattr(part, "model")), None)

    @property
    def resnet(self) -> nn.Module | None:
        """The backbone, if it is a ResNet."""
        config = getattr(self.model.config, "backbone_config", None)
        kind = getattr(config, "backbone", None) or getattr(config, "model_type", "")
        return self.conv_encoder.model if self.conv_encoder and "resnet" in kind else None  # type: ignore[return-value]

    @property
    def most_detections(self) -> int:
        config = self.model.config
        best = inspect.signature(self.processor.post_process_object_detection).parameters.get("top_k")
        return best.default if best else getattr(config, "num_queries", None) or config.num_detection_tokens

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        if (encoder := self.conv_encoder) is None:
            return (batch_inputs,)
        if self.resnet is not None:
            batch_inputs = batch_inputs.contiguous(memory_format=torch.channels_last)
        found = encoder.get_submodule("model")(batch_inputs)
        levels = getattr(found, "feature_maps", found)
        if self.model.config.model_type in _PLAIN_DETRS:
            levels = levels[-2:]  # the one before the last is for image-level parts
        return tuple(level.contiguous() for level in levels)

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        labels = []
        for sample in batch_data_samples:
            height, width = self._frame(batch_inputs, sample)
            true, none = sample.gt_instances, batch_inputs.new_zeros(0, 4)
            ignored = sample.get("ignored_instances", {}).get("bboxes", none)
            boxes, ignored = (
                bbox_xyxy_to_cxcywh((get_box_tensor(each) / none.new_tensor([width, height] * 2)).clamp(0, 1))
                for each in (true.bboxes, ignored)
            )
            labels.append({"class_labels": true.labels, "boxes": boxes, "ignored": ignored})
        with _replacing(self.model, "_loss_function", partial(self._loss, self.model.loss_function)):
            outputs = self._forward(batch_inputs, batch_data_samples, labels=labels)
        terms = (loss for name, loss in outputs.loss_dict.items() if name.startswith(_CLASSIFICATION_LOSSES))
        classification = sum(terms, outputs.loss.new_zeros(()))
        return {"loss_cls": classification, "loss_bbox": outputs.loss - classification}

    def _loss(self, function: Callable[..., object], *args: object, **options: object) -> object:
        """The model's loss function, on outputs that have passed `predictions`."""
        stacks_layers_first = "enc_topk_logits" not in options  # RT-DETR's kin have the images first

        def turned(values: Sequence[object]) -> tuple[object, ...]:
            return tuple(
                each.transpose(0, 1) if stacks_layers_first and getattr(each, "ndim", 0) == 4 else each  # type: ignore[attr-defined]
                for each in values
            )

        values = list(self.predictions(turned([*args, *options.values()])))
        for logits, boxes in ((0, 3), (5, 6)):  # of the last layer, and of all
            if values[logits] is not None:
                values[logits] = _sparing_ignored(values[logits], values[boxes], values[1])
        passed = turned(values)
        return function(*passed[: len(args)], **dict(zip(options, passed[len(args) :], strict=True)))

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], rescale: bool = True
    ) -> list[DetDataSample]:
        frames = [self._frame(batch_inputs, sample) for sample in batch_data_samples]
        outputs = self._forward(batch_inputs, batch_data_samples)
        found = self.processor.post_process_object_detection(outputs, threshold=0.0, target_sizes=frames)
        results = []
        for sample, each in zip(batch_data_samples, found, strict=True):
            boxes = each["boxes"]
            if rescale:
                boxes = boxes / boxes.new_tensor([*sample.scale_factor] * 2)
            results.append(InstanceData(bboxes=boxes, scores=each["scores"], labels=each["labels"]))
        return self.add_pred_to_datasample(batch_data_samples, results)

    def _forward(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample] | None = None, **options: object
    ) -> "ModelOutput":
        """The model on `extract_feat`'s features. Its boxes are computed in fp32, under autocast too."""
        levels, device = self.extract_feat(batch_inputs), batch_inputs.device.type
        if self._masks_padding and batch_data_samples:
            options["pixel_mask"] = mask = torch.zeros_like(batch_inputs[:, 0], dtype=torch.long)
            for plane, sample in zip(mask, batch_data_samples, strict=True):
                plane[: sample.img_shape[0], : sample.img_shape[1]] = 1
        with ExitStack() as stack:
            if (encoder := self.conv_encoder) is not None:
                stack.enter_context(_replacing(encoder, "model", _Features(levels)))
            if self.model.config.model_type in _PLAIN_DETRS and torch.is_autocast_enabled(device):
                body, autocast = self.model.model, torch.autocast(device, torch.get_autocast_dtype(device))
                stack.enter_context(_replacing(body, "forward", autocast(body.forward)))
            stack.enter_context(torch.autocast(device, enabled=False))
            return self.model(pixel_values=batch_inputs, **options)

    def _frame(self, inputs: Tensor, sample: DetDataSample) -> tuple[int, int]:
        """The height and width of which the model's boxes are shares."""
        height, width = sample.img_shape[:2] if self._masks_padding else inputs.shape[2:]
        return height, width


@register_family
class HuggingFaceFamily(DetectorFamily):
    suits_bf16 = spares_ignored = True
    has_idle_modules = True  # such as those that denoise, on a batch without objects

    @classmethod
    def matches(cls, detector: BaseDetector) -> bool:
        return isinstance(detector, HuggingFaceDetector)

    @property
    def dense_head(self) -> nn.Module:
        return self.detector.predictions

    @property
    def num_classes(self) -> int:
        return len(self.detector.classes)

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.detector.classes

    @property
    def has_sigmoid_scores(self) -> bool:
        return not hasattr(self.detector.model.config, "eos_coefficient") or any(
            hasattr(self.detector.model.config, key) for key in ("focal_alpha", "focal_loss_alpha")
        )

    @property
    def has_feature_maps(self) -> bool:
        return self.detector.conv_encoder is not None


def _sparing_ignored(logits: Tensor, boxes: Tensor, labels: Sequence[Mapping[str, Tensor]]) -> Tensor:
    """``logits`` (B, ..., C), without a gradient for queries on an ignored box and no true one."""
    if not any(len(each["ignored"]) for each in labels):
        return logits
    spared = []
    for own, each in zip(bbox_cxcywh_to_xyxy(boxes.detach()), labels, strict=True):
        on_ignored, on_true = (
            (box_iou(own.flatten(0, -2), bbox_cxcywh_to_xyxy(each[key])) > SAME_OBJECT).any(dim=1)
            for key in ("ignored", "boxes")
        )
        spared.append((on_ignored & ~on_true).view(*own.shape[:-1], 1))
    return torch.where(torch.stack(spared), logits.detach(), logits)


class _Features(nn.Module):
    """Stands in for a backbone that has already run."""

    def __init__(self, levels: Sequence[Tensor]) -> None:
        super().__init__()
        self.levels = tuple(level.float() for level in levels)

    def forward(self, pixel_values: Tensor) -> object:
        from transformers.modeling_outputs import BackboneOutput

        return BackboneOutput(feature_maps=self.levels)


def _build(config: "PreTrainedConfig", classes: Sequence[str]) -> "PreTrainedModel":
    from transformers import AutoModelForObjectDetection

    config = copy.deepcopy(config)
    names = dict(enumerate(classes))
    config.update({"id2label": names, "label2id": {name: label for label, name in names.items()}})
    try:
        return AutoModelForObjectDetection.from_config(config, trust_remote_code=False, dtype=torch.float32)
    except ValueError as error:
        raise MmdgError(
            f"{config.name_or_path} is no object detector: it is a {config.model_type}."
        ) from error


def _normalisation(processor: "BaseImageProcessor") -> Settings:
    """What the image processor does after resizing."""
    scale = 1 / processor.rescale_factor if processor.do_rescale else 1
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    return dict(
        type="DetDataPreprocessor",
        mean=[scale * each for each in mean],
        std=[scale * each for each in std],
        bgr_to_rgb=True,
    )


@contextmanager
def _replacing(owner: nn.Module, name: str, value: object) -> Iterator[None]:
    place: dict = owner._modules if isinstance(value, nn.Module) else vars(owner)
    before = dict(place)
    place[name] = value
    try:
        yield
    finally:
        if name in before:
            place[name] = before[name]
        else:
            del place[name]
