"""Reads the JSON members of an ETRecord. Its pickled members are never opened."""

import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from ... import limits
from ...errors import UPGRADE, FormatError, damaged
from ...model.record import Node, RecordGraph, StateBuffer
from ...text import storable
from ..stacks import origin_of

_MARKER = "ETRECORD_V0"
_EDGE_PROGRAM = "edge_dialect_exported_program"
# A member that inflates further than this is a decompression bomb, not a graph.
_MOST_INFLATION = 200
_PYTORCH_MEMBER = re.compile(r"archive_format$|serialized_exported_program|data\.pkl$|models/\w+\.json$")
# Up to the next comma that is outside brackets.
_MODULE_FIELD = re.compile(r"((?:\[[^\[\]]*\]|\([^()]*\)|[^,])*),")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError)


def read(stream: BinaryIO, debug_info: bool) -> dict[str, RecordGraph] | None:
    """Graphs by method. Without `debug_info`, it only checks that the archive is a record."""
    try:
        with zipfile.ZipFile(stream) as archive:
            _require_record(archive.namelist())
            return _graphs(archive) if debug_info else None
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
    if any(map(_PYTORCH_MEMBER.search, members)):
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
    """Graphs by method, with their handles and backends but no nodes yet."""
    if not handle_map:
        raise FormatError(
            "the ETRecord does not map instructions to nodes",
            "Generate it again from the result of to_executorch()",
        )
    graphs = {}
    for name, handles_by_step in handle_map.items():
        graph = graphs[storable(name)] = RecordGraph()
        graph.handles = {int(step): _integers(handles) for step, handles in handles_by_step.items()}
        for step, delegate in (delegate_map or {}).get(name, {}).items():
            graph.backends[int(step)] = storable(delegate["name"])
            by_identifier = delegate.get("delegate_map") or {}
            graph.backend_handles[int(step)] = {str(key): _integers(handles) for key, handles in by_identifier.items()}
    return graphs


def _integers(value: Any) -> list[int]:
    return [int(each) for each in (value if isinstance(value, list | tuple) else [value]) if each is not None]


def _graphs(archive: zipfile.ZipFile) -> dict[str, RecordGraph]:
    members = set(archive.namelist())
    handle_map = _load(archive, "debug_handle_map") if "debug_handle_map" in members else None
    delegate_map = _load(archive, "delegate_map") if "delegate_map" in members else None
    graphs = from_maps(handle_map, delegate_map)
    for name, graph in graphs.items():
        candidates = [f"{_EDGE_PROGRAM}/{name}"]
        if len(graphs) == 1 or name == "forward":
            # A lone method's graph is stored as `forward` whatever its name, and in older files with no name.
            candidates += [f"{_EDGE_PROGRAM}/forward", _EDGE_PROGRAM]
        if member := next((each for each in candidates if each in members), None):
            module = _load(archive, member)["graph_module"]
            _read_nodes(module, graph)
            _read_signature(module, graph)
        elif graph.handles:
            raise FormatError(f"the ETRecord has no graph for the method {name}", "Generate it with every method")
    return graphs


def _walk(graph: Any) -> Iterator[Any]:
    """Each node, followed by the nodes of the subgraphs that it takes."""
    for node in graph["nodes"]:
        yield node
        for argument in node["inputs"]:
            if subgraph := argument["arg"].get("as_graph"):
                yield from _walk(subgraph["graph"])


def _read_nodes(module: Any, graph: RecordGraph) -> None:
    for node in _walk(module["graph"]):
        metadata = node["metadata"]
        if str(metadata.get("debug_handle")).isdigit():
            stack = storable(metadata.get("stack_trace") or "")
            origin = origin_of(stack, _node_name(node), _module_path(metadata.get("nn_module_stack")))
            handle, shape = int(metadata["debug_handle"]), _result_shape(node, module["graph"]["tensor_values"])
            graph.nodes.setdefault(handle, []).append(Node(_operator(node["target"]), origin, handle, shape))


def _result_shape(node: Any, tensor_values: Any) -> tuple[int | None, ...] | None:
    tensors = [output.get("as_tensor") or next(iter(output.get("as_tensors", ())), None) for output in node["outputs"]]
    described = tensor_values.get(tensors[0]["name"]) if tensors and tensors[0] else None
    return tuple(size.get("as_int") for size in described["sizes"]) if described else None


def _node_name(node: Any) -> str | None:
    """A node that is stored without a name goes by its first tensor's."""
    tensor_names = (output["as_tensor"]["name"] for output in node["outputs"] if "as_tensor" in output)
    name = node.get("name") or next(tensor_names, None)
    return name and storable(name)


def _operator(target: str) -> str:
    """`torch.ops.aten._softmax.default` is `softmax`."""
    without_overload, *_ = target.rsplit(".", 1)
    *_, name = without_overload.split(".")
    return storable(name.strip("_"))


def _module_path(stack: str | None) -> str | None:
    """The path in the last of the `key,path,class` entries."""
    *_, innermost = (stack or "").split(";")
    match _MODULE_FIELD.findall(innermost + ","):
        case [_key, path, _class, *_]:
            return storable(path)
    return None


def _read_signature(module: Any, graph: RecordGraph) -> None:
    signature = module["signature"]
    outputs = signature.get("output_specs", ())
    mutated = {spec["buffer_mutation"]["buffer_name"] for spec in outputs if "buffer_mutation" in spec}
    for spec in signature.get("input_specs", ()):
        if "user_input" in spec:
            tensor = spec["user_input"]["arg"].get("as_tensor", {})
            graph.input_names.append(storable(tensor.get("name", "")))
        elif "buffer" in spec and spec["buffer"]["buffer_name"] in mutated:
            buffer = spec["buffer"]
            sizes = module["graph"]["tensor_values"][buffer["arg"]["name"]]["sizes"]
            shape = tuple(size.get("as_int") for size in sizes)
            graph.state.append(StateBuffer(storable(buffer["buffer_name"]), shape))
