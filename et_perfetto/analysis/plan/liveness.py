"""Derives tensor lifetimes from a method's instruction stream. See docs/lifetimes.md."""

from bisect import bisect_left, bisect_right

from ...model.capture import ENTRY_STEP, Instruction, Method, Tensor, TensorKind
from ...model.operators import COPY_INDEX, VIEW
from ...model.program import StoredInstruction, StoredMethod, TensorValue
from . import control_flow

# These still read an argument after they have started to write the result.
_NEVER_IN_PLACE = {"aten::mm", "aten::bmm", "aten::convolution"}


def derive(stored: StoredMethod, *, ambiguous_as_views: bool = False) -> Method:
    return _Walk(stored, ambiguous_as_views).run()


def _contains(tensor: Tensor, value: TensorValue) -> bool:
    return (
        tensor.mem_id is not None
        and tensor.mem_id == value.mem_id
        and tensor.offset is not None
        and tensor.offset <= value.offset
        and value.offset + value.size <= tensor.offset + tensor.size
    )


class _LastWriter:
    """Which tensor most recently took each byte of an arena."""

    def __init__(self) -> None:
        self._edges = [0]
        self._owners: list[Tensor | None] = [None]

    def take(self, tensor: Tensor, start: int) -> None:
        end = start + tensor.size
        low, high = bisect_left(self._edges, start), bisect_right(self._edges, end)
        self._edges[low:high], self._owners[low:high] = [start, end], [tensor, self._owners[high - 1]]

    def owner(self, value: TensorValue) -> Tensor | None:
        index = bisect_right(self._edges, value.offset)
        whole = index < len(self._edges) and self._edges[index] >= value.offset + value.size
        return self._owners[index - 1] if whole else None


