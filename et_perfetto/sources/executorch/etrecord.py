"""Reads the JSON members of an ETRecord. Its pickled members are never opened."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from ... import limits
from ...errors import UPGRADE, FormatError, damaged
from ...model.record import Node, RecordGraph
from ...text import storable
from ..stacks import origin_of

_MARKER = "ETRECORD_V0"
_EDGE_PROGRAM = "edge_dialect_exported_program"
# A member that inflates further than this is a decompression bomb, not a graph.
_MOST_INFLATION = 200
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError)


def read(stream: BinaryIO, debug_info: bool) -> dict[str, RecordGraph] | None:
    try:
        with zipfile.ZipFile(stream) as archive:
            _require_record(archive.namelist())
            return _methods(archive) if debug_info else None
    except RecursionError:
        raise damaged("its JSON is nested too deeply") from None
    except _ZIP_ERRORS:
        raise damaged("it is not a whole zip archive") from None
    except (KeyError, IndexError, TypeError, AttributeError, ValueError):
        raise damaged("its JSON does not have an ETRecord's structure") from None


def _require_record(members: list[str]) -> None:
    if _MARKER in members:
        return
    if any(name.startswith("ETRECORD_V") for name in members):
        raise FormatError("it is an ETRecord in a version that this version does not know", UPGRADE)
    if any(re.search(r"archive_format$|serialized_exported_program|data\.pkl$|models/\w+\.json$", m) for m in members):
        raise FormatError(
            "it is a PyTorch .pt2 or .pt archive, which has no memory plan yet",
            "Lower the model with to_edge() and to_executorch(), and pass the .pte",
        )
    raise FormatError("it is a zip archive but not an ETRecord", "Unpack it, and pass the files inside")


def _load(archive: zipfile.ZipFile, name: str) -> Any:
    member = archive.getinfo(name)
    most = min(limits.RECORD_MEMBER_BYTES, (1 << 20) + _MOST_INFLATION * member.compress_size)
    limits.require_at_most(f"bytes in {name}", member.file_size, most)
    return json.loads(archive.read(member), strict=False)


def from_maps(handle_map: Mapping[str, Any] | None, delegate_map: Mapping[str, Any] | None) -> dict[str, RecordGraph]:
    if not handle_map:
        raise FormatError(
            "the ETRecord does not map instructions to nodes",
            "Generate it again from the result of to_executorch()",
        )
    methods = {}
    for name, handles in handle_map.items():
        method = methods[storable(name)] = RecordGraph()
        method.handles = {int(step): _integers(value) for step, value in handles.items()}
        for step, entry in (delegate_map or {}).get(name, {}).items():
            method.backends[int(step)] = storable(entry["name"])
            inner = entry.get("delegate_map") or {}
            method.backend_handles[int(step)] = {str(key): _integers(value) for key, value in inner.items()}
    return methods


def _integers(value: Any) -> list[int]:
    return [int(each) for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]


def _methods(archive: zipfile.ZipFile) -> dict[str, RecordGraph]:
    members = set(archive.namelist())
    methods = from_maps(*(_load(archive, n) if n in members else None for n in ("debug_handle_map", "delegate_map")))
    for name, method in methods.items():
        # A lone method's graph is stored as `forward` whatever its name, and in older files with no name.
        fallbacks = [f"{_EDGE_PROGRAM}/forward", _EDGE_PROGRAM] if len(methods) == 1 or name == "forward" else []
        member = next((each for each in (f"{_EDGE_PROGRAM}/{name}", *fallbacks) if each in members), None)
        if member:
            _read_graph(_load(archive, member)["graph_module"], method)
        elif method.handles:
            raise FormatError(f"the ETRecord has no graph for the method {name}", "Generate it with every method")
    return methods


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph["nodes"]:
        yield node
        for argument in node["inputs"]:
            if subgraph := argument["arg"].get("as_graph"):
                yield from _nodes(subgraph["graph"])


def _module_path(stack: str | None) -> str | None:
    """The path in the last `key,path,class` entry. Commas inside brackets do not separate."""
    fields = re.findall(r"((?:\[[^\[\]]*\]|\([^()]*\)|[^,])*),", (stack or "").rpartition(";")[2] + ",")
    return storable(fields[1]) if len(fields) >= 3 else None


def _read_graph(module: Any, method: RecordGraph) -> None:
    graph, signature = module["graph"], module["signature"]
    for node in _nodes(graph):
        metadata = node["metadata"]
        if str(metadata.get("debug_handle")).isdigit():
            name = node.get("name") or next(
                (out["as_tensor"]["name"] for out in node["outputs"] if "as_tensor" in out), None
            )
            origin = origin_of(
                storable(metadata.get("stack_trace") or ""),
                name and storable(name),
                _module_path(metadata.get("nn_module_stack")),
            )
            operator = storable(node["target"].split(".")[-2:][0].strip("_"))
            method.nodes.setdefault(int(metadata["debug_handle"]), []).append(Node(operator, origin))
    inputs = signature.get("input_specs", ())
    mutated = {
        spec["buffer_mutation"]["buffer_name"]
        for spec in signature.get("output_specs", ())
        if "buffer_mutation" in spec
    }
    for spec in inputs:
        if "user_input" in spec:
            method.input_names.append(storable(spec["user_input"]["arg"].get("as_tensor", {}).get("name", "")))
        elif "buffer" in spec and spec["buffer"]["buffer_name"] in mutated:
            sizes = graph["tensor_values"][spec["buffer"]["arg"]["name"]]["sizes"]
            method.state.append((storable(spec["buffer"]["buffer_name"]), tuple(size.get("as_int") for size in sizes)))
