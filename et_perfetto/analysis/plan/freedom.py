"""States what a new plan of a finished program may change, as one problem for each method. See docs/optimize.md."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from math import prod
from operator import or_

from ...model.accesses import Access, Effect, uses
from ...model.capture import Arena, Method
from ...model.planning import ArenaLimits, Feedback, Problem
from ...model.program import StoredMethod, TensorValue
from ...model.purity import READ_THEIR_RESULT, is_pure
from ...units import align
from . import buffers, dependencies, feedback, overwriting, sharing
from .arenas import DEFAULT_ALIGNMENT
from .buffers import KEPT_ALIAS, BufferPart
from .sharing import Duties, Range

# Offsets that are all multiples of more than this are taken to be so by chance, unless gaps show otherwise.
_WIDEST_UNPROVEN_ALIGNMENT = 128
# More than this after the last tensor is room that the planner left unused, and no backend's padding.
_WIDEST_PADDING = 4096


@dataclass
class Freedom:
    """One method's problem, or None if the method must stay as it is."""

    problem: Problem | None = None
    # Where each value that may move lies in the problem's buffers.
    places: dict[int, BufferPart] = field(default_factory=dict)
    # The offset of each value whose place other methods settle, should its arena get a new plan.
    settled: dict[int, int] = field(default_factory=dict)
    # A phrase for each thing that may not change, with the reason.
    limits: list[str] = field(default_factory=list)
    # Why there is no problem for a method that has instructions.
    doubt: str | None = None


def of_program(analysed: Sequence[tuple[StoredMethod, list[Access], Method]], stock_kernels: bool) -> list[Freedom]:
    """The methods must have their conflicts. An unsound one gets the problem of what its exporter meant."""
    duties = sharing.duties([method for _, _, method in analysed])
    return [_of_method(stored, accesses, each, duties[each.name], stock_kernels) for stored, accesses, each in analysed]


def _of_method(
    stored: StoredMethod, accesses: list[Access], method: Method, duties: Duties, stock_kernels: bool
) -> Freedom:
    if not method.instructions:
        return Freedom()
    is_unsound = method.first_error is not None
    if doubt := _doubt(method, is_unsound) or (None if is_unsound else _doubtful_output(stored, accesses, method)):
        return Freedom(limits=[f"its plan, since {doubt}"], doubt=doubt)
    freedom = Freedom()
    if duties.fixed:
        freedom.limits.append("the place of state that other methods can share")
    if duties.floors:
        freedom.limits.append("the room below its state, which other methods take if all share one buffer")
    bound = duties.fixed | duties.floors.keys()
    # An arena of state alone has nothing to reuse, and may be shared with another program.
    arenas = [
        arena
        for arena, tensors in method.arenas_with_tensors()
        if not all(each in bound or (each.kind == "state" and not is_unsound) for each in tensors)
    ]
    alignments = {arena.mem_id: alignment_of(stored, arena) for arena in arenas}
    settled = {mem_id: duties.places(mem_id, alignment) for mem_id, alignment in alignments.items()}
    has_jumps = any(each.kind not in ("kernel", "delegate") for each in stored.instructions)
    if obstacle := "it has control flow" if has_jumps else _hidden_outputs(stored, accesses):
        freedom.limits.append(f"its order, since {obstacle}")
    elif impure := dict.fromkeys(each.operator for each in stored.instructions if not is_pure(each)):
        freedom.limits.append(f"the order among calls of {', '.join(list(impure)[:3])}, which may have other effects")
    found = buffers.gather(stored, method, alignments, dict(ChainMap(*settled.values())), keeps_order=has_jumps)
    # The kernels of another device are not in the table.
    on_cpu = {arena.mem_id for arena in arenas if arena.device == "cpu"}
    freedom.places, freedom.settled = found.of_values, found.settled
    reserved = {
        mem_id: [*duties.spared[mem_id], *((offset, offset + each.size) for each, offset in places.items())]
        for mem_id, places in settled.items()
    }
    freedom.problem = Problem(
        after=None if obstacle else dependencies.derive(stored, accesses, method, found),
        step_count=len(method.instructions),
        buffers=found.listed,
        overwritable={} if has_jumps else overwriting.find(stored, accesses, method, found, on_cpu, stock_kernels),
        arenas={
            arena.mem_id: _limits(stored, method, arena, alignments[arena.mem_id], reserved[arena.mem_id])
            for arena in arenas
        },
        is_unsound=is_unsound,
        feedback=Feedback() if is_unsound else feedback.find(stored, method, found),
    )
    return freedom


