"""mmdg sweep."""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.table import Column, Table

from .app import Options, app, parse_options
from .paths import require_sweep
from .printing import console

Names = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]


@app.command
def sweep(
    file: Path,
    /,
    *,
    out: Path = Path("work_dirs/sweeps"),
    jobs: int = 1,
    rows: Names = (),
    shifts: Names = (),
    held_back: bool = False,
    tables_only: bool = False,
    cfg_options: Options = (),
) -> None:
    """Train a file's configs, options and seeds, and write tables. Run it again to go on.

    Args:
        file: Your sweep file, or a shipped one as configs/sweeps/NAME.yml.
        out: The folder of runs and tables, which sweeps and processes may share.
        jobs: How many runs to train at once. They divide the threads and the GPUs.
        rows: Train only the rows of these names.
        shifts: In a suite, train only on the shifts of these names.
        held_back: In a suite, score on a fixed part of each target's training split, and train without it.
        tables_only: Train nothing, and write the tables from what is finished.
    """
    require_sweep(file)
    from mmdg.errors import MmdgError
    from mmdg.jobs.sweep.file import is_suite, locate, read_yaml
    from mmdg.jobs.sweep.plan import within

    path, options = locate(file, Path(), "sweep"), parse_options(cfg_options)
    with within(str(path)):
        has_shifts = is_suite(read_yaml(path))
    if (shifts or held_back) and not has_shifts:
        raise MmdgError(f"--shifts and --held-back are for a suite, and {path} has no `shifts`.")
    try:
        if has_shifts:
            failed = _suite(path, options, out, jobs, rows, shifts, held_back, tables_only)
        else:
            failed = _sweep(path, options, out, jobs, rows, tables_only)
    except KeyboardInterrupt:
        console.print("Stopped. The same command goes on from the last checkpoints.")
        sys.exit(130)
    if failed and not tables_only:
        sys.exit(1)


def _sweep(path: Path, options: dict[str, Any], out: Path, jobs: int, rows: Names, tables_only: bool) -> bool:
    from mmdg.apis.sweep import RunStore, read_sweep, summarize, train_runs, write_tables
    from mmdg.jobs.sweep.tables import notes, score_grid

    plan, store = read_sweep(path, options), RunStore(out)
    runs = plan.runs(rows)
    if not tables_only:
        train_runs(runs, store, jobs, console.print)
    summary = summarize(plan, store)
    _show([score_grid(summary)], notes(summary), write_tables(summary, out))
    return any(map(store.failure, runs))


def _suite(
    path: Path,
    options: dict[str, Any],
    out: Path,
    jobs: int,
    rows: Names,
    shifts: Names,
    held_back: bool,
    tables_only: bool,
) -> bool:
    from mmdg.apis.sweep import RunStore, SuiteRuns, read_suite, summarize_suite, write_suite_tables
    from mmdg.jobs.sweep.suite.tables import grids, notes

    store = RunStore(out)
    cells = SuiteRuns(read_suite(path, options, held_back), store, console.print)
    runs = [] if tables_only else cells.train(rows, shifts, jobs)
    standings = summarize_suite(cells)
    _show(grids(standings), notes(standings), write_suite_tables(standings, out))
    return any(map(store.failure, runs))


def _show(grids: list[list[list[str]]], notes: list[str], files: list[Path]) -> None:
    for header, *lines in grids:
        table = Table(*(Column(name.replace("/", "\n"), overflow="fold") for name in header))
        for line in lines:
            table.add_row(*line)
        console.print(table, soft_wrap=False)
    console.print("\n".join([*notes, *(f"Wrote {path}" for path in files)]))
