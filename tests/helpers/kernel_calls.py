"""Sample calls of every kernel in the table of kernel facts, and a way to run them at chosen offsets."""

import math
import re
from collections import defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import builders
import executorch.kernels.quantized  # noqa: F401 (registers the quantized kernels)
import torch
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir.scalar_type import ScalarType
from executorch.exir.tensor import scalar_type_enum
from executorch.runtime import Runtime

from et_perfetto.backends import registry
from et_perfetto.model.program import StoredInstruction, StoredMethod, TensorValue

CHANNELS_LAST = (0, 2, 3, 1)
# Past the 32,768 elements from which kernels use threads, and no multiple of a vector's length.
LARGE = (263, 257)
IMAGE = (2, 3, 5, 7)


class Call(NamedTuple):
    operator: str
    arguments: tuple
    # None for an in-place kernel, which writes its first argument.
    results: tuple[TensorValue, ...] | None


class Indices(NamedTuple):
    """A list of optional tensors that holds one."""

    tensor: TensorValue


def annotated(operator, beside=()):
    """A call with what the backends say of it, in a program that also calls the operators `beside`."""
    calls = [StoredInstruction("kernel", each, []) for each in (operator, *beside)]
    method = StoredMethod("forward", {}, {}, {}, 0, calls, [], [], {})
    registry.annotate(SimpleNamespace(methods=[method]))
    return calls[0]


def tensor(shape, dtype="float32", order=None, offset=0):
    size = math.prod(shape) * getattr(torch, dtype).itemsize
    return TensorValue(dtype, tuple(shape), size, 1, offset, dim_order=order or tuple(range(len(shape))))


def like(other, dtype):
    return tensor(other.shape, dtype, other.dim_order)


def variety(dtype, *other_dtypes):
    """Tensors of odd shapes, one large and one channels last, then one of each other dtype."""
    yield from (tensor(shape, dtype) for shape in [(), (3,), (9, 11), LARGE])
    yield tensor(IMAGE, dtype, CHANNELS_LAST)
    yield from (tensor((9, 11), other) for other in other_dtypes)


FLOATS = ("float32", "float16", "float64")
REALS = ("float32", "float16", "int32", "int8")
INTEGERS = ("int32", "int8", "int64")
# A comparison's result is as wide as its operand only in these.
BYTES = ("int8", "uint8", "bool")

# Names, the dtypes to try, the arguments after the tensors, and the result's dtype if it is not theirs.
UNARY = [
    ("acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log10 log1p log2", FLOATS, (), None),
    ("reciprocal rsqrt sigmoid sin sinh sqrt tan tanh", FLOATS, (), None),
    ("exp sigmoid sqrt", ("int32", "int8"), (), "float32"),
    ("abs ceil floor neg relu round sign trunc", REALS, (), None),
    ("_conj_physical", ("complex64",), (), None),
    ("bitwise_not", (*INTEGERS, "bool"), (), None),
    ("isinf isnan logical_not", BYTES, (), "bool"),
    ("gelu", FLOATS, ("none",), None),
    ("gelu", FLOATS, ("tanh",), None),
    ("elu", FLOATS, (1.5, 1.1, 0.9), None),
    ("leaky_relu", FLOATS, (0.1,), None),
    ("logit", ("float32", "float64"), (0.1,), None),
    ("clamp hardtanh", REALS, (-1, 3), None),
    ("add.Scalar_out rsub.Scalar_out sub.Scalar_out", REALS, (3, 2), None),
    ("div.Scalar_out", FLOATS, (3,), None),
    ("div.Scalar_mode_out", REALS, (3, "floor"), None),
    ("fmod.Scalar_out mul.Scalar_out pow.Tensor_Scalar_out remainder.Scalar_out", REALS, (3,), None),
    ("bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out", INTEGERS, (5,), None),
    ("bitwise_left_shift.Tensor_Scalar_out bitwise_right_shift.Tensor_Scalar_out", INTEGERS, (1,), None),
    ("eq.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out lt.Scalar_out ne.Scalar_out", BYTES, (3,), "bool"),
    ("alias_copy detach_copy lift_fresh_copy", REALS, (), None),
    ("clone", REALS, (None,), None),
    ("fill.Scalar_out", REALS, (3,), None),
]
BINARY = [
    ("add sub", REALS, (1,), None),
    ("add sub", REALS, (2,), None),
    ("atan2 div", FLOATS, (), None),
    ("div.out_mode", REALS, ("floor",), None),
    ("floor_divide fmod.Tensor_out maximum minimum mul pow.Tensor_Tensor_out remainder.Tensor_out", REALS, (), None),
    ("bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out", INTEGERS, (), None),
    ("bitwise_left_shift.Tensor_out bitwise_right_shift.Tensor_out", INTEGERS, (), None),
    ("eq.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out ne.Tensor_out", BYTES, (), "bool"),
    ("logical_and logical_or logical_xor", BYTES, (), "bool"),
]


