"""The geometry that convolutions and pools share."""

from typing import NamedTuple

from ..graph import Node, Value, Window
from .record import NotModelled

POINTER_BYTES = 8


class Image(NamedTuple):
    """The shape of an NHWC value, and the size of its elements."""

    batch: int
    height: int
    width: int
    channels: int
    element_bytes: int

    @property
    def pixels(self) -> int:
        """Those of one image of the batch."""
        return self.height * self.width


def image_of(value: Value) -> Image:
    """Raises NotModelled unless the value has four dimensions."""
    if len(value.shape) != 4:
        raise NotModelled(f"an image of {len(value.shape)} dimensions")
    batch, height, width, channels = value.shape
    return Image(batch, height, width, channels, value.dtype.bits // 8)


def window_of(layer: Node) -> Window:
    """The window of a convolution or a pool."""
    assert layer.window is not None
    return layer.window


def taps_of(window: Window) -> int:
    """How many pixels the window reads."""
    height, width = window.kernel
    return height * width


def pointers_per_row(window: Window, output_width: int) -> int:
    """The table of one output row, where a window shares the columns that it has in common with the one before."""
    (height, width), (_, stride), (_, dilation) = window.kernel, window.stride, window.dilation
    new_columns = min(stride, width) if dilation == 1 else width
    return height * (width + (output_width - 1) * new_columns)
