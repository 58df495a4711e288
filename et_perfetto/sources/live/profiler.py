"""Adapts a torch.profiler.profile. Only the profiler modules use PyTorch's private profiler API.

It falls back twice: from PyTorch's memory analysis to its bare event tree, and from that to the
public Chrome trace export.
"""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import FormatError
from ...model.profile import NO_THREAD, Action, DataFlow, MemoryEvent, MemoryEvents, Profile
from ..profiles import json_files, kineto
from . import profiler_devices
from .profiler_tree import EventTree

_FLAGS = ("profile_memory", "record_shapes", "with_stack")
_MISSING = "Categories, versions and data flow are missing"
_ACTIONS = {
    "PREEXISTING": Action.HELD,
    "CREATE": Action.ALLOCATE,
    "INCREMENT_VERSION": Action.NEW_VERSION,
    "DESTROY": Action.FREE,
}


class _Analysis(NamedTuple):
    """PyTorch's MemoryProfile, and its timeline, which it would compute again on every use."""

    memory_profile: Any
    timeline: Any


def read(profiler: Any, debug_info: bool) -> Profile:
    """The profiler must have finished. The notes say what its flags or a fallback left out."""
    if getattr(profiler, "profiler", None) is None or getattr(profiler.profiler, "kineto_results", True) is None:
        raise FormatError("it has no results yet", "Convert it after its `with` block, or from on_trace_ready")
    try:
        return _read_private(profiler, debug_info)
    except Exception as error:  # Private API: any release may change how it fails.
        return _read_export(profiler, debug_info, error)


def _read_export(profiler: Any, debug_info: bool, error: Exception) -> Profile:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile.json")
        try:
            profiler.export_chrome_trace(str(path))
        except RuntimeError:
            cause = f"its event tree could not be read ({type(error).__name__}: {error})"
            raise FormatError(cause, "Pass the saved Chrome trace") from error
        with path.open("rb") as stream:
            profile = kineto.read(json_files.events(stream), debug_info)
    profile.notes = [f"{_MISSING}: this PyTorch's event tree could not be read ({type(error).__name__})."]
    return profile


def _read_private(profiler: Any, debug_info: bool) -> Profile:
    results = profiler.profiler.kineto_results
    tree = EventTree(debug_info)
    profile = tree.profile
    if analysis := _analyse(profiler, profile.notes):
        tree.walk(analysis.memory_profile._op_tree._root_nodes)
        reserved = [event for event in profile.events if event.action == Action.RESERVED]
        profile.events = MemoryEvents(_categorised(analysis, profile.events) + reserved)
        profile.data_flow = _data_flow(analysis, tree.threads_by_start)
    else:
        tree.walk(results.experimental_event_tree())
        profile.held_at_start = tree.held_at_start
        devices = (event.device for event in profile.events)
        profile.caveats = {device: kineto.UNSEEN_EARLIER for device in devices if device not in tree.held_at_start}
    profiler_devices.add(tree, results)
    if not profile.events:
        profile.notes.append(kineto.NO_MEMORY)
    return profile


def _analyse(profiler: Any, notes: list[str]) -> _Analysis | None:
    """Runs PyTorch's own memory analysis, or adds a note on why it cannot be had."""
    if missing := [f"{flag}=True" for flag in _FLAGS if not getattr(profiler, flag, False)]:
        notes.append(f"{_MISSING}. Record with {' and '.join(missing)} to get them.")
        return None
    try:
        from torch.profiler._memory_profiler import MemoryProfile

        memory_profile = MemoryProfile(profiler.profiler.kineto_results)
        return _Analysis(memory_profile, memory_profile.timeline)
    except Exception as error:
        notes.append(f"{_MISSING}: PyTorch's own memory analysis failed ({type(error).__name__}).")
        return None


def _categorised(analysis: _Analysis, tree_events: MemoryEvents) -> list[MemoryEvent]:
    """PyTorch's own timeline, with the threads and addresses that it leaves out."""
    in_tree = {(event.time, event.action, event.size): event for event in tree_events}
    events = []
    for time, torch_action, (key, version), size in analysis.timeline:
        action = _ACTIONS[torch_action.name]
        seen = in_tree.get((time, action, size))
        if not hasattr(key, "storage"):
            # Not a tensor. If it was held from the start, its free shows that.
            if seen:
                events.append(seen._replace(category="unknown"))
            continue
        version_after = version + 1 if action == Action.NEW_VERSION else version
        category = analysis.memory_profile._categories.get(key, version_after)
        event = MemoryEvent(
            time=time,
            action=action,
            device=str(key.device),
            key=key.storage.allocation_id,
            size=size,
            address=key.storage.ptr,
            thread=seen.thread if seen else NO_THREAD,
            category=category.name.lower() if category else "unknown",
        )
        events.append(event)
    return events


def _data_flow(analysis: _Analysis, threads_by_start: dict[int, int]) -> list[DataFlow]:
    flows = []
    for node in analysis.memory_profile._data_flow_graph.flow_nodes:
        if node.start_time in threads_by_start:
            reads = [key.storage.allocation_id for key in node.inputs]
            writes = [key.storage.allocation_id for key in node.outputs]
            flows.append(DataFlow(threads_by_start[node.start_time], node.start_time, reads, writes))
    return flows
