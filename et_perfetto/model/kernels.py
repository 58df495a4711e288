"""The table of kernel facts: whether a kernel may write its result over an argument."""

from enum import Enum

from .program import TensorValue


class Overwrite(Enum):
    """What happens when a kernel's result shares bytes with one of its arguments."""

    SAFE = "safe"
    UNSAFE = "unsafe"
    UNKNOWN = "unknown"


def overwrite(operator: str, position: int, operand: TensorValue, result: TensorValue) -> Overwrite:
    """Judges a result that overlaps the kernel's argument at `position`, or an item of the list there."""
    if operator.partition(".")[0] in ("aten::mm", "aten::bmm", "aten::convolution"):
        return Overwrite.UNSAFE
    return Overwrite.UNKNOWN
