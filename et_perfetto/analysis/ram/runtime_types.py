"""The sizes of the C++ objects that ExecuTorch's runtime builds when it loads a method.

They hold for 64-bit CPUs and for 32-bit Arm, where a 64-bit integer is aligned to 8 bytes.
"""

from typing import NamedTuple

from ...model.program import ListKind
from ...units import align


class Type(NamedTuple):
    """A C++ type's `sizeof` and `alignof`."""

    size: int
    alignment: int


BYTE, INT32, INT64 = Type(1, 1), Type(4, 4), Type(8, 8)
# kTensorDimensionLimit.
MOST_DIMENSIONS = 16
# This release moved lists and strings out of EValue, and let a FreeableBuffer hold a 64-bit address.
_SMALL_VALUES_SINCE = (1, 1)
# This one gave a FreeableBuffer a 64-bit size.
_WIDE_SIZES_SINCE = (1, 6)


class RuntimeTypes(NamedTuple):
    """Each comment gives the name in ExecuTorch's source."""

    pointer: Type
    # EValue.
    value: Type
    # TensorImpl.
    tensor: Type
    # BoxedEvalueList, and the ArrayRef of a string or of a list of floats or booleans. None if inside the EValue.
    boxed_list: Type | None
    boxed_array: Type | None
    # NamedData.
    external_constant: Type
    # BackendDelegate.
    delegate: Type
    # CompileSpec.
    compile_spec: Type
    # MergedDataMap.
    merged_data_map: Type
    # Chain.
    chain: Type
    # An OpFunction and an InstructionArgs.
    instruction: Type
    # TensorMeta.
    tensor_meta: Type
    # PlatformMemoryAllocator.
    platform_allocator: Type

    def list_item(self, kind: ListKind) -> Type:
        """An int64_t, a Tensor or an optional Tensor."""
        if kind is ListKind.INT:
            return INT64
        return self.pointer if kind is ListKind.TENSOR else _struct(self.pointer, BYTE)


def runtime_types(pointer_bytes: int, release: tuple[int, int]) -> RuntimeTypes:
    """The types of one release on one kind of CPU, laid out from their members."""
    pointer = Type(pointer_bytes, pointer_bytes)
    span = _struct(pointer, pointer)
    boxed_list = _struct(span, pointer)
    small_values = release >= _SMALL_VALUES_SINCE
    payload = INT64 if small_values else Type(align(boxed_list.size, INT64.alignment), INT64.alignment)
    # Where the data is and how to free it; then that function's context, and the size.
    data = _struct(_struct(INT64, pointer), BYTE) if small_values else _struct(pointer, pointer)
    freeable_buffer = _struct(data, pointer, INT64 if release >= _WIDE_SIZES_SINCE else pointer)
    return RuntimeTypes(
        pointer=pointer,
        value=_struct(payload, INT32),
        # Sizes, dim order, strides, data, rank, element count and its bound; then dtype, dynamism and device.
        tensor=_struct(*[pointer] * 7, *[BYTE] * 4),
        boxed_list=boxed_list if small_values else None,
        boxed_array=span if small_values else None,
        external_constant=_struct(pointer, freeable_buffer),
        delegate=_struct(freeable_buffer, pointer, pointer),
        compile_spec=_struct(pointer, span),
        merged_data_map=_struct(pointer, pointer, pointer),
        chain=_struct(pointer, span, pointer),
        instruction=_struct(pointer, span),
        tensor_meta=_struct(BYTE, span),
        # A virtual table, three bounds, a size, a profiling id and a list's head.
        platform_allocator=_struct(*[pointer] * 4, INT32, INT32, pointer),
    )


def _struct(*members: Type) -> Type:
    end = 0
    for member in members:
        end = align(end, member.alignment) + member.size
    alignment = max(member.alignment for member in members)
    return Type(align(end, alignment), alignment)
