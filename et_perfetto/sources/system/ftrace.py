"""The kernel's events in a bundle, as columns. Going through them one by one would take as long as loading them."""

from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from ... import resources
from ...model.arrays import Integers

_CLASSES: dict[str, Any] = message_factory.GetMessages(
    descriptor_pb2.FileDescriptorSet.FromString(resources.FTRACE_DESCRIPTOR.read_bytes()).file,
    descriptor_pool.DescriptorPool(),
)
_Bundle, _Events = _CLASSES["et_perfetto.ftrace.Bundle"], _CLASSES["et_perfetto.ftrace.Events"]
# Most events have no text, or no next thread. These go after each event, to show whose a value is.
_NEXT_TEXT, _NEXT_SWITCH = b"\0\xff\0", -1
_AFTER_TEXT = _Events(print={"buf": [_NEXT_TEXT]}).SerializeToString()
_AFTER_SWITCH = _Events(sched_switch={"next_pid": [_NEXT_SWITCH]}).SerializeToString()


class EventColumns:
    """The events of one bundle, other than those in its compact part, which is dropped from it."""

    def __init__(self, bundle: Any, shift: int) -> None:
        self._bundle, self._shift = bundle, shift
        bundle.ClearField("compact_sched")
        self._encoded = list(_Bundle.FromString(bundle.SerializeToString()).event)
        self._merged = _Events.FromString(_AFTER_TEXT.join(self._encoded))
        self.has_switches: bool = self._merged.HasField("sched_switch")
        self._text = b"".join(self._merged.print.buf)

    def _column(self, name: str) -> Integers:
        values = getattr(self._merged, name)
        if len(values) != len(self._encoded):
            values = [getattr(event, name) for event in self._bundle.event]
        return np.array(values[:], np.int64)

    def times(self) -> Integers:
        """On the trace's clock."""
        return self._column("timestamp") + self._shift

    def tids(self) -> Integers:
        """The thread that was running."""
        return self._column("pid")

    @property
    def has_texts(self) -> bool:
        """Whether anything was printed."""
        return len(self._text) > len(_NEXT_TEXT) * (len(self._encoded) - 1)

    def text_of(self, index: int) -> str:
        """What one event printed."""
        return b"".join(_Events.FromString(self._encoded[index]).print.buf).decode(errors="replace")

    def texts_without_digits(self) -> list[bytes]:
        """What each event printed. Without pids, counts and values, a trace has few different texts."""
        texts = self._text.translate(None, b"0123456789").split(_NEXT_TEXT)
        if len(texts) != len(self._encoded):
            raise ValueError("a text has the separator in it")
        return texts

    def switches(self) -> tuple[Integers, Integers]:
        """The time of each context switch, and the thread that comes."""
        tids = np.array(_Events.FromString(_AFTER_SWITCH.join(self._encoded)).sched_switch.next_pid[:], np.int64)
        is_switch = tids != _NEXT_SWITCH
        events = np.minimum(np.cumsum(~is_switch)[is_switch], len(self._encoded) - 1)
        return self.times()[events], tids[is_switch]
