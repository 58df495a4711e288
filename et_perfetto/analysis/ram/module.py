"""What ExecuTorch's `Module` keeps on the heap beside what the runtime asks for, as measured on 64 bits."""

from ...model.assumptions import Assumptions, MethodAllocator
from ...model.program import StoredMethod
from ...units import doubled_capacity
from .loading import Files

# The Module, its allocators, its loader with a short path, and the Program.
_PROGRAM_BYTES = 1_550
# The Method and its memory manager; and a vector and a span for each arena.
_METHOD_BYTES, _ARENA_BYTES = 672, 40
# A loader and a map for each .ptd, and for each key a node in the map that merges them.
_DATA_FILE_BYTES, _KEY_BYTES = 400, 68


def is_used(assumptions: Assumptions) -> bool:
    """Whoever hands the runtime pools has no Module."""
    return assumptions.method_allocator is MethodAllocator.MALLOC


def program_bytes(files: Files) -> int:
    """Whichever methods are loaded."""
    keys = [key for layout in files.external for key in layout.named_data]
    return _PROGRAM_BYTES + len(files.external) * _DATA_FILE_BYTES + sum(_KEY_BYTES + len(key) for key in keys)


def method_bytes(method: StoredMethod) -> int:
    """For each loaded method."""
    return _METHOD_BYTES + _ARENA_BYTES * len(method.arena_sizes)


def block_list_bytes(requests: int, assumptions: Assumptions) -> int:
    """Its method allocator has a pointer to each block that it has handed out, to any method."""
    return doubled_capacity(requests) * assumptions.target.pointer_bytes
