"""A training step as the sum of a list of objectives."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from mmdet.models.detectors import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import ModuleList
from mmengine.structures import InstanceData
from torch import Tensor

from ...checkpoints import Weights, agreed_classes, scored_network
from ...datasets.domain import DomainSpec
from ...datasets.mix import SOURCE
from ...errors import MmdgError
from ...settings import Settings, arguments_of, registered
from ..batch import Batch, Rows, relabelled
from ..context import StepContext
from ..domain_model import DomainModel, require_class_count
from ..families import family_of
from ..feature_level import FeatureLevel, nearest_level
from ..heads import Losses
from ..objectives import Objective, SelfTraining, Supervised
from ..prediction import predict_on_tiles
from ..preprocessor import ViewPreprocessor
from .checks import describe, domains_read, require_needs, without_rows


class DetectorWrapper(DomainModel, BaseDetector):
    """Trains an ordinary ``detector`` on objectives, none of which runs at inference.

    A subclass builds its own parts, and then calls `_set_objectives`.

    Args:
        stride: Image-level parts read the level of the neck's output whose stride is nearest to this.
        target: Makes the domain of this name an unlabelled target, unless it states its role.
        data_preprocessor: For a detector without its own. The runner passes on a config's top-level one.
    """

    teacher: BaseDetector | None

    def __init__(
        self, detector: Settings, stride: int, target: str | None, data_preprocessor: Settings | None
    ) -> None:
        super().__init__()
        defaults = {"data_preprocessor": data_preprocessor} if data_preprocessor else None
        self.detector = MODELS.build(detector, default_args=defaults)
        self.data_preprocessor = ViewPreprocessor(self.detector.data_preprocessor)
        self.stride, self.target = stride, target

    def loss(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample]) -> Losses:
        return self._loss(self.batch_of(batch_inputs, batch_data_samples))

    def _loss(self, batch: Batch) -> Losses:
        step = None if self.step is None else self.step - self.warmup_steps
        warming_up = step is not None and step < 0
        active = {place: each for place, each in self.terms.items() if each.runs_in_warmup or not warming_up}
        rows = {place: objective.rows(batch) for place, objective in active.items()}
        for place in active:
            if not rows[place]:
                raise without_rows(place, active[place], [sample.domain_spec for sample in batch.samples])
            batch = active[place].prepare(batch, self.teacher, step)
        every = [row for own in rows.values() for row in own]
        context = StepContext(self.detector, batch, every, lambda: self.level, step, self.teacher)
        losses: Losses = {}
        for place, objective in active.items():
            found = objective.loss(context, rows[place])
            if found.keys() & losses.keys() or not (objective.runs_first or "loss" in " ".join(found)):
                raise MmdgError(
                    f"{describe(place, objective)} returns {', '.join(found) or 'nothing'}. Its names must "
                    'differ from the other objectives\', and only those with "loss" in them are trained on.'
                )
            losses |= found
        return losses

    def batch_of(self, inputs: Tensor, samples: list[DetDataSample]) -> Batch:
        """The batch as objectives see it: every row has its role, and unlabelled ones have no boxes."""
        for sample in samples:
            sample.set_metainfo({"domain_spec": self.spec_of(sample)})
        return Batch(
            inputs, [each if each.domain_spec.labelled else relabelled(each, inputs) for each in samples]
        )

    def _build(self, settings: Settings | None) -> Objective | None:
        """An objective, given those facts about the detector that its constructor asks for."""
        if settings is None:
            return None
        kind, family = registered(MODELS, settings), family_of(self.detector)
        if isinstance(kind, type) and not issubclass(kind, Objective):
            raise MmdgError(f"{kind.__name__} is not an objective. Derive it from mmdg.models.Objective.")
        asked = arguments_of(kind) if kind else set()
        names = asked & {"instance_channels", "num_classes", "confident_score"}
        facts = {name: getattr(family, name) for name in names}
        if "image_channels" in asked:
            facts["image_channels"] = self.level.channels
        return MODELS.build(settings, default_args=facts)

    def _set_objectives(
        self, supervised: bool, own: Mapping[str, Objective | None], others: Sequence[Settings]
    ) -> None:
        """``own`` are from the subclass's arguments, by name, and ``others`` from ``objectives``."""
        self.objectives = ModuleList([self._build(settings) for settings in others])
        listed = {f"objectives.{number}": objective for number, objective in enumerate(self.objectives)}
        given = {"supervised": Supervised() if supervised else None, **own, **listed}
        present = [(place, objective) for place, objective in given.items() if objective is not None]
        self.terms: dict[str, Objective] = dict(sorted(present, key=lambda pair: not pair[1].runs_first))
        """Every objective, in the order in which they run, under its place in the config."""
        if not self.terms or (self.warmup_steps and not any(o.runs_in_warmup for o in self.terms.values())):
            raise MmdgError(
                "With `model.supervised=False`, the first step has no loss. Give `model.objectives`, or a "
                "teacher with `warmup_steps=0`."
            )
        require_needs(self.terms, family_of(self.detector), self.teacher is not None)

    def check(self, domains: Sequence[DomainSpec], classes: Sequence[str]) -> None:
        family = family_of(self.detector)
        agreed_classes({"The detector": family.class_names, "the training set": classes})
        require_class_count(classes, family.num_classes)
        names = [domain.name for domain in domains]
        is_default = self.teacher is not None and self.target == "target"  # then the domains' roles decide
        if self.target not in (None, *names) and not is_default:
            raise MmdgError(
                f'`model.target` is "{self.target}", but the training set has only {", ".join(names)}. '
                "Add that domain, or name the unlabelled one."
            )
        domains = self.roles(domains)
        for place, objective in self.terms.items():
            if not domains_read(objective, domains):
                raise without_rows(place, objective, domains)
            objective.check(domains, classes)
        read = set().union(*(domains_read(objective, domains) for objective in self._readers))
        if unread := [domain for domain in domains if domain.name not in read]:
            raise MmdgError(
                f"No objective reads the {'labelled' if unread[0].labelled else 'unlabelled'} domain "
                f'"{unread[0].name}". Take it out of the training set, or add one that does, such as an '
                "adversary or self-training."
            )

    @property
    def _readers(self) -> list[Objective]:
        return list(self.terms.values())

    def spec_of(self, sample: DetDataSample) -> DomainSpec:
        """Outside a ``DomainMix``, an image is a labelled source."""
        return (sample.get("domain_spec") or DomainSpec(sample.get("domain", SOURCE))).given_target(
            self.target
        )

    def roles(self, domains: Sequence[DomainSpec]) -> list[DomainSpec]:
        return [domain.given_target(self.target) for domain in domains]

    def start_steps(self, domains: Sequence[DomainSpec]) -> dict[str, int]:
        domains = self.roles(domains)
        early = set().union(*(domains_read(o, domains) for o in self.terms.values() if o.runs_in_warmup))
        return {domain.name: self.warmup_steps for domain in domains if domain.name not in early}

    @cached_property
    def level(self) -> FeatureLevel:
        if not family_of(self.detector).has_feature_maps:
            raise MmdgError(
                "This detector has no feature maps for an adversary. Choose a method without one."
            )
        return nearest_level(self.detector, self.stride)

    @property
    def deployed(self) -> BaseDetector:
        return self.detector

    @property
    def has_idle_modules(self) -> bool:
        late = any(not each.runs_in_warmup for each in self.terms.values())
        if "supervised" not in self.terms or (late and self.warmup_steps):
            return True
        return family_of(self.detector).has_idle_modules or any(
            each.has_idle_modules for each in self.terms.values()
        )

    @property
    def suits_bf16(self) -> bool:
        detectors = [part for part in self.modules() if isinstance(part, BaseDetector) and part is not self]
        return all(family_of(detector).suits_bf16 for detector in detectors)

    @property
    def self_training(self) -> SelfTraining | None:
        return next((each for each in self._readers if isinstance(each, SelfTraining)), None)

    def pseudo_labels(self, batch: Batch, rows: Rows) -> list[InstanceData]:
        """What self-training would learn from on those rows."""
        assert self.self_training is not None
        return self.self_training.pseudo_labels(batch, rows, self.teacher)

    def predict(
        self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample], **options: object
    ) -> list[DetDataSample]:
        if not any("tiles" in sample for sample in batch_data_samples):
            return self.deployed.predict(batch_inputs, batch_data_samples, **options)
        return [
            predict_on_tiles(self.deployed, sample)
            if "tiles" in sample
            else self.deployed.predict(inputs[None], [sample], **options)[0]
            for inputs, sample in zip(batch_inputs, batch_data_samples, strict=True)
        ]

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        return self.deployed.extract_feat(batch_inputs)

    def _forward(self, batch_inputs: Tensor, batch_data_samples: list[DetDataSample] | None = None) -> object:
        return self.deployed._forward(batch_inputs, batch_data_samples)

    def _load_from_state_dict(self, state_dict: Weights, prefix: str, *args: object) -> None:
        """Also accept an ordinary detector's checkpoint, or the other wrapper's, for the detector alone."""
        own, inner, flag = self.state_dict(prefix=prefix), f"{prefix}detector.", f"{prefix}teacher_ready"
        if (flag in own) != (flag in state_dict) or not any(key.startswith(inner) for key in state_dict):
            keys = [key for key in state_dict if key.startswith(prefix)]
            given = {key.removeprefix(prefix): state_dict.pop(key) for key in keys}
            plain = scored_network(given, self.detector, "The checkpoint").weights
            state_dict |= {inner + key: value for key, value in plain.items()}
            state_dict |= {key: value for key, value in own.items() if not key.startswith(inner)}
        super()._load_from_state_dict(state_dict, prefix, *args)
