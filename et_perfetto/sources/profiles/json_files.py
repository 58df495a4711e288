"""Tells the JSON formats apart by their first events, and hands each to its reader."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

from ...decoding.json_stream import JsonStream
from ...errors import FormatError, damaged
from ...model.capture import Method
from ...model.profile import Profile
from . import chrome_memory, kineto, memory_timeline


def read(stream: BinaryIO, debug_info: bool) -> Profile | Method:
    """A profile, or the method that ExecuTorch's own memory trace describes."""
    items = _items(JsonStream(stream))
    first = next((item for item in items if not _is_metadata(item)), None)
    if first is None:
        raise FormatError(
            "it is JSON, but holds no trace events",
            "Pass the output of export_chrome_trace() or of generate_memory_trace(). "
            "A memory timeline is empty when the wrong device was given",
        )
    items = itertools.chain([first], items)
    if isinstance(first, list):
        return memory_timeline.read(list(items))
    checked = map(_require_event, items)
    if _require_event(first).get("cat") == chrome_memory.CATEGORY:
        return chrome_memory.read(checked, debug_info)
    return kineto.read(checked, debug_info)


def events(stream: BinaryIO) -> Iterator[dict[str, Any]]:
    """The events of a file that is known to be a Chrome trace."""
    return map(_require_event, _items(JsonStream(stream)))


def _items(document: JsonStream) -> Iterator[Any]:
    if document.peek() == "[":
        yield from document.items()
    else:
        for key in document.keys():  # noqa: SIM118
            if key == "traceEvents":
                yield from document.items()
            else:
                document.value()
    document.require_end()


def _is_metadata(item: Any) -> bool:
    return isinstance(item, dict) and item.get("ph") == "M"


def _require_event(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict) or not isinstance(item.get("args") or {}, dict):
        raise damaged("a trace event is not an object")
    return item
