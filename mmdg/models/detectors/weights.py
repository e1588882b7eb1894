"""Finding the plain detector in any method's checkpoint."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from ...errors import MmdgError


def deployed_weights(state: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The network that is scored, "teacher" or "detector", and its weights as a plain detector's."""
    network = "teacher" if state.get("teacher_ready", False) else "detector"
    inner = {key.split(".", 1)[1]: value for key, value in state.items() if key.startswith(f"{network}.")}
    return network, inner or dict(state)


def require_fit(detector: nn.Module, weights: Mapping[str, Any], checkpoint: object) -> None:
    """mmengine would only warn, and leave the layers that do not fit random."""
    wrong = [
        key
        for key, own in detector.state_dict().items()
        if getattr(weights.get(key), "shape", None) != own.shape and "num_batches_tracked" not in key
    ]
    if wrong:
        raise MmdgError(
            f"{checkpoint} is not a checkpoint of this config's detector: {len(wrong)} tensors are missing "
            f"or of another shape, such as {wrong[0]}. Give the config that trained it."
        )
