"""Draws slices so that they nest. Partly overlapping slices on one track would be changed on import."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from . import packets
from .packets import PacketWriter

# The trace processor drops slices nested deeper than 255.
_DEEPEST = 200
_LANES_TRIED = 8


class _Lane(NamedTuple):
    track: int
    # When each slice that is open ends, outermost first.
    open_ends: list[int]


class NestingTracks:
    """Same-named tracks, made as needed, that take spans in order of start and then outermost first."""

    def __init__(self, writer: PacketWriter, name: str, parent: int) -> None:
        self._writer = writer
        self._name = name
        self._parent = parent
        self._lanes: list[_Lane] = []
        # Where the last span went. Trying there first keeps a long overlap from scanning every lane.
        self._recent = 0

    def place(self, start: int, end: int) -> int:
        """The track on which the caller must now add the span's beginning."""
        for index in self._candidates():
            lane = self._lanes[index]
            open_ends = lane.open_ends
            self._close(lane, until=start)
            if not open_ends or (end <= open_ends[-1] and len(open_ends) < _DEEPEST):
                open_ends.append(end)
                self._recent = index
                return lane.track
        track = self._writer.track(self._name, self._parent)
        self._recent = len(self._lanes)
        self._lanes.append(_Lane(track, [end]))
        return track

    def finish(self) -> None:
        """Ends the slices that are still open. Call it once every span is placed."""
        for lane in self._lanes:
            self._close(lane, until=math.inf)

    def _candidates(self) -> Iterator[int]:
        count = len(self._lanes)
        yield from range(min(count, _LANES_TRIED))
        if count > _LANES_TRIED:
            yield from ((self._recent + ahead) % count for ahead in range(_LANES_TRIED))

    def _close(self, lane: _Lane, until: float) -> None:
        open_ends = lane.open_ends
        while open_ends and open_ends[-1] <= until:
            self._writer.add(open_ends.pop(), packets.end(lane.track))


class ModuleSpan(NamedTuple):
    """When an instruction ran, and the dotted path of its module."""

    module: str | None
    start: int
    end: int


def module_label(path: Sequence[str]) -> str:
    """What is drawn above it spells the rest of its path. A number alone would say nothing, so `layers.0` stays."""
    return ".".join(path[-2:]) if path[-1].isdigit() else path[-1]


@lru_cache(maxsize=4096)
def _module_begin(track: int, path: tuple[str, ...]) -> bytes:
    return packets.begin(track, module_label(path), et_module={"path": ".".join(path)})


def draw_modules(writer: PacketWriter, track: int, spans: Iterable[ModuleSpan]) -> None:
    """One slice for each level of a path, lasting while consecutive instructions share it."""
    open_path: list[str] = []
    reached = 0
    for module, start, end in spans:
        path = module.split(".")[:_DEEPEST] if module else []
        while open_path != path[: len(open_path)]:
            open_path.pop()
            writer.add(reached, packets.end(track))
        for name in path[len(open_path) :]:
            open_path.append(name)
            writer.add(max(start, reached), _module_begin(track, tuple(open_path)))
        reached = max(end, reached)
    for _ in open_path:
        writer.add(reached, packets.end(track))
