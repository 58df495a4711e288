"""Runs a method's instructions on `State`, which tracks bytes and not data. See docs/verifier.md."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from ..model import kernels, operators
from ..model.accesses import Access, Effect
from ..model.kernels import Overwrite
from ..model.program import ENTRY_STEP, StoredInstruction, StoredMethod
from . import paths
from .faults import Fault, FaultKind
from .memory import Contents, Loss
from .parts import Parts
from .paths import ALWAYS, Turn
from .roles import Roles
from .sizes import ShapeSources
from .state import State
from .views import Views


def verify(method: StoredMethod, accesses: list[Access]) -> list[Fault]:
    """What can go wrong on any path through the method, in this run or the next. Empty for a sound plan."""
    return _ByteWalk(method, accesses).run()


def verify_with_bases(method: StoredMethod, accesses: list[Access]) -> tuple[list[Fault], dict[int, int]]:
    """The same faults, and the value that each static view was taken to be made from."""
    walk = _ByteWalk(method, accesses)
    return walk.run(), walk.views.bases


class _ArgumentIndex:
    """Looks up one instruction's arguments, of which a `foreach` kernel or a delegate can have thousands."""

    def __init__(self, method: StoredMethod, state: State, instruction: StoredInstruction, results: list[int]) -> None:
        self._method, self._state, self.instruction, self.results = method, state, instruction, set(results)

    @cached_property
    def arguments(self) -> list[object]:
        return self._method.arguments_of(self.instruction)

    @cached_property
    def operands_on(self) -> dict[Contents, list[tuple[int, int]]]:
        """By contents, the position and value of each operand that stood for them when first asked."""
        found = defaultdict(list)
        for position, argument in enumerate(self.instruction.args):
            for operand in self._method.expand([argument]):
                for binding in self._state.bindings_here(operand):
                    found[binding.contents].append((position, operand))
        return found


