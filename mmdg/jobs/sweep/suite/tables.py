"""A suite's standings as tables."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..output import write_texts
from ..summary import Line
from ..tables import (
    EVERY_SEED,
    IN_PERCENT,
    Grid,
    cell_values,
    conditions,
    csv_text,
    duration,
    latex_page,
    markdown_page,
    score_text,
)
from .standings import LEAST_GAP, Standings

_LIKE_TIME = 1.25  # times within this factor count as the same


def write_suite_tables(standings: Standings, out: str | Path) -> list[Path]:
    """Write into ``out/tables``, under the suite file's name, and return the files."""
    suite, (first, *others) = standings.suite, notes(standings)
    stem = f"{suite.path.stem}-held-back" if suite.held_back else suite.path.stem
    page = markdown_page(suite.title, grids(standings, True), [f"{first} {EVERY_SEED}", *others], {})
    latex = latex_page(suite.title, grids(standings), [first, *others])
    return write_texts(Path(out, "tables"), stem, page, _spreadsheet(standings), latex)


def grids(standings: Standings, every_seed: bool = False) -> list[Grid]:
    """Shares, scores on the target and on the source, and times, as plain text with the header first."""
    score = standings.suite.score

    def scores(domain: str) -> Grid:
        def text(line: Line) -> str:
            done, planned = len(line.results), len(line.row.seeds)
            found = score_text(line, line.score(f"{domain}/{score}"), every_seed)
            return f"{found}, {done} of {planned} seeds" if 0 < done < planned else found

        header, *rows = _grid(standings, f"{score} on the {domain}", text)
        for row in rows:
            gains = standings.gains(row[0], domain) if row[0] in standings.methods else None
            row.append(_overall(standings, gains.worst, len(gains.by_shift), "+.1f") if gains else "")
        return [[*header, "Worst gain"], *rows]

    found = [_shares(standings)] if standings.suite.controls else []
    found.append(scores("target"))
    if not standings.suite.held_back and any(
        "source_test" in each for each in standings.suite.shifts.values()
    ):
        found.append(scores("source"))
    return [*found, _grid(standings, "Training time", lambda line: duration(line.time("seconds").mean))]


def _grid(standings: Standings, corner: str, text: Callable[[Line], str]) -> Grid:
    grid = [[corner, *standings.shifts]]
    for name in standings.suite.rows:
        lines = (standings.line(name, shift) for shift in standings.shifts)
        grid.append([name, *(text(line) if line else "-" for line in lines)])
    return grid


def _shares(standings: Standings) -> Grid:
    grid = [["Share of the gap, %", *standings.shifts, "Mean", "Worst", "Against"]]
    for name in standings.methods:
        shares, gains = standings.shares(name), standings.gains(name)
        cells = dict.fromkeys(standings.shifts, "-") | dict.fromkeys(gains.by_shift, "n/a")
        cells |= {shift: f"{share:.0f}" for shift, share in shares.by_shift.items()}
        overall = [
            _overall(standings, each, len(shares.by_shift), ".0f") for each in (shares.mean, shares.worst)
        ]
        against = dict.fromkeys(each.source_only.row.name for each in standings.comparisons(name).values())
        grid.append([name, *cells.values(), *overall, "; ".join(against) or "-"])
    return grid


def _overall(standings: Standings, value: float | None, shifts: int, form: str) -> str:
    if value is None:
        return "-"
    total = len(standings.shifts)
    return format(value, form) if shifts == total else f"{value:{form}} ({shifts} of {total} shifts)"


def notes(standings: Standings) -> list[str]:
    """What a reader of the tables must know, a sentence or two each."""
    suite, found = standings.suite, [IN_PERCENT]
    if suite.held_back:
        found.append("They are on a quarter of each target's training split, which no row trained on.")
    if suite.controls:
        found.append(
            "A gain is a method's mean score less source-only's. A share is that gain over the oracle's, and "
            f"is n/a where the oracle gains less than {LEAST_GAP:g} point. Both need controls with the "
            "method's detector."
        )
    for name in standings.methods:
        if start := getattr(suite.rows[name], "start", None):
            found.append(f"{name} starts from the result of {start}, whose time is not counted in its own.")
        elif shifts := list(_unlike_times(standings, name)):
            found.append(f"{name} and its controls differ in time by over a quarter on {', '.join(shifts)}.")
    found += conditions((line for each in standings.shifts.values() for line in each.lines), suite.options)
    for shift, summary in standings.shifts.items():
        found += [f"On {shift}: {gap}" for gap in summary.gaps]
        if waiting := [name for name in suite.rows if not standings.line(name, shift)]:
            found.append(f"Not begun on {shift}: {'; '.join(waiting) if summary.lines else 'any row'}.")
    return found


def _unlike_times(standings: Standings, name: str) -> Iterator[str]:
    for shift, lines in standings.comparisons(name).items():
        own, *others = (line.time("seconds").mean for line in lines)
        if own and any(other and not 1 / _LIKE_TIME <= other / own <= _LIKE_TIME for other in others):
            yield shift


def _spreadsheet(standings: Standings) -> str:
    """A line for each row, shift and measure, unrounded, with a column for each seed."""
    seeds = sorted({seed for row in standings.suite.rows.values() for seed in row.seeds})
    head = ["row", "shift", "measure", "mean", "deviation", "seeds", *(f"seed {seed}" for seed in seeds)]
    rows: list[list[Any]] = [[*head, "protocol"]]
    for shift, summary in standings.shifts.items():
        for line in summary.lines:
            cells = {column: line.score(column) for column in summary.protocols}
            cells |= {clock: line.time(clock) for clock in ("seconds", "cpu_seconds")}
            rows += [
                [line.row.name, shift, measure, *cell_values(cell, seeds), summary.protocols.get(measure)]
                for measure, cell in cells.items()
            ]
    for name in standings.methods:
        shares = standings.shares(name)
        rows += [[name, shift, "share", share] for shift, share in shares.by_shift.items()]
        rows += [[name, "", "mean share", shares.mean], [name, "", "worst share", shares.worst]]
    return csv_text([row + [None] * (len(rows[0]) - len(row)) for row in rows])
