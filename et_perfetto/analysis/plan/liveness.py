"""Derives tensor lifetimes from a method's instruction stream. See docs/lifetimes.md.

It takes the plan to be sound, and reads an overlap as an alias where one is plausible. Whether the
plan is sound is for verify/ to say.
"""

from functools import cached_property

from ...model import kernels
from ...model.accesses import Access, Effect
from ...model.capture import Instruction, Method, Tensor, TensorKind
from ...model.program import ENTRY_STEP, StoredInstruction, StoredMethod, TensorValue
from ...model.ranges import RangeMap
from . import control_flow

_FEW_ARGUMENTS = 32


def derive(stored: StoredMethod, accesses: list[Access], *, ambiguous_as_views: bool = False) -> Method:
    """The method's allocations and instructions, without arenas."""
    return _LifetimeWalk(stored, accesses, ambiguous_as_views).run()


def _contains(tensor: Tensor, value: TensorValue) -> bool:
    return (
        tensor.mem_id is not None
        and tensor.mem_id == value.mem_id
        and tensor.offset is not None
        and tensor.offset <= value.offset
        and value.offset + value.size <= tensor.offset + tensor.size
    )


def _lies_in(part: TensorValue, whole: TensorValue) -> bool:
    same_arena = part.mem_id is not None and part.mem_id == whole.mem_id
    return same_arena and whole.offset <= part.offset and part.offset + part.size <= whole.offset + whole.size


def _previous_in_same_slot(values: dict[int, TensorValue]) -> dict[int, int]:
    previous: dict[int, int] = {}
    latest: dict[tuple[int, int, int, str], int] = {}
    for index, value in values.items():
        if value.mem_id is not None:
            slot = (value.mem_id, value.offset, value.size, value.dtype)
            if slot in latest:
                previous[index] = latest[slot]
            latest[slot] = index
    return previous


def _last_mentions(stored: StoredMethod, accesses: list[Access]) -> dict[int, int]:
    last = {value: step for step, access in enumerate(accesses) for value in access.reads + access.writes}
    last.update(dict.fromkeys(stored.expand(stored.outputs), len(accesses)))
    for part, whole in stored.wholes.items():
        if part in last:
            last[whole] = max(last[part], last.get(whole, ENTRY_STEP))
    return last


