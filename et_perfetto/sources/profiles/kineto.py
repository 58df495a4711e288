"""Reads the events of a trace that `export_chrome_trace` saved."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from ...errors import FormatError, damaged
from ...model import devices
from ...model.devices import DeviceEvent
from ...model.profile import NO_LINK, Action, MemoryEvent, Profile, Role, is_operator_name
from ...text import storable
from ..stacks import PYTHON_CALL, is_model_code
from . import activities, numbers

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
    # The argument that holds its link.
    link_key: str | None = None


def read(events: Iterable[dict[str, Any]], debug_info: bool) -> Profile:
    """Takes events in any order. Without `debug_info`, Python calls and modules are left out."""
    profile = Profile()
    earliest: dict[str, _FirstEvent] = {}
    categories: set[str] = set()
    for event in events:
        # PyTorch's Python exporter gives memory events a duration, so their names decide.
        if event.get("name") in ("[memory]", "[OutOfMemory]"):
            _add_memory_event(profile, event, earliest)
        elif event.get("ph") == "X":
            category = str(event.get("cat"))
            categories.add(category)
            if category in activities.ON_DEVICE:
                profile.device_events.append(_device_event(event, category))
            else:
                _add_span(profile, event, category, debug_info)
    if not (profile.events or profile.has_spans(Role.OPERATOR) or _has_device_work(profile, categories)):
        raise FormatError("it is a Chrome trace, but not PyTorch's", "Pass the output of export_chrome_trace()")
    _name_devices(profile, categories)
    caveat = (_NO_ADDRESSES if _lacks_addresses(profile) else "") + UNSEEN_EARLIER
    for device, first in earliest.items():
        # The CPU total is left over from earlier profiles, and misses the frees between them.
        if device == "cpu" or first.held_before is None:
            profile.caveats[device] = caveat
        else:
            profile.held_at_start[device] = first.held_before
    profile.notes.append(_SAVED_TRACE if profile.events else NO_MEMORY)
    return profile


def _has_device_work(profile: Profile, categories: set[str]) -> bool:
    """Other tools have a category `kernel` too, but not Kineto's links."""
    is_linked = any(event.correlation != NO_LINK for event in profile.device_events)
    return is_linked or bool(profile.device_events and categories & activities.RUNTIME_CALLS.keys())


def _name_devices(profile: Profile, categories: set[str]) -> None:
    """A kernel has only its device's index. The runtime calls tell the type, which Kineto traces one of."""
    types = [device_type for category, device_type in activities.RUNTIME_CALLS.items() if category in categories]
    device_type = types[0] if types else "mtia" if "mtia_ccp_events" in categories else "cuda"
    names = {index: f"{device_type}:{index}" for index in {event.device for event in profile.device_events}}
    for at, event in enumerate(profile.device_events):
        profile.device_events[at] = event._replace(device=names[event.device])


def _lacks_addresses(profile: Profile) -> bool:
    first = next(iter(profile.events), None)
    return first is not None and first.action in (Action.ALLOCATE, Action.FREE) and first.key is None


def _thread(profile: Profile, event: dict[str, Any]) -> int:
    return profile.thread(_thread_name(str(event.get("pid")), str(event.get("tid"))))


@lru_cache(maxsize=1024)
def _thread_name(pid: str, tid: str) -> str:
    if not tid.isdigit():
        return storable(f"{tid} of {pid}")
    return storable(f"Thread {tid} (main)" if tid == pid else f"Thread {tid} in process {pid}")


def _time(event: dict[str, Any]) -> int:
    time = numbers.nanoseconds(event.get("ts"), "an event's ts")
    if time < 0:
        raise damaged("an event's ts is negative")
    return time


@lru_cache(maxsize=65_536)
def _classify(category: str, name: str) -> _SpanType:
    name = storable(name)
    if category == "python_function":
        return _SpanType(name, Role.MODULE if name.startswith("nn.Module: ") else Role.PYTHON, _model_line(name))
    if category in activities.RUNTIME_CALLS:
        return _SpanType(name, Role.RUNTIME, link_key="correlation")
    if category == "cpu_op":
        is_operator = not name.startswith(_WRAPPERS)
    elif category == "Operator":
        # The 2021 form files annotations under this category too.
        is_operator = is_operator_name(name) or bool(_BACKWARD.fullmatch(name))
    else:
        return _SpanType(name, Role.ANNOTATION if category == "user_annotation" else Role.OTHER)
    return _SpanType(name, Role.OPERATOR, link_key="External id") if is_operator else _SpanType(name, Role.ANNOTATION)


