"""Reads a CUDA memory snapshot: the allocator's history, and its segments when that ended."""

from typing import Any

from ... import limits
from ...decoding import plain_pickle
from ...decoding.flatbuffer import Bytes
from ...errors import SKIPPED_UNKNOWN, FormatError, damaged
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import Action, MemoryEvent, Profile
from ...text import storable
from ..stacks import Frame, format_stack, origin_of
from . import numbers

_ACTIVE = ("active_allocated", "active_awaiting_free", "active_pending_free")
# Whether each action adds to the reserved bytes, or takes from them.
_RESERVATIONS = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
_IGNORED = ("free_requested", "snapshot")
_MOST_DEVICES = 100


def read(data: Bytes, debug_info: bool) -> Profile:
    """Runs no code from the pickle. The profile has memory events but no spans."""
    snapshot = plain_pickle.load(data)
    if not isinstance(snapshot, dict) or not {"segments", "device_traces"} & set(snapshot):
        raise FormatError(
            "it is a pickle, but not a CUDA memory snapshot",
            "Save one with torch.cuda.memory._dump_snapshot()",
        )
    try:
        return _Snapshot(snapshot, debug_info, len(data)).read()
    except (TypeError, KeyError, AttributeError):
        raise damaged("it does not have a snapshot's structure") from None


def _text(value: object) -> str:
    return storable(value) if isinstance(value, str) else "??"


def _size(entry: dict[str, Any]) -> int:
    return numbers.size(entry.get("size", 0), "a size")


def _frame(frame: dict[str, Any]) -> Frame:
    return Frame(_text(frame["filename"]), numbers.integer(frame["line"], "a line"), _text(frame["name"]))


class _Snapshot:
    def __init__(self, snapshot: dict[str, Any], debug_info: bool, file_size: int) -> None:
        self.histories = list(snapshot.get("device_traces") or ())
        self.segments = list(snapshot.get("segments") or ())
        self.debug_info = debug_info
        # By identity, since a pickle shares frames between lists, and lists between entries.
        self.origins_by_frames: dict[tuple[int, ...], Origin] = {}
        self.origins_by_list: dict[int, Origin] = {}
        self.unknown_actions: set[str] = set()
        # A pickle can list one object many times, but not more often than it has bytes.
        entries = sum(map(len, self.histories)) + sum(len(segment.get("blocks", ())) for segment in self.segments)
        limits.require_at_most("entries", entries, file_size)
        limits.require_at_most("devices", len(self.histories), _MOST_DEVICES)
        self.profile = Profile(timed=all("time_us" in entry for history in self.histories for entry in history))

    def read(self) -> Profile:
        segments: dict[int, list[Any]] = {}
        for segment in self.segments:
            index = numbers.integer(segment.get("device", 0), "a device", _MOST_DEVICES)
            segments.setdefault(index, []).append(segment)
        histories = dict(enumerate(self.histories))
        for index in sorted({*segments, *(index for index, history in histories.items() if history)}):
            self._read_device(f"cuda:{index}", histories.get(index, []), segments.get(index, []))
        if not self.profile.events:
            raise FormatError(
                "the snapshot is empty", "Call torch.cuda.memory._record_memory_history() before the work"
            )
        if not any(self.histories):
            self.profile.notes.append(
                "The snapshot has no history, only its last moment. Record with _record_memory_history()."
            )
        if self.unknown_actions:
            listed = ", ".join(sorted(self.unknown_actions)[:5])
            self.profile.notes.append(
                f"The snapshot has actions that this version ignores ({listed}), {SKIPPED_UNKNOWN}"
            )
        return self.profile

    def _origin(self, entry: dict[str, Any]) -> Origin:
        frames = entry.get("frames")
        if not self.debug_info or not frames:
            return NO_ORIGIN
        if id(frames) not in self.origins_by_list:
            key = tuple(map(id, frames))
            if key not in self.origins_by_frames:
                outermost_first = map(_frame, frames[::-1])
                self.origins_by_frames[key] = origin_of(format_stack(outermost_first))
            self.origins_by_list[id(frames)] = self.origins_by_frames[key]
        return self.origins_by_list[id(frames)]

    def _read_device(self, device: str, history: list[Any], segments: list[Any]) -> None:
        events = self.profile.events
        changes = [_RESERVATIONS.get(_text(entry["action"]), 0) * _size(entry) for entry in history]
        # The segments show the end, so the start is found by undoing the history.
        reserved_at_end = sum(numbers.size(segment["total_size"], "a segment's size") for segment in segments)
        reserved = reserved_at_end - sum(changes)
        touched: set[int] = set()
        time = 0
        if segments or any(changes):
            events.append(MemoryEvent(0, Action.RESERVED, device, None, max(0, reserved)))
        for entry, change in zip(history, changes, strict=True):
            # The list is in order even where the wall clock stepped back.
            time = max(time, numbers.nanoseconds(entry["time_us"], "a time")) if self.profile.timed else time + 1
            action, size = _text(entry["action"]), _size(entry)
            if action in _RESERVATIONS:
                reserved += change
                events.append(MemoryEvent(time, Action.RESERVED, device, None, max(0, reserved)))
            elif action == "oom":
                events.append(self._out_of_memory(time, device, entry))
            elif action in ("alloc", "free_completed", "free"):
                address = numbers.address(entry["addr"])
                touched.add(address)
                if action == "alloc":
                    origin = self._origin(entry)
                    events.append(MemoryEvent(time, Action.ALLOCATE, device, address, size, address, origin=origin))
                else:
                    events.append(MemoryEvent(time, Action.FREE, device, address, size, address))
            elif action not in _IGNORED:
                self.unknown_actions.add(action)
        for segment in segments:
            self._held_blocks(device, segment, touched)

    def _out_of_memory(self, time: int, device: str, entry: dict[str, Any]) -> MemoryEvent:
        free = numbers.size(entry["device_free"], "device_free") if "device_free" in entry else None
        origin = self._origin(entry)
        return MemoryEvent(time, Action.OUT_OF_MEMORY, device, None, _size(entry), origin=origin, device_free=free)

    def _held_blocks(self, device: str, segment: dict[str, Any], touched: set[int]) -> None:
        """A block that is active at the end, and absent from the history, was there all along."""
        following = numbers.address(segment["address"])
        for block in segment.get("blocks", ()):
            address = numbers.address(block.get("address", following))
            size = numbers.size(block["size"], "a size")
            following = address + size
            if block["state"] in _ACTIVE and address not in touched:
                touched.add(address)
                # The history records requested sizes, so the rounded size would not match it.
                size = numbers.size(block.get("requested_size", size), "a size")
                self.profile.events.append(
                    MemoryEvent(0, Action.HELD, device, address, size, address, origin=self._origin(block))
                )
