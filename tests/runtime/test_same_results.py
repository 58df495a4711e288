"""The proof of a restructuring, on small programs that are cut and tiled here, rightly and wrongly."""

import copy
from itertools import pairwise

import builders
import exports
import pytest
import torch
from drafts import Draft, inputs_of
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as xnn
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import schema
from executorch.exir.scalar_type import ScalarType
from proof_cases import COS, MUL, SIN, apart, built, method, square
from result_proofs import Subject, objection
from xnnpack_graphs import NO_VALUE, GraphBuilder


def of_graph(graph, result):
    graph.outputs.append(result)
    torch.manual_seed(0)
    data, dtypes = graph.program(), {"fp32": torch.float32, "fp16": torch.float16, "qint8": torch.int8}
    inputs = tuple(
        (torch.randn(each.shape) * (9 if each.dtype == "qint8" else 1)).to(dtypes[each.dtype]) for each in graph.inputs
    )
    return Subject(data, data, [inputs])


def of_function(function, *shapes, **options):
    torch.manual_seed(0)
    inputs = tuple(torch.randn(each) for each in shapes)
    data = exports.lowered(function, *inputs, **options).buffer
    return Subject(data, data, [inputs])


def layer(graph, source):
    result, width = graph.like(source), source.shape[-1]
    graph.node(xnn.XNNFullyConnected(source.id, graph.weights((width, width), source.dtype).id, NO_VALUE, result.id, 0))
    return result


def layers(dtype="fp32"):
    graph = GraphBuilder()
    source = graph.input((8, 16), dtype)
    hidden = graph.unary(xnn.XNNTanh, layer(graph, source))
    return of_graph(graph, graph.binary(xnn.XNNAdd, layer(graph, hidden), source))


def cut(position):
    """Gives the nodes from that one on a delegate of their own."""

    def edit(draft):
        [first] = draft.calls()
        second, graph = draft.copy_of(first), draft.graph(first)
        nodes, values = graph.nodes(), copy.deepcopy(graph.values)
        tensors = {
            each: first.args[value.get("external_id", 0)] for each, value in values.items() if value.get("flags")
        }
        outputs = graph.graph["output_ids"]
        for call, positions in ((first, range(position)), (second, range(position, len(nodes)))):
            made = [nodes[each]["output_id"] for each in positions]
            read = dict.fromkeys(value for each in positions for value in inputs_of(nodes[each]))
            later = {value for node in nodes[positions.stop :] for value in inputs_of(node)}
            taken = [each for each in read if each not in made and not values[each].get("constant_buffer_idx")]
            given = [each for each in made if each in later or each in outputs]
            for each in set(given) - tensors.keys():
                dtype = {"fp32": ScalarType.FLOAT, "fp16": ScalarType.HALF, "int8": ScalarType.CHAR}[
                    values[each]["datatype"][-4:]
                ]
                tensors[each] = draft.tensor(first.args[0], values[each]["dims"], scalar_type=dtype)
            draft.graph(call).keep(positions, taken, given)
            call.args = [tensors[each] for each in taken + given]
        draft.replace(first, first, second)

    return edit


@pytest.mark.parametrize("position", [1, 2, 3])
def test_a_cut_between_layers(position):
    layers().accepts(cut(position))


def test_nodes_of_two_blobs_are_not_merged():
    subject = layers()
    assert "shares a blob with a node that was in another" in objection(subject.edited(cut(2)), subject.old)


def test_a_blob_of_16_bit_values_is_not_cut():
    layers("fp16").refuses(cut(2), "may not be divided")


def clamped_layer(graph):
    return graph.unary(xnn.XNNClamp, layer(graph, graph.input((8, 16))), output_range=(0, 6))


def mean_of_squares(graph):
    squares = graph.unary(xnn.XNNSquare, graph.input((1, 9, 9, 16)))
    return graph.unary(xnn.XNNGlobalAvgPooling2d, squares, graph.value((1, 16)))


