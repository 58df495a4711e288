"""Edits a program and its XNNPACK blobs with ExecuTorch's own serializers. An edit need not be right."""

import copy
import functools
import json
import math
import struct
import tempfile
from pathlib import Path

from executorch.backends.xnnpack import serialization
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from executorch.exir import schema
from executorch.exir._serialize import _flatbuffer, _program
from executorch.exir.tensor import get_scalar_type, num_bytes_from_shape_and_dtype
from xnnpack_graphs import EXTERNAL_INPUT, EXTERNAL_OUTPUT, NO_VALUE

ALIGNMENT = 128


def float_bits(number):
    return struct.unpack("<I", struct.pack("<f", number))[0]


def _through_flatc(convert, content, suffix, result):
    """Floats go as their bits, since flatc would round them to six digits."""
    text = (Path(serialization.__path__[0]) / "schema.fbs").read_text()
    with tempfile.TemporaryDirectory() as folder:
        schema_path, source = Path(folder, "schema.fbs"), Path(folder, f"graph{suffix}")
        schema_path.write_text(text.replace("float;", "uint;").replace("[float]", "[uint]"))
        source.write_bytes(content)
        convert(folder, str(schema_path), str(source))
        return source.with_suffix(result).read_bytes()


@functools.cache
def _as_json(flatbuffer):
    decompile = functools.partial(_flatbuffer._flatc_decompile, flatc_additional_args=["--raw-binary"])
    return _through_flatc(decompile, flatbuffer, ".bin", ".json")


class GraphDraft:
    """A blob. Its nodes and values are the dictionaries of flatc's JSON."""

    def __init__(self, blob):
        header = XNNHeader.from_bytes(blob[: XNNHeader.EXPECTED_LENGTH])
        self.graph = json.loads(_as_json(blob[header.flatbuffer_offset :][: header.flatbuffer_size]))
        self.constants = blob[header.constant_data_offset :]

    def nodes(self, kind=None):
        return [each["xnode_union"] for each in self.graph["xnodes"] if kind in (None, each["xnode_union_type"][3:])]

    def entry_of(self, node):
        """What holds a node's type and its output range."""
        return next(each for each in self.graph["xnodes"] if each["xnode_union"] is node)

    @property
    def values(self):
        members = (each["xvalue_union"] for each in self.graph["xvalues"])
        return {tensor["id_out"]: tensor for tensor in (each.get("tensor_value", each) for each in members)}

    def quantization(self, value):
        members = (each["xvalue_union"] for each in self.graph["xvalues"])
        return next(each["quant_params"] for each in members if each.get("tensor_value") is self.values[value])

    def keep(self, positions, inputs, outputs):
        """Leaves only these nodes, with these values as the arguments."""
        graph = self.graph
        graph["xnodes"] = [graph["xnodes"][each] for each in positions]
        used = {each for node in self.nodes() for each in [*inputs_of(node), node["output_id"]]}
        graph["xvalues"] = [each for each, value in zip(graph["xvalues"], self.values, strict=True) if value in used]
        for value, tensor in self.values.items():
            is_argument = value in inputs + outputs
            tensor["external_id"] = (inputs + outputs).index(value) if is_argument else NO_VALUE
            tensor["flags"] = (is_argument and (EXTERNAL_INPUT if value in inputs else EXTERNAL_OUTPUT)) or 0
        graph.update(num_externs=len(inputs + outputs), input_ids=inputs, output_ids=outputs)

    def blob(self):
        flatbuffer = _through_flatc(_flatbuffer._flatc_compile, json.dumps(self.graph).encode(), ".json", ".bin")
        padded = flatbuffer + bytes(-len(flatbuffer) % 16)
        header = XNNHeader(32, len(flatbuffer), 32 + len(padded), len(self.constants)).to_bytes()
        return header.ljust(32, b"\0") + padded + self.constants


def inputs_of(node):
    named = [name for name in node if name.endswith("_id") and not name.startswith("output")]
    return [node[name] for name in named if node[name] != NO_VALUE]


