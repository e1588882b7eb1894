"""The contract of a loss term."""

from collections.abc import Collection, Sequence

from mmdet.models.detectors import BaseDetector
from mmengine.model import BaseModule

from ...datasets.domain import DomainSpec
from ..batch import Batch, Rows
from ..context import StepContext
from ..heads import Losses


class Objective(BaseModule):
    """One term of a step's loss. Register a subclass in ``MODELS``, and list it in ``model.objectives``.

    Its parameters are trained and saved with the model. If its constructor has an argument named
    ``image_channels``, ``instance_channels``, ``num_classes`` or ``confident_score``, the wrapper fills in
    the detector's.
    """

    needs: Collection[str] = ()
    """Any of "teacher", "rois", "softmax_rois", "image_weights", "ignored_boxes" and "discriminator"."""
    runs_first = False
    """For one that changes the images' weights or labels, which the others then see."""
    pairs_views = False
    """For one that takes an unlabelled image's weak and strong views to have one geometry."""
    runs_in_warmup = False
    """Otherwise it starts when a teacher's warm-up ends."""

    @property
    def has_idle_modules(self) -> bool:
        """Whether a step may leave trainable parameters without a gradient, which DDP must be told."""
        return True

    def check(self, domains: Sequence[DomainSpec], classes: Sequence[str]) -> None:
        """Raise an ``MmdgError``, before training, if it does not suit the training set."""

    def prepare(self, batch: Batch, teacher: BaseDetector | None, step: int | None) -> Batch:
        """The batch that is to pass the backbone. It may have other pixels, but keeps its rows."""
        return batch

    def rows(self, batch: Batch) -> Rows:
        """The rows whose features it reads, chosen with ``batch.select``. Without any, it is refused."""
        raise NotImplementedError

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        """Its weighted losses on those ``rows``, and any other scalars to log, under names of its own."""
        raise NotImplementedError
