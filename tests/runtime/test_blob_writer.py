"""New XNNPACK blobs as flatc reads them, with ExecuTorch's own schema."""

import json
import random
import re
from pathlib import Path

import forced_rewrites
import pytest
from executorch.backends.xnnpack.serialization import xnnpack_graph_serialize
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from executorch.exir._serialize._flatbuffer import _flatc_decompile
from random_xnnpack_graphs import RandomGraph
from support import ROOT, XNNPACK

from et_perfetto.sources.executorch import pte

SCHEMA = Path(xnnpack_graph_serialize.__file__).with_name("schema.fbs")
NO_VALUE = 0xFFFFFFFF
# What a value's place in its blob decides, and what a piece changes.
OF_THE_PLACE = {"id_out", "external_id", "flags", "dims", "num_dims"}
OF_THE_PIECE = {"padding_top", "padding_bottom", "pre_paddings", "post_paddings", "new_shape"}


class ReadBlob:
    def __init__(self, blob, folder):
        header = XNNHeader.from_bytes(blob[: XNNHeader.EXPECTED_LENGTH])
        assert header.is_valid()
        self._data = blob[header.constant_data_offset :][: header.constant_data_size]
        (folder / "graph.bin").write_bytes(blob[header.flatbuffer_offset :][: header.flatbuffer_size])
        _flatc_decompile(str(folder), str(SCHEMA), str(folder / "graph.bin"), ["--raw-binary"])
        self.graph = json.loads(re.sub(r"\binf\b", "Infinity", (folder / "graph.json").read_text()))
        values = [each["xvalue_union"] for each in self.graph["xvalues"]]
        self.tensors = [each.get("tensor_value", each) for each in values]
        self._values = {tensor["id_out"]: value for tensor, value in zip(self.tensors, values, strict=True)}

    def nodes(self):
        """Each with its values in place of their ids, and with their constants in place of indexes."""
        return [self._resolved(node) for node in self.graph["xnodes"]]

    def _resolved(self, table, left_out=OF_THE_PIECE):
        fields = {}
        for name, field in table.items():
            if name.endswith("_id") and name not in left_out and field != NO_VALUE:
                fields[name] = self._resolved(self._values[field], OF_THE_PLACE)
            elif name.endswith("_buffer_idx"):
                fields[name] = field and self._constant(self.graph["constant_data"][field])
            elif name not in left_out:
                fields[name] = self._resolved(field, left_out) if isinstance(field, dict) else field
        return fields

    def _constant(self, entry):
        return entry["size"], entry.get("named_key") or self._data[entry["offset"] :][: entry["size"]]


def blobs_of(data, folder):
    program = pte.read(data, debug_info=False)
    extents = {call.delegate.blob for method in program.methods for call in method.instructions if call.delegate}
    return [ReadBlob(bytes(program.bytes_at(each)), folder) for each in sorted(extents)]


def assert_same_nodes(data, seed, folder):
    forced = forced_rewrites.Restructurer(data).restructured(random.Random(seed))
    assert forced.counts["cuts"] or forced.counts["regions"]
    before = [node for blob in blobs_of(data, folder) for node in blob.nodes()]
    blobs = blobs_of(forced.data, folder)
    after = [node for blob in blobs for node in blob.nodes()]
    assert all(node in after for node in before)
    assert {node["xnode_union_type"] for node in after if node not in before} <= {"XNNStaticSlice"}
    for blob in blobs:
        external = sorted(
            (each["external_id"], each["flags"], each["id_out"]) for each in blob.tensors if each["flags"]
        )
        inputs, outputs = blob.graph.get("input_ids", []), blob.graph["output_ids"]
        flags = [1] * len(inputs) + [2] * len(outputs)
        assert external == list(zip(range(blob.graph["num_externs"]), flags, inputs + outputs, strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_written_graphs_keep_every_field_of_their_nodes(seed, tmp_path):
    assert_same_nodes(RandomGraph(seed, divisible=True).program(), seed, tmp_path)


@pytest.mark.parametrize("folder", [XNNPACK, ROOT / "examples" / "xnnpack_int8"], ids=lambda path: path.name)
def test_exported_graphs_keep_every_field_of_their_nodes(folder, tmp_path):
    assert_same_nodes((folder / "classifier.pte").read_bytes(), 1, tmp_path)