def _doubt(method: Method, is_unsound: bool) -> str | None:
    """Why the file does not show what each value stands for. Beside an error, a stray overlap is one more symptom."""
    harmless = (KEPT_ALIAS, "overwritten") if is_unsound else (KEPT_ALIAS,)
    for arena in method.arenas:
        for conflict in arena.conflicts:
            if not conflict.certain and conflict.kind not in harmless:
                return f"`check` warns that {conflict.problem}"
    if adding := next((each.operator for each in method.instructions if each.operator in READ_THEIR_RESULT), None):
        return f"{adding} adds to whatever bytes its result lies on"
    ambiguous = next((tensor for tensor in method.tensors if tensor.ambiguous), None)
    if ambiguous and not is_unsound:
        return f"the file does not say whether {ambiguous.name} is an alias of another tensor"
    return None


def _doubtful_output(stored: StoredMethod, accesses: list[Access], method: Method) -> str | None:
    """What lifetimes take for a delegate's output could be an input, left in its bytes by an earlier tensor.

    That is ruled out for the last argument, and from one on that is read later and is the first value in its slot.
    """
    calls = [(step, access.reads) for step, access in enumerate(accesses) if access.effect is Effect.UNDIRECTED]
    if not calls:
        return None
    readers, returned = uses(accesses).readers, set(stored.expand(stored.outputs))
    first_in_slot = {_slot(value): index for index, value in sorted(stored.tensors.items(), reverse=True)}
    # In a loop, a later step has also run before.
    has_jumps = any(each.jump_to is not None for each in stored.instructions)
    for step, arguments in calls:
        for index in arguments[:-1]:
            output = next((each for each in method.allocations.get(index, ()) if each.producer == step), None)
            if output is None or output.kind == "scratch":
                continue
            is_read_later = index in returned or readers[index][-1] > step
            if is_read_later and first_in_slot[_slot(stored.tensors[index])] == index:
                break
            earlier = (each for each in method.tensors if each is not output and (has_jumps or each.first_step < step))
            if any(each.shares_bytes(output) for each in earlier):
                return f"the file does not say whether {output.name} is an output or an input of its delegate"
    return None


def _slot(value: TensorValue) -> tuple[int | None, int, int, str]:
    return value.mem_id, value.offset, value.size, value.dtype


def _hidden_outputs(stored: StoredMethod, accesses: list[Access]) -> str | None:
    for instruction, access in zip(stored.instructions, accesses, strict=True):
        if access.effect is Effect.UNDIRECTED and instruction.delegate:
            return f"the file does not say which arguments {instruction.delegate.backend} writes"
    return None


def alignment_of(stored: StoredMethod, arena: Arena) -> int:
    """The file does not store it, and too little can crash a DSP, so this takes the most that the offsets allow.

    The arena's size is evidence only if it is the last tensor's end rounded up, since bytes may have been added.
    """
    values = [value for value in stored.tensors.values() if value.mem_id == arena.mem_id]
    bits = reduce(or_, (value.offset for value in values), _WIDEST_UNPROVEN_ALIGNMENT)
    end = stored.arena_sizes[arena.mem_id] - (arena.padding_bytes or 0)
    if end - _top(stored, arena) < end & -end:
        bits |= max(end & -end, DEFAULT_ALIGNMENT)
    widest_element = max((value.size // prod(value.shape) for value in values if value.size), default=1)
    return max(bits & -bits, arena.alignment or 1, widest_element)


def _top(stored: StoredMethod, arena: Arena) -> int:
    return max((each.offset + each.size for each in stored.tensors.values() if each.mem_id == arena.mem_id), default=0)


def padding_of(stored: StoredMethod, method: Method, arena: Arena, alignment: int) -> int:
    """What must follow the last tensor of any new plan."""
    size = stored.arena_sizes[arena.mem_id]
    # A delegate may read past its argument, which can be the topmost tensor of the new plan, if not of the old.
    wanted = (
        each.delegate.arena_padding
        for each in method.instructions
        if each.delegate and any(tensor.mem_id == arena.mem_id for tensor in each.reads + each.writes)
    )
    padding = min(size, max([arena.padding_bytes or 0, *wanted]))
    slack = size - align(_top(stored, arena), alignment)
    # A backend that we do not know may have asked for it.
    if padding < slack <= _WIDEST_PADDING and not all(map(is_pure, stored.instructions)):
        padding = slack
    return padding


def _limits(stored: StoredMethod, method: Method, arena: Arena, alignment: int, reserved: list[Range]) -> ArenaLimits:
    size, padding = stored.arena_sizes[arena.mem_id], padding_of(stored, method, arena, alignment)
    aligned = {(start - start % alignment, align(end, alignment)) for start, end in reserved}
    return ArenaLimits(size - padding, padding, tuple(sorted(aligned)))
