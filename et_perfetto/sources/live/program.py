"""Adapts an ExecutorchProgramManager.

Figures come from its serialized bytes, like a file's. The graph has specs that never reach the file,
so it supplies only what the file does not say: names, origins, each delegate's outputs, each view's
base, and which arguments are scratch.
"""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

from ...model.program import Extent, Program, StoredMethod
from ...text import storable
from ..executorch import pte
from .alignment import Alignment
from .edge_nodes import NodeReader, owned_names


def read(manager: Any, debug_info: bool) -> Program:
    """Copies no weights."""
    # `buffer` joins these pieces, which copies every weight.
    pieces = getattr(getattr(manager, "_pte_data", None), "_buffers", None) or [manager.buffer]
    starts = [0, *accumulate(map(len, pieces))]

    def bytes_at(extent: Extent) -> memoryview:
        index = min(bisect_right(starts, extent.start), len(pieces)) - 1
        piece, offset = pieces[index], extent.start - starts[index]
        end = offset + extent.size
        return memoryview(piece.prefix(end) if hasattr(piece, "prefix") else piece)[offset:end]

    program = pte.read_pieces(pieces[0], starts[-1], bytes_at, debug_info)
    for method in program.methods:
        if method.name in manager.methods:
            exported = manager.exported_program(method.name)
            placeholders = _placeholder_values(method, exported)
            Alignment(method, placeholders, NodeReader(exported), debug_info).run(exported.graph)
            if debug_info:
                _name_placeholders(method, exported, placeholders)
    return program


def _placeholder_values(method: StoredMethod, exported: Any) -> dict[Any, int]:
    """The value of each input, and of each planned parameter or buffer."""
    owned = owned_names(exported)
    placeholders = [node for node in exported.graph.nodes if node.op == "placeholder"]
    inputs = [node for node in placeholders if node.name not in owned]
    values = dict(zip(inputs, method.inputs, strict=True)) if len(inputs) == len(method.inputs) else {}
    first_at = {(value.mem_id, value.offset): index for index, value in reversed(method.tensors.items()) if value.size}
    for node in placeholders:
        spec = node.meta.get("spec")
        if node.name in owned and getattr(spec, "mem_id", None) and (spec.mem_id, spec.mem_offset) in first_at:
            values[node] = first_at[spec.mem_id, spec.mem_offset]
    return values


def _name_placeholders(method: StoredMethod, exported: Any, placeholders: dict[Any, int]) -> None:
    owned = owned_names(exported)
    for node, index in placeholders.items():
        if index in method.tensors and not method.tensors[index].name:
            method.tensors[index] = method.tensors[index]._replace(name=storable(owned.get(node.name, node.name)))
