"""MAD's Multi-View Domain Classifier."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from mmdet.registry import MODELS
from mmengine.model import ModuleList
from torch import Tensor

from ...errors import MmdgError, check_choice
from ..batch import Batch, Rows
from ..context import StepContext
from ..features import ImageFeatures, InstanceFeatures, full_precision, to_device
from ..gradients import reverse_gradient
from ..heads import Losses
from ..losses.mvdc import consistency_loss, domain_loss, reconstruction_loss, view_difference_loss
from ..objectives import Objective
from .accuracy import balanced_accuracy
from .sgd_steps import normalise_sgd_steps
from .views import ImageView, InstanceView, Standardiser

View = ImageView | InstanceView


class _ViewOutputs(NamedTuple):
    """The outputs of all views on a group of samples."""

    losses: Losses
    latents: Tensor  # (views, N, C, ...)
    logits: Tensor  # (views, N, K, ...)


@MODELS.register_module()
class MultiViewDomainClassifier(Objective):
    """Removes from the features what tells the domains apart in any of several views (MAD, Eq. 5-10).

    Args:
        domains: The names that the training samples carry.
        num_views: M.
        image, instance: Whether to classify the feature map, and the RoIs' features.
        loss_weight: The paper's lambda.
        reconstruction, domain, view_difference, consistency: The weight of each term; 0 switches it off.
            Consistency applies when both levels are on.
        reversal: The coefficient of gradient reversal.
        reverse_at: "latents", where the encoders help the detector to confuse the classifiers, as in the
            authors' code; or "features", where they help the classifiers, as in Eq. 4.
        encoder: Without encoders, the classifiers read the normalised features, as in DANN.
        image_channels, instance_channels: The widths of the inputs. The detector wrapper fills them in.
        norm: Of the image views' layers: "instance", as the authors have it, or "layer".
        standardise: Whether each channel of the inputs first gets zero mean and unit variance over the batch.
        sgd_step: Under SGD, the length of the step that each of its tensors takes at the full learning
            rate, whatever that is. With None they take SGD's own steps.
    """

    def __init__(
        self,
        domains: Sequence[str] = ("source", "generated"),
        num_views: int = 3,
        image: bool = True,
        instance: bool = True,
        loss_weight: float = 0.1,
        reconstruction: float = 1.0,
        domain: float = 1.0,
        view_difference: float = 0.01,
        consistency: float = 1.0,
        reversal: float = 0.1,
        reverse_at: str = "latents",
        encoder: bool = True,
        image_channels: int = 512,
        instance_channels: int | None = 4096,
        norm: str = "instance",
        standardise: bool = False,
        sgd_step: float | None = None,
    ) -> None:
        super().__init__()
        if len(set(domains)) < max(2, len(domains)) or num_views < 1 or not (image or instance):
            raise MmdgError(
                "MultiViewDomainClassifier needs two or more distinct `domains`, one or more views, and "
                "`image` or `instance` on. For no adversary, set `model.adversary=None`."
            )
        check_choice("reverse_at", reverse_at, ("latents", "features"))
        check_choice("norm", norm, ("layer", "instance"))
        if instance and instance_channels is None:
            raise MmdgError(
                "The instance level of MultiViewDomainClassifier needs a detector with an RoI head, and "
                "this one has none. Set `instance=False`."
            )
        self.domains, self.reversal, self.reverse_at = tuple(domains), reversal, reverse_at
        self.sgd_step = sgd_step
        self.weights = {
            "rc": loss_weight * reconstruction if encoder else 0,
            "dc": loss_weight * domain,
            "mv": loss_weight * view_difference if encoder and num_views > 1 else 0,
            "cst": loss_weight * consistency if image and instance else 0,
        }
        parts, count = (encoder, bool(self.weights["rc"])), len(domains)
        self.image_views, self.instance_views = ModuleList(), ModuleList()
        if image:
            self.image_views += [
                ImageView(image_channels, count, n + 1, norm, *parts) for n in range(num_views)
            ]
        if instance and instance_channels:
            self.instance_views += [InstanceView(instance_channels, count, *parts) for _ in range(num_views)]
        for views, channels in [(self.image_views, image_channels), (self.instance_views, instance_channels)]:
            shared = Standardiser(channels) if standardise and channels else None
            for view in views:
                view.standardiser = shared

    @property
    def has_idle_modules(self) -> bool:
        return not self.weights["dc"]

    def rows(self, batch: Batch) -> Rows:
        return batch.select(labelled=True) + batch.select(labelled=False)

    def loss(self, context: StepContext, rows: Rows) -> Losses:
        instances = context.instance_features(rows) if self.instance_views else None
        return self(context.feature_map(rows), instances, context.batch.domains(rows))

    def forward(
        self, image: ImageFeatures, instances: InstanceFeatures | None, domains: Sequence[str]
    ) -> Losses:
        """The weighted losses, and each view's accuracy, for a batch whose images are from ``domains``."""
        if self.training and self.sgd_step:
            normalise_sgd_steps(self, self.sgd_step)
        labels = to_device([self._label(domain) for domain in domains], image.values)
        results: Losses = {}
        fits = self.training and len(set(domains)) > 1  # one domain's own mean would take the domain away
        if self.image_views:
            cells = (maps.movedim(1, -1).flatten(0, 2) for _, maps in image.unpadded())
            image = replace(image, values=_standardised(self.image_views, image.values, cells, fits))
            losses, correct, image_probabilities = self._image_level(image, labels)
            results |= self._report("img", losses, correct, labels)
        if self.instance_views and instances is not None and len(instances.values):
            labels = labels[instances.images]
            values = _standardised(self.instance_views, instances.values, [instances.values], fits)
            outputs = self._run_views(self.instance_views, values, labels)
            results |= self._report("ins", outputs.losses, outputs.logits.argmax(dim=2) == labels, labels)
            if self.weights["cst"]:  # Eq. 10 minimises it, so these logits bypass the reversal
                probabilities = _classify(self.instance_views, outputs.latents).softmax(dim=2)
                agreement = consistency_loss(image_probabilities[:, instances.images], probabilities)
                results["loss_cst"] = self.weights["cst"] * agreement
        results["acc_chance"] = image.values.new_full((), 100 / len(set(domains)))
        return results

    def _label(self, domain: str) -> int:
        if domain not in self.domains:
            raise MmdgError(
                f'A training image is from the domain "{domain}", but MultiViewDomainClassifier knows '
                f"{', '.join(self.domains)}. List every training domain in its `domains`."
            )
        return self.domains.index(domain)

    def _run_views(self, views: Sequence[View], features: Tensor, labels: Tensor) -> _ViewOutputs:
        latents = torch.stack([view.project(features) for view in views])
        if self.reverse_at == "latents":
            adversarial = reverse_gradient(latents, self.reversal)
        else:  # a second pass, since the other terms must reach the detector with their own sign
            reversed_features = reverse_gradient(features, self.reversal)
            adversarial = torch.stack([view.project(reversed_features) for view in views])
        logits = _classify(views, adversarial)
        losses = {}
        if self.weights["rc"]:
            decoded = [
                view.decode(latent, features.shape) for view, latent in zip(views, latents, strict=True)
            ]
            losses["rc"] = reconstruction_loss(full_precision(torch.stack(decoded)), features)
        if self.weights["dc"]:
            losses["dc"] = domain_loss(logits, labels)
        if self.weights["mv"]:
            losses["mv"] = view_difference_loss(latents)
        return _ViewOutputs(losses, latents, logits)

    def _image_level(self, image: ImageFeatures, labels: Tensor) -> tuple[Losses, Tensor, Tensor]:
        """Losses in which every image counts alike, hits (views, B) and mean probabilities (views, B, K)."""
        losses: Losses = defaultdict(lambda: image.values.new_zeros(()))
        correct = image.values.new_empty(len(self.image_views), len(labels))
        probabilities = image.values.new_empty(*correct.shape, len(self.domains))
        for indices, features in image.unpadded():
            outputs = self._run_views(self.image_views, features, labels[indices])
            for name, loss in outputs.losses.items():
                losses[name] = losses[name] + loss * len(indices) / len(labels)
            logits = outputs.logits.detach().flatten(3).to(correct.dtype)
            correct[:, indices] = (
                (logits.argmax(dim=2) == labels[indices, None]).to(correct.dtype).mean(dim=2)
            )
            probabilities[:, indices] = logits.softmax(dim=2).mean(dim=3)
        return losses, correct, probabilities

    def _report(self, level: str, losses: Losses, correct: Tensor, labels: Tensor) -> Losses:
        accuracies = balanced_accuracy(correct, labels, len(self.domains))
        weighted = {f"loss_{level}_{name}": self.weights[name] * loss for name, loss in losses.items()}
        return weighted | {f"acc_{level}{view + 1}": value for view, value in enumerate(accuracies)}


def _standardised(views: Sequence[View], features: Tensor, cells: Iterable[Tensor], fits: bool) -> Tensor:
    """``cells`` are the rows (N, C) of ``features`` that are no padding."""
    if (standardiser := views[0].standardiser) is None:
        return features
    return standardiser(features, standardiser.fit(torch.cat(list(cells))) if fits else None)


def _classify(views: Sequence[View], latents: Tensor) -> Tensor:
    return full_precision(
        torch.stack([view.classifier(latent) for view, latent in zip(views, latents, strict=True)])
    )