def _model_line(frame: str) -> str | None:
    """`net.py:12` from `net.py(12): forward`, if that is model code."""
    call = PYTHON_CALL.match(frame)
    return f"{call['file']}:{call['line']}" if call and is_model_code(call["file"], call["function"]) else None


@lru_cache(maxsize=4096)
def _stack_line(stack: str) -> str | None:
    """Old traces have no Python calls, but each operator has its frames, innermost first."""
    return next(filter(None, map(_model_line, storable(stack).split(";"))), None)


def _id(value: object) -> int:
    """A sequence number or a link. Both are -1 when absent."""
    return value if isinstance(value, int) and 0 <= value < 2**62 else -1


def _add_span(profile: Profile, event: dict[str, Any], category: str, debug_info: bool) -> None:
    name, role, label, link_key = _classify(category, str(event.get("name")))
    if not debug_info and role in (Role.PYTHON, Role.MODULE):
        return
    start = _time(event)
    end = start + numbers.nanoseconds(event.get("dur", 0), "an event's dur")
    if not (link_key and (args := event.get("args"))):
        profile.add_span(_thread(profile, event), start, end, name, role, label)
        return
    if debug_info and "Call stack" in args:
        label = _stack_line(str(args["Call stack"]))
    sequence, link = _id(args.get("Sequence number")), _id(args.get(link_key))
    profile.add_span(_thread(profile, event), start, end, name, role, label, sequence, link)


# Kernels repeat, and their names are long.
_shared_text = lru_cache(maxsize=65_536)(storable)


def _device_event(event: dict[str, Any], category: str) -> DeviceEvent:
    """Its device is only an index, until `_name_devices`."""
    args, name, start = event.get("args") or {}, _shared_text(str(event.get("name"))), _time(event)
    return DeviceEvent(
        device=_shared_text(str(args.get("device", event.get("pid")))),
        stream=_shared_text(str(args.get("stream", event.get("tid"))).removeprefix("stream ")),
        start=start,
        end=start + max(0, numbers.nanoseconds(event.get("dur", 0), "an event's dur")),
        name=name,
        kind=activities.work_kind(category, name),
        correlation=_id(args.get("correlation")),
        external_id=_id(args.get("External id", args.get("external id"))),
    )


_device_name = lru_cache(maxsize=1024)(devices.device_name)


def _add_memory_event(profile: Profile, event: dict[str, Any], earliest: dict[str, _FirstEvent]) -> None:
    args, time = event.get("args") or {}, _time(event)
    device = _device_name(
        numbers.integer(args.get("Device Type"), "a Device Type", devices.NUMBER_BOUND),
        numbers.integer(args.get("Device Id", 0), "a Device Id", devices.NUMBER_BOUND),
    )
    change = numbers.integer(args.get("Bytes"), "a memory event's Bytes")
    thread = _thread(profile, event)
    if event["name"] == "[OutOfMemory]":
        _add_reserved(profile, time, device, args)
        profile.events.append(MemoryEvent(time, Action.OUT_OF_MEMORY, device, None, abs(change), thread=thread))
        return
    if not change:
        return
    address = numbers.address(args["Addr"]) if "Addr" in args else None
    action = Action.ALLOCATE if change > 0 else Action.FREE
    profile.events.append(MemoryEvent(time, action, device, address, abs(change), address, thread))
    _add_reserved(profile, time, device, args)
    if device not in earliest or time < earliest[device].time:
        total = args.get("Total Allocated")
        held_before = None if total is None else numbers.integer(total, "Total Allocated") - change
        earliest[device] = _FirstEvent(time, held_before)


def _add_reserved(profile: Profile, time: int, device: str, args: dict[str, Any]) -> None:
    if reserved := args.get("Total Reserved"):
        size = numbers.size(reserved, "Total Reserved")
        profile.events.append(MemoryEvent(time, Action.RESERVED, device, None, size))