class _Walk:
    def __init__(self, stored: StoredMethod, ambiguous_as_views: bool) -> None:
        self.stored = stored
        self.values = stored.tensors
        self.ambiguous_as_views = ambiguous_as_views
        self.method = Method(stored.name, ENTRY_STEP, len(stored.calls) - 1)
        self.flow = control_flow.recover(stored.calls)
        self.arguments = [self._expand(call.args) for call in stored.calls]
        self.last_mention = {value: step for step, values in enumerate(self.arguments) for value in values}
        self.outputs = self._expand(stored.outputs)
        self.last_mention.update(dict.fromkeys(self.outputs, len(stored.calls)))
        # A value stands for no tensor if it is a constant, and for several after a move.
        self.bound: dict[int, list[Tensor]] = {}
        self.needed_until: dict[Tensor, int] = {}
        self.was_read: set[Tensor] = set()
        self.last_writers = {mem_id: _LastWriter() for mem_id in stored.arena_sizes}
        self.same_slot = self._previous_in_same_slot()
        self.step = ENTRY_STEP

    def run(self) -> Method:
        self._bind_entry()
        for step, call in enumerate(self.stored.calls):
            self.step = step
            instruction = Instruction(self.step, call.operator, call.kind, jump_to=call.jump_to, origin=call.origin)
            self.method.instructions.append(instruction)
            if call.kind == "kernel":
                self._kernel(call, instruction)
            elif call.kind == "delegate":
                self._delegate(call, instruction)
            elif call.kind == "move":
                self._move(call, instruction)
            elif call.kind == "jump":
                instruction.reads = self._read(self.arguments[self.step])
            if self.step in self.flow.loops:
                self._close_loop(self.flow.loops[self.step])
        for tensor in self._read(self.outputs):
            if tensor.kind in ("intermediate", "scratch"):
                tensor.kind = "output"
        return self.method

    def _expand(self, args: list[int]) -> list[int]:
        values, lists = self.values, self.stored.lists
        return [item for arg in args for item in lists.get(arg, (arg,)) if item in values]

    def _previous_in_same_slot(self) -> dict[int, int]:
        previous: dict[int, int] = {}
        latest: dict[tuple[int, int, int, str], int] = {}
        for index, value in self.values.items():
            if value.mem_id is not None:
                slot = (value.mem_id, value.offset, value.size, value.dtype)
                if slot in latest:
                    previous[index] = latest[slot]
                latest[slot] = index
        return previous

    def _bind(self, index: int, tensors: list[Tensor]) -> None:
        self.bound[index] = tensors
        until = self.last_mention.get(index, ENTRY_STEP)
        for tensor in tensors:
            if until >= self.needed_until.get(tensor, ENTRY_STEP):
                self.needed_until[tensor] = until

    def _add(self, value: TensorValue, kind: TensorKind) -> Tensor:
        offset = None if value.mem_id is None else value.offset
        tensor = Tensor(
            kind, value.mem_id, offset, value.size, self.step, self.step, value.name, value.shape, value.dtype
        )
        tensor.dynamic = value.dynamic
        if kind == "state":
            tensor.first_step, tensor.last_step = ENTRY_STEP, self.method.last_step
        elif kind != "input" and self.step != ENTRY_STEP:
            tensor.producer = self.step
            tensor.branch, tensor.branch_last_step = self.flow.arms[self.step][-1]
        if value.mem_id is not None and value.size:
            self.last_writers[value.mem_id].take(tensor, value.offset)
        self.method.tensors.append(tensor)
        return tensor

    def _allocate(self, index: int, kind: TensorKind) -> Tensor:
        tensor = self._add(self.values[index], kind)
        self._bind(index, [tensor])
        return tensor

    def _first_value_after_placeholders(self) -> int:
        """The emitter numbers parameters and buffers first, then inputs, then everything else."""
        if self.stored.inputs:
            return min(self.stored.inputs)
        first = next(index for index in range(len(self.values) + 1) if index not in self.values)
        for call, arguments in zip(self.stored.calls, self.arguments, strict=True):
            if call.kind == "delegate":
                first = min([first, *arguments[-1:]])
            elif call.kind == "kernel" and not _is_in_place(call.operator):
                first = min([first, *self._expand(call.args[-1:])])
        return first

    def _bind_entry(self) -> None:
        boundary = self._first_value_after_placeholders()
        inputs = self._expand(self.stored.inputs)
        for index, value in self.values.items():
            if value.mem_id is None and value.has_data:
                self._bind(index, [])
            elif value.mem_id is None:
                # Unplanned state always has a name, since that is how the caller supplies it.
                if value.name and index not in inputs:
                    self._allocate(index, "state")
            elif (index < boundary or value.has_data) and self._static_base(index) is None:
                self._allocate(index, "state")
        for index in inputs:
            if not self.bound.get(index):
                self._allocate(index, "input")
        self.method.inputs = [self.bound.get(index, [None])[0] for index in self.stored.inputs]

    def _static_base(self, index: int) -> Tensor | None:
        """A static view repeats its base's mem_id, offset, size and dtype under a higher number."""
        candidate = self.same_slot.get(index)
        while candidate is not None and candidate not in self.bound:
            candidate = self.same_slot.get(candidate)
        if candidate is None:
            return None
        self.same_slot[index] = candidate
        value = self.values[index]
        return next((t for t in self.bound[candidate] if t.kind != "scratch" and _contains(t, value)), None)

    def _last_writer(self, index: int) -> Tensor | None:
        value = self.values[index]
        return None if value.mem_id is None else self.last_writers[value.mem_id].owner(value)

    def _resolve_unwritten(self, index: int) -> None:
        value = self.values[index]
        if value.mem_id is None:
            self._bind(index, [])
        elif self._looks_like_scratch(index):
            self._allocate(index, "scratch")
        elif base := self._static_base(index):
            self._bind(index, [base])
        elif self._may_be_scratch(index):
            self._allocate(index, "scratch")
        elif (base := self._last_writer(index)) and base.kind != "scratch":
            self._bind(index, [base])
        else:
            self._allocate(index, "state")

    def _may_be_scratch(self, index: int) -> bool:
        if self.step == ENTRY_STEP or self.last_mention[index] != self.step:
            return False
        call = self.stored.calls[self.step]
        return call.kind == "kernel" and not call.operator.startswith("aten::") and index != call.args[0]

    def _looks_like_scratch(self, index: int) -> bool:
        """Scratch can land exactly on a dead tensor, so its usual form outranks being a view."""
        value = self.values[index]
        return (
            self._may_be_scratch(index)
            and value.dtype == "uint8"
            and len(value.shape) == 1
            and self.stored.calls[self.step].args[-3:-2] == [index]
            and self.stored.calls[self.step].operator.startswith("cortex_m")
        )

    def _touch(self, indexes: list[int]) -> list[Tensor]:
        touched: dict[Tensor, None] = {}
        for index in indexes:
            if index not in self.bound:
                self._resolve_unwritten(index)
            for tensor in self.bound[index]:
                if tensor.last_step < self.step:
                    tensor.last_step = self.step
                touched[tensor] = None
        return list(touched)

    def _read(self, indexes: list[int]) -> list[Tensor]:
        tensors = self._touch(indexes)
        self.was_read.update(tensors)
        return tensors

    def _write(self, indexes: list[int], reads: list[Tensor]) -> list[Tensor]:
        for index in indexes:
            if index in self.bound:
                continue
            value = self.values[index]
            base = next((t for t in reads if value.size and _contains(t, value)), None)
            if base and self._may_overwrite(base, index):
                self._bind(index, [base])
                continue
            tensor = self._allocate(index, "intermediate")
            # The planner can place a result inside an argument on purpose, and the file does not say.
            tensor.ambiguous = base is not None and value.size < base.size
        return self._touch(indexes)

    def _may_overwrite(self, argument: Tensor, result: int) -> bool:
        """Whether a result on its own argument's bytes is meant, rather than a fault of the plan."""
        if self.stored.calls[self.step].operator.partition(".")[0] in _NEVER_IN_PLACE:
            return False
        dying = self.needed_until[argument] <= self.step and self._last_writer(result) is argument
        return dying or argument.kind == "state"

    def _kernel(self, call: StoredInstruction, instruction: Instruction) -> None:
        arguments = self.arguments[self.step]
        results = self._expand(call.args[-1:])
        operands = arguments[: len(arguments) - len(results)]
        if call.operator.startswith(VIEW) and operands and results:
            instruction.reads = self._read(operands)
            self._bind(results[0], self.bound[operands[0]])
        elif call.operator.startswith(COPY_INDEX) and arguments:
            instruction.reads = self._read(arguments[1:])
            instruction.writes = self._write(arguments[:1], [])
        elif _is_in_place(call.operator) and operands:
            self._in_place(operands, results, instruction)
        else:
            if results and operands[-len(results) :] == results:
                operands = operands[: -len(results)]
            instruction.reads = self._read(operands)
            instruction.writes = self._write(results, instruction.reads)

    def _in_place(self, operands: list[int], results: list[int], instruction: Instruction) -> None:
        target = operands[0]
        # Scan's carry starts life as the target of a copy.
        overwritten = instruction.operator == "aten::copy_" and (target in self.bound or self._is_loop_carry(target))
        instruction.reads = self._read(operands[1:] if overwritten else operands)
        instruction.writes = self._write([target], [])
        for result in results:
            if result not in self.bound:
                # The kernel returns its target, so a slot that ExecuTorch 1.0 plans for the result is never touched.
                self._bind(result, instruction.writes)

    def _is_loop_carry(self, index: int) -> bool:
        return bool(self.flow.loops) or self._static_base(index) is None

    def _delegate(self, call: StoredInstruction, instruction: Instruction) -> None:
        arguments = self.arguments[self.step]
        if call.output_count is None:
            outputs, ambiguous = self._guess_delegate_outputs(arguments)
        else:
            outputs, ambiguous = self._expand(call.args[len(call.args) - call.output_count :]), []
        instruction.reads = self._read(arguments[: len(arguments) - len(outputs)])
        instruction.writes = self._write(outputs, [])
        for index in ambiguous:
            self.bound[index][0].ambiguous = True
        for mem_id, offset, size in call.scratch:
            self._add(TensorValue("uint8", (size,), size, mem_id, offset), "scratch")
        instruction.delegate = call.delegate
        instruction.planned_scratch_bytes = sum(size for _, _, size in call.scratch)

    def _guess_delegate_outputs(self, arguments: list[int]) -> tuple[list[int], list[int]]:
        """Outputs are trailing, unseen and consecutively numbered. So is a static view passed last."""
        first = len(arguments)
        while first and arguments[first - 1] not in self.bound:
            between = range(arguments[first - 1] + 1, arguments[first] if first < len(arguments) else 0)
            if first < len(arguments) and (
                arguments[first - 1] >= arguments[first] or any(index in self.values for index in between)
            ):
                break
            first -= 1
        outputs = arguments[first:]
        ambiguous: list[int] = []
        views = 0
        # A delegate has at least one output, so the last argument is no view.
        for position, index in enumerate(outputs[:-1]):
            base = self._static_base(index)
            if base is None or (base.size and self._last_writer(index) is not base):
                break
            base_is_needed = base not in self.was_read or self.needed_until[base] >= self.step
            if base_is_needed or self.last_mention[index] == self.step or self.ambiguous_as_views:
                views, ambiguous = position + 1, []
            else:
                ambiguous.append(index)
        return outputs[views:], ambiguous

    def _move(self, call: StoredInstruction, instruction: Instruction) -> None:
        source, target = call.args
        if source not in self.values or target not in self.values:
            return
        instruction.reads = self._read([source])
        if target not in self.bound:
            slot = self._allocate(target, "intermediate")
            # Both arms move into this slot, so it belongs to the code around the cond.
            slot.branch, slot.branch_last_step = self.flow.arms[self.step][-2:][0]
        instruction.writes = self._touch([target])[:1]
        self._bind(target, list(dict.fromkeys(self.bound[target] + instruction.reads)))

    def _close_loop(self, start: int) -> None:
        for instruction in self.method.instructions[start:]:
            if instruction.operator.startswith(COPY_INDEX):
                for stacked in instruction.writes:
                    stacked.first_step, stacked.last_step = min(stacked.first_step, start), self.step
            for tensor in instruction.reads + instruction.writes:
                if tensor.first_step < start:
                    tensor.last_step = max(tensor.last_step, self.step)


def _is_in_place(operator: str) -> bool:
    name, _, overload = operator.partition(".")
    return name.endswith("_") and not name.endswith("__") and "out" not in overload
