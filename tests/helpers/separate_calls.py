"""One program that makes many calls, of kernels and of XNNPACK nodes, each on data of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import builders
import numpy as np
import probe_calls
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import serialize_xnnpack_binary
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir._serialize._named_data_store import NamedDataStore
from executorch.exir.scalar_type import ScalarType
from xnnpack_graphs import EXTERNAL_INPUT, EXTERNAL_OUTPUT, NO_VALUE, xnn

# What holds each dtype in NumPy and in a program. The 16-bit floats are held as their bits.
STORAGE = {
    "float32": (np.float32, ScalarType.FLOAT),
    "float16": (np.uint16, ScalarType.HALF),
    "bfloat16": (np.uint16, ScalarType.BFLOAT16),
    "int64": (np.int64, ScalarType.LONG),
    "int8": (np.int8, ScalarType.CHAR),
    "qint8": (np.int8, ScalarType.CHAR),
    "bool": (np.bool_, ScalarType.BOOL),
}
VIEW = "executorch_prim::et_view.default"
# The runtime allows a delegate 4,096 arguments.
NODES_IN_A_BLOB = 400


@dataclass(frozen=True, eq=False)
class Operand:
    """A tensor, whose dtype is spelt as in the reports. A result has no data."""

    dtype: str
    shape: tuple[int, ...]
    data: np.ndarray | None = None
    quantization: object = None
    is_constant: bool = False

    def narrowed(self, dim, start, stop):
        shape = list(self.shape)
        shape[dim] = stop - start
        data = None if self.data is None else self.data.take(range(start, stop), dim)
        return replace(self, shape=tuple(shape), data=data)


class Call(NamedTuple):
    """A kernel's name, or what adds nodes to a `Blob`, given the ids of the arguments and results."""

    operator: str | Callable[..., None]
    arguments: tuple
    results: tuple[Operand, ...]


class Blob:
    """A graph whose constants are named data, as the exporter makes them and the weight cache needs them."""

    def __init__(self, store):
        self.arguments = {EXTERNAL_INPUT: [], EXTERNAL_OUTPUT: []}
        self._store, self._nodes, self._values, self._tensors = store, [], [], []
        self._constants = [xnn.ConstantDataOffset(0, 0)]
        # By id.
        self.operands = []

    def value(self, operand):
        """The id of a constant, or of a value between nodes."""
        if operand.is_constant:
            key = f"constant {id(operand)}"
            # Kernels read a little past the end.
            self._store.add_named_data(key, operand.data.tobytes() + bytes(16), alignment=64)
            self._constants.append(xnn.ConstantDataOffset(2**64 - 1, operand.data.nbytes, key))
        datatype = xnn.XNNDatatype["xnn_datatype_" + operand.dtype.replace("float", "fp")]
        constant = len(self._constants) - 1 if operand.is_constant else 0
        shape = list(operand.shape)
        tensor = xnn.XNNTensorValue(datatype, len(shape), shape, constant, NO_VALUE, 0, len(self._values))
        quantized = operand.quantization and xnn.XNNQuantizedTensorValue(tensor, operand.quantization)
        self._tensors.append(tensor)
        self.operands.append(operand)
        self._values.append(xnn.XValue(quantized or tensor))
        return tensor.id_out

    def shape(self, number):
        return tuple(self._tensors[number].dims)

    def external(self, operand, flag, program_value):
        number = self.value(operand)
        self._tensors[number].flags = flag
        self.arguments[flag].append((number, program_value))
        return number

    def node(self, stored, output_range=None):
        self._nodes.append(xnn.XNode(stored, len(self._nodes) + 1, output_range and xnn.OutputMinMax(*output_range)))

    def finish(self):
        """Its bytes, and the values of the program that a call takes."""
        inputs, outputs = ([number for number, _ in each] for each in self.arguments.values())
        for position, number in enumerate(inputs + outputs):
            self._tensors[number].external_id = position
        graph = xnn.XNNGraph("0", self._nodes, self._values, len(inputs + outputs), inputs, outputs, self._constants)
        program_values = [value for each in self.arguments.values() for _, value in each]
        return serialize_xnnpack_binary(graph, bytearray()), program_values


