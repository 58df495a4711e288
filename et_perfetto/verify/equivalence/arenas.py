"""Shows that the new arenas hold their tensors, with the alignment and the padding of the old ones."""

import math
from collections.abc import Mapping

from ...model.program import StoredMethod, TensorValue
from .difference import DifferenceError

# No kernel is known to need more, and a few large tensors are often aligned to more by chance.
_MOST_ALIGNMENT = 128
_USUAL_ALIGNMENT = 16


def require_kept(old: StoredMethod, new: StoredMethod, moved: Mapping[int, TensorValue]) -> None:
    """`moved` has the new tensors under their old numbers."""
    if old.arena_sizes.keys() != new.arena_sizes.keys():
        raise DifferenceError("the number of arenas changed")
    require_inside(new)
    padding = max((each.delegate.arena_padding for each in old.instructions if each.delegate), default=0)
    for mem_id in _padded_arenas(old):
        needed, left = min(padding, _bytes_after_tensors(old, mem_id)), _bytes_after_tensors(new, mem_id)
        if left < needed:
            raise DifferenceError(f"arena {mem_id} ends with {left} bytes of padding, and a delegate needs {needed}")
    alignments = alignments_of(old, padding)
    for value, tensor in moved.items():
        if tensor.mem_id is None or not tensor.size:
            continue
        # One packed slice lowers its whole arena's alignment, but elements stay aligned.
        width = math.gcd(tensor.size // math.prod(tensor.shape), old.tensors[value].offset)
        alignment = max(alignments[tensor.mem_id], width)
        if tensor.offset % alignment:
            raise DifferenceError(f"value {value} is at offset {tensor.offset}, which is not aligned to {alignment}")


def require_inside(method: StoredMethod, unless_in: StoredMethod | None = None) -> None:
    """Loading fails for any tensor outside its arena, used or not. One that `unless_in` has too is no news."""
    known = set(unless_in.tensors.values()) if unless_in else set()
    for value, tensor in method.tensors.items():
        if tensor.mem_id is None or tensor in known:
            continue
        if not 0 <= tensor.offset <= method.arena_sizes[tensor.mem_id] - tensor.size:
            raise DifferenceError(f"the tensor that is now value {value} leaves arena {tensor.mem_id}")


def _padded_arenas(method: StoredMethod) -> set[int]:
    """Those in which a delegate may read past the end of an argument."""
    calls = [each for each in method.instructions if each.delegate and each.delegate.arena_padding]
    arguments = [method.tensors[value] for call in calls for value in method.tensors_among(call.args)]
    # A view or a cond's result can point into any arena.
    has_moves = any(each.kind == "move" for each in method.instructions)
    if any(has_moves or (each.mem_id is None and not each.has_data) for each in arguments):
        arguments = list(method.tensors.values())
    return {each.mem_id for each in arguments if each.mem_id is not None}


def _bytes_after_tensors(method: StoredMethod, mem_id: int) -> int:
    ends = (each.offset + each.size for each in method.tensors.values() if each.mem_id == mem_id)
    return method.arena_sizes[mem_id] - max(ends, default=0)


def alignments_of(method: StoredMethod, padding: int) -> dict[int, int]:
    """A file does not store its alignment, but every offset is a multiple of it.

    So is an arena's unpadded size, unless bytes were added to it or cut from it. Added bytes show as a longer gap after
    the last tensor than rounding up would leave.
    """
    alignments = {}
    for mem_id, size in method.arena_sizes.items():
        gap = _bytes_after_tensors(method, mem_id)
        padded = padding if gap >= padding else 0
        of_size = math.gcd(_MOST_ALIGNMENT, size - padded)
        alignments[mem_id] = max(of_size, _USUAL_ALIGNMENT) if gap - padded < of_size else _MOST_ALIGNMENT
    for tensor in method.tensors.values():
        if tensor.mem_id is not None:
            alignments[tensor.mem_id] = math.gcd(alignments[tensor.mem_id], tensor.offset)
    return alignments
