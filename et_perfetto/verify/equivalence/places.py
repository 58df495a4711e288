"""Where the tensors lie in a run: at their planned offsets, or as the exporter meant them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...model.accesses import Access
from ...model.program import Placement, StoredMethod, TensorValue
from .. import walk
from ..faults import FaultKind
from .difference import DifferenceError, describe_step


class Region(NamedTuple):
    """[start, end) of an arena, or of a storage that one value has to itself."""

    storage: int
    start: int
    end: int


class Places(NamedTuple):
    """A tensor that takes no bytes of an arena is in neither."""

    of_value: dict[int, Region]
    # The static views that are wherever another value is at the time.
    bases: dict[int, int]


def as_planned(tensors: Mapping[int, TensorValue]) -> Places:
    """What the runtime does."""
    planned = {
        value: Region(tensor.mem_id, tensor.offset, tensor.offset + tensor.size)
        for value, tensor in tensors.items()
        if tensor.mem_id is not None and tensor.size
    }
    return Places(planned, {})


def as_meant(method: StoredMethod, accesses: list[Access], state: Sequence[int]) -> Places:
    """Only a view and its base share bytes, a part and its whole, and the parts of a kernel that copies nothing."""
    faults, found = walk.verify_with_bases(method, accesses)
    for fault in faults:
        outlasts_run = fault.value in state and fault.read_step == len(accesses)
        if outlasts_run and fault.kind is FaultKind.OVERWRITTEN and not fault.certain:
            raise DifferenceError(
                f"the file does not tell whether {describe_step(method, fault.step)} is meant to change the state in "
                f"value {fault.value}"
            )
    bases: dict[int, int] = {}
    for view, base in sorted(found.items()):
        bases[view] = bases.get(base, base)
    wholes = _wholes(method, bases)
    own = {}
    for value, place in as_planned(method.tensors).of_value.items():
        storage, start, passed = value, 0, set()
        while storage in wholes and storage not in passed:
            passed.add(storage)
            storage, offset = wholes[storage]
            start += offset
        own[value] = Region(storage, start, start + place.end - place.start)
    return Places(own, bases)


def _wholes(method: StoredMethod, bases: dict[int, int]) -> dict[int, tuple[int, int]]:
    """By part, the value that it lies in and how far."""
    wholes: dict[int, tuple[int, int]] = {}
    placements = [Placement(part, whole, None) for part, whole in method.wholes.items()]
    placements += (each for instruction in method.instructions for each in instruction.placements)
    for part, whole, offset in placements:
        planned = method.tensors[part].offset - method.tensors[whole].offset
        wholes.setdefault(bases.get(part, part), (bases.get(whole, whole), planned if offset is None else offset))
    return wholes