class SeparateCalls:
    """The calls of different groups never share a delegate. The method's input and output are its whole arena."""

    def __init__(self, *groups):
        self._values, self._instructions, self._operators, self._blobs = [], [], {}, []
        self._store, self._arena = NamedDataStore(), bytearray()
        self._results = {}
        for calls in groups:
            for call in calls:
                if isinstance(call.operator, str):
                    self._call_kernel(call)
            nodes = [call for call in calls if not isinstance(call.operator, str)]
            for start in range(0, len(nodes), NODES_IN_A_BLOB):
                self._call_delegate(nodes[start : start + NODES_IN_A_BLOB])
        self._program = self._serialize()

    def run(self, **how):
        """A function from a call to the arrays that it gave. The options are those of `probe_calls.run`."""
        [arena] = probe_calls.run(self._program, [("forward", [np.frombuffer(self._arena, np.uint8)])], **how)

        def read(result, offset):
            flat = np.frombuffer(arena.data, STORAGE[result.dtype][0], math.prod(result.shape), offset)
            return flat.reshape(result.shape)

        return lambda call: list(map(read, call.results, self._results[id(call)]))

    def _call_kernel(self, call):
        arguments = [self._value(each) for each in call.arguments]
        if call.operator == VIEW:
            written = [self._tensor(call.results[0], self._offset(arguments[0]))]
            returned = []
        else:
            written = [self._value(each) for each in call.results]
            returned = written if len(written) == 1 else [self._append(schema.TensorList(written))]
        self._results[id(call)] = [self._offset(each) for each in written]
        operator = self._operators.setdefault(call.operator, len(self._operators))
        self._instructions.append(schema.KernelCall(operator, arguments + written + returned))

    def _call_delegate(self, calls):
        blob = Blob(self._store)
        for call in calls:
            inputs = [
                blob.value(each) if each.is_constant else blob.external(each, EXTERNAL_INPUT, self._value(each))
                for each in call.arguments
            ]
            written = [self._value(each) for each in call.results]
            outputs = [blob.external(*each) for each in zip(call.results, [EXTERNAL_OUTPUT], written, strict=True)]
            self._results[id(call)] = [self._offset(each) for each in written]
            call.operator(blob, *inputs, *outputs)
        data, arguments = blob.finish()
        self._instructions.append(schema.DelegateCall(len(self._blobs), arguments))
        self._blobs.append(data)

    def _value(self, argument):
        if isinstance(argument, Operand):
            return self._tensor(argument, self._allocate(argument))
        if isinstance(argument, tuple):
            return self._append(schema.IntList([self._value(item) for item in argument]))
        if isinstance(argument, list):
            return self._append(schema.TensorList([self._value(item) for item in argument]))
        if argument is None:
            return self._append(schema.Null())
        literal = {bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}[type(argument)]
        return self._append(literal(argument))

    def _allocate(self, operand):
        """Results and gaps hold NaNs, which show if a kernel lets what lies past an argument into its result."""
        offset = len(self._arena)
        if operand.data is None:
            self._arena += b"\xff" * math.prod(operand.shape) * np.dtype(STORAGE[operand.dtype][0]).itemsize
        else:
            self._arena += operand.data.tobytes()
        self._arena += b"\xff" * (16 + -len(self._arena) % 16)
        return offset

    def _tensor(self, operand, offset):
        tensor = builders.tensor(offset, list(operand.shape), dtype=STORAGE[operand.dtype][1])
        tensor.dim_order = list(range(len(operand.shape)))
        return self._append(tensor)

    def _offset(self, value):
        return self._values[value].allocation_info.memory_offset_low

    def _append(self, value):
        self._values.append(value)
        return len(self._values) - 1

    def _serialize(self):
        arena = self._append(builders.tensor(0, len(self._arena)))
        plan = builders.plan(self._values, [], arenas=[len(self._arena)], inputs=[arena], outputs=[arena])
        plan.chains[0].instructions = [schema.Instruction(each) for each in self._instructions]
        plan.operators = [schema.Operator(*name.partition(".")[::2]) for name in self._operators]
        for index in range(len(self._blobs)):
            reference = schema.BackendDelegateDataReference(schema.DataLocation.INLINE, index)
            plan.delegates.append(schema.BackendDelegate("XnnpackBackend", reference, []))
        blobs = [schema.BackendDelegateInlineData(each) for each in self._blobs]
        # The runtime refuses a program without the empty first constant.
        program = schema.Program(0, [plan], [schema.Buffer(b"")], blobs, [], schema.SubsegmentOffsets(0, []))
        file = _program.PTEFile(program, named_data=self._store.get_named_data_store_output())
        return bytes(_program.serialize_pte_binary(file, extract_delegate_segments=True))
