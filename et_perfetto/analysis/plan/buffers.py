"""Gathers a method's allocations into the buffers that a new plan may move, each as a whole."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...model.capture import Method, Tensor
from ...model.planning import Buffer
from ...model.program import ENTRY_STEP, StoredMethod, TensorValue
from ...units import align
from . import control_flow

# The verifier warns so of a result on its own argument where it does not know the kernel.
KEPT_ALIAS = "on operand"


class BufferPart(NamedTuple):
    """Where something lies in a buffer."""

    buffer: int
    offset: int


@dataclass
class Buffers:
    """The buffers, and where each allocation and each planned value lies in them."""

    listed: list[Buffer] = field(default_factory=list)
    of_allocations: dict[Tensor, BufferPart] = field(default_factory=dict)
    of_values: dict[int, BufferPart] = field(default_factory=dict)
    # The offset of each value that lies in no buffer, since other methods settle its place.
    settled: dict[int, int] = field(default_factory=dict)


def gather(
    stored: StoredMethod,
    method: Method,
    alignments: Mapping[int, int],
    settled: Mapping[Tensor, int],
    keeps_order: bool,
) -> Buffers:
    """Takes the arenas in `alignments`, without the allocations whose offsets are `settled`, and their views."""
    groups = _Groups([each for each in method.tensors if each.mem_id in alignments and each not in settled])
    _join_placements(groups, stored, method)
    _join_kept_aliases(groups, method)
    _join_copies_onto_their_source(groups, method)
    _join_arm_results(groups, stored, method)
    users = _users(method, keeps_order)
    kept = {each for value in stored.expand(stored.outputs) for each in method.allocations.get(value, ())}
    evident_alignments = {arena.mem_id: arena.alignment or 1 for arena in method.arenas}
    buffers = Buffers()
    for members in groups.each():
        first = min(members, key=lambda tensor: tensor.first_step)
        assert first.mem_id is not None
        producer = None if first.first_step == ENTRY_STEP else first.first_step
        end = max(offset + tensor.size for tensor, offset in members.items())
        size = align(end, alignments[first.mem_id])
        spare = size - align(end, evident_alignments[first.mem_id])
        steps = sorted({step for tensor in members for step in users[tensor]} - {producer})
        is_kept = any(tensor in kept or tensor.kind == "state" for tensor in members)
        buffers.of_allocations.update(
            (tensor, BufferPart(len(buffers.listed), offset)) for tensor, offset in members.items()
        )
        buffers.listed.append(Buffer(first.mem_id, size, producer, tuple(steps), is_kept, spare))
    _place_values(buffers, stored, method, alignments, settled)
    return buffers


def _users(method: Method, keeps_order: bool) -> dict[Tensor, list[int]]:
    """Where steps stay in place, only the ends of a lifetime matter, and those allow for loops."""
    if keeps_order:
        return {
            each: [step for step in (each.first_step, each.last_step) if step != ENTRY_STEP] for each in method.tensors
        }
    users: dict[Tensor, list[int]] = {tensor: [] for tensor in method.tensors}
    for instruction in method.instructions:
        for tensor in instruction.reads + instruction.writes:
            users[tensor].append(instruction.step)
    return users


class _Groups:
    """Allocations that must keep their distance. A group gives each member's offset from its start."""

    def __init__(self, tensors: list[Tensor]) -> None:
        self.of = {tensor: {tensor: 0} for tensor in tensors}

    def join(self, part: Tensor, whole: Tensor, offset: int) -> None:
        """Puts `part` this far into `whole`, and its group along with it."""
        if part not in self.of or whole not in self.of or self.of[part] is self.of[whole]:
            return
        if len(self.of[part]) > len(self.of[whole]):
            part, whole, offset = whole, part, -offset
        target = self.of[whole]
        shift = target[whole] + offset - self.of[part][part]
        for member, own_offset in self.of[part].items():
            target[member] = own_offset + shift
            self.of[member] = target

    def each(self) -> Iterator[dict[Tensor, int]]:
        """In the order of their first members, with offsets from 0."""
        for members in {id(members): members for members in self.of.values()}.values():
            lowest = min(members.values())
            yield {tensor: offset - lowest for tensor, offset in members.items()} if lowest else members


