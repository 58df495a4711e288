"""The verifier's picture of a method part-way through: what each value stands for, and what has gone wrong."""

from collections.abc import Callable, Container
from itertools import islice

from ..model.program import ENTRY_STEP, StoredMethod
from . import paths
from .faults import Fault, FaultKind, FaultList
from .memory import Binding, Contents, Loss, Memory
from .paths import ALWAYS, Condition


class State:
    """Reads and writes happen at `step`, on the paths that meet `condition`."""

    def __init__(self, method: StoredMethod) -> None:
        self.tensors = method.tensors
        self.step = ENTRY_STEP
        self.condition = ALWAYS
        self.memory = Memory()
        self.faults = FaultList()
        # In the order that values were first bound. One in no arena has an empty list.
        self.bindings: dict[int, list[Binding]] = {}
        # For a value that only some paths have given contents: the conditions of those paths.
        self._defined_on: dict[int, set[Condition]] = {}

    def report(self, fault: Fault) -> None:
        """Lists a fault under the arena of its value."""
        self.faults.add(fault, self.tensors[fault.value].mem_id)

    def is_defined(self, value: int) -> bool:
        """Whether every path to here has given the value contents."""
        if value not in self._defined_on:
            return value in self.bindings
        return any(paths.implies(self.condition, each) for each in self._defined_on[value])

    def bindings_here(self, value: int) -> list[Binding]:
        """What the value can stand for on the paths to here."""
        return [each for each in self.bindings.get(value, ()) if paths.compatible(each.condition, self.condition)]

    def is_intact(self, value: int) -> bool:
        """Whether every path to here finds the value's own data in its bytes."""
        return self.is_defined(value) and not any(each.losses(self.condition) for each in self.bindings[value])

    def bind(self, value: int, bindings: list[Binding]) -> None:
        """From here on the value stands for `bindings`. Other paths keep what it stood for."""
        if not self.condition:
            self.bindings[value] = bindings
            self._defined_on.pop(value, None)
            return
        if value not in self.bindings:
            self._defined_on[value] = set()
        if value in self._defined_on:
            paths.widen(self._defined_on[value], self.condition)
        here = [Binding(each.contents, paths.both(each.condition, self.condition)) for each in bindings]
        self.bindings[value] = self._elsewhere(self.bindings.get(value, [])) + here

    def _elsewhere(self, bindings: list[Binding]) -> list[Binding]:
        """The same bindings, on only those paths that do not come here."""
        kept = []
        for contents, condition in bindings:
            if not paths.compatible(condition, self.condition):
                kept.append(Binding(contents, condition))
                continue
            for choice in self.condition:
                if choice not in condition:
                    kept.append(Binding(contents, (*condition, choice.opposite())))
                    condition = (*condition, choice)
        return kept

    def alias(self, value: int, base: int) -> None:
        """Makes a value another name for `base`, wherever that is defined."""
        self.bindings[value] = self.bindings[base]
        if base in self._defined_on:
            self._defined_on[value] = set(self._defined_on[base])

    def bound_since(self, count: int) -> list[int]:
        """The values that were first bound after `bindings` had this many."""
        return list(islice(reversed(self.bindings), max(0, len(self.bindings) - count)))

    def forget(self, value: int) -> None:
        """Makes a value undefined again."""
        del self.bindings[value]
        self._defined_on.pop(value, None)

    def planned_contents(self, value: int) -> Contents | None:
        """New contents at the value's planned place. None if it takes no bytes of an arena."""
        tensor = self.tensors[value]
        if tensor.mem_id is None or not tensor.size:
            return None
        return Contents(value, tensor.mem_id, tensor.offset, tensor.offset + tensor.size, self.step, self.condition)

    def write(self, value: int, *, certain: bool = True, spares: Container[Contents] = ()) -> list[Contents]:
        """Fills the value's planned bytes, and returns the contents that lost some."""
        contents = self.planned_contents(value)
        self.bind(value, [Binding(contents, ALWAYS)] if contents else [])
        return self.memory.write(contents, certain=certain, spares=spares) if contents else []

    def assume_written(self, value: int) -> None:
        """Takes whatever is in the value's planned bytes to be its data."""
        contents = self.planned_contents(value)
        self.bind(value, [Binding(contents, ALWAYS)] if contents else [])
        if contents:
            self.memory.share(contents, contents.start, contents.end)

    def change(self, value: int, spares: Container[Contents] = ()) -> None:
        """Writes new data where the value's contents are. Other names for them go stale."""
        changed = []
        for old, condition in self.bindings_here(value):
            new = Contents(old.value, old.mem_id, old.start, old.end, self.step, paths.both(condition, self.condition))
            self.memory.write(new, changes=old, spares=spares)
            changed.append(Binding(new, condition))
        self.bind(value, changed)

    def read(self, value: int, surely_meets: Callable[[Contents, Loss], bool] | None = None) -> None:
        """Reports what the read can find in place of the value's data. A read of a part says which losses it meets."""
        for binding in self.bindings[value]:
            contents = binding.contents
            contents.read_step = self.step
            if contents.losses:
                for loss in binding.losses(self.condition):
                    self.report_loss(contents, loss, certain=surely_meets is None or surely_meets(contents, loss))

    def mark_used(self, value: int) -> None:
        """Notes that the value has a use, though not one that reads its bytes at this step."""
        for binding in self.bindings.get(value, ()):
            binding.contents.read_step = ENTRY_STEP

    def report_loss(self, contents: Contents, loss: Loss, *, certain: bool) -> None:
        """Lists a loss that a read at this step suffers."""
        write = loss.write
        other = write.value if loss.kind is FaultKind.OVERWRITTEN else None
        size = contents.overlap(write)
        self.report(Fault(loss.kind, write.step, contents.value, size, certain and loss.certain, other, self.step))
