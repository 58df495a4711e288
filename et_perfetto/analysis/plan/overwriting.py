"""Finds the kernels that may write their result over an argument, should that argument die there."""

from collections.abc import Container, Hashable, Iterator
from functools import cached_property

from ...model import kernels
from ...model.accesses import Access, Effect
from ...model.capture import Method
from ...model.planning import Overwritable
from ...model.program import StoredInstruction, StoredMethod, TensorValue
from ...model.purity import is_pure
from . import equal_sizes
from .buffers import BufferPart, Buffers


def find(
    stored: StoredMethod,
    accesses: list[Access],
    method: Method,
    buffers: Buffers,
    mem_ids: Container[int],
    stock_kernels: bool,
) -> dict[int, Overwritable]:
    """By step, in the arenas `mem_ids`."""
    finder = _Finder(stored, accesses, method, buffers, stock_kernels)
    found = {}
    for step, (instruction, access) in enumerate(zip(stored.instructions, accesses, strict=True)):
        if access.effect is not Effect.COMPUTE or not access.writes or not kernels.is_listed(instruction):
            continue
        # The table speaks of a kernel's first result.
        result = buffers.of_values.get(access.writes[0])
        if result is None or result.offset or access.writes[0] in stored.wholes or not is_pure(instruction):
            continue
        buffer = buffers.listed[result.buffer]
        is_new_here = buffer.producer == step and buffer.mem_id in mem_ids
        if is_new_here and (operands := finder.operands(step, result.buffer)):
            found[step] = Overwritable(result.buffer, operands)
    return found


class _Finder:
    def __init__(
        self, stored: StoredMethod, accesses: list[Access], method: Method, buffers: Buffers, stock_kernels: bool
    ) -> None:
        self._stored, self._accesses, self._method = stored, accesses, method
        self._buffers, self._stock_kernels = buffers, stock_kernels
        self._known: dict[Hashable, bool] = {}

    @cached_property
    def _equal_sizes(self) -> set[tuple[int, int]]:
        return equal_sizes.find(self._stored, self._accesses)

    def operands(self, step: int, result: int) -> tuple[int, ...]:
        """The buffers that can take the result. It must be safe for each argument that lies in one."""
        instruction, access = self._stored.instructions[step], self._accesses[step]
        listed, arguments = self._buffers.listed, None
        wanted = listed[result]
        verdicts: dict[int, bool] = {}
        for position, value, place in self._placed_arguments(instruction):
            buffer = listed[place.buffer]
            if place.buffer == result or buffer.is_kept or (buffer.mem_id, buffer.size) != (wanted.mem_id, wanted.size):
                continue
            arguments = arguments or self._stored.arguments_of(instruction)
            operand = self._stored.tensors[value]._replace(mem_id=buffer.mem_id, offset=place.offset)
            made = self._stored.tensors[access.writes[0]]._replace(offset=0)
            is_safe = (
                value not in access.writes
                and operand.size == self._stored.tensors[self._stored.wholes.get(value, value)].size
                and (not operand.dynamic or (step, value) in self._equal_sizes)
                and self._is_safe(instruction, position, operand, made, arguments)
            )
            verdicts[place.buffer] = is_safe and verdicts.get(place.buffer, True)
        return tuple(buffer for buffer, is_safe in verdicts.items() if is_safe and wanted.size)

    def _placed_arguments(self, instruction: StoredInstruction) -> Iterator[tuple[int, int, BufferPart]]:
        """The position, value and place of each tensor that it names in a buffer."""
        for position, argument in enumerate(instruction.args):
            for value in self._stored.lists[argument].items if argument in self._stored.lists else (argument,):
                if place := self._place(value):
                    yield position, value, place

    def _is_safe(
        self, call: StoredInstruction, position: int, operand: TensorValue, made: TensorValue, arguments: list[object]
    ) -> bool:
        """A model repeats its layers, and the facts that permit anything go by the arguments' shapes alone."""
        shapes = tuple((each.shape, each.dynamic) for each in arguments if isinstance(each, TensorValue))
        key = (call.operator, position, operand, made, shapes)
        if key not in self._known:
            self._known[key] = kernels.may_run_in_place(
                call, position, operand, made, arguments, stock_kernels=self._stock_kernels
            )
        return self._known[key]

    def _place(self, value: int) -> BufferPart | None:
        """A dynamic view has no place of its own, and points to the start of its base."""
        allocations = self._method.allocations.get(value)
        place = self._buffers.of_allocations.get(allocations[0]) if allocations else None
        planned = self._buffers.of_values.get(value)
        return planned if place and planned and planned.buffer == place.buffer else place
