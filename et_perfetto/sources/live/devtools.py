"""Adapts an Inspector and a parsed ETRecord. An Inspector keeps no dump, so one is rebuilt from its events."""

from typing import Any, NamedTuple

import numpy as np

from ...errors import FormatError
from ...model.dump import CALL_KINDS, KERNEL_PREFIX, Dump
from ...model.operators import short_name
from ...model.record import Node, RecordGraph
from ...text import storable
from ..executorch import etrecord
from . import fx_nodes

_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1, "cycles": 1}
_LOOPS_DROPPED = (
    "An Inspector keeps one iteration of each loop, so time in loops is under-counted. Pass the ETDump file itself."
)


class _Event(NamedTuple):
    # Sorts children before their parent, and events of the whole method last, as a dump stores them.
    order: tuple[bool, int, int]
    name: str | None
    step: int
    start: int
    end: int
    backend: tuple[int | str, bytes] | None


def read_inspector(inspector: Any) -> Dump:
    runs: list[list[_Event]] = []
    unit = None
    for block in inspector.event_blocks:
        unit = block.source_time_scale.value
        scale = _PER_SECOND[unit] / _PER_SECOND[block.target_time_scale.value]
        timed = [event for event in block.events if event.perf_data is not None and event.start_time]
        count = min((len(event.start_time) for event in timed), default=0)
        runs += (sorted((_event(event, run, scale) for event in timed), key=lambda e: e.order) for run in range(count))
    if not runs:
        raise FormatError("it holds no timed events", "Build the runtime with the event tracer enabled")
    runs.sort(key=lambda run: run[-1].start)
    events = [event for run in runs for event in run]
    names = {name: index for index, name in enumerate(dict.fromkeys(event.name for event in events if event.name))}
    return Dump(
        np.repeat(np.arange(len(runs)), [len(run) for run in runs]),
        np.array([names.get(event.name or "", -1) for event in events], np.int64),
        list(names),
        np.array([event.step for event in events], np.int64),
        np.array([event.start for event in events], np.int64),
        np.array([event.end for event in events], np.int64),
        {row: event.backend for row, event in enumerate(events) if event.backend},
        notes=[_LOOPS_DROPPED] if "JF_CALL" in names else [],
        unit=unit,
        may_skip_steps="JF_CALL" in names,
    )


def _event(event: Any, run: int, scale: float) -> _Event:
    start = int(event.start_time[run])
    end = start + round(event.perf_data.raw[run] * scale)
    step, name = event._instruction_id, storable(event.name)
    if event.is_delegated_op:
        identifier = event.delegate_debug_identifier
        metadata = (event.raw_delegate_debug_metadatas or [b""] * (run + 1))[run] or b""
        backend = (identifier if isinstance(identifier, int) else storable(identifier), bytes(metadata))
        return _Event((False, step, 0), None, step, start, end, backend)
    if name in CALL_KINDS or name.startswith(KERNEL_PREFIX):
        return _Event((False, step, 2 if name in CALL_KINDS else 1), name, step, start, end, None)
    return _Event((True, end, -start), name, -1, start, end, None)


def record_of(inspector: Any) -> Any:
    return getattr(inspector, "_etrecord", None)


def read_record(record: Any) -> dict[str, RecordGraph]:
    methods = etrecord.from_maps(record._debug_handle_map, record._delegate_map)
    programs = record.edge_dialect_program
    if not isinstance(programs, dict):
        programs = {"forward": programs}
    for name, method in methods.items():
        lone = len(methods) == 1 or name == "forward"
        program = programs.get(name) or (programs.get("forward") if lone else None)
        if program is None:
            continue
        for node in program.graph.nodes:
            if (operator := fx_nodes.operator(node)) and node.meta.get("debug_handle") is not None:
                method.nodes.setdefault(int(node.meta["debug_handle"]), []).append(
                    Node(short_name(operator), fx_nodes.origin(node))
                )
        method.input_names = [storable(name) for name in program.graph_signature.user_inputs]
    return methods
