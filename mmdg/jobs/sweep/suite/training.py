"""A suite's cells as runs of a sweep, trained in the order that lets controls match their methods' time."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ....errors import MmdgError
from ....files import write_text
from ...adapt.folder import digest
from ..file import choices
from ..plan import Row, runs_of, within
from ..runs import Run, RunStore
from ..scheduler import train_runs
from .cells import CELLS, Composer, Values, exported
from .file import Control, Method, Suite
from .timing import kept, matched_steps, steps_of

Place = tuple[str, str]
"""The names of a shift and of a row."""


@dataclass(frozen=True)
class _SeededRow(Row):
    """One whose labelled images, or whose start, differ with the seed."""

    by_seed: list[Row] = field(default_factory=list)

    @cached_property
    def runs(self) -> list[Run]:
        return [row.runs[number] for number, row in enumerate(self.by_seed)]


class SuiteRuns:
    """The runs of ``suite`` in ``store``. Composing a cell reads its data and opens its models."""

    def __init__(self, suite: Suite, store: RunStore, say: Callable[[str], None] = print) -> None:
        self.suite, self.store, self._say = suite, store, say
        self._rows: dict[Place, Row] = {}
        self._latest: tuple[tuple[Place, int], Composer] | None = None  # only one: each holds a detector

    def train(self, rows: Collection[str] = (), shifts: Collection[str] = (), jobs: int = 1) -> list[Run]:
        """Train these rows on these shifts, or all, and return their runs.

        A control that matches its method's time brings in that method's first seed, and a row with a
        ``start`` that row's runs of its own seeds.
        """
        places, starts = self._places(rows, shifts), dict[Place, set[int]]()
        for place in places:
            if start := self._start_of(place):
                starts.setdefault(start, set()).update(self.suite.rows[place[1]].seeds)
        self._composed([*starts, *places])  # so that a fault in any shows before the first run
        runs = self._train(list(starts), jobs, starts) if starts else {}
        return list((runs | self._train(places, jobs, {})).values())

    def _train(self, places: list[Place], jobs: int, seeds: dict[Place, set[int]]) -> dict[str, Run]:
        """Of a place in ``seeds``, only those."""
        for place in places:
            write_text(self._mark(place), "")
        waiting = [place for place in places if place not in self._rows]
        timed = [self._method_of(place) for place in waiting if self._method_of(place) != place]
        runs = {row.runs[0].key: row.runs[0] for row in self._composed(timed).values()}
        train_runs(runs.values(), self.store, jobs, self._say)
        for _ in range(2):  # another process may finish a method while this one trains
            cells = self._composed(places, may_time=True)
            wanted = {
                run.key
                for place, row in cells.items()
                for run in row.runs
                if run.seed in seeds.get(place, row.seeds)
            }
            new = [run for run in runs_of(cells.values()) if run.key in wanted - runs.keys()]
            train_runs(new, self.store, jobs, self._say)
            runs |= {run.key: run for run in new}
        return runs

    def begun(self) -> dict[Place, Row]:
        """The cells that were ever trained into this store. The others' data and models need not be here."""
        asked = [place for place in self._places((), ()) if self._mark(place).is_file()]
        return self._composed([*map(self._method_of, asked), *asked])

    def _places(self, rows: Collection[str], shifts: Collection[str]) -> list[Place]:
        suite = self.suite
        for kind, names, known in [("row", rows, list(suite.rows)), ("shift", shifts, list(suite.shifts))]:
            if wrong := [name for name in names if name not in known]:
                raise MmdgError(f'{suite.path} has no {kind} "{wrong[0]}". {choices(wrong[0], known)}')
        return [(shift, row) for shift in shifts or suite.shifts for row in rows or suite.rows]

    def _mark(self, place: Place) -> Path:
        return self.store.root / CELLS / digest([place, self.suite.held_back])[:16]

    def _start_of(self, place: Place) -> Place | None:
        row = self.suite.rows[place[1]]
        return (place[0], row.start) if isinstance(row, Method) and row.start is not None else None

    def _method_of(self, place: Place) -> Place:
        row = self.suite.rows[place[1]]
        return (place[0], row.like) if isinstance(row, Control) else place

    def _composed(self, places: Iterable[Place], may_time: bool = False) -> dict[Place, Row]:
        """Without the controls whose steps are not known yet, and the rows whose start has not finished."""
        places = list(places)
        for place in sorted(places, key=self._method_of):
            if start := self._start_of(place):
                self._composed([start], may_time)
            with within(f'{self.suite.path}: row "{place[1]}" on "{place[0]}"'):
                self._compose(self._method_of(place), may_time)
                self._compose(place, may_time)
        return {place: self._rows[place] for place in places if place in self._rows}

    def _compose(self, place: Place, may_time: bool) -> None:
        if place in self._rows:
            return
        row = self.suite.rows[place[1]]
        if isinstance(row, Method):
            seeds = row.seeds if row.target_labels or row.start is not None else row.seeds[:1]
            if row.start is None or all(self._start_folder(place, seed) for seed in seeds):
                self._say(f"Composing {place[1]} on {place[0]}")
                first, *others = (self._row(place, self._composer(place, seed).values()) for seed in seeds)
                self._rows[place] = _SeededRow(**vars(first), by_seed=[first, *others]) if others else first
        elif steps := row.steps or self._matched_steps(place, row, may_time):
            self._rows[place] = self._row(place, self._composer(place).control_values(row, steps))

    def _matched_steps(self, place: Place, control: Control, may_time: bool) -> int | None:
        """They are kept beside the method's first run."""
        method = self._rows[self._method_of(place)].runs[0]
        record = self.store.folder(method) / f"{control.kind}-steps-{digest(control.options)[:8]}.txt"
        result = self.store.result(method) if may_time else None
        if not (result or record.is_file()):
            return None

        def measure() -> int:
            self._say(f"Timing {place[1]} on {place[0]}")
            values = self._composer(place).control_values(control, steps_of(method))
            return matched_steps(self._row(place, values).runs[0], result or {})

        return int(kept(record, measure))

    def _start_folder(self, place: Place, seed: int) -> Path | None:
        if (start := self._start_of(place)) not in self._rows:
            return None
        return exported(next(run for run in self._rows[start].runs if run.seed == seed), self.store)

    def _composer(self, place: Place, seed: int | None = None) -> Composer:
        suite, place = self.suite, self._method_of(place)
        method, shift = suite.rows[place[1]], suite.shifts[place[0]]
        assert isinstance(method, Method)
        seed = method.seeds[0] if seed is None else seed
        if self._latest is None or self._latest[0] != (place, seed):
            start = self._start_folder(place, seed)
            self._latest = (place, seed), Composer(method, shift, suite.held_back, self.store, seed, start)
        return self._latest[1]

    def _row(self, place: Place, values: Values) -> Row:
        shift, name = place
        return Row(
            name, name, self.suite.path, values, self.suite.rows[name].seeds, run_name=f"{shift}_{name}"
        )
