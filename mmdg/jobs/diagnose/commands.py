"""The commands to run after a diagnosis, quoted for a shell."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from .result import Verdict
from .sets import Images


def next_commands(
    verdict: Verdict,
    model: str | Path,
    checkpoint: str | Path | None,
    source: str | Path | None,
    target: str | Path,
    images: Images,
    classes: Sequence[str],
    ignored: Sequence[str],
    aliases: Mapping[str, str],
) -> dict[str, str]:
    """``source`` is None without labels, and ``images`` are the target's."""
    weights = ["--checkpoint", _word(checkpoint)] if checkpoint else []
    if checkpoint and Path(model).expanduser().is_dir():
        model = Path(model) / "config.py"
    adapt = ["mmdg", "adapt", "--config" if checkpoint else "--model", _word(model), *weights]
    adapt += ["--source", _word(source)] if source else []
    adapt += ["--target", _word(target)]
    adapt += ["--classes", *classes] if classes else []
    adapt += ["--ignore-classes", *ignored] if ignored else []
    adapt += ["--aliases", *map("=".join, aliases.items())] if aliases else []
    commands = {}
    if verdict != "none":
        commands["Adapt the detector" if verdict == "loss" else "Adapt, if it is worse"] = [
            *adapt,
            "--out",
            "adapted",
        ]
    # These take a whole folder or a video. For a label file or a split, that would add other images.
    if images.settings["type"] in ("ImageFolderDomain", "VideoDomain") and "split" not in images.settings:
        given = [_word(model), _word(target) if Path(target).exists() else images.settings["root"], *weights]
        if verdict == "none":
            commands["Use the detector"] = ["mmdg", "predict", *given]
        else:
            pick = {"Choose images to label, for testing and for training": ["mmdg", "pick", *given]}
            commands = commands | pick if verdict == "loss" else pick | commands
    return {purpose: shlex.join(words) for purpose, words in commands.items()}


def _word(path: str | Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)
