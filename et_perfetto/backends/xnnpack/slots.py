"""The field slots of XNNPACK's schema.fbs, named as they are there."""

from enum import IntEnum


class XNNGraph(IntEnum):
    VERSION = 0
    XNODES = 1
    XVALUES = 2
    NUM_EXTERNS = 3
    INPUT_IDS = 4
    OUTPUT_IDS = 5
