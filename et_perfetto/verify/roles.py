"""What the tensors that no instruction writes are: state, or static views. The file marks neither."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from operator import attrgetter

from ..model.accesses import Access, Effect
from ..model.program import StoredMethod, TensorValue

# What a static view has in common with its base: mem_id, offset, size and dtype.
Slot = tuple[int | None, int, int, str]
slot_of: Callable[[TensorValue], Slot] = attrgetter("mem_id", "offset", "size", "dtype")


class Roles:
    """The emitter numbers values as it meets them: state, then inputs, then the graph's nodes in order."""

    def __init__(self, method: StoredMethod, accesses: list[Access]) -> None:
        self._method = method
        self.planned = {
            index: tensor for index, tensor in method.tensors.items() if tensor.mem_id is not None and tensor.size
        }
        self.inputs = method.tensors_among(method.inputs)
        # What some instruction or the caller gives contents of its own, or makes another name for some.
        produced = set(self.inputs)
        for instruction, access in zip(method.instructions, accesses, strict=True):
            if access.effect is not Effect.CHANGE:
                produced.update(access.writes, instruction.scratch)
            if access.returned is not None:
                produced.add(access.returned)
        # The parts that stand for bytes of their wholes. A whole whose parts are written gets its contents from them.
        self.read_parts = method.wholes.keys() - produced
        produced.update([whole for part, whole in method.wholes.items() if part in produced])
        # The only scalars that an instruction both reads and writes.
        self.loop_counters = {
            value
            for access in accesses
            for value in access.writes
            if value in method.literals and value in access.reads
        }
        self.maybe_outputs = self._maybe_outputs(accesses, produced)
        self.state = self._state(accesses, produced)
        self.unwritten = self.planned.keys() - produced - self.maybe_outputs - set(self.state) - self.read_parts
        self.views_made_before = self._views_by_step()
        self._accesses = accesses

    @cached_property
    def first_reads(self) -> dict[int, int]:
        """By value, the first step that reads it. One past the last step is the caller."""
        return {value: step for step, reads in reversed(self._reads_by_step()) for value in reads}

    @cached_property
    def last_reads(self) -> dict[int, int]:
        """By value, the last step that reads it."""
        return {value: step for step, reads in self._reads_by_step() for value in reads}

    def _reads_by_step(self) -> list[tuple[int, list[int]]]:
        """To read a part is to read its whole."""
        named = [*(access.reads for access in self._accesses), self._method.expand(self._method.outputs)]
        if wholes := self._method.wholes:
            named = [[*reads, *(wholes[value] for value in reads if value in wholes)] for reads in named]
        return list(enumerate(named))

    @cached_property
    def by_slot(self) -> dict[Slot, list[int]]:
        """The values that can be a view's base, in order."""
        found = defaultdict(list)
        for index in sorted(self.planned.keys() - self.unwritten - self.read_parts):
            found[slot_of(self.planned[index])].append(index)
        return found

    def _maybe_outputs(self, accesses: list[Access], produced: set[int]) -> set[int]:
        """A delegate's outputs are its last arguments, and the last tensors to have been numbered."""
        outputs: set[int] = set()
        if all(access.effect is not Effect.UNDIRECTED for access in accesses):
            return outputs
        rank = {index: position for position, index in enumerate(sorted(self._method.tensors))}
        seen = produced | self.read_parts
        for access in accesses:
            if access.effect is Effect.UNDIRECTED:
                following = None
                for index in reversed([each for each in access.reads if each in rank]):
                    if index in seen or (following is not None and rank[index] != following - 1):
                        break
                    outputs.add(index)
                    following = rank[index]
            seen.update(access.reads)
        first_input = min(self._method.inputs, default=-1)
        return {index for index in outputs if index > first_input}

    def _state(self, accesses: list[Access], produced: set[int]) -> list[int]:
        if self._method.inputs:
            boundary = min(self._method.inputs)
        else:
            has_loop = any(access.effect is Effect.STACK for access in accesses)
            # Outside a loop, only a write-back replaces a whole tensor.
            written_back = {each.writes[0] for each in accesses if each.effect is Effect.REPLACE and not has_loop}
            boundary = min((produced - written_back) | self.maybe_outputs, default=self._method.value_count)
        state = []
        slots = set()
        for index in sorted(index for index, tensor in self.planned.items() if index < boundary or tensor.has_data):
            tensor = self.planned[index]
            # Where inputs mark the end of the placeholders, two of them in one slot are a fault and no view.
            is_placeholder = index < boundary and bool(self._method.inputs)
            is_declared = index in self._method.view_bases or index in self.read_parts
            if not is_declared and (is_placeholder or slot_of(tensor) not in slots):
                slots.add(slot_of(tensor))
                state.append(index)
        inputs = set(self.inputs)
        return [index for index in state if index not in inputs]

    def _views_by_step(self) -> dict[int, list[int]]:
        """A view was made before the first instruction that names it or a later value."""
        by_step: dict[int, list[int]] = defaultdict(list)
        waiting = sorted(self.unwritten, reverse=True)
        for step, instruction in enumerate(self._method.instructions):
            if not waiting:
                break
            # The constant that makes a jump skip a cond's second arm is numbered after all of that arm.
            if instruction.kind == "jump" and not self._method.tensors_among(instruction.args):
                continue
            # A list is numbered after its items.
            newest = max(instruction.args, default=-1)
            while waiting and waiting[-1] <= newest:
                by_step[step].append(waiting.pop())
        by_step[len(self._method.instructions)] = waiting[::-1]
        return by_step
