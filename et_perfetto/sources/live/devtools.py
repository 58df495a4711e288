"""Adapts an Inspector and a parsed ETRecord. An Inspector keeps no dump, so one is rebuilt from its events."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from ...errors import FormatError
from ...model.dump import CALL_KINDS, NO_LABEL, NO_NAME, NO_STEP, BackendLabel, Dump
from ...model.record import RecordGraph
from ...text import storable
from ..executorch import etrecord
from . import edge_nodes

_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1, "cycles": 1}
_LOOPS_DROPPED = (
    "An Inspector keeps one iteration of each loop, so time in loops is under-counted. Pass the ETDump file itself."
)


class _Scope(IntEnum):
    """What an event times, innermost first."""

    BACKEND = 0
    KERNEL = 1
    CALL = 2
    METHOD = 3


class _InspectedEvent(NamedTuple):
    level: _Scope
    name: str | None
    step: int
    start: int
    end: int
    label: BackendLabel | None = None


def _stored_order(event: _InspectedEvent) -> tuple[bool, int, int]:
    """Children before their parent, and events of the whole method last, as a dump stores them."""
    if event.level == _Scope.METHOD:
        return True, event.end, -event.start
    return False, event.step, event.level


def read_inspector(inspector: Any) -> Dump:
    """Each run becomes a block, in order of time and in the unit that the device recorded."""
    runs: list[list[_InspectedEvent]] = []
    unit = None
    for block in inspector.event_blocks:
        unit = block.source_time_scale.value
        scale = _PER_SECOND[unit] / _PER_SECOND[block.target_time_scale.value]
        timed = [event for event in block.events if event.perf_data is not None and event.start_time]
        for run in range(min((len(event.start_time) for event in timed), default=0)):
            runs.append(sorted((_event(event, run, scale) for event in timed), key=_stored_order))
    if not runs:
        raise FormatError("it holds no timed events", "Build the runtime with the event tracer enabled")
    runs.sort(key=lambda run: run[-1].start)
    return _as_dump(runs, unit)


def _event(event: Any, run: int, scale: float) -> _InspectedEvent:
    start = int(event.start_time[run])
    end = start + round(event.perf_data.raw[run] * scale)
    step, name = event._instruction_id, storable(event.name)
    if event.is_delegated_op:
        return _InspectedEvent(_Scope.BACKEND, None, step, start, end, _backend_label(event, run))
    if name in CALL_KINDS:
        return _InspectedEvent(_Scope.CALL, name, step, start, end)
    # Kernels and backends may time their work under any name.
    if step is not None and step >= 0 and not name.startswith(("Method::", "Program::")):
        return _InspectedEvent(_Scope.KERNEL, name, step, start, end)
    return _InspectedEvent(_Scope.METHOD, name, NO_STEP, start, end)


def _backend_label(event: Any, run: int) -> BackendLabel:
    identifier, by_run = event.delegate_debug_identifier, event.raw_delegate_debug_metadatas
    metadata = by_run[run] if by_run else None
    return BackendLabel(identifier if isinstance(identifier, int) else storable(identifier), bytes(metadata or b""))


def _as_dump(runs: list[list[_InspectedEvent]], unit: str | None) -> Dump:
    events = [event for run in runs for event in run]
    names = list(dict.fromkeys(event.name for event in events if event.name))
    name_ids = {name: index for index, name in enumerate(names)}
    labels = list(dict.fromkeys(event.label for event in events if event.label))
    label_ids = {label: index for index, label in enumerate(labels)}
    may_have_loops = "JF_CALL" in name_ids
    return Dump(
        blocks=np.repeat(np.arange(len(runs)), [len(run) for run in runs]),
        name_ids=np.array([name_ids[event.name] if event.name else NO_NAME for event in events], np.int64),
        names=names,
        steps=np.array([event.step for event in events], np.int64),
        starts=np.array([event.start for event in events], np.int64),
        ends=np.array([event.end for event in events], np.int64),
        label_ids=np.array([label_ids[event.label] if event.label else NO_LABEL for event in events], np.int64),
        labels=labels,
        notes=[_LOOPS_DROPPED] if may_have_loops else [],
        unit=unit,
        may_skip_steps=may_have_loops,
    )


def record_of(inspector: Any) -> Any:
    """The parsed ETRecord that the Inspector was given, or None."""
    return getattr(inspector, "_etrecord", None)


def read_record(record: Any) -> dict[str, RecordGraph]:
    """Graphs by method. One whose program the record lacks has handles but no nodes."""
    graphs = etrecord.from_maps(record._debug_handle_map, record._delegate_map)
    programs = record.edge_dialect_program
    if not isinstance(programs, dict):
        programs = {"forward": programs}
    for name, graph in graphs.items():
        program = programs.get(name)
        if program is None and len(graphs) == 1:
            # A lone method's program is stored as `forward` whatever its name.
            program = programs.get("forward")
        if program is not None:
            _read_program(program, graph)
    return graphs


def _read_program(program: Any, graph: RecordGraph) -> None:
    for node in edge_nodes.calls_of(program):
        if node.handle is not None:
            graph.nodes.setdefault(node.handle, []).append(node)
    graph.input_names = [storable(name) for name in program.graph_signature.user_inputs]
