"""The tables of etdump_schema_flatcc.fbs that we read. A field's slot is its position in its table."""

from enum import IntEnum


class AllocationEvent(IntEnum):
    """One allocation. Its allocator's id counts from 1 within the block."""

    ALLOCATOR_ID = 0
    ALLOCATION_SIZE = 1


class ProfileEvent(IntEnum):
    """A timed event. One from a backend has a debug id in place of a name."""

    NAME = 0
    CHAIN_INDEX = 1
    INSTRUCTION_ID = 2
    DELEGATE_DEBUG_ID_INT = 3
    DELEGATE_DEBUG_ID_STR = 4
    DELEGATE_DEBUG_METADATA = 5
    START_TIME = 6
    END_TIME = 7


class Tensor(IntEnum):
    """A logged tensor. Its bytes are in another file."""

    SCALAR_TYPE = 0
    SIZES = 1


class Bool(IntEnum):
    """A boxed flag."""

    BOOL_VAL = 0


class Value(IntEnum):
    """A logged value. OUTPUT is set for those that a method returned."""

    VAL = 0
    TENSOR = 1
    TENSOR_LIST = 2
    INT_VALUE = 3
    FLOAT_VALUE = 4
    DOUBLE_VALUE = 5
    BOOL_VALUE = 6
    OUTPUT = 7


class DebugEvent(IntEnum):
    """A value that the runtime logged, if it was given a debug buffer."""

    CHAIN_INDEX = 0
    INSTRUCTION_ID = 1
    DEBUG_ENTRY = 2


class Event(IntEnum):
    """Exactly one of its fields is set."""

    PROFILE_EVENT = 0
    ALLOCATION_EVENT = 1
    DEBUG_EVENT = 2


class Allocator(IntEnum):
    """An allocator that the runtime was asked to track."""

    NAME = 0


class RunData(IntEnum):
    """A block of events, which need not be one run."""

    NAME = 0
    BUNDLED_INPUT_INDEX = 1
    ALLOCATORS = 2
    EVENTS = 3


class ETDump(IntEnum):
    """The root table."""

    VERSION = 0
    RUN_DATA = 1
