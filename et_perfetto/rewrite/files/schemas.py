"""program.fbs and bundled_program_schema.fbs as data. sources/executorch/slots.py names the slots."""

from collections.abc import Mapping
from enum import IntEnum

from ...sources.executorch import slots
from ...sources.executorch.slots import InstructionArguments, KernelTypes
from .fields import Child, Children, Data, Field, Member, Numbers, Scalar, Table, Text

_BYTE, _INT, _UINT, _LONG = Scalar("B"), Scalar("i"), Scalar("I"), Scalar("q")
_BYTES, _INTS, _LONGS = Numbers("B"), Numbers("i"), Numbers("q")
_TEXT = Text()
_ALIGNED_DATA = Data(is_aligned=True)


def _table(named: type[IntEnum], **fields: Field) -> Table:
    return Table(named.__name__, tuple(fields[slot.name.lower()] for slot in sorted(named)))


def _only(name: str, field: Field) -> Table:
    return Table(name, (field,))


def _union(name: str, members: Mapping[int, Table]) -> Table:
    return Table(name, (_BYTE, Member(members)))


_ALLOCATION = _table(slots.AllocationDetails, memory_id=_UINT, memory_offset_low=_UINT, memory_offset_high=_UINT)
_EXTRA_TENSOR_INFO = _table(
    slots.ExtraTensorInfo,
    mutable_data_segments_idx=_LONG,
    fully_qualified_name=_TEXT,
    location=_BYTE,
    device_type=_BYTE,
    device_index=_BYTE,
)
_TENSOR = _table(
    slots.Tensor,
    scalar_type=_BYTE,
    storage_offset=_INT,
    sizes=_INTS,
    dim_order=_BYTES,
    requires_grad=_BYTE,
    data_buffer_idx=_UINT,
    # An offset of 0 takes no room, so a new plan would often make the file larger, and with it the RAM.
    allocation_info=Child(_ALLOCATION, is_shared=True),
    layout=_BYTE,
    shape_dynamism=_BYTE,
    extra_tensor_info=Child(_EXTRA_TENSOR_INFO),
)
_INT_VALUE, _BOOL_VALUE, _DOUBLE_VALUE = _only("Int", _LONG), _only("Bool", _BYTE), _only("Double", _LONG)
_VALUE = _union(
    "EValue",
    {
        KernelTypes.NULL: Table("Null", ()),
        KernelTypes.INT: _INT_VALUE,
        KernelTypes.BOOL: _BOOL_VALUE,
        KernelTypes.DOUBLE: _DOUBLE_VALUE,
        KernelTypes.TENSOR: _TENSOR,
        KernelTypes.STRING: _only("String", _TEXT),
        KernelTypes.INT_LIST: _only("IntList", _LONGS),
        KernelTypes.DOUBLE_LIST: _only("DoubleList", _LONGS),
        KernelTypes.BOOL_LIST: _only("BoolList", _BYTES),
        KernelTypes.TENSOR_LIST: _only("TensorList", _INTS),
        KernelTypes.OPTIONAL_TENSOR_LIST: _only("OptionalTensorList", _INTS),
    },
)

_SCRATCH = _table(slots.DelegateScratch, allocation=Child(_ALLOCATION), size=_LONG)
_INSTRUCTION = _union(
    "Instruction",
    {
        InstructionArguments.KERNEL_CALL: _table(slots.KernelCall, op_index=_INT, args=_INTS),
        InstructionArguments.DELEGATE_CALL: _table(
            slots.DelegateCall, delegate_index=_INT, args=_INTS, scratch=Children(_SCRATCH)
        ),
        InstructionArguments.MOVE_CALL: _table(slots.MoveCall, move_from=_INT, move_to=_INT),
        InstructionArguments.JUMP_FALSE_CALL: _table(
            slots.JumpFalseCall, cond_value_index=_INT, destination_instruction=_INT
        ),
        InstructionArguments.FREE_CALL: _only("FreeCall", _INT),
    },
)
_FRAME = _table(slots.Frame, filename=_TEXT, lineno=_INT, name=_TEXT, context=_TEXT)
_CHAIN = _table(
    slots.Chain,
    inputs=_INTS,
    outputs=_INTS,
    instructions=Children(_INSTRUCTION),
    stacktrace=Children(_only("FrameList", Children(_FRAME))),
)
_DELEGATE = _table(
    slots.BackendDelegate,
    id=_TEXT,
    processed=Child(_table(slots.BackendDelegateDataReference, location=_BYTE, index=_UINT)),
    compile_specs=Children(_table(slots.CompileSpec, key=_TEXT, value=Data(is_aligned=False))),
)
_PLAN = _table(
    slots.ExecutionPlan,
    name=_TEXT,
    container_meta_type=Child(_table(slots.ContainerMetadata, encoded_inp_str=_TEXT, encoded_out_str=_TEXT)),
    values=Children(_VALUE),
    inputs=_INTS,
    outputs=_INTS,
    chains=Children(_CHAIN),
    operators=Children(_table(slots.Operator, name=_TEXT, overload=_TEXT)),
    delegates=Children(_DELEGATE),
    non_const_buffer_sizes=_LONGS,
    non_const_buffer_device=Children(
        _table(slots.NonConstBufferDevice, buffer_idx=_INT, device_type=_BYTE, device_index=_BYTE)
    ),
)
_SUBSEGMENTS = _table(slots.SubsegmentOffsets, segment_index=_UINT, offsets=_LONGS)
PROGRAM = _table(
    slots.Program,
    version=_UINT,
    execution_plan=Children(_PLAN),
    constant_buffer=Children(_only("Buffer", _ALIGNED_DATA)),
    backend_delegate_data=Children(_only("BackendDelegateInlineData", _ALIGNED_DATA)),
    segments=Children(_table(slots.DataSegment, offset=_LONG, size=_LONG)),
    constant_segment=Child(_SUBSEGMENTS),
    mutable_data_segments=Children(_SUBSEGMENTS),
    named_data=Children(_table(slots.NamedData, key=_TEXT, segment_index=_UINT)),
)

# Its scalar type, sizes, data and dim order.
_BUNDLED_TENSOR = Table("Tensor", (_BYTE, _INTS, _ALIGNED_DATA, _BYTES))
_BUNDLED_VALUES = Children(
    _union("Value", dict(enumerate((_BUNDLED_TENSOR, _INT_VALUE, _BOOL_VALUE, _DOUBLE_VALUE), 1)))
)
# Its inputs and its expected outputs.
_TEST_CASE = Table("BundledMethodTestCase", (_BUNDLED_VALUES, _BUNDLED_VALUES))
BUNDLE = _table(
    slots.BundledProgram,
    version=_UINT,
    method_test_suites=Children(
        _table(slots.BundledMethodTestSuite, method_name=_TEXT, test_cases=Children(_TEST_CASE))
    ),
    program=_ALIGNED_DATA,
)