def _holds(tensor: Tensor, value: TensorValue) -> bool:
    if tensor.offset is None or tensor.mem_id != value.mem_id:
        return False
    return tensor.offset <= value.offset and value.offset + value.size <= tensor.offset + tensor.size


def _holder(stored: StoredMethod, method: Method, value: int) -> Tensor | None:
    """The allocation whose bytes the value is planned on."""
    return next((each for each in method.allocations.get(value, ()) if _holds(each, stored.tensors[value])), None)


def _join_placements(groups: _Groups, stored: StoredMethod, method: Method) -> None:
    """A kernel that copies nothing needs its parts to stay where they are in its result."""
    for instruction in stored.instructions:
        for placement in instruction.placements:
            part, whole = _holder(stored, method, placement.part), _holder(stored, method, placement.whole)
            if part and whole and part.mem_id == whole.mem_id:
                groups.join(part, whole, (part.offset or 0) - (whole.offset or 0))


def _join_kept_aliases(groups: _Groups, method: Method) -> None:
    """In a plan that is otherwise sound, a result on its own argument may be what an unknown kernel relies on."""
    conflicts = [each for arena in method.arenas for each in arena.conflicts] if method.first_error is None else []
    for conflict in conflicts:
        if conflict.kind == KEPT_ALIAS and conflict.other:
            groups.join(conflict.other, conflict.tensor, (conflict.other.offset or 0) - (conflict.tensor.offset or 0))


def _join_copies_onto_their_source(groups: _Groups, method: Method) -> None:
    """A copy onto its source leaves both readable. The proof tells writes apart, so the two must stay on each other."""
    for instruction in method.instructions if method.first_error is None else ():
        outliving = {
            (each.mem_id, each.offset): each for each in instruction.reads if each.last_step > instruction.step
        }
        for result in instruction.writes:
            if source := outliving.get((result.mem_id, result.offset)):
                groups.join(result, source, 0)


def _join_arm_results(groups: _Groups, stored: StoredMethod, method: Method) -> None:
    """Only one arm of a cond runs, so what each makes can lie in the cond's own slot, where views of it look."""
    moves = [(step, each.args) for step, each in enumerate(stored.instructions) if each.kind == "move"]
    arm_ends = control_flow.recover(stored.instructions).arm_ends if moves else []
    # An arm can return one tensor twice, while the other arm's two results differ.
    joined: set[Tensor] = set()
    for step, (source, target) in moves:
        if source not in stored.tensors or target not in stored.tensors or not arm_ends[step]:
            continue
        result, slot = _holder(stored, method, source), _holder(stored, method, target)
        is_made_in_arm = result and result.branch_last_step == arm_ends[step][-1]
        if result and slot and is_made_in_arm and result.mem_id == slot.mem_id and result not in joined:
            joined.add(result)
            groups.join(result, slot, 0)


def _place_values(
    buffers: Buffers, stored: StoredMethod, method: Method, alignments: Mapping[int, int], settled: Mapping[Tensor, int]
) -> None:
    # By mem_id, offset and size, the latest value's allocation.
    in_slot: dict[tuple[int, int, int], Tensor] = {}
    for index, value in sorted(stored.tensors.items()):
        if value.mem_id is None or value.mem_id not in alignments or index in stored.wholes:
            continue
        slot = (value.mem_id, value.offset, value.size)
        # A view that only other views were made from is named by no instruction.
        holder = _holder(stored, method, index) or (None if index in method.allocations else in_slot.get(slot))
        if holder is None:
            # The runtime never touches its bytes, but loads it only if they are inside the arena.
            buffers.of_values[index] = BufferPart(len(buffers.listed), 0)
            buffers.listed.append(Buffer(value.mem_id, align(value.size, alignments[value.mem_id]), None, ()))
            continue
        in_slot[slot] = holder
        within = value.offset - (holder.offset or 0)
        if place := buffers.of_allocations.get(holder):
            buffers.of_values[index] = BufferPart(place.buffer, place.offset + within)
        else:
            buffers.settled[index] = settled[holder] + within
    for part, whole in stored.wholes.items():
        within = stored.tensors[part].offset - stored.tensors[whole].offset
        if place := buffers.of_values.get(whole):
            buffers.of_values[part] = BufferPart(place.buffer, place.offset + within)
        elif whole in buffers.settled:
            buffers.settled[part] = buffers.settled[whole] + within