class Draft:
    """A program. Its helpers work on one method, whose values go by their numbers."""

    def __init__(self, data, method="forward"):
        self.file = _program.deserialize_pte_binary(data)
        self.program = self.file.program
        self.plan = next(each for each in self.program.execution_plan if each.name == method)
        self.instructions = self.plan.chains[0].instructions
        self._graphs = {}

    def __getitem__(self, value):
        return self.plan.values[value].val

    def calls(self, name=None):
        """Of kernels like `aten::cat`, or of delegates."""
        found = [each.instr_args for each in self.instructions]
        if name is None:
            return [each for each in found if isinstance(each, schema.DelegateCall)]
        kernels = [each for each in found if isinstance(each, schema.KernelCall)]
        return [each for each in kernels if self.plan.operators[each.op_index].name == name]

    def step_of(self, call):
        return next(step for step, each in enumerate(self.instructions) if each.instr_args is call)

    def remove(self, call):
        del self.instructions[self.step_of(call)]

    def replace(self, call, *calls):
        step = self.step_of(call)
        self.instructions[step : step + 1] = map(schema.Instruction, calls)

    def redirect(self, value, other):
        """Makes every call that names one value name the other."""
        for each in self.instructions:
            each.instr_args.args = [other if argument == value else argument for argument in each.instr_args.args]

    def graph(self, call):
        """Changing it changes every call of that delegate."""
        index = self.plan.delegates[call.delegate_index].processed.index
        if index not in self._graphs:
            self._graphs[index] = GraphDraft(self.program.backend_delegate_data[index].data)
        return self._graphs[index]

    def calls_with(self, kind):
        return [call for call in self.calls() if self.graph(call).nodes(kind)]

    def copy_of(self, call):
        """A call of a new delegate with the same blob. It is not yet an instruction."""
        delegate, blobs = copy.deepcopy(self.plan.delegates[call.delegate_index]), self.program.backend_delegate_data
        blobs.append(blobs[delegate.processed.index])
        self._graphs[len(blobs) - 1] = copy.deepcopy(self.graph(call))
        delegate.processed.index = len(blobs) - 1
        self.plan.delegates.append(delegate)
        return schema.DelegateCall(len(self.plan.delegates) - 1, list(call.args))

    def add(self, value):
        """Takes a value of the schema, or a number."""
        literals = {int: schema.Int, float: schema.Double, bool: schema.Bool}
        self.plan.values.append(schema.EValue(literals[type(value)](value) if type(value) in literals else value))
        return len(self.plan.values) - 1

    def tensor(self, like, sizes=None, *, at=None, **fields):
        """A new one, with bytes of its own or `at` so many bytes into `like`."""
        tensor = copy.deepcopy(self[like])
        if sizes is not None:
            tensor.sizes, tensor.dim_order = list(sizes), list(range(len(sizes)))
        vars(tensor).update(data_buffer_idx=0, extra_tensor_info=None, **fields)
        if at is None:
            at = math.ceil(self.plan.non_const_buffer_sizes[1] / ALIGNMENT) * ALIGNMENT
            size = num_bytes_from_shape_and_dtype(tensor.sizes, get_scalar_type(tensor.scalar_type))
            self.plan.non_const_buffer_sizes[1] = at + size + ALIGNMENT
            tensor.allocation_info = schema.AllocationDetails(1, 0, 0)
        tensor.allocation_info.memory_offset_low += at
        return self.add(tensor)

    def kernel(self, operator, *arguments):
        """A call of an out variant like `aten::cat.out`. It is not yet an instruction."""
        self.plan.operators.append(schema.Operator(*operator.split(".")))
        return schema.KernelCall(len(self.plan.operators) - 1, [*arguments, arguments[-1]])

    def data(self):
        plan = self.plan
        called = sorted({call.delegate_index for call in self.calls()})
        for call in self.calls():
            call.delegate_index = called.index(call.delegate_index)
        plan.delegates = [plan.delegates[index] for index in called]
        blobs = self.program.backend_delegate_data
        for index, graph in self._graphs.items():
            if graph.graph != GraphDraft(blobs[index].data).graph:
                blobs[index] = schema.BackendDelegateInlineData(graph.blob())
        used = sorted({each.processed.index for method in self.program.execution_plan for each in method.delegates})
        for delegate in (each for method in self.program.execution_plan for each in method.delegates):
            delegate.processed.index = used.index(delegate.processed.index)
        self.program.backend_delegate_data = [blobs[index] for index in used]
        # A file may be aligned to more than it asked for by chance, and the proof cannot tell.
        alignments = {"segment_alignment": 4096, "constant_tensor_alignment": 1024}
        return bytes(_program.serialize_pte_binary(self.file, extract_delegate_segments=True, **alignments))
