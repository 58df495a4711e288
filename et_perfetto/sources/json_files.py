"""Tells the JSON formats apart by their first events, and hands each to its reader."""

import itertools
from collections.abc import Iterator
from typing import Any, BinaryIO

from ..analysis import eager
from ..errors import FormatError, damaged
from ..model import Capture
from . import chrome_memory, kineto, memory_timeline
from .json_stream import JsonStream


def read(stream: BinaryIO, debug_info: bool) -> Capture:
    items = _items(JsonStream(stream))
    first = next((item for item in items if not (isinstance(item, dict) and item.get("ph") == "M")), None)
    if first is None:
        raise FormatError(
            "it is JSON, but holds no trace events",
            "Pass the output of export_chrome_trace() or of generate_memory_trace()",
        )
    items = itertools.chain([first], items)
    if isinstance(first, list):
        return eager.analyse(memory_timeline.read(list(items)))
    events = map(_require_event, items)
    if _require_event(first).get("cat") == chrome_memory.CATEGORY:
        return chrome_memory.read(events, debug_info)
    return eager.analyse(kineto.read(events, debug_info))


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


def _require_event(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict) or not isinstance(item.get("args") or {}, dict):
        raise damaged("a trace event is not an object")
    return item