def aten(name, *arguments, out):
    results = (out,) if isinstance(out, TensorValue) else out
    return Call(f"aten::{name}" if "." in name else f"aten::{name}.out", arguments, results)


def operand_pairs(dtypes):
    """(left, right, what they broadcast to), with each kind of broadcast that has a path of its own."""
    yield from ((x, x, x) for x in variety(*dtypes))
    for shape, smaller in [((9, 11), (11,)), ((9, 11), (9, 1)), ((9, 11), ()), ((3, 5, 11), (3, 1, 11))]:
        x, y = tensor(shape, dtypes[0]), tensor(smaller, dtypes[0])
        yield from [(x, y, x), (y, x, x)]
    large, image = tensor(LARGE, dtypes[1]), tensor(IMAGE, dtypes[0], CHANNELS_LAST)
    yield large, tensor(LARGE[1:], dtypes[1]), large
    yield image, tensor((1, 3, 1, 1), dtypes[0], CHANNELS_LAST), image
    yield tensor((11,), dtypes[0]), tensor((1, 11), dtypes[0]), tensor((1, 11), dtypes[0])


def pointwise_calls():
    for names, dtypes, scalars, result_dtype in UNARY:
        for name in names.split():
            yield from (aten(name, x, *scalars, out=like(x, result_dtype or x.dtype)) for x in variety(*dtypes))
    for names, dtypes, scalars, result_dtype in BINARY:
        for name in names.split():
            for x, y, whole in operand_pairs(dtypes):
                yield aten(name, x, y, *scalars, out=like(whole, result_dtype or whole.dtype))
    yield from (aten("pow.Scalar_out", 2, x, out=x) for x in variety(*FLOATS))
    yield aten("add", tensor(LARGE, "int32"), tensor(LARGE), 2, out=tensor(LARGE))
    for x, y, whole in [*operand_pairs(REALS), *operand_pairs(("int8", "uint8"))]:
        yield aten("where.self_out", like(whole, "bool"), x, y, out=whole)
        yield aten("clamp.Tensor_out", whole, x, y, out=whole)
        yield aten("masked_fill.Scalar_out", whole, like(y, "bool"), 3, out=whole)


def copy_calls():
    for x in variety(*REALS):
        yield aten("copy", x, x, False, out=x)
        yield Call("aten::copy_", (x, x, False), None)
        yield aten("fill.Tensor_out", x, tensor((), x.dtype), out=x)
        yield Call("dim_order_ops::_clone_dim_order.out", (x, False, x.dim_order), (x,))
        # Two of these kernels refuse any other dim order.
        plain = tensor(x.shape, x.dtype)
        yield aten("full_like", plain, 3, None, out=plain)
        for dtype in ("float32", "int32", "float64"):
            yield aten("_to_copy", plain, False, None, out=like(plain, dtype))
            yield Call("dim_order_ops::_to_dim_order_copy.out", (x, False, x.dim_order), (like(x, dtype),))
    yield Call("aten::copy_", (tensor(LARGE), tensor(LARGE, "int32"), False), None)
    for name in ("_clone_dim_order", "_to_dim_order_copy"):
        for shape in (IMAGE, (2, 3, 1, 1), (1, 2, 1, 2)):
            plain, last = tensor(shape), tensor(shape, order=CHANNELS_LAST)
            yield Call(f"dim_order_ops::{name}.out", (plain, False, last.dim_order), (last,))
            yield Call(f"dim_order_ops::{name}.out", (last, False, plain.dim_order), (plain,))
    for rows, columns in [(9, 11), LARGE]:
        x, raised = tensor((rows, columns)), tensor((1, rows, columns))
        yield aten("view_copy", x, (columns, rows), out=tensor((columns, rows)))
        yield aten("unsqueeze_copy", x, 0, out=raised)
        yield aten("expand_copy", x, raised.shape, False, out=raised)
        yield aten("squeeze_copy.dim_out", raised, 0, out=x)
        yield aten("squeeze_copy.dims_out", raised, (0,), out=x)
        yield aten("slice_copy.Tensor_out", x, 1, 0, columns, 1, out=x)
        yield aten("slice_scatter", x, tensor((rows, 3)), 1, 2, 8, 2, out=x)
        yield aten("select_scatter", x, tensor((rows,)), 1, 2, out=x)
        for accumulate in (False, True):
            yield aten("index_put", x, Indices(tensor((3,), "int64")), tensor((3, columns)), accumulate, out=x)


