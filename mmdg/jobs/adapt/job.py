"""From a request to the config that it trains. Nothing is written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch

from ...config import config_path, import_modules
from ...config_text import Code
from ...datasets.classes import name_key
from ...errors import MmdgError
from ...labelling.trust import spread_over_classes
from ...pipelines import EXPORTED_WINDOW, inference_pipeline, longest_side, resized
from ...pretrained import ModelFiles, find_model
from ...settings import Settings
from ..devices import unused_gpu
from ..training import quick_collections, quiet_log
from .classes import classes_without_labels, knows_coco, run_classes
from .command import command_of, unchanged_data
from .composing import Composition, compose
from .data import TARGET_LABELS, Data, declared_classes, read_data, read_labelled, with_images
from .default import DefaultStart, choose_start
from .detector import Detector
from .domains import as_sets
from .economy import economise
from .folder import RunFolder, digest
from .formats import absolute
from .outside import Outside
from .pipelines import Pipelines
from .request import NEEDS_A_MODEL, SMALL, Request
from .sizes import WINDOW, anchor_scales, larger_side
from .tiles import choose_tiles

_JOINING_IMAGES = 20  # of each domain
_FEWEST_STEPS = 10


class Job:
    """A request's detector and data, read and found fit for ``folder``."""

    @quick_collections()
    def __init__(self, request: Request, folder: RunFolder) -> None:
        import_modules(request.imports)
        with quiet_log():
            labels = [with_images(each, request.target) for each in as_sets(request.target_labels)]
        self.request = request = replace(request, target_labels=labels)
        self.choices, self.gpu = request.choices, torch.cuda.is_available()
        self._notes: list[str] = []
        if idle_gpu := unused_gpu():
            if not (request.config or request.model):
                raise MmdgError(f'{idle_gpu} To train on the CPU, set CUDA_VISIBLE_DEVICES="".')
            self._notes.append(f"Training is on the CPU. {idle_gpu}")
        self.labeller = Outside(request.labeller, request.aliases) if request.labeller else None
        with quiet_log():
            self.default = None if request.model or request.config else self._default_start(folder)
            self._model = self.default.model if self.default else request.model
            self._aliases = {**(self.default.aliases if self.default else {}), **request.aliases}
            self._is_small = self._model == SMALL or not (self._model or request.config or self.gpu)
            self.detector = Detector(self._model_files(), folder.path)
            if request.checkpoint:  # an alias that names one of the user's own classes is for the data
                own = set(map(name_key, self.detector.classes or ()))
                self._aliases = {
                    key: name for key, name in self._aliases.items() if name_key(name) not in own
                }
            request.require_recipe()  # which the config may register
            self.data = self._read_data()
        for domain in self.data:
            folder.require_outside(domain.argument, domain.folders)
        self.command = command_of(self.choices, self.detector, self.data)
        self.command["--labeller"] = self.labeller and self.labeller.digest
        self.command["--aliases"] = self.detector.rows and digest([self.detector.rows])
        self.unchanged = partial(unchanged_data, folder, self.data)
        folder.require_owner(self.command, self.unchanged)
        # A general model, such as a COCO detector, is large, and has not seen the source.
        detector = self.detector
        is_general = bool(self._model) and detector.trained and detector.outputs > 2 * len(self.data.classes)
        self._economy = economise(request, detector) if is_general and not self.gpu else None
        if self._economy:
            self._notes += self._economy.notes
            self.choices = replace(self.choices, image_size=self._economy.image_size or request.image_size)
        if self._is_small and not request.image_size:
            self._fit_image_size()
        elif (window := detector.config.get(EXPORTED_WINDOW)) and not request.image_size:
            self.choices = replace(self.choices, window=window)
            self._notes.append(f"As the model was trained, training takes crops of {window} px.")
        frame = Pipelines(detector.config, self.choices.image_size).test
        if tiles := choose_tiles(self.data.labelled_infos, frame):
            self.choices = replace(self.choices, tiling=tiles.tiling)
            self._notes.append(tiles.note)
        if self._is_small:
            infos = self.data.labelled[0].infos
            self._fit_anchors(tiles.seen(infos) if tiles else infos, longest_side(frame))
        # The target's too, since it may show kinds that the source lacks.
        shown = [each.infos for each in (self.data.source, self.data.target) if each]
        paths = [
            info["img_path"]
            for infos in shown or [self.data.labelled_infos]
            for info in spread_over_classes(infos, _JOINING_IMAGES)
        ]
        detector.fit_joined_rows_on(paths, frame)
        if is_general and self._model and self.choices.method == "adapt" and not self.labeller:
            self.labeller = Outside(self._model, self._aliases, is_start=True)
        if self.labeller and (tiles or self.labeller.is_start):
            self.labeller.open(self.data, tiles.for_labeller if tiles else None)

    def fitted(self, steps: int, seconds: float, accumulation: int = 1) -> Composition | None:
        """The run within its time, if ``steps`` are expected to take ``seconds``. None if those may stay."""
        request, usual = self.request, self._economy and self._economy.minutes
        minutes = request.minutes or usual
        if request.steps or not minutes or (not request.minutes and seconds <= 60 * minutes):
            return None
        composed = self.compose(max(int(steps * 60 * minutes / seconds), _FEWEST_STEPS), accumulation)
        note = f"The steps are as many as fit into {minutes:g} minutes. --minutes or --steps changes that."
        return composed._replace(notes=[*composed.notes, note])

    def compose(self, steps: int | None = None, accumulation: int = 1) -> Composition:
        choices = replace(self.choices, steps=steps or self.choices.steps)
        composed = compose(
            self.detector,
            self.data,
            choices,
            self._base,
            self.gpu,
            self.labeller,
            self._economy,
            accumulation,
        )
        return composed._replace(notes=[*self._notes, *composed.notes, *self.request.notes()])

    def control(self, steps: int, accumulation: int = 1) -> str:
        """The config of plain training on the labelled images, from the same start."""
        choices = replace(self.choices, method="source", steps=steps)
        given = self.detector, self.data, choices, self._base, self.gpu
        return compose(*given, None, self._economy, accumulation).text

    @property
    def _base(self) -> object:
        """A shipped config is named so that the run opens after mmdg has moved."""
        path, shipped = self.detector.path, absolute(config_path("_base_/runtime.py")).parents[1]
        if self.request.config or not path.is_relative_to(shipped):
            return str(path)
        return [Code(f"__import__('mmdg').config_path({path.relative_to(shipped).as_posix()!r})")]

    def _default_start(self, folder: RunFolder) -> DefaultStart:
        """A run keeps the one that it began with."""
        request, earlier = self.request, folder.default_start
        if earlier is not None:
            return DefaultStart(*earlier)
        request.require_recipe()
        labelled = read_labelled(*request.labelled, request.classes or None, request.reader_options)
        return choose_start(labelled, request.aliases)

    def _model_files(self) -> ModelFiles:
        request = self.request
        if request.config:
            return ModelFiles(
                absolute(request.config), absolute(request.checkpoint) if request.checkpoint else None
            )
        if self._model and not self._is_small:
            files, name = find_model(self._model), str(self._model)
        else:
            device, size = ("cpu", "small") if self._is_small else ("gpu", "ResNet-50")
            files = ModelFiles(absolute(config_path(f"_base_/detectors/{device}.py")))
            name = f"a {size} Faster R-CNN with an ImageNet backbone"
        if self.default:
            self._notes.append(
                f"Without --model or --config, the start is {name}. {self.default.reason}".strip()
            )
        return files

    def _read_data(self) -> Data:
        request, detector = self.request, self.detector

        def model_names(data: Data) -> list[str]:
            own = detector.classes if detector.trained else None
            return [*(own or ()), *(self.labeller.open(data) if self.labeller else ())]

        if not (detector.trained or request.has_labels):
            raise MmdgError(NEEDS_A_MODEL)
        given = request.source, request.target, request.test, self._classes(), request.reader_options
        data = read_data(*given, model_names, request.target_labels)
        if detector.trained:
            detector.take_classes(data.classes, self._aliases)
        unknown = [name for label, name in enumerate(data.classes) if not detector.knows(label)]
        if unknown and not request.trains_on_labels:
            raise MmdgError(
                f'The model has no class "{unknown[0]}", and cannot learn one without labels. If it has '
                f"other names for it, give each as --aliases ITS_NAME={unknown[0]}. Or give --target-labels."
            )
        for name, role in request.stated_roles.items():
            if role != "other":  # which only the report knows
                data.tests[name].settings["role"] = role
        return data

    def _classes(self) -> tuple[str, ...] | None:
        """Those of the run. None leaves them to the labelled images."""
        request, detector, options = self.request, self.detector, self.request.reader_options
        known = detector.classes or ()
        if request.classes or not detector.trained:
            return tuple(request.classes) or detector.classes
        if not request.has_labels:
            tested = partial(declared_classes, "--test", list(request.test.values()), options)
            return classes_without_labels(known, tested, self._aliases)
        if not known:
            return None
        boxes = declared_classes(*request.labelled, options)
        if self.default:
            return tuple(boxes)
        if not request.source:  # a few images need not show every class that the model is used for
            return run_classes(known, boxes, self._aliases, knows_coco(known), TARGET_LABELS)
        return run_classes(known, boxes, self._aliases, bool(self._model) or detector.checkpoint is None)

    def _fit_image_size(self) -> None:
        """Objects that would still be tiny are left to tiles."""
        own, infos = inference_pipeline(self.detector.config), self.data.labelled[0].infos
        usual = longest_side(own)
        if usual and (side := larger_side(infos, usual)) and not choose_tiles(infos, resized(own, side)):
            self.choices = replace(self.choices, image_size=side, window=WINDOW)
            self._notes.append(
                f"Most objects would be small at {usual} px, so images are {side} px long, and training "
                f"takes crops of {WINDOW} px. --image-size changes that."
            )

    def _fit_anchors(self, images: Sequence[Settings], side: int | None) -> None:
        generator = self.detector.settings.rpn_head.anchor_generator
        if side and (scales := anchor_scales(images, side, generator)) != generator.scales:
            note = f"To fit the labelled boxes, the anchors get the scales {scales}."
            self.detector.adjust("rpn_head.anchor_generator.scales", scales, note)
