"""The field slots of program.fbs, flat_tensor.fbs and bundled_program_schema.fbs, named as they are there.

A union takes two slots: its type, then its table.
"""

from enum import IntEnum

# Of the tables with one field: scalars, lists, FreeCall, FrameList, Buffer and BackendDelegateInlineData.
ONLY_FIELD = 0


class Program(IntEnum):
    VERSION = 0
    EXECUTION_PLAN = 1
    CONSTANT_BUFFER = 2
    BACKEND_DELEGATE_DATA = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5
    MUTABLE_DATA_SEGMENTS = 6
    NAMED_DATA = 7


class ExecutionPlan(IntEnum):
    NAME = 0
    CONTAINER_META_TYPE = 1
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    NON_CONST_BUFFER_SIZES = 8
    NON_CONST_BUFFER_DEVICE = 9


class ContainerMetadata(IntEnum):
    ENCODED_INP_STR = 0
    ENCODED_OUT_STR = 1


class NonConstBufferDevice(IntEnum):
    BUFFER_IDX = 0
    DEVICE_TYPE = 1
    DEVICE_INDEX = 2


class EValue(IntEnum):
    VAL_TYPE = 0
    VAL = 1


class KernelTypes(IntEnum):
    NULL = 1
    INT = 2
    BOOL = 3
    DOUBLE = 4
    TENSOR = 5
    STRING = 6
    INT_LIST = 7
    DOUBLE_LIST = 8
    BOOL_LIST = 9
    TENSOR_LIST = 10
    OPTIONAL_TENSOR_LIST = 11


class Tensor(IntEnum):
    SCALAR_TYPE = 0
    STORAGE_OFFSET = 1
    SIZES = 2
    DIM_ORDER = 3
    REQUIRES_GRAD = 4
    DATA_BUFFER_IDX = 5
    ALLOCATION_INFO = 6
    LAYOUT = 7
    SHAPE_DYNAMISM = 8
    EXTRA_TENSOR_INFO = 9


class AllocationDetails(IntEnum):
    MEMORY_ID = 0
    MEMORY_OFFSET_LOW = 1
    MEMORY_OFFSET_HIGH = 2


class ExtraTensorInfo(IntEnum):
    MUTABLE_DATA_SEGMENTS_IDX = 0
    FULLY_QUALIFIED_NAME = 1
    LOCATION = 2
    DEVICE_TYPE = 3
    DEVICE_INDEX = 4


class Chain(IntEnum):
    INPUTS = 0
    OUTPUTS = 1
    INSTRUCTIONS = 2
    STACKTRACE = 3


class Instruction(IntEnum):
    INSTR_ARGS_TYPE = 0
    INSTR_ARGS = 1


class InstructionArguments(IntEnum):
    KERNEL_CALL = 1
    DELEGATE_CALL = 2
    MOVE_CALL = 3
    JUMP_FALSE_CALL = 4
    FREE_CALL = 5


class KernelCall(IntEnum):
    OP_INDEX = 0
    ARGS = 1


class DelegateCall(IntEnum):
    DELEGATE_INDEX = 0
    ARGS = 1
    SCRATCH = 2


class DelegateScratch(IntEnum):
    ALLOCATION = 0
    SIZE = 1


class MoveCall(IntEnum):
    MOVE_FROM = 0
    MOVE_TO = 1


class JumpFalseCall(IntEnum):
    COND_VALUE_INDEX = 0
    DESTINATION_INSTRUCTION = 1


class Frame(IntEnum):
    FILENAME = 0
    LINENO = 1
    NAME = 2
    CONTEXT = 3


class Operator(IntEnum):
    NAME = 0
    OVERLOAD = 1


class BackendDelegate(IntEnum):
    ID = 0
    PROCESSED = 1
    COMPILE_SPECS = 2


class BackendDelegateDataReference(IntEnum):
    LOCATION = 0
    INDEX = 1


class CompileSpec(IntEnum):
    KEY = 0
    VALUE = 1


class DataSegment(IntEnum):
    OFFSET = 0
    SIZE = 1


class SubsegmentOffsets(IntEnum):
    SEGMENT_INDEX = 0
    OFFSETS = 1


class NamedData(IntEnum):
    KEY = 0
    SEGMENT_INDEX = 1


class FlatTensor(IntEnum):
    VERSION = 0
    SEGMENTS = 1
    NAMED_DATA = 2


class BundledProgram(IntEnum):
    VERSION = 0
    METHOD_TEST_SUITES = 1
    PROGRAM = 2


class BundledMethodTestSuite(IntEnum):
    METHOD_NAME = 0
    TEST_CASES = 1
