"""Finds each value's new number from where it is used, and shows that only numbers, offsets and the order changed."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from ...model.program import DataKey, ListKind, StoredInstruction, StoredMethod, TensorValue
from .difference import DifferenceError, describe_step


class Rewrite(NamedTuple):
    """Two forms of one method. Steps and values go by their old numbers."""

    old: StoredMethod
    new: StoredMethod
    order: list[int]
    state: list[int]
    # The new number of each value that the old method uses, and of its state. No two have the same.
    counterparts: dict[int, int]

    def moved_tensors(self) -> dict[int, TensorValue]:
        """The new tensors under their old numbers."""
        tensors = self.new.tensors
        return {value: tensors[each] for value, each in self.counterparts.items() if each in tensors}


def match(old: StoredMethod, new: StoredMethod, order: list[int], state: list[int]) -> Rewrite:
    """Raises unless the two have the same instructions on the same values."""
    if len(new.instructions) != len(old.instructions) or sorted(order) != list(range(len(old.instructions))):
        raise DifferenceError("the claimed order does not name each instruction once")
    matching = _Matching(old, new)
    matching.pair_all(old.inputs, new.inputs, "the inputs")
    matching.pair_all(old.outputs, new.outputs, "the outputs")
    for step, after in zip(order, new.instructions, strict=True):
        before, where = old.instructions[step], describe_step(old, step)
        if _call(before) != _call(after):
            raise DifferenceError(f"{where} became another instruction")
        matching.pair_all(before.args, after.args, where)
        matching.pair_all(before.scratch, after.scratch, where)
    matching.pair_wholes()
    matching.pair_untouched(state)
    require_lists_load(new)
    return Rewrite(old, new, order, state, matching.counterparts)


def _call(instruction: StoredInstruction) -> tuple[object, ...]:
    """All but its values. Of a blob only the size is here."""
    delegate = instruction.delegate
    partition = delegate and (delegate._replace(blob=None), delegate.blob and delegate.blob.size)
    fixed = (instruction.kind, instruction.operator, instruction.jump_to, instruction.output_count)
    return *fixed, instruction.delegate_index, partition


def _form(tensor: TensorValue) -> TensorValue:
    """What may not change."""
    return tensor._replace(offset=0, data_index=0)


class _Matching:
    def __init__(self, old: StoredMethod, new: StoredMethod) -> None:
        self._old, self._new = old, new
        self.counterparts: dict[int, int] = {}
        self._taken: set[int] = set()
        self._new_keys: dict[DataKey, DataKey] = {}
        self._old_keys: dict[DataKey, DataKey] = {}

    def pair_all(self, before: Sequence[int], after: Sequence[int], where: str) -> None:
        if len(before) != len(after):
            raise DifferenceError(f"in {where}, the number of values changed")
        for value, counterpart in zip(before, after, strict=True):
            if self.counterparts.get(value) != counterpart and not value == counterpart == -1:
                self._pair(value, counterpart, where)

    def _pair(self, value: int, counterpart: int, where: str) -> None:
        if value in self.counterparts or counterpart in self._taken:
            raise DifferenceError(f"in {where}, another value takes the place of value {value}")
        self.counterparts[value] = counterpart
        self._taken.add(counterpart)
        old, new = self._old, self._new
        if value in old.tensors and counterpart in new.tensors:
            is_same = self._is_same_tensor(old.tensors[value], new.tensors[counterpart])
        elif value in old.lists and counterpart in new.lists:
            is_same = old.lists[value].kind is new.lists[counterpart].kind
            self.pair_all(old.lists[value].items, new.lists[counterpart].items, where)
        else:
            # Unlike ==, this tells 1 from True and 0.0 from -0.0, and finds NaN equal to itself.
            is_literal = value in old.literals and counterpart in new.literals
            is_same = is_literal and repr(old.literals[value]) == repr(new.literals[counterpart])
        if not is_same:
            raise DifferenceError(f"in {where}, value {value} changed")

    def _is_same_tensor(self, before: TensorValue, after: TensorValue) -> bool:
        if _form(before) != _form(after):
            return False
        if not before.has_data:
            return True
        # Tensors share stored data exactly if they did.
        old_key, new_key = before.data_key, after.data_key
        is_not_split = self._new_keys.setdefault(old_key, new_key) == new_key
        return is_not_split and self._old_keys.setdefault(new_key, old_key) == old_key

    def pair_wholes(self) -> None:
        """No instruction need name a whole, so it goes by its parts. Each of those must be as far into it as it was."""
        old, new = self._old, self._new
        for part, counterpart in list(self.counterparts.items()):
            if (part in old.wholes) != (counterpart in new.wholes):
                raise DifferenceError(f"the list of parts is wrong about value {part}")
            if part in old.wholes:
                self.pair_all([old.wholes[part]], [new.wholes[counterpart]], "the list of parts")
                if _depth(old, part) != _depth(new, counterpart):
                    raise DifferenceError(f"value {part} moved within value {old.wholes[part]}, whose part it is")

    def pair_untouched(self, state: Sequence[int]) -> None:
        """State that no instruction names is there for other methods and for the caller. It goes by its order."""
        spare: dict[TensorValue, deque[int]] = defaultdict(deque)
        for counterpart in sorted(self._new.tensors.keys() - self._taken):
            spare[_form(self._new.tensors[counterpart])].append(counterpart)
        loaded = {value for value, tensor in self._old.tensors.items() if _is_loaded(tensor)}
        for value in sorted(loaded.union(state) - self.counterparts.keys()):
            if not (candidates := spare[_form(self._old.tensors[value])]):
                raise DifferenceError(f"the state in value {value} is gone")
            self._pair(value, candidates.popleft(), "the state")
        if any(candidates and _is_loaded(form) for form, candidates in spare.items()):
            raise DifferenceError("a tensor with initial data was added")


def _depth(method: StoredMethod, part: int) -> int:
    return method.tensors[part].offset - method.tensors[method.wholes[part]].offset


def _is_loaded(tensor: TensorValue) -> bool:
    """Whether loading the method copies its data into an arena."""
    return tensor.has_data and tensor.mem_id is not None


def require_lists_load(method: StoredMethod) -> None:
    """The runtime makes values in order, and looks at a list's tensors as it makes the list."""
    for index, (kind, items) in method.lists.items():
        if kind is ListKind.INT:
            continue
        for item in items:
            is_none = kind is ListKind.OPTIONAL_TENSOR and (item == -1 or method.literals.get(item, 0) is None)
            if item > index or not (item in method.tensors or is_none):
                raise DifferenceError(f"the list that is now value {index} does not follow its tensors")
