"""Reads and analyses an input that stands alone: a profile, a CUDA snapshot or a memory trace."""

from ..analysis import naming
from ..analysis.eager import memory
from ..analysis.plan import occupancy
from ..model.capture import Capture, Method
from ..sources.live import profiler
from ..sources.opening.inputs import Input
from ..sources.opening.sniff import Kind
from ..sources.profiles import chrome_memory, cuda_snapshot, json_files


def capture_of(source: Input, debug_info: bool) -> Capture:
    """Everything that the trace of this input will hold."""
    if source.kind == Kind.SNAPSHOT:
        return memory.analyse(cuda_snapshot.read(source.data(), debug_info))
    if source.kind == Kind.LIVE_PROFILE:
        return memory.analyse(profiler.read(source.content, debug_info))
    found = json_files.read(source.content, debug_info)
    return _memory_trace(found) if isinstance(found, Method) else memory.analyse(found)


def _memory_trace(method: Method) -> Capture:
    steps = range(method.last_step + 1)
    for arena, tensors in method.arenas_with_tensors():
        if all(tensor.offset is not None for tensor in tensors):
            arena.samples = occupancy.sweep(tensors, steps)
        else:
            arena.samples = occupancy.summed(tensors, steps)
    naming.name_tensors(method)
    return Capture([method], notes=[chrome_memory.NOTE])
