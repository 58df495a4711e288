"""A profile's devices: their names and mem_ids, and the work that they did."""

import re
from typing import Literal, NamedTuple

from .origin import Origin

# A saved memory timeline does not say which device it describes.
UNNAMED = "device"

# In the order of c10::DeviceType, as `torch.device` spells them.
_TYPES = (
    *("cpu", "cuda", "mkldnn", "opengl", "opencl", "ideep", "hip", "fpga", "maia", "xla", "vulkan"),
    *("metal", "xpu", "mps", "meta", "hpu", "ve", "lazy", "ipu", "mtia", "privateuseone"),
)
_NAME = re.compile(r"(?P<type>.*?)(:(?P<index>-?\d+))?", re.DOTALL)
_IDS_PER_TYPE = 1000
# A device's type and its index are each one signed byte.
NUMBER_BOUND = 128

WorkKind = Literal["kernel", "copy", "fill"]


class DeviceEvent(NamedTuple):
    """Something on a device's stream, as it was recorded. Times are in nanoseconds."""

    device: str
    stream: str
    start: int
    end: int
    name: str
    # None for an annotation or a wait, which is drawn but is no work.
    kind: WorkKind | None
    # The links of the runtime call and of the operator that launched it.
    correlation: int
    external_id: int


class Launcher(NamedTuple):
    """The span that some device work is credited to: a top-level operator, or else the runtime call."""

    thread: int
    # Its place among the spans of its thread.
    row: int
    start: int
    name: str
    origin: Origin


class DeviceWork(NamedTuple):
    """A device event after analysis. It has no launcher if that ran before the recording."""

    event: DeviceEvent
    launcher: Launcher | None


def device_name(type_number: int, index: int) -> str:
    """Like `cpu` or `xpu:1`, from the numbers in a saved trace."""
    if type_number == 0:
        return "cpu"
    return f"{_TYPES[type_number] if 0 < type_number < len(_TYPES) else f'device{type_number % 256}'}:{index}"


def mem_id_of(device: str) -> int:
    """Depends on the name alone, so that budgets and diffs mean the same device in every profile."""
    if device == "cpu":
        return 0
    if device == UNNAMED:
        return _IDS_PER_TYPE
    parts = _NAME.fullmatch(device)
    assert parts
    index = int(parts["index"] or -1) % _IDS_PER_TYPE
    if parts["type"] == "cuda" and index < NUMBER_BOUND:
        return 1 + index
    return _IDS_PER_TYPE * _type_number(parts["type"]) + index


def _type_number(name: str) -> int:
    if name in _TYPES:
        return _TYPES.index(name)
    if numbered := re.fullmatch(r"device(\d+)", name):
        return int(numbered[1])
    # Only this type can be renamed, as to `npu`.
    return _TYPES.index("privateuseone")
