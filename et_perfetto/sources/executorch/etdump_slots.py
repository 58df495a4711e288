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
