"""Reading a suite file: a sweep file with ``shifts``."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ....errors import MmdgError
from ....evaluation import SIZE_VARIANTS, VARIANTS
from ...adapt.request import SMALL, Request
from ..file import SHAPES, Shapes, checked, choices, is_list, is_suite, locate, read_yaml
from ..plan import within

CONTROLS = ("source", "oracle")
READING = ("classes", "aliases", "ignore_classes", "wrong_size", "box_frame")
"""The arguments of ``mmdg adapt`` that a shift gives."""
_DATA = ("source", "target", "test", "source_test")
_SETTING = ("target_labels", "start", "use_source")
_NOT_ARGUMENTS = (*_DATA, *READING, *_SETTING, "roles", "control", "seed")
_ARGUMENTS = tuple(each.name for each in fields(Request) if each.name not in _NOT_ARGUMENTS)
_DETECTOR = ("model", "config", "checkpoint")
_LENGTH = ("steps", "minutes")
_SCORES = (*VARIANTS, *SIZE_VARIANTS)
_FILE_KEYS = ("title", "score", "seeds", "options", "shifts", "rows", *_ARGUMENTS)
_CONTROL_KEYS = ("control", "like", "steps", "seeds", "options")
_FOR_CONTROLS_TOO = ("model.detector", "load_from", "optim_wrapper", "test_", "train_cfg")


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_aliases(value: Any) -> bool:
    return isinstance(value, dict) and all(map(_is_text, value.values()))


_SHAPES: Shapes = {
    **dict.fromkeys(_ARGUMENTS, (lambda value: type(value) in (int, float), "a number")),
    **SHAPES,
    **dict.fromkeys(
        ["steps", "batch_size", "image_size"], (lambda value: type(value) is int, "a whole number")
    ),
    **dict.fromkeys(
        ["method", "model", "checkpoint", "labeller", "like", "start", "wrong_size", "box_frame"],
        (_is_text, "text"),
    ),
    **dict.fromkeys(
        ["classes", "ignore_classes", "imports"], (lambda value: is_list(value, _is_text), "a list of names")
    ),
    **dict.fromkeys(["aliases", "model_aliases"], (_is_aliases, "a mapping, such as {bus: vehicle}")),
    **dict.fromkeys(_DATA, (lambda value: isinstance(value, str | dict), "a path, or a reader's config")),
    "shifts": (lambda value: isinstance(value, dict) and bool(value), "a mapping from names to shifts"),
    "target_labels": (lambda value: type(value) is int and value > 0, "a number of images, such as 10"),
    "use_source": (lambda value: isinstance(value, bool), "true or false"),
    "score": (lambda value: value in _SCORES, f"one of {', '.join(_SCORES)}"),
    "control": (lambda value: value in CONTROLS, " or ".join(CONTROLS)),
}


@dataclass(frozen=True)
class Method:
    """A row. ``arguments`` are for ``mmdg adapt``, and each of ``options`` goes on top of the one before."""

    arguments: dict[str, Any]
    options: list[Mapping[str, Any]]
    seeds: list[int]
    target_labels: int = 0
    """How many of the target's training images it has the labels of."""
    start: str | None = None
    """The row whose result, of the same seed, is its model."""
    use_source: bool = True


@dataclass(frozen=True)
class Control:
    """A row with the detector of the method that it is ``like``. Without ``steps``, it trains as long."""

    kind: str
    like: str
    steps: int | None
    options: list[Mapping[str, Any]]
    seeds: list[int]


@dataclass(frozen=True)
class Suite:
    """``options`` are those from outside the file."""

    path: Path
    title: str
    score: str
    shifts: dict[str, dict[str, Any]]
    rows: dict[str, Method | Control]
    options: Mapping[str, Any]
    held_back: bool

    @property
    def controls(self) -> dict[str, tuple[str, str]]:
        """For each method that has both, the names of its source-only row and of its oracle."""
        names = {(row.like, row.kind): name for name, row in self.rows.items() if isinstance(row, Control)}
        return {
            like: (names[like, "source"], names[like, "oracle"])
            for like, _ in names
            if all((like, kind) in names for kind in CONTROLS)
        }


def read_suite(path: str | Path, options: Mapping[str, Any] | None = None, held_back: bool = False) -> Suite:
    """Read a suite file, with ``options`` on top of every row's. No data is read and nothing is written."""
    path, options = locate(path, Path(), "sweep"), dict(options or {})
    with within(str(path)):
        file = _required(_with_shifts(read_yaml(path), path), _FILE_KEYS, ("shifts", "rows"), "the file")
        shifts = {
            name: _required(shift, (*_DATA, *READING, "model_aliases"), _DATA[:3], f'shift "{name}"')
            for name, shift in file["shifts"].items()
        }
        given = {name: _row_settings(name, row) for name, row in file["rows"].items()}
        rows: dict[str, Method | Control] = {}
        for name, own in given.items():
            with within(f'row "{name}"'):
                layers = _layers(file.get("options", {}), own.get("options", {}), options)
                seeds = own.get("seeds", file.get("seeds", [0]))
                if "control" in own:
                    layers.insert(1, _inherited(name, given))
                    rows[name] = Control(own["control"], own["like"], own.get("steps"), layers, seeds)
                else:
                    setting = {key: own[key] for key in _SETTING if key in own}
                    rows[name] = Method(_arguments(file, own, path.parent), layers, seeds, **setting)
        for name, row in rows.items():
            if isinstance(row, Method) and row.start is not None:
                with within(f'row "{name}"'):
                    _check_start(row, rows)
    return Suite(
        path, file.get("title", path.stem), file.get("score", "AP"), shifts, rows, options, held_back
    )