def row_calls():
    for shape, dtype in [
        ((2, 4, 5), "float32"),
        ((2, 4, 5), "float16"),
        ((3, 4, 1), "float32"),
        ((3, 6, 4099), "float32"),
    ]:
        batch, channels, length = shape
        x, per_channel, per_column = (tensor(each, dtype) for each in (shape, (channels,), (length,)))
        per_row, per_group, empty = (tensor(each, dtype) for each in ((batch, channels, 1), (batch, 2), (0,)))
        for dim in (1, 2):
            yield aten("_softmax", x, dim, False, out=x)
            yield aten("cumsum", x, dim, None, out=x)
        yield aten("_native_batch_norm_legit_no_training", x, *[per_channel] * 4, 0.1, 3.0, out=(x, empty, empty))
        for weight in (per_column, None):
            yield aten("native_layer_norm", x, (length,), weight, weight, 1e-5, out=(x, per_row, per_row))
        for weight in (per_channel, None):
            yield aten("native_group_norm", x, weight, weight, *shape, 2, 1e-5, out=(x, per_group, per_group))
            statistics = (x, per_channel, per_channel)
            yield aten("_native_batch_norm_legit.no_stats_out", x, weight, weight, True, 0.1, 1e-5, out=statistics)


def product_calls():
    for rows, inner, columns in [(2, 2, 2), (4, 4, 4), (1, 9, 5), (9, 5, 1), (5, 1, 7), (3, 17, 2), (67, 65, 69)]:
        left, right, product = tensor((rows, inner)), tensor((inner, columns)), tensor((rows, columns))
        yield aten("mm", left, right, out=product)
        for bias in (tensor((columns,)), product):
            yield aten("addmm", bias, left, right, 1, 1, out=product)
        for bias in (tensor((columns,)), None):
            yield aten("linear", left, tensor((columns, inner)), bias, out=product)
        left, right, product = (tensor((2, *each.shape)) for each in (left, right, product))
        yield aten("bmm", left, right, out=product)


