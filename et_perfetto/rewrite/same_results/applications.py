"""Shows that the new arenas keep their rules, and that applications can use the method as they did."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

from ...backends.xnnpack.backend import Xnnpack
from ...backends.xnnpack.graph import EXTRA_BYTES
from ...model import accesses
from ...model.accesses import Effect
from ...model.program import StoredMethod, TensorValue
from ...model.ranges import RangeMap
from ...verify.equivalence import arenas
from ...verify.equivalence.difference import DifferenceError
from ...verify.roles import Roles, slot_of
from ..sameness.stored_file import StoredFile
from .dataflow import MethodRun
from .storage import ARENA, CALLER, CONSTANT, width_of


def require_kept(old: MethodRun, new: MethodRun, old_file: StoredFile, new_file: StoredFile) -> None:
    """Both have run."""
    _require_arenas(old.method, new.method)
    _require_padding(old, new, old_file, new_file)
    _require_feedback(old, new)
    # The caller may give an output the memory of an input.
    before, after = old.storage, new.storage
    for written, time in after.first_writes.items():
        for read, read_time in after.last_reads.items():
            old_read, old_write = before.last_reads.get(read, (-1, 0)), before.first_writes.get(written)
            if read != written and read_time > time and (old_write is None or old_read <= old_write):
                raise DifferenceError(
                    f"step {read_time[0]} reads a tensor of the caller after step {time[0]} has written another, "
                    "so the two can no longer be one buffer"
                )


def _require_arenas(old: StoredMethod, new: StoredMethod) -> None:
    if old.arena_sizes.keys() != new.arena_sizes.keys():
        raise DifferenceError("the number of arenas changed")
    arenas.require_inside(new)
    padding = max((each.delegate.arena_padding for each in old.instructions if each.delegate), default=0)
    alignments = arenas.alignments_of(old, padding)
    # One packed slice lowers its whole arena's alignment, but elements stay aligned.
    unaligned = {slot_of(each) for each in old.tensors.values() if each.offset % width_of(each)}
    for value, tensor in new.tensors.items():
        if tensor.mem_id is not None and tensor.size and slot_of(tensor) not in unaligned:
            alignment = math.lcm(alignments[tensor.mem_id], width_of(tensor))
            if tensor.offset % alignment:
                raise DifferenceError(
                    f"value {value} is at offset {tensor.offset}, which is not aligned to {alignment}"
                )


def _require_padding(old: MethodRun, new: MethodRun, old_file: StoredFile, new_file: StoredFile) -> None:
    """XNNPACK reads past the end of its arguments."""
    needed = {ARENA: Xnnpack.arena_padding, CONSTANT: EXTRA_BYTES}
    for _, kind, room in _rooms(old, old_file):
        needed[kind] = min(needed[kind], room)
    for value, kind, room in _rooms(new, new_file):
        if room < needed[kind]:
            raise DifferenceError(
                f"XNNPACK reads past value {value}, which has {room} of {needed[kind]} bytes after it"
            )
    given = set(map(old.storage.place, old.storage.overread))
    for value in new.storage.overread:
        if (place := new.storage.place(value)).kind == CALLER and place not in given:
            raise DifferenceError(f"XNNPACK now reads past the end of value {value}, whose memory the caller gives")


def _rooms(run: MethodRun, file: StoredFile) -> Iterator[tuple[int, str, int]]:
    """For what XNNPACK reads, how many bytes follow in the same allocation."""
    for value in run.storage.overread:
        tensor, place = run.method.tensors[value], run.storage.place(value)
        if place.kind == ARENA:
            assert isinstance(place.which, int)
            yield value, ARENA, run.method.arena_sizes[place.which] - place.start - place.size
        elif tensor.is_constant and not tensor.external and file.constants:
            yield value, CONSTANT, file.constants[tensor.data_index].size - tensor.size


def _require_feedback(old: MethodRun, new: MethodRun) -> None:
    """The runtime copies each planned input into its place in turn, and so can overwrite an output that is next."""
    inputs = old.method.tensors_among(old.method.inputs)
    outputs = zip(*(run.method.tensors_among(run.method.outputs) for run in (old, new)), strict=True)
    for position, (output, counterpart) in enumerate(outputs):
        for value in inputs[_inputs_reached(new, counterpart) : _inputs_reached(old, output)]:
            if _could_take(old.method.tensors[value], old.method.tensors[output]):
                raise DifferenceError(f"output {position} can no longer be passed back as input {inputs.index(value)}")


def _inputs_reached(run: MethodRun, output: int) -> int:
    """How many of the first inputs would get this output's bytes unharmed."""
    inputs, place = run.method.tensors_among(run.method.inputs), run.storage.place(output)
    for position, value in enumerate(inputs if place.kind == ARENA else ()):
        if (shift := run.storage.place(value).shift_from(place)) is not None:
            return position + (shift == 0)
    return len(inputs)


def _could_take(wanted: TensorValue, output: TensorValue) -> bool:
    if (wanted.dtype, wanted.dynamic) != (output.dtype, output.dynamic):
        return False
    return len(wanted.shape) == len(output.shape) if wanted.dynamic else wanted.size == output.size


def require_state_spared(old: Sequence[StoredMethod], new: Sequence[StoredMethod]) -> None:
    """For callers that give all methods one buffer for each mem_id. No state has moved."""
    if len(old) < 2:
        return
    states = [[each.tensors[value] for value in Roles(each, accesses.of_method(each)).state] for each in old]
    if not any(states):
        return
    before, after = ([_written(*each) for each in zip(side, states, strict=True)] for side in (old, new))
    for owner, other in permutations(range(len(old)), 2):
        outputs = [each.tensors_among(each.outputs) for each in (old[other], new[other])]
        for state in states[owner]:
            subject = f"the state of {old[owner].name} at offset {state.offset}, which {old[other].name} may share,"
            if not _touches(before[other], state) and _touches(after[other], state):
                raise DifferenceError(f"{subject} is no longer safe from it")
            for output, counterpart in zip(*outputs, strict=True):
                was_there = slot_of(old[other].tensors[output]) == slot_of(state) and output not in old[other].inputs
                if was_there and slot_of(new[other].tensors[counterpart]) != slot_of(state):
                    raise DifferenceError(f"{subject} is no longer where that method leaves an output")


def _written(method: StoredMethod, state: list[TensorValue]) -> dict[int | None, RangeMap[bool]]:
    """By arena, the bytes outside its own state that the caller or an instruction may write."""
    values = set(method.tensors_among(method.inputs))
    for instruction, access in zip(method.instructions, accesses.of_method(method), strict=True):
        if access.effect not in (Effect.MOVE, Effect.VIEW):
            values.update(access.reads if access.effect is Effect.UNDIRECTED else access.writes, instruction.scratch)
    found: dict[int | None, RangeMap[bool]] = {mem_id: RangeMap(False) for mem_id in method.arena_sizes}
    tensors = [method.tensors[value] for value in values if value in method.tensors]
    for group, is_written in ((tensors, True), (state, False)):
        for tensor in group:
            if tensor.mem_id is not None and tensor.size:
                found[tensor.mem_id].assign(tensor.offset, tensor.offset + tensor.size, is_written)
    return found


def _touches(written: dict[int | None, RangeMap[bool]], state: TensorValue) -> bool:
    return state.mem_id in written and any(written[state.mem_id].within(state.offset, state.offset + state.size))
