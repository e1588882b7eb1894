"""mmdg predict and mmdg pick."""

import shlex
import sys
from pathlib import Path
from typing import Literal

from .app import Options, app, parse_options
from .paths import require_file, require_model, require_path
from .printing import console

_SHOWN = 20


@app.command
def predict(
    model: str,
    images: Path,
    /,
    *,
    out: Path = Path("predictions"),
    checkpoint: Path | None = None,
    format: Literal["coco", "yolo", "voc"] = "coco",
    threshold: float | None = None,
    pictures: bool = False,
    every: int = 1,
    frames: bool = False,
    device: str | None = None,
    cfg_options: Options = (),
) -> None:
    """Write a detector's boxes on images or a video. The same command goes on after an interruption.

    Args:
        model: A run folder of mmdg adapt, an export, a Hugging Face detector's name or folder, a model of
            MMDetection's zoo, or a config.
        images: A folder at any depth, an image, or a video.
        out: A new or empty folder, outside your data.
        checkpoint: The weights of a config.
        format: Of the label files.
        threshold: The least score. By default 0.5, or 0.25 for a detector with sigmoid scores.
        pictures: Also write each image with its boxes drawn.
        every: Of a video, take one frame in this many.
        frames: Of a video, also write the frames, so that the result is a data set.
        device: By default the GPU, if there is one.
    """
    arguments = _arguments(locals())
    from mmdg.apis.predict import predict

    try:
        result = predict(**arguments)
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on.", file=sys.stderr)
        sys.exit(130)
    if result.edited:
        console.print(f"Edited label files that were moved into {out / 'edited'}: {len(result.edited):,}.")
    if result.left:
        console.print(f"This rank is done. The others have {result.left:,} images to go.")
        return
    kept = f", of which {result.kept:,} were done already" if result.kept else ""
    console.print(
        f"{result.boxes:,} boxes score {result.threshold:g} or more in {result.images:,} images{kept}."
    )
    console.print(f"The labels: {result.labels}" + f"\nThe pictures: {out / 'pictures'}" * pictures)
    if result.missing_frames:
        console.print(f"Warning: {images} may be cut short. It states {result.missing_frames:,} more frames.")
    if result.unreadable:
        sys.exit(_listed(result.unreadable))


@app.command
def pick(
    model: str,
    images: Path,
    /,
    *,
    out: Path = Path("picked"),
    checkpoint: Path | None = None,
    count: int = 20,
    test_count: int = 10,
    random: bool = False,
    pool: int = 1000,
    seed: int = 0,
    device: str | None = None,
    cfg_options: Options = (),
) -> None:
    """Choose images to label, and write them with the model's boxes for CVAT or Label Studio.

    Args:
        model: As for mmdg predict.
        images: A folder at any depth, or a video.
        out: A new or empty folder, outside your data.
        checkpoint: The weights of a config.
        count: How many to choose for training.
        test_count: How many more to draw at random for testing.
        random: Draw those for training at random too, in place of spreading them over the model's features.
        pool: The most images that are considered.
        seed: Of the draws and the clusters.
        device: By default the GPU, if there is one.
    """
    arguments = _arguments(locals())
    from mmdg.apis.pick import pick

    result = pick(**arguments)
    if result.unreadable:
        console.print(_listed(result.unreadable))
    console.print(
        f"For training: {len(result.train):,} images with {result.boxes:,} model-labelled boxes to correct."
    )
    if result.test:
        console.print(
            f"For testing: {len(result.test):,} images without boxes, so as not to favour this model."
        )
    console.print(
        f"Import {out / 'cvat.zip'} into CVAT as COCO 1.0, or {out / 'label_studio'} into Label Studio."
    )
    if result.rest:
        console.print(
            f"{len(result.rest):,} others are like no test image: --target {shlex.quote(result.target)}"
        )


def _arguments(given: dict) -> dict:
    """For the function of the same name, once the paths are found."""
    require_model(given["model"])
    require_path(given["images"])
    require_file(given["checkpoint"], "checkpoint")
    arguments = {key: value for key, value in given.items() if key != "cfg_options"}
    return arguments | {"options": parse_options(given["cfg_options"])}


def _listed(faults: list[str]) -> str:
    more = [f"And {len(faults) - _SHOWN:,} more."] if len(faults) > _SHOWN else []
    return "\n".join([f"Images that could not be read: {len(faults):,}", *faults[:_SHOWN], *more])
