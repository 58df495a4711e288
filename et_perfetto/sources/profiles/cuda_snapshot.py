"""Reads a CUDA memory snapshot: the allocator's history, and its segments when that ended."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ... import limits
from ...decoding import plain_pickle
from ...decoding.flatbuffer import Bytes
from ...errors import FormatError, damaged, skip_note
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import Action, MemoryEvent, Profile
from ...text import storable
from ..stacks import Frame, format_stack, running_source
from . import numbers

_AWAITING_FREE = ("active_awaiting_free", "active_pending_free")
_ACTIVE = ("active_allocated", *_AWAITING_FREE)
_COMPLETED_FREES = ("free_completed", "free")
# Whether each action adds to the reserved bytes, or takes from them.
_RESERVATIONS = {"segment_alloc": 1, "segment_map": 1, "segment_free": -1, "segment_unmap": -1}
_IGNORED = ("free_requested", "snapshot")
_MOST_DEVICES = 100
_NO_FREES = "The history was recorded without frees, so the true peak is lower. Leave them out of skip_actions."
_NO_ALLOCATIONS = (
    "The history was recorded without allocations, so the peak is unknown. Leave them out of skip_actions."
)


class _HeldBlock(NamedTuple):
    """A block of a segment that is in use when the history ends."""

    address: int
    # As requested, like the sizes in the history, and not rounded.
    size: int
    awaits_free: bool
    # What holds its frames.
    entry: dict[str, Any]


def read(data: Bytes, debug_info: bool) -> Profile:
    """Runs no code from the pickle. The profile has memory events but no spans."""
    snapshot = plain_pickle.load(data)
    if _is_segment_list(snapshot):
        snapshot = {"segments": snapshot}
    if not isinstance(snapshot, dict) or not {"segments", "device_traces"} & set(snapshot):
        raise FormatError(
            "it is a pickle, but not a CUDA memory snapshot",
            "Save one with torch.cuda.memory._dump_snapshot()",
        )
    try:
        return _Snapshot(snapshot, debug_info, len(data)).read()
    except (TypeError, KeyError, AttributeError):
        raise damaged("it does not have a snapshot's structure") from None


def _is_segment_list(value: object) -> bool:
    """What `torch.cuda.memory_snapshot()` returns."""
    return isinstance(value, list) and all(isinstance(each, dict) and "total_size" in each for each in value)


def _text(value: object) -> str:
    return storable(value) if isinstance(value, str) else "??"


def _size(entry: dict[str, Any]) -> int:
    return numbers.size(entry.get("size", 0), "a size")


def _frame(frame: dict[str, Any]) -> Frame:
    return Frame(_text(frame["filename"]), numbers.integer(frame["line"], "a line"), _text(frame["name"]))


def _active_blocks(segment: dict[str, Any]) -> Iterator[_HeldBlock]:
    following = numbers.address(segment["address"])
    for block in segment.get("blocks", ()):
        address = numbers.address(block.get("address", following))
        size = numbers.size(block["size"], "a size")
        following = address + size
        if block["state"] in _ACTIVE:
            # Up to torch 2.0, the frames and the requested size are in a list of the block's own.
            entry = next(iter(block.get("history") or ()), block)
            requested = numbers.size(block.get("requested_size", entry.get("real_size", size)), "a size")
            yield _HeldBlock(address, requested, block["state"] in _AWAITING_FREE, entry)


def _frees(history: list[Any], blocks: list[_HeldBlock]) -> set[int]:
    """The positions of the entries that end an allocation. With completions skipped, the requests must do."""
    if completed := {at for at, entry in enumerate(history) if entry["action"] in _COMPLETED_FREES}:
        return completed
    requests = {
        at: numbers.address(each["addr"]) for at, each in enumerate(history) if each["action"] == "free_requested"
    }
    last_requests = {address: at for at, address in requests.items()}
    return set(requests) - {last_requests.get(block.address) for block in blocks if block.awaits_free}


def _caveat(history: list[Any], frees: set[int], blocks: list[_HeldBlock]) -> str | None:
    """Says so if the history cannot be whole."""
    allocated = [numbers.address(entry["addr"]) for entry in history if entry["action"] == "alloc"]
    if not allocated:
        freed = {numbers.address(history[at]["addr"]) for at in frees}
        return _NO_ALLOCATIONS if len(freed) < len(frees) else None
    # Without a free, each allocation must be among the last blocks, if those are given.
    is_reused = len(set(allocated)) < len(allocated)
    has_vanished = bool(blocks) and not {block.address for block in blocks}.issuperset(allocated)
    return _NO_FREES if not frees and (is_reused or has_vanished) else None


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
            self.profile.notes.append(skip_note(f"The snapshot has actions that this version ignores ({listed})"))
        return self.profile

    def _origin(self, entry: dict[str, Any]) -> Origin:
        frames = entry.get("frames")
        if not self.debug_info or not frames:
            return NO_ORIGIN
        if id(frames) not in self.origins_by_list:
            key = tuple(map(id, frames))
            if key not in self.origins_by_frames:
                stack = [_frame(frame) for frame in frames]
                self.origins_by_frames[key] = Origin(source=running_source(stack), stack=format_stack(stack[::-1]))
            self.origins_by_list[id(frames)] = self.origins_by_frames[key]
        return self.origins_by_list[id(frames)]

    def _read_device(self, device: str, history: list[Any], segments: list[Any]) -> None:
        events = self.profile.events
        changes = [_RESERVATIONS.get(_text(entry["action"]), 0) * _size(entry) for entry in history]
        # The segments show the end, so the start is found by undoing the history.
        reserved_at_end = sum(numbers.size(segment["total_size"], "a segment's size") for segment in segments)
        reserved = reserved_at_end - sum(changes)
        blocks = [block for segment in segments for block in _active_blocks(segment)]
        frees = _frees(history, blocks)
        if caveat := _caveat(history, frees, blocks):
            self.profile.caveats[device] = caveat
        if caveat is _NO_FREES:
            self.profile.devices_without_frees.add(device)
        touched: set[int] = set()
        time = 0
        if segments or any(changes):
            events.append(MemoryEvent(0, Action.RESERVED, device, None, max(0, reserved)))
        for at, (entry, change) in enumerate(zip(history, changes, strict=True)):
            # The list is in order even where the wall clock stepped back.
            time = max(time, numbers.nanoseconds(entry["time_us"], "a time")) if self.profile.timed else time + 1
            action, size = _text(entry["action"]), _size(entry)
            if action in _RESERVATIONS:
                reserved += change
                events.append(MemoryEvent(time, Action.RESERVED, device, None, max(0, reserved)))
            elif action == "oom":
                events.append(self._out_of_memory(time, device, entry))
            elif action == "alloc" or at in frees:
                address = numbers.address(entry["addr"])
                touched.add(address)
                if action == "alloc":
                    origin = self._origin(entry)
                    events.append(MemoryEvent(time, Action.ALLOCATE, device, address, size, address, origin=origin))
                else:
                    events.append(MemoryEvent(time, Action.FREE, device, address, size, address))
            elif action not in _IGNORED:
                self.unknown_actions.add(action)
        for block in blocks:
            # A block that is active at the end, and absent from the history, was there all along.
            if block.address not in touched:
                touched.add(block.address)
                held = MemoryEvent(0, Action.HELD, device, block.address, block.size, block.address)
                events.append(held._replace(origin=self._origin(block.entry)))

    def _out_of_memory(self, time: int, device: str, entry: dict[str, Any]) -> MemoryEvent:
        free = numbers.size(entry["device_free"], "device_free") if "device_free" in entry else None
        origin = self._origin(entry)
        return MemoryEvent(time, Action.OUT_OF_MEMORY, device, None, _size(entry), origin=origin, device_free=free)
