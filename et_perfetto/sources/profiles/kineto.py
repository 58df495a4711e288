"""Reads the events of a trace that `export_chrome_trace` saved."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ...errors import FormatError, damaged
from ...model.profile import NO_SEQUENCE, Action, MemoryEvent, Profile, Role, is_operator_name
from ...text import storable
from ..stacks import is_user_file
from . import numbers

# c10::DeviceType
_DEVICE_TYPES = {0: "cpu", 1: "cuda", 6: "hip", 9: "xla", 10: "vulkan", 11: "metal", 12: "xpu", 13: "mps"}
_PYTHON_CALL = re.compile(r"(?P<file>.*)\((?P<line>\d+)\): ")
_WRAPPERS = ("autograd::engine::", "ProfilerStep#", "Optimizer.", "Torch-Compiled Region", "TorchDynamo")
_BACKWARD = re.compile(r"\w+Backward\d*")

UNSEEN_EARLIER = (
    "Memory allocated before profiling began, such as parameters, is not recorded, so the true peak is higher."
)
NO_MEMORY = "The profile has no memory events. Record it with profile_memory=True."
_NO_ADDRESSES = "This old trace has no addresses, so there are counters but no lifetimes. "
_SAVED_TRACE = (
    "A saved trace has no categories, shapes or data flow. For those, pass the live profile, "
    "recorded with record_shapes=True and with_stack=True."
)


class _FirstEvent(NamedTuple):
    """A device's earliest allocation or free."""

    time: int
    # The allocator's total before it, if the trace has one.
    held_before: int | None


class _SpanType(NamedTuple):
    name: str
    role: Role
    label: str | None = None


def read(events: Iterable[dict[str, Any]], debug_info: bool) -> Profile:
    """Takes events in any order. Without `debug_info`, Python calls and modules are left out."""
    profile = Profile()
    earliest: dict[str, _FirstEvent] = {}
    for event in events:
        phase, name = event.get("ph"), event.get("name")
        if phase == "X":
            _add_span(profile, event, debug_info)
        elif name in ("[memory]", "[OutOfMemory]"):
            _add_memory_event(profile, event, earliest)
    if not profile.events and not profile.has_spans(Role.OPERATOR):
        raise FormatError("it is a Chrome trace, but not PyTorch's", "Pass the output of export_chrome_trace()")
    caveat = (_NO_ADDRESSES if _lacks_addresses(profile) else "") + UNSEEN_EARLIER
    for device, first in earliest.items():
        # The CPU total is left over from earlier profiles, and misses the frees between them.
        if device == "cpu" or first.held_before is None:
            profile.caveats[device] = caveat
        else:
            profile.held_at_start[device] = first.held_before
    profile.notes.append(_SAVED_TRACE if profile.events else NO_MEMORY)
    return profile


def _lacks_addresses(profile: Profile) -> bool:
    first = next(iter(profile.events), None)
    return first is not None and first.action in (Action.ALLOCATE, Action.FREE) and first.key is None


def _thread(profile: Profile, event: dict[str, Any]) -> int:
    return profile.thread(_thread_name(str(event.get("pid")), str(event.get("tid"))))


@lru_cache(maxsize=1024)
def _thread_name(pid: str, tid: str) -> str:
    return storable(f"Thread {tid} of {pid}" if tid.isdigit() else f"{tid} of {pid}")


def _time(event: dict[str, Any]) -> int:
    time = numbers.nanoseconds(event.get("ts"), "an event's ts")
    if time < 0:
        raise damaged("an event's ts is negative")
    return time


@lru_cache(maxsize=65_536)
def _classify(category: str, name: str) -> _SpanType:
    name = storable(name)
    if category == "python_function":
        call = _PYTHON_CALL.match(name)
        label = f"{call['file']}:{call['line']}" if call and is_user_file(call["file"]) else None
        return _SpanType(name, Role.MODULE if name.startswith("nn.Module: ") else Role.PYTHON, label)
    if category == "cpu_op":
        return _SpanType(name, Role.ANNOTATION if name.startswith(_WRAPPERS) else Role.OPERATOR)
    if category == "Operator":
        # The 2021 form files annotations under this category too.
        is_operator = is_operator_name(name) or _BACKWARD.fullmatch(name)
        return _SpanType(name, Role.OPERATOR if is_operator else Role.ANNOTATION)
    return _SpanType(name, Role.ANNOTATION if category == "user_annotation" else Role.OTHER)


def _add_span(profile: Profile, event: dict[str, Any], debug_info: bool) -> None:
    name, role, label = _classify(str(event.get("cat")), str(event.get("name")))
    if role in (Role.PYTHON, Role.MODULE) and not debug_info:
        return
    start = _time(event)
    end = start + numbers.nanoseconds(event.get("dur", 0), "an event's dur")
    sequence = (event.get("args") or {}).get("Sequence number")
    sequence = sequence if isinstance(sequence, int) and 0 <= sequence < 2**62 else NO_SEQUENCE
    profile.add_span(_thread(profile, event), start, end, name, role, label, sequence)


@lru_cache(maxsize=1024)
def _device(kind: int, index: int) -> str:
    return "cpu" if kind == 0 else f"{_DEVICE_TYPES.get(kind, f'device{kind}')}:{index}"


def _add_memory_event(profile: Profile, event: dict[str, Any], earliest: dict[str, _FirstEvent]) -> None:
    args, time = event.get("args") or {}, _time(event)
    device = _device(
        numbers.integer(args.get("Device Type"), "a Device Type"),
        numbers.integer(args.get("Device Id", 0), "a Device Id"),
    )
    change = numbers.integer(args.get("Bytes"), "a memory event's Bytes")
    thread = _thread(profile, event)
    if event["name"] == "[OutOfMemory]":
        profile.events.append(MemoryEvent(time, Action.OUT_OF_MEMORY, device, None, abs(change), thread=thread))
        return
    if not change:
        return
    address = numbers.address(args["Addr"]) if "Addr" in args else None
    action = Action.ALLOCATE if change > 0 else Action.FREE
    profile.events.append(MemoryEvent(time, action, device, address, abs(change), address, thread))
    if reserved := args.get("Total Reserved"):
        profile.events.append(
            MemoryEvent(time, Action.RESERVED, device, None, numbers.size(reserved, "Total Reserved"))
        )
    if device not in earliest or time < earliest[device].time:
        total = args.get("Total Allocated")
        held_before = None if total is None else numbers.integer(total, "Total Allocated") - change
        earliest[device] = _FirstEvent(time, held_before)
