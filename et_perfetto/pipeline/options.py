"""The choices that shape a conversion."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict, cast

from .. import arguments
from ..errors import InputError
from ..model.assumptions import App, Target
from ..model.run_selection import RunRange, RunSelection
from ..model.trace_parts import WHOLE, TraceParts
from ..quantities import parse_rate
from ..units import TIME_UNITS
from . import assumptions, project
from .project import Project

_LARGEST_MEM_ID = 2**32 - 1
_LARGEST_OFFSET = 2**62
_LARGEST_RUN = 2**63 - 1
_RUN_RANGE = re.compile(r"\s*(?P<first>[0-9]{1,18})\s*(?:(?P<dash>-)\s*(?P<last>[0-9]{1,18})?\s*)?")


class Standing(NamedTuple):
    """What a project's pyproject.toml adds to the options that were given."""

    project: Project
    # Fields of `Options`, which hold only where a program is among the inputs.
    fields: Mapping[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class Options:
    """What `convert`, `load`, `report`, `diff` and the command line take, each in one spelling."""

    method: str | None = None
    debug_info: bool = True
    source_text: bool = False
    time_unit: str | None = None
    tick_rate: str | float | None = None
    # Nanoseconds from a dump's times to a system trace's.
    clock_offset: int | None = None
    tensor_runs: Literal["all"] | Sequence[int] | None = None
    # The method of each run, in order. The last name stands for all later runs too.
    run_methods: tuple[str, ...] = ()
    # A language model's prefills. With no ranges, no run has a phase.
    prefill_runs: RunSelection | None = None
    # The runs that the SQL package is to see. The trace itself holds them all.
    runs: RunSelection | None = None
    arena_names: Mapping[int, str] = field(default_factory=dict)
    target: Target | None = None
    app: App | None = None
    # By field of Assumptions.
    assume: Mapping[str, Any] = field(default_factory=dict)
    # None leaves the choice to the environment.
    trace_processor: str | os.PathLike[str] | None = None
    config: Standing | None = None
    # Names for whichever of these arenas a program has. They come from the config.
    usual_arena_names: Mapping[int, str] = field(default_factory=dict)
    # Fewer when the trace is made only to be asked. It is no keyword.
    parts: TraceParts = WHOLE

    @property
    def shapes_prediction(self) -> bool:
        """Whether anything was said of where the program will run."""
        return bool(self.target or self.app or self.assume)

    def for_a_program(self) -> "Options":
        """With what the config adds."""
        return replace(self, **self.config.fields) if self.config else self


class Keywords(TypedDict, total=False):
    """The fields of `Options` as a caller may spell them. None stands for the default."""

    method: str | None
    debug_info: bool
    source_text: bool
    time_unit: str | None
    tick_rate: str | float | None
    clock_offset: str | int | None
    tensor_runs: str | int | Sequence[int] | None
    run_methods: str | Sequence[str] | None
    prefill_runs: str | int | Sequence[int] | None
    runs: str | int | Sequence[int] | None
    arena_names: Mapping[int, str] | Mapping[str, str] | None
    target: str | None
    app: str | None
    assume: Mapping[str, str | int] | None
    trace_processor: str | os.PathLike[str] | None
    config: bool | str | os.PathLike[str] | None


def parse(given: Keywords, others: Iterable[str] = ()) -> Options:
    """Refuses a bad keyword or value before any input is read. `others` are the caller's own keywords."""
    readers: dict[str, Callable[[Any], Any]] = {
        "method": partial(arguments.text, "method"),
        "debug_info": partial(arguments.flag, "debug_info"),
        "source_text": partial(arguments.flag, "source_text"),
        "time_unit": _time_unit,
        "tick_rate": _tick_rate,
        "clock_offset": _clock_offset,
        "tensor_runs": _tensor_runs,
        "run_methods": _run_methods,
        "prefill_runs": _prefill_runs,
        "runs": _runs,
        "arena_names": _arena_names,
        "target": assumptions.target,
        "app": assumptions.app,
        "assume": assumptions.fields,
        "trace_processor": partial(arguments.path, "trace_processor"),
        "config": partial(_standing, given),
    }
    arguments.require_keywords(given, [*readers, *others])
    return Options(**{name: readers[name](value) for name, value in given.items() if value is not None})


def _standing(given: Mapping[str, Any], config: object) -> Standing | None:
    """True looks for the file. What was given overrides it, key by key."""
    found = (
        (project.find() if config else None)
        if isinstance(config, bool)
        else project.read(arguments.path("config", config))
    )
    if found is None:
        return None
    try:
        usual = parse(cast(Keywords, found.settings))
    except InputError as error:
        raise InputError(f"{found.name}: {error}") from None
    used = {key: value for key, value in found.settings.items() if given.get(key) is None}
    for table in ("assume", "arena_names"):
        own = given.get(table)
        used[table] = project.not_given(found.settings.get(table, {}), own if isinstance(own, Mapping) else ())
    fields: dict[str, Any] = {key: getattr(usual, key) for key in ("target", "app") if key in used}
    fields["assume"] = assumptions.fields({**used["assume"], **arguments.mapping("assume", given.get("assume"), "{}")})
    return Standing(found, {**fields, "usual_arena_names": usual.arena_names}, found.note(used))


def _tick_rate(given: str | float) -> str | float:
    parse_rate(given)
    return given


def _clock_offset(given: object) -> int:
    spelled = str(given).strip()
    size = arguments.as_whole_number(spelled.removeprefix("-"))
    if size is None or size > _LARGEST_OFFSET:
        raise arguments.refusal("clock_offset", given, "a whole number of nanoseconds")
    return -size if spelled.startswith("-") else size


def _time_unit(given: object) -> str:
    if not isinstance(given, str) or given not in TIME_UNITS:
        raise InputError(f"{given!r} is not a time unit. Choose one of {', '.join(TIME_UNITS)}.")
    return given


def _tensor_runs(given: object) -> Literal["all"] | list[int]:
    items: Iterable[object] = [given]
    if isinstance(given, str):
        if given == "all":
            return "all"
        items = [] if given == "none" else given.split(",")
    elif isinstance(given, Iterable) and not isinstance(given, bytes | Mapping):
        items = given
    runs = []
    for item in items:
        if (run := arguments.as_whole_number(item)) is None:
            raise InputError(f"{given!r} is not a choice of runs. Write run numbers like 0,5, or all, or none.")
        runs.append(run)
    return runs


def _run_methods(given: object) -> tuple[str, ...]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not names or not all(name and isinstance(name, str) for name in names):
        raise arguments.refusal("run_methods", given, "each run's method in order, like prefill,decode")
    return tuple(names)


def _prefill_runs(given: object) -> RunSelection:
    return RunSelection(()) if isinstance(given, str) and given == "none" else _runs(given, "prefill_runs")


def _runs(given: object, name: str = "runs") -> RunSelection:
    refusal = arguments.refusal(name, given, "run numbers like 0, or 1- for all but that, or 0,2-5")
    if isinstance(given, range) and given.step == 1 and given:
        # Spelled out, a long range would fill the memory.
        given = f"{given[0]}-{given[-1]}"
    if isinstance(given, str):
        ranges = set()
        for part in given.split(","):
            if (spelled := _run_range(part)) is None:
                raise refusal
            ranges.add(spelled)
        return RunSelection(tuple(sorted(ranges, key=lambda each: (each.first, str(each)))))
    runs = []
    for item in given if isinstance(given, Iterable) and not isinstance(given, bytes | Mapping) else [given]:
        if (run := arguments.as_whole_number(item)) is None or run > _LARGEST_RUN:
            raise refusal
        runs.append(run)
    if not runs:
        raise refusal
    return RunSelection.of(runs)


def _run_range(text: str) -> RunRange | None:
    if not (match := _RUN_RANGE.fullmatch(text)):
        return None
    first = int(match["first"])
    if not match["last"]:
        return RunRange(first, None if match["dash"] else first)
    return RunRange(first, last) if (last := int(match["last"])) >= first else None


def _arena_names(given: object) -> dict[int, str]:
    names = {}
    for key, name in arguments.mapping("arena_names", given, '{1: "DTCM"}').items():
        mem_id = arguments.as_whole_number(key)
        if mem_id is None or mem_id > _LARGEST_MEM_ID:
            raise InputError(f"{key!r} is not a mem_id. Name an arena by its number, like 1=DTCM.")
        names[mem_id] = arguments.text(f"The name of arena {mem_id}", name)
    return names
