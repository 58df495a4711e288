"""Runs a method without data, and gives a term for all that outlasts the run."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ...model import accesses, operators
from ...model.accesses import Access, Effect
from ...model.program import StoredInstruction, StoredMethod, TensorValue
from ...verify.equivalence.difference import DifferenceError, describe_step
from ...verify.equivalence.steps import steps_of
from ...verify.roles import Roles
from ..sameness.stored_file import StoredFile
from . import geometry, kernels
from .boxes import Bounds
from .geometry import Geometry, MisfitError
from .storage import CONSTANT, Storage, width_of
from .terms import Computation, FileData, Operand, Supplied, Term, Unknowable, operand_of
from .xnnpack import calls
from .xnnpack.blobs import BlobShelf

_SCALAR = Bounds(())


class MethodRun:
    """One of the two methods, which has no jumps."""

    def __init__(self, file: StoredFile, shelf: BlobShelf, method: StoredMethod, *, is_original: bool) -> None:
        # What a file says of its own history is not evidence.
        self.method = method = method if is_original else replace(method, ancestry=None)
        self._shelf, self._is_original = shelf, is_original
        self.accesses = accesses.of_method(method)
        self.roles = Roles(method, self.accesses)
        self.steps = steps_of(method, self.accesses, self.roles)
        pointed = {step.renames[0] for step in self.steps if step.renames}
        self.owned = self._owned_by_caller(pointed)
        self.storage = Storage(file, method, self.owned, pointed)
        self._variables = {value for step in self.steps for value in step.sets if value in method.literals}
        self._scalars: dict[int, Operand] = {}
        self._delegate_numbers: dict[int | None, int] = {}
        self.computations: list[Computation] = []
        # The calls that may do more than give their results, in order.
        self.effects: list[Computation] = []
        # By value, what the last kernel that changed it in place left there.
        self.changed: dict[int, Term] = {}
        self.has_overlaps = False

    def _owned_by_caller(self, pointed: set[int]) -> list[int]:
        method = self.method
        used = {value for each in method.instructions for value in method.tensors_among(each.args)}
        listed = dict.fromkeys([*method.tensors_among(method.inputs + method.outputs), *sorted(used - pointed)])
        tensors = method.tensors
        return [
            each
            for each in listed
            if tensors[each].mem_id is None and not tensors[each].has_data and tensors[each].size
        ]

    def run(self, state: Sequence[int]) -> None:
        """`state` lists those tensors in the same order for both methods."""
        method = self.method
        inputs, outputs = method.expand(method.inputs), method.expand(method.outputs)
        buffers = [value for value in self.owned if value not in inputs and value not in outputs]
        for kind, values in (("state", state), ("buffer", buffers), ("input", inputs)):
            for position, value in enumerate(values):
                if tensor := method.tensors.get(value):
                    term = Supplied(geometry.declared(tensor), width_of(tensor), f"{kind} {position}")
                    self.storage.write(value, operand_of(term), None)
                else:
                    self._scalars[value] = operand_of(Supplied(_SCALAR, 0, f"{kind} {position}"))
        for step, instruction in enumerate(method.instructions):
            if instruction.kind not in ("kernel", "delegate"):
                raise DifferenceError("it changed although it has control flow, which the proof does not follow")
            misfit = ""
            if calls.is_xnnpack(instruction):
                try:
                    self.computations += calls.run(self._shelf, method, step, self.storage)
                    continue
                except MisfitError as error:
                    misfit = str(error)
                    self.storage.overread.update(method.tensors_among(instruction.args))
            self._call(step, instruction, misfit)

    def result(self, value: int) -> Operand:
        """What the caller finds in a tensor or a scalar."""
        if value in self.method.tensors:
            return self.storage.read(value, None)
        found = self._scalar(value)
        return found if isinstance(found, Operand) else operand_of(Supplied(_SCALAR, 0, f"the literal {found!r}"))

    def _scalar(self, value: int) -> object:
        if value in self._scalars:
            return self._scalars[value]
        if value in self._variables:
            return operand_of(Unknowable(_SCALAR, 0, f"value {value}, which this run has not yet set"))
        return self.method.literals.get(value)

    def _call(self, step: int, instruction: StoredInstruction, misfit: str) -> None:
        method, touched, access = self.method, self.steps[step], self.accesses[step]
        call = _CallReader(self, step, instruction)
        computation = Computation(describe_step(method, step), instruction.operator, None, call.operands, misfit=misfit)
        computation.dtypes = [each.dtype for each in call.tensors]
        if access.effect is not Effect.VIEW:
            computation.overlaps = call.overlaps()
        self.has_overlaps |= bool(computation.overlaps)
        is_simple = touched.pure and instruction.kind == "kernel" and access.effect in (Effect.COMPUTE, Effect.VIEW)
        if is_simple and call.is_between_tensors:
            self._interpret(computation, call)
            if operand := self._moved(computation, call):
                self._store(step, call.results[0], operand)
                return
        identity = self._identity(computation, instruction, call.results, is_pure=touched.pure)
        computation.signature = (identity, call.signature(computation.geometry))
        self.computations.append(computation)
        for position, value in enumerate(call.results):
            if (tensor := method.tensors.get(value)) is None:
                self._scalars[value] = operand_of(computation.add_result(_SCALAR, 0))
                continue
            found = computation.geometry
            bounds = geometry.held(found.bounds_of(position), tensor) if found else geometry.declared(tensor)
            result = computation.add_result(bounds, width_of(tensor))
            self._store(step, value, operand_of(result))
            if access.effect in (Effect.CHANGE, Effect.REPLACE):
                self.changed[value] = result
        if access.returned is not None:
            self.storage.point(access.returned, access.writes[0], self.storage.read(access.writes[0], None))

    def _interpret(self, computation: Computation, call: "_CallReader") -> None:
        operator, shapes = computation.operator, [each.bounds for each in call.operands]
        computation.alpha = kernels.alpha_of(operator, call.arguments)
        if operator == kernels.CONVERSION:
            computation.is_plain_copy = kernels.is_plain_copy(operator, call.arguments, call.tensors)
        try:
            if found := kernels.geometry_of(operator, call.arguments, shapes, call.tensors):
                for position, value in enumerate(call.results):
                    geometry.held(found.bounds_of(position), self.method.tensors[value])
                computation.geometry = found
        except MisfitError as error:
            computation.misfit = str(error)

    def _moved(self, computation: Computation, call: "_CallReader") -> Operand | None:
        """The result of a call that computes nothing. The original is shown to be sound where it works in place."""
        if len(call.results) > 1 or (computation.overlaps and not self._is_original):
            return None
        try:
            return kernels.moved(computation.operator, call.arguments, call.tensors, computation.geometry)
        except MisfitError as error:
            computation.misfit = str(error)
            return None

    def _store(self, step: int, value: int, operand: Operand) -> None:
        access = self.accesses[step]
        if access.effect is Effect.VIEW:
            self.storage.point(value, access.reads[0], operand)
        else:
            self.storage.write(value, operand, (step, 0))

    def _identity(
        self, computation: Computation, instruction: StoredInstruction, results: list[int], *, is_pure: bool
    ) -> Hashable:
        """What tells it from other calls of its operator with equal arguments. A blob becomes an operand."""
        is_view = instruction.operator == kernels.VIEW
        written = [self.storage.place(each) for each in results if each in self.method.tensors and not is_view]
        turn = None
        if not is_pure or any(place.kind == CONSTANT for place in written):
            turn = len(self.effects)
            self.effects.append(computation)
        if instruction.delegate is None or instruction.delegate.blob is None:
            return turn
        blob = instruction.delegate.blob
        computation.operands.append(operand_of(FileData(Bounds((blob.size,)), 1, blob)))
        # Calls of one delegate share whatever state it keeps.
        numbers = self._delegate_numbers
        number = None if is_pure else numbers.setdefault(instruction.delegate_index, len(numbers))
        return turn, number, instruction.delegate.compile_specs

    def scalar_argument(self, value: int, step: int) -> object:
        """A literal, or an operand. One that this step is the first to set is neither."""
        if value not in self._scalars and value in self.steps[step].sets:
            return self.method.literals.get(value)
        return self._scalar(value)

    def tensor_argument(self, value: int, step: int) -> Operand | None:
        """None if the call only writes it."""
        touched, access = self.steps[step], self.accesses[step]
        if access.effect is Effect.VIEW:
            return self.storage.read(value, None) if value in access.reads else None
        if value in touched.reads or (value in touched.writes and self.storage.place(value).kind == CONSTANT):
            is_output = not touched.pure and self._is_unknown_output(value, access)
            return None if is_output else self.storage.read(value, (step, 0))
        if not touched.pure:
            return None
        operator = operators.without_overload(self.method.instructions[step].operator)
        if value in access.reads and operator not in operators.READ_NO_DATA:
            # A kernel that copies nothing still stands for its sources.
            return self.storage.read(value, (step, 0))
        is_resized = access.effect is Effect.REPLACE and value in access.writes
        return self.storage.shape_of(value) if value in access.reads or is_resized else None

    def _is_unknown_output(self, value: int, access: Access) -> bool:
        """Unknown code is taken to fill blank bytes, and a new, trailing argument that is no view of an earlier one."""
        if self.method.tensors[value].size and self.storage.is_blank(value):
            return True
        is_new = access.effect is Effect.UNDIRECTED and value in self.roles.maybe_outputs
        return is_new and self._is_original and not self.storage.is_one_write(value)


class _CallReader:
    """The arguments of one call."""

    def __init__(self, run: MethodRun, step: int, instruction: StoredInstruction) -> None:
        self._run, self._step = run, step
        method, touched, access = run.method, run.steps[step], run.accesses[step]
        written = [*touched.writes, *access.writes, *(each for each in touched.sets if each in method.literals)]
        self.results = list(dict.fromkeys(written))
        self.operands: list[Operand] = []
        # Those that it reads, and then those that it only writes.
        self.tensors: list[TensorValue] = []
        self._read: list[int] = []
        self._only_written: dict[int, TensorValue] = {}
        self._forms: list[Hashable] = []
        arguments = list(map(self._argument, [*instruction.args, *instruction.scratch]))
        self.tensors += self._only_written.values()
        # An out variant lists its results, and then returns them.
        self.arguments = arguments[: -1 if access.effect is Effect.VIEW else -1 - len(self.results)]
        # Its first operand and its results are tensors, and it reads none of the results.
        self.is_between_tensors = bool(self._read and self.results) and list(self._only_written) == self.results

    def _argument(self, value: int) -> Any:
        method = self._run.method
        if value in method.lists:
            before = len(self._forms)
            items = list(map(self._argument, method.lists[value].items))
            self._forms[before:] = [(method.lists[value].kind, *self._forms[before:])]
            return items
        result = self.results.index(value) if value in self.results else None
        found: object
        if tensor := method.tensors.get(value):
            is_returned = value == self._run.accesses[self._step].returned
            found = None if is_returned else self._run.tensor_argument(value, self._step)
            device = method.arena_devices.get(tensor.mem_id or 0, "cpu")
            self._forms.append((tensor.dtype, tensor.dim_order, device, result, found is None))
            if found is not None:
                self.tensors.append(tensor)
                self._read.append(value)
            elif not is_returned:
                self._only_written[value] = tensor
        else:
            found = self._run.scalar_argument(value, self._step)
            # Unlike ==, repr tells 1 from True and 0.0 from -0.0, and finds NaN equal to itself.
            self._forms.append((result, None if isinstance(found, Operand) else repr(found)))
        if isinstance(found, Operand):
            self.operands.append(found)
        return found

    def signature(self, found: Geometry | None) -> Hashable:
        """All but its operands, and without the literal sizes that its geometry has."""
        forms = list(self._forms)
        if found and found.has_size_list:
            forms[1] = tuple(isinstance(size, Operand) for size in self.arguments[1])
        return tuple(forms)

    def overlaps(self) -> frozenset[tuple[int, int, int]]:
        """As `Computation.overlaps`."""
        run = self._run
        is_computed = run.steps[self._step].pure and run.accesses[self._step].effect is Effect.COMPUTE
        found = set()
        for result, value in enumerate(self.results):
            for position, other in enumerate([*self._read, *self._only_written] if value in run.method.tensors else ()):
                if other != value or (is_computed and position < len(self._read)):
                    shift = run.storage.place(value).shift_from(run.storage.place(other))
                    if shift is not None:
                        found.add((result, position, shift))
        return frozenset(found)
