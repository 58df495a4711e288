"""Writes the Chrome layout of ExecuTorch's own memory trace, for the scripts that parse it."""

import json
import re
from collections import defaultdict
from typing import BinaryIO

from ..model.capture import Method, Tensor
from ..paths import without_folders

_OWN_START = re.compile(rb'\{"traceEvents": \[\n(\]|\{"ts": \d+, "tid": \d+, "name": .*, "cat": "memory_allocation", )')


def is_own(existing: BinaryIO) -> bool:
    """Whether `write` wrote this file."""
    return bool(_OWN_START.match(existing.read(1 << 16)))


def write(method: Method, sink: BinaryIO, *, offsets: bool, metadata: bool) -> None:
    """One event per live tensor per step: pid is the mem_id, tid the step from 0, and dur the size."""
    born: dict[int, list[Tensor]] = defaultdict(list)
    for tensor in method.tensors:
        if tensor.mem_id is not None:
            born[tensor.first_step].append(tensor)
    live: dict[Tensor, str] = {}
    separator = ""
    sink.write(b'{"traceEvents": [')
    for tid, step in enumerate(range(method.first_step, method.last_step + 1)):
        live = {tensor: fields for tensor, fields in live.items() if tensor.last_step >= step}
        live.update((tensor, _fixed_fields(method, tensor, metadata)) for tensor in born[step])
        stacked = 0
        for tensor, fields in live.items():
            position = tensor.offset if offsets else stacked
            sink.write(f'{separator}\n{{"ts": {position}, "tid": {tid}, {fields}'.encode("ascii"))
            stacked += tensor.size
            separator = ","
    sink.write(b"\n]}\n")


def _fixed_fields(method: Method, tensor: Tensor, metadata: bool) -> str:
    """The JSON of what is the same at every step, without its opening brace."""
    operator = tensor.name if tensor.producer is None else method.instructions[tensor.producer].operator
    args = {
        "op_name": operator.replace("::", "."),
        "Memory ID": tensor.mem_id,
        "fqn": tensor.origin.module or "",
        "source": without_folders(str(tensor.origin.stack)),
        "bytes": tensor.size,
    }
    event = {
        "name": tensor.name,
        "cat": "memory_allocation",
        "ph": "X",
        "dur": tensor.size,
        "pid": tensor.mem_id,
        "args": args if metadata else {},
    }
    return json.dumps(event).removeprefix("{")