def lookup_table(graph):
    widened = graph.unary(xnn.XNNConvert, graph.input((8, 16), "qint8"), graph.value((8, 16)))
    return graph.unary(xnn.XNNConvert, graph.unary(xnn.XNNSigmoid, widened), graph.value((8, 16), "qint8"))


def quantized_right_side(graph):
    left, right = graph.input((2, 16, 16)), graph.input((2, 16, 16), "qint8")
    return graph.binary(xnn.XNNBatchMatrixMultiply, left, graph.unary(xnn.XNNConvert, right, graph.like(left)))


@pytest.mark.parametrize("fused", [clamped_layer, mean_of_squares, lookup_table, quantized_right_side])
def test_a_cut_through_a_fusion(fused):
    graph = GraphBuilder()
    assert "XNNPACK" in objection((subject := of_graph(graph, fused(graph))).old, subject.edited(cut(1)))


def test_a_blob_of_an_unknown_version_is_only_taken_whole():
    def renamed(data):
        return data.replace(b"XN01", b"XN02")

    subject = layers()
    assert objection(renamed(subject.old), renamed(subject.old)) is None
    assert objection(renamed(subject.old), renamed(subject.edited(cut(2))))
    assert objection(subject.old, renamed(subject.old))


def narrowed(sizes, dim, count):
    return [*sizes[:dim], count, *sizes[dim + 1 :]]


def in_pieces(draft, call, dim, edges, *, as_parts=False):
    """Runs a call once for each range, with slice_copy and cat or with parts. Returns the calls that do its work."""
    tensors = [each for each in dict.fromkeys(call.args) if isinstance(draft[each], schema.Tensor)]
    tensors = [each for each in tensors if len(draft[each].sizes) > dim and not draft[each].data_buffer_idx]
    last = draft[call.args[-1]]
    results = last.items if isinstance(last, schema.TensorList) else call.args[-1:]
    instructions, pieces, joined = [], [], {each: [] for each in results}
    for start, end in pairwise(edges):
        named = {}
        for each in tensors:
            sizes = draft[each].sizes
            offset = start * 4 * torch.Size(sizes[dim + 1 :]).numel() if as_parts else None
            named[each] = draft.tensor(each, narrowed(sizes, dim, end - start), at=offset)
            if each in results:
                joined[each].append(named[each])
            elif not as_parts:
                numbers = map(draft.add, (dim, start, end, 1))
                instructions.append(draft.kernel("aten::slice_copy.Tensor_out", each, *numbers, named[each]))
        if isinstance(last, schema.TensorList):
            named[call.args[-1]] = draft.add(schema.TensorList([named[each] for each in results]))
        piece = draft.copy_of(call) if isinstance(call, schema.DelegateCall) else copy.copy(call)
        piece.args = [named.get(each, each) for each in call.args]
        for value in draft.graph(piece).values.values() if isinstance(call, schema.DelegateCall) else ():
            if not value.get("constant_buffer_idx"):
                value["dims"] = narrowed(value["dims"], dim, end - start)
        instructions.append(piece)
        pieces.append(piece)
    for result, listed in () if as_parts else joined.items():
        instructions.append(draft.kernel("aten::cat.out", draft.add(schema.TensorList(listed)), draft.add(dim), result))
    draft.replace(call, *instructions)
    return pieces


def tiled(dim, *edges, step=0, **options):
    return lambda draft: in_pieces(draft, draft.instructions[step].instr_args, dim, edges, **options)


@pytest.mark.parametrize("as_parts", [False, True])
def test_layers_by_unequal_rows(as_parts):
    layers().accepts(tiled(0, 0, 2, 8, as_parts=as_parts))


def test_a_product_of_one_row():
    """It gives other bits only on some Arm cores."""
    layers().refuses(tiled(0, 0, 7, 8), "has a piece of 1 rows")