def _with_shifts(file: Any, path: Path) -> Any:
    """``shifts`` may name another suite file, whose shifts it then has."""
    if not (is_suite(file) and isinstance(file["shifts"], str)):
        return file
    other = locate(file["shifts"], path.parent, "sweep")
    with within(str(other)):
        settings = read_yaml(other)
    return file | {"shifts": settings["shifts"] if is_suite(settings) else None}


def _check_start(row: Method, rows: Mapping[str, Method | Control]) -> None:
    known = [name for name, other in rows.items() if isinstance(other, Control) or other.start is None]
    if row.start not in known:
        hint = choices(str(row.start), known)
        raise MmdgError(f'`start` must name a row that has no `start` itself, not "{row.start}". {hint}')
    if lacking := [seed for seed in row.seeds if seed not in rows[row.start].seeds]:
        raise MmdgError(f'its start "{row.start}" has no seed {lacking[0]}. Add it to that row.')


def _required(settings: Any, keys: tuple[str, ...], needed: tuple[str, ...], owner: str) -> dict[str, Any]:
    found = checked(settings, keys, owner, _SHAPES)
    if missing := [key for key in needed if key not in found]:
        raise MmdgError(f"{owner} has no `{missing[0]}`. It needs {', '.join(needed)}.")
    return found


def _row_settings(name: str, row: Any) -> dict[str, Any]:
    if isinstance(row, dict) and row.keys() & {"control", "like"}:
        return _required(row, _CONTROL_KEYS, ("control", "like"), f'row "{name}"')
    return _required(row, (*_ARGUMENTS, *_SETTING, "seeds", "options"), (), f'row "{name}"')


def _layers(file: dict[str, Any], own: dict[str, Any], outside: dict[str, Any]) -> list[Mapping[str, Any]]:
    if "train_cfg.max_iters" in file | own | outside:
        raise MmdgError("the option `train_cfg.max_iters` would leave the schedule as it is. Use `steps`.")
    if undone := [key for key in own if outside.get(key, own[key]) != own[key]]:
        raise MmdgError(f"it sets `{undone[0]}`, which --cfg-options would undo. Change a copy of the file.")
    return [file, own, outside]


def _inherited(name: str, rows: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The options of a control's method that are not about the method."""
    kind, like = rows[name]["control"], rows[name]["like"]
    if like not in (methods := [other for other, row in rows.items() if "control" not in row]):
        raise MmdgError(f'`like` must name the row of a method, not "{like}". {choices(like, methods)}')
    if setting := [key for key in _SETTING if key in rows[like]]:
        raise MmdgError(
            f'"{like}" has `{setting[0]}`, so it takes the controls of a row without. Name one in `like`.'
        )
    if sum((row.get("control"), row.get("like")) == (kind, like) for row in rows.values()) > 1:
        raise MmdgError(f'another row is also the {kind} control of "{like}". Remove one.')
    return {
        key: each for key, each in rows[like].get("options", {}).items() if key.startswith(_FOR_CONTROLS_TOO)
    }


def _arguments(file: dict[str, Any], own: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A row that names a detector, or a length, takes no part of the file's."""
    if "start" in own and own.keys() & _DETECTOR:
        raise MmdgError("`start` gives it a detector. Take out `model`, `config` and `checkpoint`.")
    replaced = [*(_DETECTOR if own.keys() & {"model", "config", "start"} else ())]
    if own.keys() & _LENGTH:
        replaced += _LENGTH
    values = {key: value for key, value in file.items() if key not in replaced} | own
    arguments = {key: values[key] for key in _ARGUMENTS if key in values}
    for key in arguments.keys() & {"model", "labeller", "checkpoint"}:
        path = folder / Path(arguments[key]).expanduser()
        if key == "checkpoint" or (arguments[key] != SMALL and path.exists()):
            arguments[key] = str(path)
    if "config" in arguments:
        arguments["config"] = str(locate(arguments["config"], folder, "config"))
    source, labels = (
        "source" if own.get("use_source", True) else None,
        "labels" if "target_labels" in own else None,
    )
    start: dict[str, Any] = {"model": "start"} if "start" in own else {}
    Request(source, "target", {}, labels, **arguments | start)  # which refuses what cannot go together
    return arguments
