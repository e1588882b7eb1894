"""mmdg adapt."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from .app import Several, app, parse_pairs
from .paths import require_checkpoint, require_config, require_data, require_labeller, require_model
from .printing import console, print_export, print_plan


@app.command
def adapt(
    *,
    source: Several = (),
    out: Path,
    target: Several = (),
    target_labels: Several = (),
    test: Several = (),
    roles: Several = (),
    control: Annotated[bool, Parameter(negative="--no-control")] = True,
    config: Path | None = None,
    checkpoint: Path | None = None,
    model: str | None = None,
    labeller: str | None = None,
    classes: Several = (),
    method: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    batch_size: int | None = None,
    lr: float | None = None,
    image_size: int | None = None,
    seed: int = 0,
    gpus: int | None = None,
    aliases: Several = (),
    ignore_classes: Several = (),
    wrong_size: Literal["keep_boxes", "scale_boxes"] | None = None,
    box_frame: Literal["upright", "stored"] | None = None,
    imports: Several = (),
) -> None:
    """Train a detector for new conditions on your own data, export it, and report what that changed.

    Data is a folder or a label file: COCO, VOC, YOLO, or an export of LabelImg, Label Studio, CVAT or
    Roboflow. PATH:SPLIT names a split, and LABELS:IMAGES two places that lie apart.
    The same command goes on after an interruption.

    Args:
        source: One or more sets of labelled images. Without any, the model adapts source-free.
        out: A new or empty folder, outside your data.
        target: One or more sets of images, or videos, from the new conditions. A bare folder will do: no
            label is read.
        target_labels: Labelled images from the new conditions, to train on. Ten are worth having.
        test: NAME=DATA for each labelled set to score on. They choose nothing.
        roles: NAME=target, NAME=source or NAME=other for each test set. One with such a name needs none.
        control: With --test, also train the same start as long on the labelled images alone, to judge the
            method.
        config: Your MMDetection config. By default a COCO detector if it finds the source's objects, and
            otherwise a Faster R-CNN that suits this machine.
        checkpoint: Its trained weights, to start from and to compare with.
        model: In place of those two: a Hugging Face detector's name or folder, a model of MMDetection's
            zoo, an export's folder, or "small" for a ResNet-18 Faster R-CNN.
        labeller: Labels --target beside the teacher: any --model, an open-vocabulary one, a file of COCO
            predictions, or a folder of YOLO ones.
        classes: Those of the result, in order. By default they follow from the model's and the source's.
        method: A recipe: source, generalize, mad, mad_revised, adapt, adaptive_teacher, sgat, aldi,
            soft_teacher, source_free, or one of your own. By default adapt with --target, generalize without
            it, and source_free without labelled images.
        steps: The length of the run. Every schedule is scaled to it.
        minutes: In place of --steps: as many as a trial expects to train in that time.
        batch_size: Images a step, of source and target and of all GPUs together.
        lr: The highest learning rate. By default it follows from the config's.
        image_size: Scales the frame into which the detector resizes images, so that its longer side is this.
        seed: Of training.
        gpus: Train on so many of this machine's, with a larger batch and learning rate. By default one, or
            the ranks of torchrun or srun.
        aliases: NAME=CLASS for each name, in the data or in a model, that stands for another class.
        ignore_classes: Names whose boxes are dropped.
        wrong_size: What to do where images have another size than their labels state.
        box_frame: Where the boxes lie in photos that EXIF turns.
        imports: Python modules that register your own recipes and parts.
    """
    arguments = dict(locals())
    speaks = os.environ.get("RANK", os.environ.get("SLURM_PROCID", "0")) == "0"  # without importing mmdg
    try:
        for name, form in dict(test="NAME=DATA", roles="NAME=ROLE", aliases="NAME=CLASS").items():
            arguments[name] = parse_pairs(f"--{name}", form, arguments[name])
        for given in (*source, *target, *target_labels, *arguments["test"].values()):
            require_data(given)
        require_config(config)
        require_checkpoint(checkpoint)
        require_model(model)
        require_labeller(labeller)
    except SystemExit:
        if speaks:
            raise
        return
    if speaks:
        arguments["roles"] = _asked_roles(arguments["test"], arguments["roles"])
    from mmdg.apis.adapt import adapt

    try:
        result = adapt(**arguments, announce=print_plan)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        sys.exit(130)
    if not speaks:
        return
    if result.kept_start:
        console.print("Judged without target labels, no later checkpoint beats the first, which is kept.")
    console.print(f"The result is {result.checkpoint}.")
    print_export(result.export)
    console.print(f"{result.report.verdict}\nThe report: {result.report.page}")


def _asked_roles(tests: dict[str, str], roles: dict[str, str]) -> dict[str, str]:
    """On a terminal, asks for those that are not stated."""
    from rich.prompt import Prompt
    from rich.text import Text

    choices = ["target", "source", "other"]
    unstated = [name for name in tests if name not in {*roles, *choices}] if sys.stdin.isatty() else []
    question = 'Is the test set "{}" of the new conditions (target), or of the old ones (source)?'
    return roles | {name: Prompt.ask(Text(question.format(name)), choices=choices) for name in unstated}
