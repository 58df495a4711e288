"""The records behind the memory maps."""

from collections import defaultdict
from typing import Literal, NamedTuple

from . import buffers
from .session import Session

_CURVE_POINTS = 20_000


class MapSubject(NamedTuple):
    """A buffer or, of a workspace, what one call keeps there. The fields are those of `et_buffers`."""

    buffer_id: int
    buffer: Literal["arena", "workspace", "device"]
    method: str
    mem_id: int | None
    name: str | None
    device: str | None
    call_id: int | None
    size_bytes: int | None
    peak_live_bytes: int
    peak_step: int
    peak_layer: int | None
    peak_operator: str | None
    peak_module: str | None
    peak_source: str | None
    # A fuller call shares its workspace.
    is_further_call: bool
    # The same for all the subjects that the app keeps in one piece of RAM. None where the trace predicts no RAM.
    memory_key: str | None
    # What goes across: its method's steps, or its call's layers.
    first_step: int
    last_step: int


class Box(NamedTuple):
    """A tensor's rectangle. In a workspace, its steps are layers."""

    id: int
    first_step: int
    last_step: int
    # Where it is drawn: its offset, unless the map's axis says otherwise.
    y: int
    size_bytes: int
    name: str
    shape: str | None
    dtype: str | None
    kind: str
    module: str | None
    operator: str | None
    source: str | None
    # As text, because JavaScript would round a large one.
    address: str | None
    buffer_id: int
    call_id: int | None


class ConflictMark(NamedTuple):
    """The rectangle that marks a conflict, with the boxes that it concerns."""

    first_step: int
    last_step: int
    y: int
    size_bytes: int
    # At which the bytes go wrong. It can lie past the last.
    step: int
    problem: str
    is_error: bool
    tensor_id: int
    other_tensor_id: int | None
    buffer_id: int


class MapContents(NamedTuple):
    """What one map shows."""

    subject: MapSubject
    boxes: list[Box]
    # The most live bytes in each of equal spans of steps, so that no peak is lost.
    curve: list[int]
    # Errors first.
    conflicts: list[ConflictMark]


def contents(session: Session) -> list[MapContents]:
    """The largest buffer first. A program can have hundreds, so all are read at once."""
    boxes, conflicts = defaultdict(list), defaultdict(list)
    curves = buffers.curves(session, _CURVE_POINTS)
    for box in session.records(Box, "map_boxes"):
        boxes[box.buffer_id, box.call_id].append(box)
    for mark in session.records(ConflictMark, "map_conflicts"):
        conflicts[mark.buffer_id].append(mark)
    found = []
    for subject in session.records(MapSubject, "map_subjects"):
        key = subject.buffer_id, subject.call_id
        found.append(MapContents(subject, boxes[key], curves.get(key, [0]), conflicts[subject.buffer_id]))
    return found
