"""mmdg diagnose."""

from pathlib import Path

from .app import Several, app, parse_pairs
from .paths import require_data, require_file, require_model
from .printing import console


@app.command
def diagnose(
    model: str,
    /,
    *,
    source: str,
    target: str,
    out: Path = Path("diagnosis.html"),
    checkpoint: Path | None = None,
    classes: Several = (),
    aliases: Several = (),
    count: int = 500,
    seconds: float = 40,
    device: str | None = None,
) -> None:
    """Estimate how much AP a detector loses on new images, and show what differs. Nothing is trained.

    Args:
        model: As for mmdg predict.
        source: Images on which it works, with or without labels, in any form that mmdg adapt takes.
        target: Images or a video from the new conditions. No label is read.
        out: The page to write, outside your data.
        checkpoint: The weights of a config.
        classes: Those to compare. By default those of the source's labels, or else the model's.
        aliases: NAME=CLASS for each name, in the labels or in the model, that stands for another class.
        count: The most images of each set, drawn at random.
        seconds: After which no more images are drawn.
        device: By default the GPU, if there is one.
    """
    arguments = dict(locals())
    arguments["aliases"] = parse_pairs("--aliases", "NAME=CLASS", aliases)
    require_model(model)
    require_data(source)
    require_data(target)
    require_file(checkpoint, "checkpoint")
    from mmdg.apis.diagnose import diagnose

    result = diagnose(**arguments)
    for line in (*result.sentences, *result.notes):
        console.print(line)
    console.print("From {:,} source and {:,} target images. The page: {}".format(*result.images, result.page))
    for purpose, command in result.commands.items():
        console.print(f"{purpose}:\n  {command}")
