"""The field slots of Vulkan's schema.fbs, named as they are there."""

from enum import IntEnum


class VkGraph(IntEnum):
    VERSION = 0
    CHAIN = 1
    VALUES = 2
    INPUT_IDS = 3
    OUTPUT_IDS = 4
    CONSTANTS = 5


class OperatorCall(IntEnum):
    NODE_ID = 0
    NAME = 1
    ARGS = 2


class VkValue(IntEnum):
    VALUE_TYPE = 0
    VALUE = 1


class VkTensor(IntEnum):
    DATATYPE = 0
    DIMS = 1
    CONSTANT_ID = 2
    MEM_OBJ_ID = 3
    STORAGE_TYPE = 4
    MEMORY_LAYOUT = 5
    STAGING_DATATYPE = 6


class VkBytes(IntEnum):
    OFFSET = 0
    LENGTH = 1
    NAMED_KEY = 2


class ValueList(IntEnum):
    ITEMS = 0


class IntList(IntEnum):
    ITEMS = 0


class Int(IntEnum):
    INT_VAL = 0


class Bool(IntEnum):
    BOOL_VAL = 0