def convolution_calls():
    for inputs, outputs, groups in [(3, 4, 1), (4, 4, 1), (4, 3, 1), (4, 2, 1), (4, 4, 4), (4, 2, 2), (2, 4, 2)]:
        for kernel, stride, padding in [(1, 1, 0), (3, 1, 1), (3, 2, 0)]:
            side = (7 + 2 * padding - kernel) // stride + 1
            weight = tensor((outputs, inputs // groups, kernel, kernel))
            options = ((stride, stride), (padding, padding), (1, 1), False, (0, 0), groups)
            for order in (None, CHANNELS_LAST):
                x, y = tensor((1, inputs, 7, 7), order=order), tensor((1, outputs, side, side), order=order)
                yield aten("convolution", x, weight, None, *options, out=y)


def rearranging_calls():
    for rows, columns in [(2, 2), (4, 4), (3, 5), (1, 9), (1, math.prod(LARGE)), LARGE]:
        x, turned = tensor((rows, columns)), tensor((columns, rows))
        yield aten("t_copy", x, out=turned)
        yield aten("permute_copy", x, (-1, 0), out=turned)
        yield aten("permute_copy", x, (0, 1), out=x)
        yield aten("transpose_copy.int_out", x, 0, -1, out=turned)
        yield aten("transpose_copy.int_out", x, 1, 1, out=x)
        for dim in (0, -1):
            yield aten("flip", x, (dim,), out=x)
            yield aten("roll", x, (1,), (dim,), out=x)
        yield aten("roll", x, (rows,), (0,), out=x)


def quantized_calls():
    for x in variety("int8", "uint8"):
        low, high, dtype = (-128, 127, ScalarType.CHAR) if x.dtype == "int8" else (0, 255, ScalarType.BYTE)
        limits, real = (low, high, int(dtype), None), (like(x, "float32"),)
        scale, unsigned = (0.5, 1, 0, 255), like(x, "uint8")
        yield Call("quantized_decomposed::add.out", (unsigned, *scale, unsigned, *scale, *scale), (unsigned,))
        yield Call("quantized_decomposed::dequantize_per_tensor.out", (x, 0.5, 1, *limits), real)
        parameters = (tensor((1,), "float64"), tensor((1,), "int64"))
        yield Call("quantized_decomposed::dequantize_per_tensor.Tensor_out", (x, *parameters, *limits), real)
        if len(x.shape) == 2:
            parameters = (tensor(x.shape[:1], "float64"), tensor(x.shape[:1], "int64"))
            yield Call("quantized_decomposed::dequantize_per_channel.out", (x, *parameters, 0, *limits), real)


def _by_operator(*families):
    calls = defaultdict(list)
    for family in families:
        for call in family():
            calls[call.operator].append(call)
    return dict(calls)


CALLS = _by_operator(
    pointwise_calls, copy_calls, row_calls, product_calls, convolution_calls, rearranging_calls, quantized_calls
)


class Placement(NamedTuple):
    """A call with one of its results `shift` bytes past the start of the argument at `position`."""

    call: Call
    position: int
    shift: int = 0
    result_index: int = 0

    @property
    def operand(self):
        return self.call.arguments[self.position]

    @property
    def result(self):
        results = self.call.results or self.call.arguments[:1]
        return results[self.result_index]._replace(offset=self.shift)


def same_bits(placements):
    """Runs each call twice, with its results apart and as placed, and tells for each whether they came out equal."""
    arena, compared = _Arena(), []
    for placement in placements:
        # An argument's position seeds its data, so both runs get the same.
        compared.append((arena.add_call(placement.call), arena.add_call(placement.call, placement)))
    return _equal_results(arena.run(), compared)


def ignores_old_bytes(calls):
    """Runs each call on results that held zeros and on results that held data, and tells whether they agree."""
    arena = _Arena()
    compared = [(arena.add_call(call), arena.add_call(call)) for call in calls]
    arena.contents += [(result, 99) for _, results in compared for result in results]
    return _equal_results(arena.run(), compared)


def stray_changes(calls, shift):
    """Runs the calls, moved by `shift` bytes. Gives their results' bits, and whether any other byte changed."""
    arena = _Arena()
    arena.size = shift
    results = [each for call in calls for each in arena.add_call(call, guard=64)]
    before, after = arena.filled(), arena.run()
    bits = torch.cat([after[each.offset : each.offset + each.size] for each in results])
    for each in results:
        after[each.offset : each.offset + each.size] = before[each.offset : each.offset + each.size]
    return bits, not torch.equal(before, after)


def shapes_at_run_time(calls):
    """The shape that each call gives its first result, whose bounds are one larger in each dimension."""
    arena, outputs = _Arena(), []
    for call in calls:
        first, *others = call.results
        roomy = tensor([size + 1 for size in first.shape], first.dtype, first.dim_order)._replace(dynamic=True)
        arena.add_call(call._replace(results=(roomy, *others)))
        outputs.append(arena.instructions[-1].instr_args.args[len(call.arguments)])
    return [tuple(each.shape) for each in arena.run(outputs)]


def pytorch_agrees(placement):
    """Whether PyTorch's own out variant gives the same with its result on that argument. None if it cannot run."""
    call = placement.call
    namespace, name, overload = re.split(r"::|\.", call.operator)
    if namespace != "aten":
        return None
    variant = getattr(getattr(torch.ops.aten, name), overload)

    def typed(data, value):
        stored = data.view(getattr(torch, value.dtype)).view([value.shape[dim] for dim in value.dim_order])
        return stored.permute([value.dim_order.index(dim) for dim in range(len(value.shape))])

    def first_result(is_placed):
        data = {at: _data(each, at) for at, each in enumerate(call.arguments) if isinstance(each, TensorValue)}
        results = [torch.zeros(each.size, dtype=torch.uint8) for each in call.results]
        if is_placed:
            results[0] = data[placement.position]
        values = [typed(data[at], each) if at in data else each for at, each in enumerate(call.arguments)]
        values += [typed(*each) if each[1].size else torch.empty(0) for each in zip(results, call.results, strict=True)]
        variant(**{each.name: value for each, value in zip(variant._schema.arguments, values, strict=True)})
        return results[0]

    try:
        apart = first_result(is_placed=False)
    except RuntimeError:  # It lacks some dtypes that ExecuTorch has.
        return None
    return torch.equal(first_result(is_placed=True), apart)


def _equal_results(memory, compared):
    def bits(results):
        return torch.cat([memory[each.offset : each.offset + each.size] for each in results])

    return [torch.equal(bits(apart), bits(placed)) for apart, placed in compared]


def _data(value, seed):
    generator, dtype = torch.Generator().manual_seed(seed), getattr(torch, value.dtype)
    count = (math.prod(value.shape),)
    if dtype.is_floating_point or dtype.is_complex:
        # A lone negative number could turn a whole result into NaNs, which would hide any damage.
        data = torch.rand(count, generator=generator) * 4 - (2 if value.shape else 0)
    elif dtype == torch.bool:
        data = torch.randint(0, 2, count, generator=generator)
    else:
        # Valid as divisors, shifts and indices.
        data = torch.randint(1, 8, count, generator=generator)
    return data.to(dtype).view(torch.uint8)


class _Arena:
    """A method whose one input and one output are its whole arena, so a test sets and sees every byte."""

    def __init__(self):
        self.size, self.values, self.instructions, self.operators, self.contents = 0, [], [], {}, []

    def add_call(self, call, placement=None, guard=0):
        """Lays out a call in fresh bytes, and returns its results with their offsets."""
        arguments = []
        for position, argument in enumerate(call.arguments):
            room = placement.result.size + abs(placement.shift) if placement and position == placement.position else 0
            arguments.append(self._filled(argument, position, room))
        results = [self._allocate(each, guard) for each in call.results] if call.results else arguments[:1]
        if placement:
            offset = arguments[placement.position].offset + placement.shift
            results[placement.result_index] = placement.result._replace(offset=offset)
        # An in-place kernel's result is its first argument.
        stored = [*arguments, *results] if call.results else [*results, *arguments[1:]]
        indices = [self._value(each) for each in stored]
        written = indices[len(arguments) :] or indices[:1]
        returned = written[0] if len(written) == 1 else self._append(schema.TensorList(written))
        operator = self.operators.setdefault(call.operator, len(self.operators))
        self.instructions.append(schema.Instruction(schema.KernelCall(operator, [*indices, returned])))
        return results

    def filled(self):
        memory = torch.zeros(self.size, dtype=torch.uint8)
        for value, seed in self.contents:
            memory[value.offset : value.offset + value.size] = _data(value, seed)
        return memory

    def run(self, outputs=None):
        """Gives the arena's bytes, or else these values."""
        whole = self._append(builders.tensor(0, self.size))
        plan = builders.plan(self.values, [], arenas=[self.size], inputs=[whole], outputs=outputs or [whole])
        plan.chains[0].instructions = self.instructions
        plan.operators = [schema.Operator(*name.partition(".")[::2]) for name in self.operators]
        # The runtime refuses a program without the empty first constant.
        stored = schema.Program(0, [plan], [schema.Buffer(b"")], [], [], schema.SubsegmentOffsets(0, []))
        program = Runtime.get().load_program(bytes(_program.serialize_pte_binary(_program.PTEFile(stored))))
        results = [each.clone() for each in program.load_method("forward").execute([self.filled()])]
        return results if outputs else results[0]

    def _allocate(self, value, room=0):
        """Gives it fresh bytes, with `room` free on either side."""
        room += -room % 16
        offset = self.size + room
        self.size = offset + value.size + room + -value.size % 16
        return value._replace(offset=offset)

    def _filled(self, argument, seed, room=0):
        if isinstance(argument, Indices):
            return Indices(self._filled(argument.tensor, seed))
        if not isinstance(argument, TensorValue):
            return argument
        self.contents.append((placed := self._allocate(argument, room), seed))
        return placed

    def _append(self, value):
        self.values.append(value)
        return len(self.values) - 1

    def _value(self, argument):
        if isinstance(argument, TensorValue):
            dtype = scalar_type_enum(getattr(torch, argument.dtype))
            value = builders.tensor(argument.offset, list(argument.shape), dtype=dtype)
            value.dim_order = list(argument.dim_order)
            value.shape_dynamism = schema.TensorShapeDynamism(argument.dynamic)
        elif isinstance(argument, Indices):
            value = schema.OptionalTensorList([self._value(argument.tensor)])
        elif isinstance(argument, tuple):
            value = schema.IntList([self._value(item) for item in argument])
        elif argument is None:
            value = schema.Null()
        else:
            value = {bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}[type(argument)](
                argument
            )
        return self._append(value)
