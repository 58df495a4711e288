"""What an Ethos-U delegate takes. The NPU reads its commands and weights where they lie, and needs scratch."""

import re

from ... import limits
from ...errors import FormatError, damaged
from ...model.assumptions import Assumptions, Target
from ...model.delegate_memory import NOTHING, Basis, DelegateMemory, Figure, NamedWeights, total
from ...model.obstacles import DOES_NOT_LOAD, needs_release
from ...model.program import Delegate
from ...text import storable
from ...units import align
from . import command_stream, payload
from .blob import KNOWN_BLOCKS, blocks, external_keys, leading_number

_FAST_SCRATCH_REGION = 2
# Vela aligns every allocation to this.
_ALLOCATION_ALIGNMENT = 16
# Vela's own modes in which the scratch is the only writable memory. A user's .ini file can define others.
_MODES_WITHOUT_FAST_SCRATCH = ("Shared_Sram", "Sram_Only")

# ExecutionHandle was one pointer in the method allocator. It then moved to the heap, and later grew.
_HANDLE_ON_HEAP_SINCE, _SMALL_HANDLE_POINTERS = (1, 2), 2
_LARGE_HANDLE_SINCE, _LARGE_HANDLE_POINTERS = (1, 5), 9
_EXTERNAL_BLOCKS_SINCE, _STATE_SINCE = (1, 5), (1, 6)


def predict(delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
    """Raises FormatError if the blob does not give its scratch."""
    named, external = blocks(blob), external_keys(blob)
    memory = DelegateMemory(keeps_blob=True)
    memory.named_weights = [NamedWeights(key, None, kept=True) for key in external.values()]
    if "scratch_data" in named:
        # Up to ExecuTorch 0.6 the scratch was part of the blob, which therefore could not stay in flash.
        memory.writes_blob = True
    elif (scratch := leading_number(named.get("scratch_size"))) is not None:
        memory.temp = Figure(scratch, Basis.EXACT)
    elif "scratch_size" in external:
        memory.temp = Figure(None, Basis.UNKNOWN, "the size of Ethos-U's scratch is in a .ptd")
    else:
        raise damaged("its blob does not give the size of its scratch")

    accelerator, mode = _flag(delegate, b"accelerator-config"), _flag(delegate, b"memory-mode")
    try:
        stream = payload.read(named.get("cmd_data", memoryview(b"")))
        accelerator = f"ethos-{stream.product.name.lower()}-{stream.macs_per_cycle}"
        memory.fast_scratch = _fast_scratch(stream)
    except FormatError:
        # The releases that kept scratch in the blob gave the NPU no second buffer.
        if mode not in _MODES_WITHOUT_FAST_SCRATCH and not memory.writes_blob:
            why = "is in a .ptd" if "cmd_data" in external else "cannot be read"
            memory.fast_scratch = Figure(None, Basis.UNKNOWN, f"Ethos-U's command stream {why}")
    memory.built_for = ", ".join(filter(None, (accelerator, mode))) or None
    _add_handle(memory, assumptions)
    if "persistent_size" in named or "persistent_size" in external:
        _add_state(memory, leading_number(named.get("persistent_size")), assumptions)
    if external and assumptions.executorch < _EXTERNAL_BLOCKS_SINCE:
        what, effect = "an Ethos-U block in named data", "The NPU takes the block's key for its data"
        memory.obstacles.append(needs_release(what, _EXTERNAL_BLOCKS_SINCE, assumptions.executorch, effect, None))
    if unknown := sorted({*named, *external} - KNOWN_BLOCKS):
        return memory.as_lower_bound(f"this version does not know the block {storable(unknown[0])} in Ethos-U's blob")
    return memory


def _add_state(memory: DelegateMemory, size: int | None, assumptions: Assumptions) -> None:
    """The runtime gives each delegate a buffer for what the NPU keeps from call to call."""
    if size is None:
        state = Figure(None, Basis.UNKNOWN, "the size of Ethos-U's persistent state is in a .ptd")
    else:
        state = Figure(size, Basis.MODELLED, f"it includes {size:,} B of state that the NPU keeps between calls")
    memory.overhead = total([memory.overhead, state])
    if assumptions.executorch < _STATE_SINCE:
        what, error = "Ethos-U's persistent state", "Invalid block name or malformed binary"
        memory.obstacles.append(needs_release(what, _STATE_SINCE, assumptions.executorch, DOES_NOT_LOAD, error))


def _flag(delegate: Delegate, name: bytes) -> str | None:
    """An option that Vela was given. Like Vela, this takes the last."""
    flags = b" ".join(spec.value for spec in delegate.compile_specs if spec.key == "compile_flags")
    values = re.findall(rb"--%s[= ]([\w.-]{1,64})" % name, flags)
    return values[-1].decode() if values else None


def _fast_scratch(stream: payload.Payload) -> Figure:
    """No block records it. Under Dedicated_Sram it is what Vela reports as SRAM."""
    end = command_stream.written_end(stream, _FAST_SCRATCH_REGION)
    if not end:
        return NOTHING
    size = max(align(end, _ALLOCATION_ALIGNMENT), stream.staging_bytes or 0)
    limits.require_at_most("bytes of fast scratch", size, limits.BYTES)
    if size == stream.staging_bytes:
        return Figure(size, Basis.EXACT)
    # Vela's figure is higher when its topmost buffer is a rolling one whose last rows are never used.
    return Figure(size, Basis.MODELLED, "as far as the NPU's commands write")


def _add_handle(memory: DelegateMemory, assumptions: Assumptions) -> None:
    pointer, release = assumptions.target.pointer_bytes, assumptions.executorch
    if release < _HANDLE_ON_HEAP_SINCE:
        memory.method_allocator = Figure(pointer, Basis.EXACT)
        return
    size = pointer * (_LARGE_HANDLE_POINTERS if release >= _LARGE_HANDLE_SINCE else _SMALL_HANDLE_POINTERS)
    if assumptions.target is Target.CORTEX_M:
        memory.overhead = Figure(size, Basis.EXACT)
    else:
        memory.overhead = Figure(size, Basis.AT_LEAST, "the buffers of Ethos-U's Linux driver are unknown")
