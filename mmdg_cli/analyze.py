"""mmdg analyze."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from .app import Options, app, parse_options
from .paths import require_checkpoint, require_config
from .printing import console

Name = Literal["a-distance", "tsne", "heat-maps", "residual", "weights", "pseudo-labels"]


@app.command
def analyze(
    config: Path,
    checkpoint: Path,
    /,
    *,
    only: Annotated[tuple[Name, ...], Parameter(consume_multiple=True, show_default=False)] = (),
    images: int = 100,
    out: Path | None = None,
    seed: int = 0,
    device: str | None = None,
    cfg_options: Options = (),
) -> None:
    """Draw the papers' diagnostics for a checkpoint: domain distances, t-SNE, heat maps, probes and weights.

    Args:
        config: Its training and test sets are the images that are analysed.
        checkpoint: Any method's checkpoint of the config's detector.
        only: The diagnostics to make. By default all.
        images: How many to draw from each set.
        out: Where the figures and numbers go. By default in work_dirs.
        seed: Of the draw, the probes and t-SNE.
        device: By default the GPU, if there is one.
    """
    require_config(config)
    require_checkpoint(checkpoint)
    from mmdg.apis.analyze import analyze

    options = parse_options(cfg_options)
    result = analyze(
        config, checkpoint, out, only=only, images=images, seed=seed, device=device, options=options
    )
    for note in result.notes:
        console.print(note)
    for name, written in result.written.items():
        console.print(f"{name}: {written.figure} and {written.numbers.name}")
        for sentence in written.summary:
            console.print(f"  {sentence}")
    for name, reason in result.unavailable.items():
        console.print(f"{name}: not available, because {reason}.")
