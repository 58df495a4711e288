"""The answers of Neutron, NXP's NPU for microcontrollers. Its blob is a short header, then the microcode."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import UPGRADE, FormatError, damaged
from ..model.assumptions import Assumptions, Target
from ..model.delegate_memory import Basis, DelegateMemory, Figure
from ..model.program import Delegate, TensorValue
from ..units import align
from .backend import Backend

_ALIGNMENT = 16
_MICROCODE = struct.Struct("<13I")
_MAGIC = 0x64434D6E
# By the payload's version, the microcode's words that size a buffer of each call: scratch, then in version 1 a profile
# and debug data, and last the room for weights that are fetched from flash.
_BUFFER_WORDS = {0: (9, 10), 1: (9, 10, 11, 12)}
# The profile's size has a flag in its highest bit.
_SIZE_MASK = 0x7FFFFFFF
# A call lists the addresses of its outputs, and after them those of the scratch, the profile and the debug data.
_EXTRA_OUTPUTS = 3
# NeutronExecutorchConfig, on 32 bits.
_CONFIG_BYTES = 76


class _NeutronHeader(NamedTuple):
    input_count: int
    output_count: int
    input_arguments: int
    # The positions, among a call's arguments, of those that the NPU has with their channels last.
    channels_last: list[int]
    buffers: list[int]


class Neutron(Backend):
    """It reads its weights where they lie, and takes all else from the temp allocator."""

    delegate_names = ("NeutronBackend",)
    usual_target = Target.CORTEX_M

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        header = _read(blob)
        return delegate._replace(input_count=header.input_arguments, output_count=header.output_count)

    def describe_call(self, delegate: Delegate, blob: memoryview, arguments: Sequence[TensorValue | None]) -> Delegate:
        header = _read(blob)
        addresses = (header.input_count + header.output_count + _EXTRA_OUTPUTS) * Target.CORTEX_M.pointer_bytes
        tensors = (arguments[position] for position in header.channels_last if position < len(arguments))
        copies = [tensor.size for tensor in tensors if tensor and _is_transposed(tensor)]
        return delegate._replace(scratch_bytes=_after(addresses, header.buffers + copies))

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        _read(blob)
        return DelegateMemory(
            temp=Figure(delegate.scratch_bytes, Basis.MODELLED),
            method_allocator=Figure(_CONFIG_BYTES, Basis.MODELLED),
            overhead=Figure(None, Basis.UNKNOWN, "what Neutron's driver keeps of a model is unknown"),
            keeps_blob=True,
        )


def _after(used: int, sizes: Sequence[int]) -> int:
    for size in sizes:
        used = align(used, _ALIGNMENT) + size
    return used


def _is_transposed(tensor: TensorValue) -> bool:
    """With one channel, or with its channels last already, the NPU uses it where it is."""
    return len(tensor.shape) >= 3 and tensor.shape[-3] != 1 and list(tensor.dim_order) == sorted(tensor.dim_order)


def _read(blob: memoryview) -> _NeutronHeader:
    try:
        inputs, outputs, input_arguments = struct.unpack_from("3B", blob)
        count = inputs + outputs
        flags, places, version = struct.unpack_from(f"3x{count}s{count}sB", blob)
        words = _MICROCODE.unpack_from(blob, align(4 + 2 * count, _ALIGNMENT))
    except struct.error:
        raise damaged("its blob is cut short") from None
    if words[0] != _MAGIC or version not in _BUFFER_WORDS:
        raise FormatError("its blob has a version that this version does not know", UPGRADE)
    positions = [*places[:inputs], *(input_arguments + place for place in places[inputs:])]
    channels_last = [position for position, flag in zip(positions, flags, strict=True) if flag]
    buffers = [words[index] & _SIZE_MASK for index in _BUFFER_WORDS[version]]
    return _NeutronHeader(inputs, outputs, input_arguments, channels_last, buffers)