def test_pieces_that_overlap_or_leave_a_gap():
    def edit(draft):
        tiled(0, 0, 4, 8)(draft)
        draft.calls("aten::slice_copy")[1].args[2:4] = draft.add(3), draft.add(7)

    layers().catches(edit, "other elements of input 0")
    layers().catches(tiled(0, 0, 4, 6, as_parts=True), "not all written")


def test_a_softmax_is_split_only_across_its_rows():
    graph = GraphBuilder()
    subject = of_graph(graph, graph.unary(xnn.XNNSoftmax, graph.input((8, 16))))
    subject.accepts(tiled(0, 0, 3, 8))
    subject.catches(tiled(1, 0, 8, 16), "along which it cannot be split")


def test_a_node_that_is_not_in_the_table():
    graph = GraphBuilder()
    subject = of_graph(graph, graph.binary(xnn.XNNMinimum, graph.input((8, 16)), graph.input((8, 16))))
    subject.refuses(tiled(0, 0, 4, 8), "not known to keep its bits")


def test_a_range_of_quantization_is_not_split():
    def dynamic(nonbatch_dims):
        graph = GraphBuilder()
        source = graph.input((8, 16))
        quantized = graph.value(source.shape, "qdint8", quantization=xnn.PerTokenDynamicQuant(nonbatch_dims))
        graph.unary(xnn.XNNConvert, source, quantized)
        result = graph.like(source)
        graph.node(xnn.XNNFullyConnected(quantized.id, graph.weights((16, 16), "qcint8").id, NO_VALUE, result.id, 0))
        return of_graph(graph, result)

    dynamic(1).accepts(tiled(0, 0, 3, 8))
    dynamic(2).refuses(tiled(0, 0, 3, 8), "along which it cannot be split")


def test_a_slice_node_crops_a_piece():
    def cropping(offset):
        def edit(draft):
            source = draft.plan.inputs[0]
            top, _ = in_pieces(draft, draft.calls()[0], 0, (0, 3, 8))
            graph = draft.graph(top)
            [given] = graph.graph["input_ids"]
            graph.graph["xvalues"].append(entry := copy.deepcopy(graph.graph["xvalues"][given]))
            entry["xvalue_union"].update(id_out=99, dims=[8, 16])
            node = {"num_dims": 2, "offsets": [offset, 0], "sizes": [3, 16], "input_id": 99, "output_id": given}
            graph.graph["xnodes"].insert(0, {"xnode_union_type": "XNNStaticSlice", "xnode_union": node})
            graph.keep(range(len(graph.nodes())), [99], graph.graph["output_ids"])
            top.args[0] = source

        return edit

    layers().accepts(cropping(0))
    layers().catches(cropping(1), "other elements of input 0")


def test_a_crop_may_follow_a_node_that_had_other_readers():
    """Nothing was fused there. With one reader, the two would have been a lookup table."""

    def program(is_cropped, is_shared):
        graph = GraphBuilder()
        given = taken = graph.unary(xnn.XNNSigmoid, graph.input((8, 16), "qint8"))
        if is_cropped:
            taken = graph.like(given)
            graph.node(xnn.XNNStaticSlice(2, [0, 0], [8, 16], given.id, taken.id, 0))
        graph.outputs += [given] * is_shared
        return of_graph(graph, graph.unary(xnn.XNNTanh, taken))

    program(False, True)._replace(new=program(True, True).new).accepts(lambda draft: None)
    assert "cut off from" in objection(program(False, False).old, program(True, False).new)


@pytest.mark.parametrize("first_as_parts", [False, True])
def test_pieces_of_pieces_and_slices_of_parts(first_as_parts):
    def edit(draft):
        product, negation = (each.instr_args for each in draft.instructions)
        for piece in in_pieces(draft, product, 0, (0, 1, 4), as_parts=first_as_parts):
            in_pieces(draft, piece, 2, (0, 5, 32))
        for piece in in_pieces(draft, negation, 1, (0, 2, 3, 6)):
            in_pieces(draft, piece, 0, (0, 2, 4), as_parts=True)

    of_function(lambda x, y: -(x * y), (4, 6, 32), (4, 6, 32)).accepts(edit)


