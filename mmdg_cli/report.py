"""mmdg report."""

from pathlib import Path

from .app import Options, Several, app, parse_options, parse_pairs
from .paths import require_checkpoint, require_folder
from .printing import console


@app.command
def report(
    run_folder: Path,
    /,
    *,
    before: Path | None = None,
    checkpoint: Path | None = None,
    control: Path | None = None,
    roles: Several = (),
    target: Several = (),
    device: str | None = None,
    cfg_options: Options = (),
) -> None:
    """Say whether a run helped or hurt, and write report.html and scores.json into its folder.

    Args:
        run_folder: The work folder of mim train, mmdg adapt or one run of mmdg sweep.
        before: The starting model. By default the checkpoint that the run started from.
        checkpoint: The run's result. By default the chosen checkpoint, or else the last.
        control: The same start, trained as long on the source alone. By default the last checkpoint of the
            finished run in RUN_FOLDER/control.
        roles: NAME=ROLE for test sets: target, source or other. It overrides the config.
        target: Test sets whose role is target.
        device: By default the GPU, if there is one.
    """
    stated = parse_pairs("--roles", "NAME=ROLE", roles)
    require_folder(run_folder)
    for file in (before, checkpoint, control):
        require_checkpoint(file)
    from mmdg.apis.report import report

    options = parse_options(cfg_options)
    result = report(
        run_folder,
        before,
        checkpoint,
        control=control,
        roles=stated,
        targets=target,
        device=device,
        options=options,
    )
    console.print(f"{result.verdict}\nThe report: {result.page}")
