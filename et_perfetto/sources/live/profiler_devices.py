"""Reads a live profile's device work and runtime calls from Kineto's flat list, which has their links."""

from typing import Any

from ...model.devices import DeviceEvent, WorkKind
from ...model.profile import NO_LINK, Role
from ...text import storable
from ..profiles import activities
from .profiler_tree import EventTree

# What CUPTI's waits are called.
_WAITS = ("Context Sync", "Event Sync", "Stream Sync", "Stream Wait Event")


def add(tree: EventTree, results: Any) -> None:
    """Adds the events that the walk of the tree left out."""
    if not tree.kineto_events:
        return
    # PyTorch's numbers for threads, by the system's. A runtime call has only the latter.
    thread_numbers: dict[int, int] = {}
    calls = []
    for event in results.events():
        name, device_type = _name(event), event.device_type().name.lower()
        if (event.start_ns(), name) not in tree.kineto_events:
            thread_numbers[event.device_resource_id()] = event.start_thread_id()
        elif device_type == "cpu":
            calls.append((event, name))
        else:
            tree.profile.device_events.append(_device_event(event, name, device_type))
    for event, name in calls:
        system_id = event.device_resource_id()
        if system_id in thread_numbers:
            thread = tree.thread(thread_numbers[system_id])
        else:
            thread = tree.profile.thread(f"Runtime thread {system_id}")
        link = _link(event.correlation_id())
        tree.profile.add_span(thread, event.start_ns(), _end(event), name, Role.RUNTIME, link=link)


def _name(event: Any) -> str:
    try:
        return storable(event.name())
    except UnicodeDecodeError as error:
        return storable(error.object.decode("utf-8", "replace"))


def _end(event: Any) -> int:
    return int(event.start_ns() + max(0, event.duration_ns()))


def _link(number: int) -> int:
    return number if 0 < number < 2**62 else NO_LINK


def _device_event(event: Any, name: str, device_type: str) -> DeviceEvent:
    return DeviceEvent(
        device=f"{device_type.replace('privateuse1', 'privateuseone')}:{event.device_index()}",
        stream=str(event.device_resource_id()),
        start=event.start_ns(),
        end=_end(event),
        name=name,
        kind=_work_kind(event, name),
        correlation=_link(event.correlation_id()),
        external_id=_link(event.linked_correlation_id()),
    )


def _work_kind(event: Any, name: str) -> WorkKind | None:
    if hasattr(event, "activity_type"):
        return activities.work_kind(event.activity_type(), name)
    # Older releases tell only the name.
    if name in _WAITS or event.is_user_annotation():
        return None
    return "copy" if name.startswith("Memcpy") else "fill" if name.startswith("Memset") else "kernel"