class _ByteWalk:
    def __init__(self, method: StoredMethod, accesses: list[Access]) -> None:
        self.method, self.accesses = method, accesses
        self.roles = Roles(method, accesses)
        self.sizes = ShapeSources(method, accesses)
        self.state = State(method)
        self.views = Views(method, self.roles, self.state)
        self.parts = Parts(method, self.state)
        # What an instruction made as its only result, or changed.
        self.sole_results: list[Contents] = []
        # By step, how many values were bound on first arriving there. Only the starts of loops are kept.
        self.bound_before = {each.jump_to: -1 for each in method.instructions if each.jump_to is not None}
        # The results that a running loop is filling, by the step that fills them.
        self.stacking: dict[int, int] = {}

    def run(self) -> list[Fault]:
        state = self.state
        self._check_bounds()
        for value in (*self.roles.state, *self.roles.inputs):
            state.write(value)
        for state.step, state.condition, turn in paths.visits(self.method, self.accesses):
            if state.step in self.bound_before:
                self.bound_before[state.step] = len(state.bindings)
            if state.step in self.roles.views_made_before:
                self._make_views()
            instruction = self.method.instructions[state.step]
            self._execute(instruction, self.accesses[state.step])
            if turn and instruction.jump_to is not None:
                self._end_turn(instruction.jump_to, turn)
        state.step, state.condition = len(self.accesses), ALWAYS
        self._make_views()
        self._read(self.method.expand(self.method.outputs))
        self._keep_state()
        self.views.doubt_inferred(self.accesses, self.sole_results)
        return state.faults.in_order()

    def _check_bounds(self) -> None:
        for value, tensor in self.roles.planned.items():
            beyond = tensor.offset + tensor.size - self.method.arena_sizes[tensor.mem_id or 0]
            if beyond > 0:
                self.state.report(Fault(FaultKind.OUTSIDE, ENTRY_STEP, value, min(beyond, tensor.size), True))

    def _make_views(self) -> None:
        for view in self.roles.views_made_before.get(self.state.step, ()):
            if view not in self.state.bindings:
                self.views.make(view)

    def _execute(self, instruction: StoredInstruction, access: Access) -> None:
        effect = access.effect
        if instruction.placements:
            self._check_placements(instruction, access)
        elif effect is Effect.COMPUTE:
            self._compute(instruction, access.reads, access.writes)
        elif effect is Effect.UNDIRECTED:
            self._undirected(instruction, access.reads)
        elif effect is Effect.VIEW or effect is Effect.MOVE:
            self._rename(access.reads[0], access.writes[0])
        elif effect is Effect.STACK:
            self._stack(instruction, access)
        elif effect is Effect.NONE:
            self._read(access.reads)
        else:
            self._in_place(instruction, access)

    def _define(self, value: int) -> bool:
        """Reports a value that some path has not written. Returns whether it now stands for anything."""
        state = self.state
        if value not in self.roles.planned:
            return value in state.bindings
        if value not in state.bindings and value in self.roles.read_parts:
            if (whole := self.method.wholes[value]) in self.roles.unwritten:
                self._define(whole)
            self.parts.make(value)
        elif value not in state.bindings and value in self.roles.unwritten:
            self.views.make(value)
            if value not in state.bindings:
                self.views.read_without_base(value)
        if not state.is_defined(value):
            size = state.tensors[value].size
            state.report(Fault(FaultKind.UNWRITTEN, state.step, value, size, True, read_step=state.step))
            state.assume_written(value)
        return True

    def _read(self, values: list[int], surely_meets: Callable[[Contents, Loss], bool] | None = None) -> None:
        state = self.state
        for value in values:
            if value in state.tensors and (state.is_defined(value) or self._define(value)):
                state.read(value, surely_meets)

    def _part_surely_meets(self, contents: Contents, loss: Loss) -> bool:
        """Whether the present instruction, which reads a part of an argument, cannot miss this loss."""
        if contents.overlap(loss.write) == contents.end - contents.start:
            return True
        access = self.accesses[self.state.step]
        if self.roles.loop_counters.isdisjoint(access.reads):
            return False
        # A loop selects every row in turn, and has taken the first before its body writes anything.
        row_size = sum(self.state.tensors[row].size for row in access.writes if row in self.state.tensors)
        return loss.write.step < self.state.step or min(loss.write.end, contents.end) > contents.start + row_size

    def _compute(self, instruction: StoredInstruction, reads: list[int], writes: list[int]) -> None:
        state, name = self.state, operators.without_overload(instruction.operator)
        if name in operators.READ_NO_DATA:
            for value in reads:
                state.mark_used(self.method.wholes.get(value, value))
            reads = []
        elif instruction.kind == "kernel" and not name.startswith("aten::"):
            reads = self._without_unmarked_scratch(reads)
        self._read(reads, self._part_surely_meets if name in operators.READ_PART else None)
        unchanged = self._copied_onto_itself(instruction, writes) if name in operators.PLAIN_COPIES else []
        results = [value for value in (*writes, *instruction.scratch) if value in state.tensors]
        call = None
        for result in results:
            # A slice that lies on the bytes which it copies changes nothing, and which bytes those are is not tracked.
            certain = not (name in operators.COPY_PART and self._may_lie_on_its_source(result, reads))
            if hit := state.write(result, certain=certain, spares=unchanged):
                call = call or _ArgumentIndex(self.method, state, instruction, results)
                self._check_own_arguments(call, result, hit)
            self.parts.note_write(result)
        if len(results) == 1 and state.bindings[results[0]]:
            self.sole_results.append(state.bindings[results[0]][-1].contents)

    def _without_unmarked_scratch(self, reads: list[int]) -> list[int]:
        """An unwritten argument that only this kernel names may be its scratch, or a view of nothing."""
        state, kept = self.state, reads[:1]
        for value in reads[1:]:
            is_lone = value in self.roles.unwritten and self.roles.first_reads[value] == self.roles.last_reads[value]
            if is_lone and value not in self.method.view_bases and not state.is_intact(value):
                size = state.tensors[value].size
                state.report(Fault(FaultKind.UNWRITTEN, state.step, value, size, False, read_step=state.step))
                state.write(value, certain=False)
            else:
                kept.append(value)
        return kept

    def _operand_contents(self, reads: list[int]) -> list[Contents]:
        return [binding.contents for value in reads for binding in self.state.bindings_here(value)]

    def _copied_onto_itself(self, instruction: StoredInstruction, writes: list[int]) -> list[Contents]:
        """The contents that a plain copy rewrites with their own bytes."""
        tensors, position = self.state.tensors, operators.source_position(instruction.operator)
        if position >= len(instruction.args) or len(writes) != 1:
            return []
        copied = instruction.args[position]
        if copied not in tensors or writes[0] not in tensors:
            return []
        source, result = tensors[copied], tensors[writes[0]]
        same_bytes = [
            contents
            for contents, _ in self.state.bindings.get(copied, ())
            if contents.start == result.offset
            and contents.end == result.offset + result.size
            and contents.mem_id == result.mem_id
        ]
        if not same_bytes or source.dtype != result.dtype:
            return []
        source = source._replace(mem_id=result.mem_id, offset=result.offset)
        arguments = self.method.arguments_of(instruction)
        is_safe = kernels.overwrite(instruction, position, source, result, arguments) is Overwrite.SAFE
        return same_bytes if is_safe else []

    def _may_lie_on_its_source(self, result: int, reads: list[int]) -> bool:
        planned = self.state.planned_contents(result)
        if planned is None or not self.roles.loop_counters.isdisjoint(reads):
            return False
        return any(each.overlap(planned) == planned.end - planned.start for each in self._operand_contents(reads[:1]))

    def _check_own_arguments(self, call: _ArgumentIndex, result: int, hit: list[Contents]) -> None:
        """Judges a result that took bytes from the operands or the other results of its own instruction."""
        state = self.state
        for contents in hit:
            if contents.step == state.step and contents.value != result and contents.value in call.results:
                loss = contents.losses[-1]
                state.report(
                    Fault(
                        FaultKind.ON_RESULT,
                        state.step,
                        contents.value,
                        contents.overlap(loss.write),
                        loss.certain,
                        result,
                    )
                )
            elif contents.read_step == state.step:
                self._check_overwrite(call, result, contents)

    def _check_overwrite(self, call: _ArgumentIndex, result: int, under: Contents) -> None:
        state, instruction = self.state, call.instruction
        for position, operand in call.operands_on.get(under, ()):
            if operand == result or all(each.contents is not under for each in state.bindings_here(operand)):
                continue
            written = state.bindings_here(result)[-1].contents
            verdict = Overwrite.UNKNOWN
            if result in instruction.scratch:
                verdict = Overwrite.UNSAFE
            elif instruction.kind == "kernel":
                verdict = kernels.overwrite(
                    instruction,
                    position,
                    state.tensors[operand]._replace(mem_id=under.mem_id, offset=under.start),
                    state.tensors[result]._replace(mem_id=written.mem_id, offset=written.start),
                    call.arguments,
                )
            if verdict is not Overwrite.SAFE or not self.sizes.fills_result(state.step, operand):
                size, certain = under.overlap(written), verdict is Overwrite.UNSAFE
                state.report(Fault(FaultKind.ON_OPERAND, state.step, under.value, size, certain, result))

    def _undirected(self, instruction: StoredInstruction, arguments: list[int]) -> None:
        """A trailing argument in the slot of intact data can be an output, or a view of that data."""
        state, roles = self.state, self.roles
        new = [value for value in arguments if value in roles.maybe_outputs and roles.first_reads[value] == state.step]
        # Outputs come last, so all that follows one is an output too.
        maybe_views = list(takewhile(self._may_be_view, new[:-1]))
        outputs = new[len(maybe_views) :]
        doubtful = list(takewhile(lambda value: roles.last_reads[value] > state.step, reversed(maybe_views)))
        written, unseen = set(outputs), set(new)
        for value in new:
            if value not in written and value in roles.planned:
                self.views.make(value)
        self._read([value for value in arguments if value not in written])
        for value in doubtful:
            state.write(value, certain=False)
        self._compute(instruction, [value for value in arguments if value not in unseen], outputs)

    def _may_be_view(self, value: int) -> bool:
        base = self.views.base_of(value) if value in self.roles.planned else None
        return base is not None and self.state.is_intact(base)

    def _rename(self, source: int, target: int) -> None:
        if source in self.state.tensors and target in self.state.tensors:
            self._define(source)
            self.state.bind(target, self.state.bindings_here(source))

    def _in_place(self, instruction: StoredInstruction, access: Access) -> None:
        state, [target] = self.state, access.writes
        self._read(access.reads)
        if access.effect is Effect.REPLACE and target not in state.bindings:
            self._compute(instruction, access.reads, access.writes)
        else:
            others = [value for value in access.reads if value != target]
            own = self._operand_contents([target])
            sources = self._operand_contents(others)
            # Copying a result back to the state that it was planned on changes nothing.
            unchanged = self._copied_onto_itself(instruction, [target]) if access.effect is Effect.REPLACE else []
            state.change(target, spares=unchanged)
            call = _ArgumentIndex(self.method, state, instruction, [target])
            for contents in sources:
                if contents not in unchanged and any(contents.overlap(each) for each in own):
                    self._check_overwrite(call, target, contents)
            if access.effect is Effect.CHANGE:
                self.sole_results += self._operand_contents([target])
        if access.returned is not None:
            state.alias(access.returned, target)

    def _stack(self, instruction: StoredInstruction, access: Access) -> None:
        state, [stacked] = self.state, access.writes
        if stacked in state.bindings:
            self._read(access.reads)
            # The rows of earlier turns must have survived, so their losses stand.
            for contents in self._operand_contents([stacked]):
                row = replace(contents, step=state.step, losses=(), gone=False)
                state.memory.write(row, spares=[contents])
        else:
            self._compute(instruction, access.reads, access.writes)
        self.stacking[stacked] = state.step

    def _end_turn(self, start: int, turn: Turn) -> None:
        """What a loop's body makes is made anew in each turn, except the results that it fills."""
        state = self.state
        filled = {value for value, step in self.stacking.items() if step >= start}
        local = [value for value in state.bound_since(self.bound_before[start]) if value not in filled]
        if turn is Turn.AGAIN:
            for value in local:
                state.forget(value)
            self.views.out_of_scope.difference_update(local)
        else:
            self.views.out_of_scope.update(local)
            for value in filled:
                del self.stacking[value]

    def _check_placements(self, instruction: StoredInstruction, access: Access) -> None:
        """A kernel that copies nothing is right only if the data is already where its result is."""
        state = self.state
        self._read(access.reads)
        for part, whole, offset in instruction.placements:
            inner, outer = state.tensors[part], state.tensors[whole]
            if not inner.size or (inner.mem_id is None and outer.mem_id is None):
                continue
            actual = inner.offset - outer.offset
            is_inside = inner.mem_id == outer.mem_id and 0 <= actual <= outer.size - inner.size
            if not is_inside or offset not in (None, actual):
                value, other = (part, whole) if inner.mem_id is not None else (whole, part)
                state.report(Fault(FaultKind.MISPLACED, state.step, value, inner.size, True, other, state.step))
        for result in access.writes:
            if result in state.tensors:
                state.assume_written(result)

    def _keep_state(self) -> None:
        """The next run, or another method, reads all state."""
        state = self.state
        for value in self.roles.state:
            for binding in state.bindings[value]:
                contents = binding.contents
                for loss in binding.losses(ALWAYS):
                    if loss.kind is FaultKind.CHANGED:
                        continue
                    # A result that is planned exactly on its own argument may be meant as the new state.
                    write = loss.write
                    is_exact = (write.start, write.end) == (contents.start, contents.end)
                    may_be_update = is_exact and write.step >= 0 and value in self.accesses[write.step].reads
                    state.report_loss(contents, loss, certain=not may_be_update)