class _LifetimeWalk:
    def __init__(self, stored: StoredMethod, accesses: list[Access], ambiguous_as_views: bool) -> None:
        self.stored = stored
        self.values = stored.tensors
        self.wholes = stored.wholes
        self.accesses = accesses
        self.ambiguous_as_views = ambiguous_as_views
        self.method = Method(stored.name, ENTRY_STEP, len(accesses) - 1)
        self.flow = control_flow.recover(stored.instructions)
        self.last_mention = _last_mentions(stored, accesses)
        self.bound = self.method.allocations
        self.needed_until: dict[Tensor, int] = {}
        self.was_read: set[Tensor] = set()
        # From each part of a cat that copies nothing, to the result that took over its bytes.
        self.continued_as: dict[Tensor, Tensor] = {}
        self.last_writers: dict[int, RangeMap[Tensor | None]] = {each: RangeMap(None) for each in stored.arena_sizes}
        self.tensors_mapped = 0
        self.step = ENTRY_STEP

    @cached_property
    def same_slot(self) -> dict[int, int]:
        """By value, the one before it in the same slot. A plan without views or state never asks."""
        return _previous_in_same_slot(self.values)

    def run(self) -> Method:
        self._bind_entry()
        for step, (stored, access) in enumerate(zip(self.stored.instructions, self.accesses, strict=True)):
            self.step = step
            instruction = Instruction(step, stored.operator, stored.kind, jump_to=stored.jump_to, origin=stored.origin)
            self.method.instructions.append(instruction)
            if stored.kind == "delegate":
                self._delegate(stored, access, instruction)
            elif stored.placements and self._is_placed(stored):
                self._placed(stored, access, instruction)
            elif access.effect is Effect.MOVE:
                self._move(access, instruction)
            elif access.effect is Effect.CHANGE or access.effect is Effect.REPLACE:
                self._in_place(access, instruction)
            else:
                self._kernel(stored, access, instruction)
            if step in self.flow.loops:
                self._close_loop(self.flow.loops[step])
        for tensor in self._read(self.stored.expand(self.stored.outputs)):
            if tensor.kind in ("intermediate", "scratch"):
                tensor.kind = "output"
        return self.method

    def _bind(self, index: int, tensors: list[Tensor]) -> None:
        self.bound[index] = tensors
        until = self.last_mention.get(index, ENTRY_STEP)
        for tensor in tensors:
            if until >= self.needed_until.get(tensor, ENTRY_STEP):
                self.needed_until[tensor] = until

    def _allocate(self, index: int, kind: TensorKind) -> Tensor:
        value = self.values[index]
        offset = None if value.mem_id is None else value.offset
        tensor = Tensor(
            kind, value.mem_id, offset, value.size, self.step, self.step, value.name, value.shape, value.dtype
        )
        tensor.dynamic = value.dynamic
        if kind == "state":
            tensor.first_step, tensor.last_step = ENTRY_STEP, self.method.last_step
        elif kind != "input" and self.step != ENTRY_STEP:
            tensor.producer = self.step
            if arm_ends := self.flow.arm_ends[self.step]:
                tensor.branch_last_step = arm_ends[-1]
        self.method.tensors.append(tensor)
        self._bind(index, [tensor])
        return tensor

    def _first_value_after_placeholders(self) -> int:
        """The emitter numbers parameters and buffers first, then inputs, then everything else."""
        if self.stored.inputs:
            return min(self.stored.inputs)
        first = next(index for index in range(len(self.values) + 1) if index not in self.values)
        for access in self.accesses:
            if access.effect is Effect.UNDIRECTED:
                first = min([first, *access.reads[-1:]])
            elif access.effect is Effect.COMPUTE or access.effect is Effect.VIEW:
                first = min([first, *access.writes, *(self.wholes.get(each, each) for each in access.writes)])
        return first

    def _bind_entry(self) -> None:
        boundary = self._first_value_after_placeholders()
        inputs = dict.fromkeys(self.stored.tensors_among(self.stored.inputs))
        for index, value in self.values.items():
            if value.mem_id is None:
                if value.has_data:
                    self._bind(index, [])
                # Unplanned state always has a name, since that is how the caller supplies it.
                elif value.name and index not in inputs:
                    self._allocate(index, "state")
            elif index in self.wholes:
                continue
            elif (index < boundary or value.has_data) and self._static_base(index) is None:
                self._allocate(index, "state")
        for index in inputs:
            if not self.bound.get(index):
                self._allocate(index, "input")
        self.method.inputs = [self.bound.get(index, [None])[0] for index in self.stored.inputs]

    def _static_base(self, index: int) -> Tensor | None:
        """A static view repeats its base's mem_id, offset, size and dtype under a higher number."""
        value = self.values[index]
        declared = self.bound.get(self.stored.view_bases.get(index, -1), ())
        if base := next((tensor for tensor in declared if _contains(tensor, value)), None):
            return base
        candidate = self.same_slot.get(index)
        while candidate is not None and candidate not in self.bound:
            candidate = self.same_slot.get(candidate)
        if candidate is None:
            return None
        self.same_slot[index] = candidate
        return next((t for t in self.bound[candidate] if t.kind != "scratch" and _contains(t, value)), None)

    def _last_writer(self, index: int) -> Tensor | None:
        """The one allocation that most recently took all the bytes of this value."""
        value = self.values[index]
        if value.mem_id is None:
            return None
        # Most plans never ask, so the map is brought up to date only here.
        for tensor in self.method.tensors[self.tensors_mapped :]:
            if tensor.mem_id is not None and tensor.offset is not None and tensor.size:
                self.last_writers[tensor.mem_id].assign(tensor.offset, tensor.offset + tensor.size, tensor)
        self.tensors_mapped = len(self.method.tensors)
        writers = self.last_writers[value.mem_id].within(value.offset, value.offset + max(1, value.size))
        return writers[0] if len(set(writers)) == 1 else None

    def _resolve_unwritten(self, index: int) -> None:
        if self.values[index].mem_id is None:
            self._bind(index, [])
        elif index in self.wholes:
            if self.wholes[index] not in self.bound:
                self._resolve_unwritten(self.wholes[index])
            self._bind(index, self.bound[self.wholes[index]])
        elif self.step != ENTRY_STEP and index in self.stored.instructions[self.step].scratch:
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
        if self.step == ENTRY_STEP or self.last_mention.get(index) != self.step:
            return False
        stored = self.stored.instructions[self.step]
        return stored.kind == "kernel" and not stored.operator.startswith("aten::") and index != stored.args[0]

    def _touch(self, indexes: list[int]) -> list[Tensor]:
        """Keeps these values' allocations live at this step. Scalars have none."""
        touched: dict[Tensor, None] = {}
        for index in indexes:
            if index not in self.bound:
                if index not in self.values:
                    continue
                self._resolve_unwritten(index)
            for tensor in self.bound[index]:
                while tensor in self.continued_as:
                    tensor = self.continued_as[tensor]
                if tensor.last_step < self.step:
                    tensor.last_step = self.step
                touched[tensor] = None
        return list(touched)

    def _read(self, indexes: list[int]) -> list[Tensor]:
        tensors = self._touch(indexes)
        self.was_read.update(tensors)
        return tensors

    def _write(self, indexes: list[int], reads: list[Tensor]) -> list[Tensor]:
        # Trying every argument of a `foreach` kernel for each of its results would be quadratic.
        many_reads = set(reads) if len(reads) > _FEW_ARGUMENTS else None
        for index in indexes:
            if index in self.bound or index not in self.values:
                continue
            if (whole := self.wholes.get(index)) is not None:
                # The first part to be written brings its whole to life.
                self._bind(index, self.bound.get(whole) or [self._allocate(whole, "intermediate")])
                continue
            value = self.values[index]
            if many_reads is not None:
                reads = [writer] if (writer := self._last_writer(index)) in many_reads and writer else []
            base = self._argument_under(index, reads)
            if base and self._is_in_place_result(index, base):
                self._bind(index, [base])
                continue
            tensor = self._allocate(index, "intermediate")
            # The planner can place a result inside an argument on purpose, and the file does not say.
            tensor.ambiguous = base is not None and value.size < base.size
        return self._touch(indexes)

    def _argument_under(self, result: int, reads: list[Tensor]) -> Tensor | None:
        value = self.values[result]
        for tensor in reads:
            if value.size and _contains(tensor, value):
                return tensor
        return None

    def _is_in_place_result(self, result: int, argument: Tensor) -> bool:
        """Whether a result on its own argument's bytes continues that allocation."""
        stored = self.stored.instructions[self.step]
        verdicts = [
            kernels.overwrite(
                stored,
                position,
                self.values[index]._replace(mem_id=argument.mem_id, offset=argument.offset or 0),
                self.values[result],
                self.stored.arguments_of(stored),
            )
            for position, index in enumerate(stored.args)
            if argument in self.bound.get(index, ())
        ]
        if kernels.is_listed(stored) and set(verdicts) != {kernels.Overwrite.SAFE}:
            return False
        dying = self.needed_until[argument] <= self.step and self._last_writer(result) is argument
        return dying or argument.kind == "state"

    def _kernel(self, stored: StoredInstruction, access: Access, instruction: Instruction) -> None:
        if access.effect is Effect.VIEW and access.writes[0] in self.values:
            instruction.reads = self._read(access.reads)
            self._bind(access.writes[0], self.bound[access.reads[0]])
            return
        instruction.reads = self._read([*access.reads, *stored.scratch] if stored.scratch else access.reads)
        instruction.writes = self._write(access.writes, [] if access.effect is Effect.STACK else instruction.reads)

    def _is_placed(self, stored: StoredInstruction) -> bool:
        """Whether every part really lies inside its whole."""
        return all(_lies_in(self.values[each.part], self.values[each.whole]) for each in stored.placements)

    def _placed(self, stored: StoredInstruction, access: Access, instruction: Instruction) -> None:
        """A slice is an alias of its base. The parts of a cat hand their bytes over to the result."""
        [result] = self.stored.tensors_among(stored.args[-1:])
        instruction.reads = self._read(access.reads)
        if stored.placements[0].part == result:
            self._bind(result, self._touch([stored.placements[0].whole]))
            return
        whole = self._allocate(result, "intermediate")
        instruction.writes = [whole]
        for part in instruction.reads:
            if part.kind != "state" and part.first_step < self.step:
                part.last_step = self.step - 1
                self.continued_as[part] = whole

    def _in_place(self, access: Access, instruction: Instruction) -> None:
        [target] = access.writes
        # Scan's carry starts life as the target of a copy. Any other new target is a view of something.
        is_new_view = target not in self.bound and not self.flow.loops and self._static_base(target) is not None
        reads = [target, *access.reads] if access.effect is Effect.REPLACE and is_new_view else access.reads
        instruction.reads = self._read(reads)
        instruction.writes = self._write([target], [])
        if access.returned is not None and access.returned not in self.bound:
            # The kernel returns its target, so a slot that ExecuTorch 1.0 plans for the result is never touched.
            self._bind(access.returned, instruction.writes)

    def _delegate(self, stored: StoredInstruction, access: Access, instruction: Instruction) -> None:
        inputs, outputs = access.reads, access.writes
        ambiguous: list[int] = []
        if access.effect is Effect.UNDIRECTED:
            arguments = [index for index in access.reads if index in self.values]
            outputs, ambiguous = self._guess_delegate_outputs(arguments)
            inputs = arguments[: len(arguments) - len(outputs)]
        instruction.reads = self._read(inputs)
        instruction.writes = self._write(outputs, [])
        for index in ambiguous:
            self.bound[index][0].ambiguous = True
        scratch = [self._allocate(index, "scratch") for index in stored.scratch]
        instruction.delegate = stored.delegate
        instruction.planned_scratch_bytes = sum(tensor.size for tensor in scratch)

    def _trailing_new_values(self, arguments: list[int]) -> list[int]:
        """The last arguments that are unseen, and numbered with no other tensor between them."""
        trailing: list[int] = []
        for index in reversed(arguments):
            following = trailing[-1] if trailing else index + 1
            is_adjacent = index < following and not any(each in self.values for each in range(index + 1, following))
            if index in self.bound or index in self.wholes or not is_adjacent:
                break
            trailing.append(index)
        return trailing[::-1]

    def _guess_delegate_outputs(self, arguments: list[int]) -> tuple[list[int], list[int]]:
        """Its outputs, and those of them that could also be a static view passed last."""
        outputs = self._trailing_new_values(arguments)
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

    def _move(self, access: Access, instruction: Instruction) -> None:
        [source], [target] = access.reads, access.writes
        if source not in self.values or target not in self.values:
            return
        instruction.reads = self._read([source])
        if target not in self.bound:
            slot = self._allocate(target, "intermediate")
            # Both arms move into this slot, so it belongs to the code around the cond.
            around_cond = self.flow.arm_ends[self.step][:-1]
            slot.branch_last_step = around_cond[-1] if around_cond else None
        instruction.writes = self._touch([target])[:1]
        self._bind(target, list(dict.fromkeys(self.bound[target] + instruction.reads)))

    def _close_loop(self, start: int) -> None:
        for instruction in self.method.instructions[start:]:
            if self.accesses[instruction.step].effect is Effect.STACK:
                for stacked in instruction.writes:
                    stacked.first_step, stacked.last_step = min(stacked.first_step, start), self.step
            for tensor in instruction.reads + instruction.writes:
                if tensor.first_step < start:
                    tensor.last_step = max(tensor.last_step, self.step)
