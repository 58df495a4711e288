"""Reads the JSON members of an ETRecord. Its pickled members are never opened."""

import contextlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from ... import limits
from ...errors import UPGRADE, FormatError, damaged
from ...model.record import RecordGraph, Shape, StateBuffer
from ...text import storable
from . import etrecord_nodes, original_steps

_MARKER = "ETRECORD_V0"
_EDGE_PROGRAM = "edge_dialect_exported_program"
# A member that inflates further than this is a decompression bomb, not a graph.
_MOST_INFLATION = 200
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError)


def read(stream: BinaryIO, debug_info: bool) -> dict[str, RecordGraph] | None:
    """Graphs by method. Without `debug_info`, it only checks that the archive is a record."""
    with opened(stream) as archive:
        return _graphs(archive) if debug_info else None


@contextlib.contextmanager
def opened(stream: BinaryIO) -> Iterator[zipfile.ZipFile]:
    """The archive of a record. Whatever goes wrong in reading it becomes a FormatError."""
    try:
        with zipfile.ZipFile(stream) as archive:
            _require_record(archive.namelist())
            yield archive
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None
    except _ZIP_ERRORS:
        raise damaged("it is not a whole zip archive") from None
    except (KeyError, IndexError, TypeError, AttributeError, ValueError):
        raise damaged("its JSON does not have an ETRecord's structure") from None


def _require_record(members: list[str]) -> None:
    """Opening the input has refused any archive without a marker of some version."""
    if _MARKER not in members:
        raise FormatError("it is an ETRecord in a version that this version does not know", UPGRADE)


def load(archive: zipfile.ZipFile, name: str) -> Any:
    """A member that holds JSON."""
    member = archive.getinfo(name)
    most = min(limits.RECORD_MEMBER_BYTES, (1 << 20) + _MOST_INFLATION * member.compress_size)
    limits.require_at_most(f"bytes in {name}", member.file_size, most)
    return json.loads(archive.read(member), strict=False)


def from_maps(handle_map: Mapping[str, Any] | None, delegate_map: Mapping[str, Any] | None) -> dict[str, RecordGraph]:
    """Graphs by method, with their handles and backends but no nodes yet."""
    if not handle_map:
        raise FormatError(
            "the ETRecord does not map instructions to nodes",
            "Generate it again from the result of to_executorch()",
        )
    graphs = {}
    for name, handles_by_step in handle_map.items():
        graph = graphs[storable(name)] = RecordGraph(is_only_method=len(handle_map) == 1)
        graph.handles = {int(step): _integers(handles) for step, handles in handles_by_step.items()}
        for step, delegate in (delegate_map or {}).get(name, {}).items():
            graph.backends[int(step)] = storable(delegate["name"])
            by_identifier = delegate.get("delegate_map") or {}
            graph.backend_handles[int(step)] = {str(key): _integers(handles) for key, handles in by_identifier.items()}
        if rewritten := (delegate_map or {}).get(original_steps.RECORD_KEY, {}).get(name):
            graph.order, graph.added = int(rewritten["order"]), frozenset(_integers(rewritten["added"]))
            graph.partitions = {int(step): _integers(handles) for step, handles in rewritten["partitions"].items()}
    return graphs


def _integers(value: Any) -> list[int]:
    return [int(each) for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]


def _graphs(archive: zipfile.ZipFile) -> dict[str, RecordGraph]:
    members = set(archive.namelist())
    handle_map = load(archive, "debug_handle_map") if "debug_handle_map" in members else None
    delegate_map = load(archive, "delegate_map") if "delegate_map" in members else None
    graphs = from_maps(handle_map, delegate_map)
    without_graph = []
    orders = original_steps.orders_in(archive.comment) or {}
    for name, graph in graphs.items():
        graph.order = orders.get(name, graph.order)
        candidates = [f"{_EDGE_PROGRAM}/{name}"]
        if len(graphs) == 1 or name == "forward":
            # A lone method's graph is stored as `forward` whatever its name, and in older files with no name.
            candidates += [f"{_EDGE_PROGRAM}/forward", _EDGE_PROGRAM]
        if member := next((each for each in candidates if each in members), None):
            module = load(archive, member)["graph_module"]
            etrecord_nodes.read(module, graph)
            _read_signature(module, graph)
        elif graph.handles:
            without_graph.append(name)
    # Before ExecuTorch 1.2, a record maps every method's instructions, but holds only the graph of `forward`.
    if without_graph and not any(graph.nodes for graph in graphs.values()):
        raise FormatError(
            f"the ETRecord has no graph for the method {without_graph[0]}", "Generate it with every method"
        )
    return graphs


def _read_signature(module: Any, graph: RecordGraph) -> None:
    def shape_of(spec: Any) -> Shape | None:
        return etrecord_nodes.describe(module["graph"], spec["arg"].get("as_tensor", {}).get("name")).shape

    signature = module["signature"]
    outputs = signature.get("output_specs", ())
    mutated = {spec["buffer_mutation"]["buffer_name"] for spec in outputs if "buffer_mutation" in spec}
    graph.output_shapes = [shape_of(spec["user_output"]) for spec in outputs if "user_output" in spec]
    for spec in signature.get("input_specs", ()):
        if "user_input" in spec:
            tensor = spec["user_input"]["arg"].get("as_tensor", {})
            graph.input_names.append(storable(tensor.get("name", "")))
            graph.input_shapes.append(shape_of(spec["user_input"]))
        elif "buffer" in spec and spec["buffer"]["buffer_name"] in mutated:
            buffer = spec["buffer"]
            sizes = module["graph"]["tensor_values"][buffer["arg"]["name"]]["sizes"]
            shape = tuple(size.get("as_int") for size in sizes)
            graph.state.append(StateBuffer(storable(buffer["buffer_name"]), shape))
