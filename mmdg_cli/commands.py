"""Arguments in, results printed."""

import sys
from pathlib import Path
from typing import Literal

from rich.table import Table

from .app import Options, app, parse_options
from .doctor import examine
from .paths import require_checkpoint, require_config, require_path
from .printing import console, print_check, print_export


@app.command
def demo(*, out: Path | None = None, steps: int | None = None, scenes: int = 600, seed: int = 0) -> None:
    """Train source-only, MAD and SGAT on generated streets, and score them in fog. Nothing is downloaded.

    Args:
        out: An empty folder for the scenes, the runs and the picture. By default a new one in work_dirs.
        steps: The length of each run, in place of the configs' own.
        scenes: How many scenes to train on.
        seed: Of the scenes and of training.
    """
    from mmdg.apis.demo import demo

    result = demo(out, steps, scenes, seed)
    table = Table("AP50", "Clear", "Foggy", "Saw fog in training")
    for method, scores in result.scores.items():
        saw = "without labels" if method == "SGAT" else "no"
        table.add_row(method, f"{scores['clear/AP50']:.1f}", f"{scores['foggy/AP50']:.1f}", saw)
    console.print(table)
    console.print(f"One seed, on generated scenes. The detections: {result.picture}")


@app.command
def doctor() -> None:
    """Print the versions, run NMS and RoIAlign, and name the fix for whatever fails."""
    fixes = []
    for finding in examine():
        console.print(f"{'FAIL' if finding.fix else 'ok':4}  {finding.subject:11}  {finding.result}")
        fixes += [finding.fix] if finding.fix else []
    if fixes:
        sys.exit("\n".join(f"To fix it: {fix}" for fix in dict.fromkeys(fixes)))


@app.command
def check(config: Path, /, *, out: Path | None = None, steps: int = 3, cfg_options: Options = ()) -> None:
    """Read a config's data before training, name what is wrong, and estimate memory and time.

    Args:
        config: The config that you would train.
        out: Where the findings and the sheet of training views go. By default in work_dirs.
        steps: How many steps of each phase to try. 0 checks only the data.
    """
    require_config(config)
    from mmdg.apis.check import check

    result = check(config, out, steps, parse_options(cfg_options))
    print_check(result)
    if any(finding.fatal for finding in result.data.findings):
        sys.exit(1)


@app.command
def translate(
    source: Path,
    checkpoint: Path,
    /,
    *,
    out: Path | None = None,
    reverse: bool = False,
    device: str | None = None,
    precision: Literal["fp32", "fp16", "bf16"] | None = None,
    workers: int = 4,
    cfg_options: Options = (),
) -> None:
    """Write target-style copies of a data set, to which its labels apply unchanged.

    Args:
        source: A folder of images, or a training config whose source has `translations` set.
        checkpoint: From training CycleGAN, or a generator from the original implementation.
        out: Where the copies go. With a config, its `translations` folder by default.
        reverse: Translate from the target's style to the source's.
        device: By default the GPU, if there is one.
        precision: By default fp16 on a GPU, bf16 on a CPU that has instructions for it, and else fp32.
        workers: Threads that read and write.
    """
    require_path(source)
    require_checkpoint(checkpoint)
    from mmdg.apis.translate import translate

    result = translate(
        source,
        checkpoint,
        out,
        reverse=reverse,
        device=device,
        precision=precision,
        workers=workers,
        options=parse_options(cfg_options),
    )
    console.print(f"{result.written:,} images written and {result.kept:,} already there.")
    console.print(f"{len(result.flagged):,} may have lost an object.")
    for folder, sheet, table in zip(result.folders, result.sheets, result.tables, strict=True):
        console.print(f"Copies: {folder}\nBefore and after: {sheet}\nContent scores: {table}")
    if result.unreadable:
        sys.exit(
            "\n".join([f"{len(result.unreadable):,} images could not be translated:", *result.unreadable])
        )


@app.command
def export(
    config: Path, checkpoint: Path, /, *, out: Path, overwrite: bool = False, cfg_options: Options = ()
) -> None:
    """Write config.py and model.pth: the plain detector, without the training parts.

    Args:
        config: The config that was trained.
        checkpoint: One of its checkpoints.
        out: The folder to write into.
        overwrite: Replace an earlier export there.
    """
    require_config(config)
    require_checkpoint(checkpoint)
    from mmdg.apis.export import export

    print_export(export(config, checkpoint, out, overwrite, parse_options(cfg_options)))
