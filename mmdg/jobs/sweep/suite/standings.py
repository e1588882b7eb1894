"""Where each method stands between source-only training and the oracle."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ..plan import Row, Sweep, within
from ..runs import Run
from ..summary import Line, Summary, summarize
from .file import Method, Suite
from .training import SuiteRuns

LEAST_GAP = 1.0  # points; a share of less is mostly noise


class Comparison(NamedTuple):
    """A method and its controls on one shift."""

    method: Line
    source_only: Line
    oracle: Line

    def gain(self, column: str) -> float | None:
        """In points, over source-only."""
        return _difference(self.method, self.source_only, column)

    def share(self, column: str) -> float | None:
        """Of the gap from source-only to the oracle, in percent."""
        gain, gap = self.gain(column), _difference(self.oracle, self.source_only, column)
        return None if gain is None or gap is None or gap < LEAST_GAP else 100 * gain / gap


class Spread(NamedTuple):
    """One measure of a method, for each shift that has it."""

    by_shift: dict[str, float]

    @property
    def mean(self) -> float | None:
        return fmean(self.by_shift.values()) if self.by_shift else None

    @property
    def worst(self) -> float | None:
        return min(self.by_shift.values(), default=None)


@dataclass(frozen=True)
class Standings:
    """``shifts`` has a sweep's summary for each, of the rows that have begun there."""

    suite: Suite
    shifts: dict[str, Summary]

    def line(self, row: str, shift: str) -> Line | None:
        return next((line for line in self.shifts[shift].lines if line.row.name == row), None)

    def comparisons(self, row: str) -> dict[str, Comparison]:
        """By shift, with the method's own controls, or else with the first pair that has its detector.

        A row with a ``start`` has the detector and the controls of that row.
        """
        controls, found = self.suite.controls, {}
        origin = getattr(self.suite.rows[row], "start", None) or row
        own = [pair for like, pair in controls.items() if origin in (like, *pair)]
        for shift in self.shifts:
            for pair in own or controls.values():
                lines = [line for name in (origin, *pair, row) if (line := self.line(name, shift))]
                if len(lines) == 4 and len({_detector_key(line.row) for line in lines[:3]}) == 1:
                    found[shift] = Comparison(lines[3], lines[1], lines[2])
                    break
        return found

    def shares(self, row: str) -> Spread:
        column = f"target/{self.suite.score}"
        return _spread({shift: each.share(column) for shift, each in self.comparisons(row).items()})

    def gains(self, row: str, domain: str = "target") -> Spread:
        column = f"{domain}/{self.suite.score}"
        return _spread({shift: each.gain(column) for shift, each in self.comparisons(row).items()})

    @property
    def methods(self) -> list[str]:
        return [name for name, row in self.suite.rows.items() if isinstance(row, Method)]


def summarize_suite(runs: SuiteRuns) -> Standings:
    """Refuses a shift whose rows were not scored alike."""
    suite, cells, shifts = runs.suite, runs.begun(), {}
    columns = [f"{domain}/{suite.score}" for domain in ("target", "source")]
    for shift in suite.shifts:
        rows = [cells[shift, name] for name in suite.rows if (shift, name) in cells]
        with within(f'shift "{shift}"'):
            shifts[shift] = summarize(
                Sweep(suite.path, shift, rows, columns, None, suite.options), runs.store
            )
    return Standings(suite, shifts)


def _difference(first: Line, second: Line, column: str) -> float | None:
    one, other = first.score(column).mean, second.score(column).mean
    return None if one is None or other is None else one - other


def _spread(values: dict[str, float | None]) -> Spread:
    return Spread({shift: value for shift, value in values.items() if value is not None})


def _detector_key(row: Row) -> str:
    """Of the network, its starting weights and the size at which it sees images."""
    parts = {name: row.values.get(name) for name in ("load_from", "test_dataloader")}
    return Run(row.name, parts | {"model": row.values["model"]["detector"]}).key