def test_a_norm_with_three_results_by_rows():
    def norm(x):
        result, mean, _ = torch.native_layer_norm(x, [32], None, None, 1e-5)
        return result, mean

    of_function(norm, (6, 32)).accepts(tiled(0, 0, 1, 6))


@pytest.mark.parametrize("function", [torch.nn.functional.gelu, lambda x: torch.add(x, x, alpha=3)])
def test_a_kernel_that_is_not_in_the_table(function):
    of_function(function, (6, 32)).refuses(tiled(0, 0, 3, 6), "not known to keep its bits")


def test_a_dynamic_dimension_is_not_split():
    """Even where the pieces would be right at every length, since their sizes are not known."""
    subject = of_function(torch.neg, (8, 32), dynamic_shapes=(({0: torch.export.Dim("rows", min=2, max=8)},),))
    subject.refuses(tiled(0, 0, 4, 8), "may vary")
    subject.refuses(tiled(1, 0, 16, 32), "may vary")
    subject._replace(runs=[(torch.randn(3, 32),)]).catches(tiled(0, 0, 4, 8, as_parts=True), "")


def test_a_piece_of_a_transpose_that_moves_nothing_needs_no_call():
    def edit(draft):
        [call] = draft.calls("aten::permute_copy")
        source, result = call.args[0], call.args[-1]
        numbers = [map(draft.add, (1, column, column + 1, 1)) for column in range(2)]
        parts = [draft.tensor(result, (32, 1), at=128 * column) for column in range(2)]
        draft.replace(
            call,
            *(
                draft.kernel("aten::slice_copy.Tensor_out", source, *each, part)
                for each, part in zip(numbers, parts, strict=True)
            ),
        )

    of_function(torch.t, (32, 2)).accepts(edit)


def test_only_a_transpose_that_keeps_the_order_is_dropped():
    def edit(draft):
        [call] = draft.calls("aten::permute_copy")
        draft.remove(call)
        draft.redirect(call.args[-1], draft.tensor(call.args[0], draft[call.args[-1]].sizes, at=0))
        [output] = draft.plan.outputs
        draft[output].allocation_info = draft[draft.tensor(output)].allocation_info

    of_function(lambda x: x.sin().t().cos(), (1, 32)).accepts(edit)
    of_function(lambda x: x.sin().t().cos(), (2, 32)).catches(edit, "stands where the original has")


# What is not known to be pure, and what applications rely on. No runtime has these kernels.

CUSTOM, OTHER = "mine::one", "mine::other"


def clone(source, result, none):
    return ("aten::clone.out", [source, none, result, result])


def test_unknown_calls_keep_their_order_and_their_number():
    steps = [(CUSTOM, [0], 2), (OTHER, [1], 3), (MUL, [2, 3], 4)]
    old = built(apart(5), steps, inputs=(0, 1))
    assert objection(old, built([*apart(4), square(512)], steps, inputs=(0, 1))) is None
    assert "stands where" in objection(old, built(apart(5), [steps[1], steps[0], steps[2]], inputs=(0, 1)))
    assert "number of calls" in objection(old, built(apart(5), [steps[0], *steps], inputs=(0, 1)))


def test_an_unknown_call_may_change_a_copy_but_not_its_source():
    values = [*apart(3), schema.Null(), square(256)]
    old = built(values, [clone(0, 1, 3), (CUSTOM, [1], 2), (MUL, [0, 2], 4)])
    assert "where the original has input 0" in objection(old, built(values, [(CUSTOM, [0], 2), (MUL, [0, 2], 4)]))


def test_a_constant_that_an_unknown_call_may_change_is_not_folded():
    def program(constants, steps):
        weight = square(None, data_buffer_idx=1)
        dims = [schema.Int(1), schema.Int(0), schema.IntList([4, 5])]
        values = [weight, *apart(3), *dims, square(None, data_buffer_idx=2), square(256)]
        return built(values, steps, inputs=(1,), constants=[b"", *(each.numpy().tobytes() for each in constants)])

    weight = torch.randn(4, 4)
    for first, phrase in (((SIN, [0], 3), None), ((CUSTOM, [0], 3), "although a kernel may change it")):
        old = program([weight] * 2, [("aten::permute_copy", [0, 6], 2), first, (MUL, [2, 3], 8)])
        new = Draft(program([weight, weight.t().contiguous()], [first, (MUL, [7, 3], 8)])).data()
        found = objection(old, new)
        assert (phrase in found) if phrase else (found is None), found


def test_the_caller_may_give_an_input_and_an_output_one_buffer():
    values = [square(None), square(0), schema.Null(), square(None), square(64)]
    old = built(values, [clone(0, 1, 2), (SIN, [0], 3), (COS, [1], 4)], outputs=[3, 4])
    assert objection(old, built(values, [(COS, [0], 4), (SIN, [0], 3)], outputs=[3, 4])) is None
    assert "one buffer" in objection(old, built(values, [(SIN, [0], 3), (COS, [0], 4)], outputs=[3, 4]))


def test_an_output_can_still_be_passed_back():
    values = [*apart(2), schema.Null(), square(128)]
    old = built(values, [clone(0, 3, 2)], inputs=(0, 1))
    assert "passed back as input 1" in objection(old, built(values, [], inputs=(0, 1), outputs=[0]))


def test_xnnpack_does_not_newly_read_past_the_callers_memory():
    def with_copy(draft):
        [call], [given] = draft.calls(), draft.plan.inputs
        call.args[0] = draft.tensor(given)
        draft.replace(call, draft.kernel("aten::clone.out", given, draft.add(schema.Null()), call.args[0]), call)
        without_copy(draft)

    def without_copy(draft):
        draft[draft.plan.inputs[0]].allocation_info = None

    subject = layers()
    assert "whose memory the caller gives" in objection(subject.edited(with_copy), subject.edited(without_copy))


def test_the_state_of_another_method_is_still_spared():
    def program(offset):
        keeper = method([square(512), *apart(2)], [(MUL, [0, 1], 2)], inputs=(1,), name="keeper")
        return builders.program(
            keeper, method([square(0), square(offset), square(128)], [(SIN, [0], 1), (COS, [1], 2)])
        )

    assert objection(program(64), program(256)) is None
    assert "no longer safe from it" in objection(program(64), program(512))


def test_with_control_flow_only_the_order_of_loading_may_change():
    class Branches(torch.nn.Module):
        def forward(self, x):
            return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x.tanh() * x,)).clone().sigmoid()

    def reverse(draft, calls=True):
        draft.plan.delegates.reverse()
        for call in draft.calls() if calls else ():
            call.delegate_index = len(draft.plan.delegates) - 1 - call.delegate_index

    subject = of_function(Branches(), (4, 4), xnnpack=True)
    assert len(Draft(subject.old).plan.delegates) > 1
    subject.accepts(reverse)
    assert objection(subject.old, subject.edited(lambda draft: reverse(draft, calls=False)))
    subject.refuses(lambda draft: draft.remove(draft.calls()[-1]), "control flow")


def test_a_bundle_keeps_its_test_cases():
    manager = exports.lowered(torch.neg, torch.ones(3))

    def bundle(expected):
        suite = MethodTestSuite("forward", [MethodTestCase((torch.ones(3),), (expected,))])
        return serialize_from_bundled_program_to_flatbuffer(BundledProgram(manager, [suite]))

    old = bundle(-torch.ones(3))
    assert objection(old, old) is None
    assert "a tensor of a test case changed" in objection(old, bundle(torch.ones(3)))
    assert "the kind of file changed" in objection(old, manager.buffer)
    assert "the new file cannot be read" in objection(old, old[:100])
