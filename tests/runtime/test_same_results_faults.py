"""Faults of every kind, planted in what `optimize --split` made. The proof must object, and the runtime agrees."""

import copy
import random
import struct

import exports
import pytest
import torch
import torch.nn.functional as F
import xnnpack_models
from drafts import ALIGNMENT, Draft, float_bits, inputs_of
from executorch.exir import schema
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.exir.scalar_type import ScalarType
from result_proofs import Subject, objection
from torch import nn

import et_perfetto
from et_perfetto.rewrite import same_results

LONGEST = 160
ELSEWHERE = "is used at another place than its own"


class WideStage(nn.Module):
    def __init__(self):
        super().__init__()
        self.stage = nn.Sequential(
            nn.Conv2d(4, 8, 3, padding=1),
            nn.Conv2d(8, 64, 1),
            nn.ReLU6(),
            nn.Conv2d(64, 64, 3, padding=1, groups=64),
            nn.LeakyReLU(0.25),
            nn.Conv2d(64, 8, 1),
        )
        self.head = nn.Sequential(nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 8))

    def forward(self, image):
        features = self.stage(image)
        return self.head(F.adaptive_avg_pool2d(features, 1).flatten(1)), F.max_pool2d(features, 4)


class RunningTotal(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.linear = nn.Embedding(2000, 32), nn.Linear(32, 32, bias=False)
        self.table.weight.data = self.table.weight.data.bfloat16().float()
        self.register_buffer("total", torch.ones(4, 32))

    def forward(self, tokens):
        before = self.total.clone()
        self.total.add_(self.linear(self.table(tokens)))
        return before.sin() + self.total


def restructured(folder, data, runs):
    """With the file that `optimize` hands to the proof, before it plans the memory anew."""
    proven, prove = [], same_results.objections

    def keep(old, new):
        new.seek(0)
        proven.append(new.read())
        return prove(old, new)

    (folder / "model.pte").write_bytes(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(same_results, "objections", keep)
        et_perfetto.optimize(folder / "model.pte", output=folder / "new.pte", split=True, target="x86-avx2")
    return Subject(data, proven[-1], runs)


def delegated(folders, model, sizes, **options):
    torch.manual_seed(0)
    runs = [(torch.randn(each),) for each in sizes]
    return restructured(folders.mktemp("model"), xnnpack_models.export_model(model(), runs[0], **options), runs)


@pytest.fixture(scope="module")
def strips(tmp_path_factory):
    return delegated(tmp_path_factory, WideStage, [(1, 4, 96, 96)])


@pytest.fixture(scope="module")
def int8_strips(tmp_path_factory):
    return delegated(tmp_path_factory, WideStage, [(1, 4, 192, 192)], precision="static")


@pytest.fixture(scope="module")
def padded_strips(tmp_path_factory):
    def with_pad_node():
        model = WideStage()
        model.stage[3] = nn.Sequential(nn.ZeroPad2d(1), nn.Conv2d(64, 64, 3, groups=64))
        return model

    return delegated(tmp_path_factory, with_pad_node, [(1, 4, 96, 96)])


def attention():
    return xnnpack_models.Attention(16, 4)


@pytest.fixture(scope="module")
def heads(tmp_path_factory):
    return delegated(tmp_path_factory, attention, [(1, LONGEST, 16)])


@pytest.fixture(scope="module")
def dynamic_heads(tmp_path_factory):
    shapes = ({1: torch.export.Dim("length", min=2, max=LONGEST)},)
    return delegated(tmp_path_factory, attention, [(1, each, 16) for each in (37, LONGEST, 2)], dynamic_shapes=shapes)


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    torch.manual_seed(0)
    model, passes = RunningTotal().requires_grad_(False), [InitializedMutableBufferPass(["total"])]
    data = exports.lowered(model, torch.arange(4), passes=passes).buffer
    return restructured(tmp_path_factory.mktemp("model"), data, [(torch.arange(4),), (torch.arange(4) + 7,)])


SUBJECTS = ["strips", "int8_strips", "padded_strips", "heads", "dynamic_heads", "folded"]


@pytest.mark.parametrize("name", SUBJECTS)
def test_without_a_fault_it_is_accepted(request, name):
    def renew_blobs(draft):
        for call in draft.calls():
            draft.graph(call).graph["xnodes"][0]["debug_handle"] = 7

    subject = request.getfixturevalue(name)
    assert objection(subject.old, subject.new) is None
    subject.accepts(renew_blobs)


# Strips


def strip_calls(draft):
    calls = draft.calls_with("DepthwiseConv2d")
    assert len(calls) >= 3
    return calls


def move(draft, value, rows):
    tensor = draft[value]
    width = 4 if tensor.scalar_type == ScalarType.FLOAT else 1
    tensor.allocation_info.memory_offset_low += rows * tensor.sizes[2] * tensor.sizes[3] * width


@pytest.mark.parametrize("name", ["strips", "int8_strips"])
@pytest.mark.parametrize("rows", [-1, 1])
def test_a_halo_that_is_off_by_a_row(request, name, rows):
    subject = request.getfixturevalue(name)
    subject.catches(lambda draft: move(draft, strip_calls(draft)[1].args[0], rows), ELSEWHERE)


def test_a_missing_strip(strips):
    strips.catches(lambda draft: draft.remove(strip_calls(draft)[1]), "not all written")


def test_a_strip_that_is_computed_twice_in_place_of_another(strips):
    def edit(draft):
        top, *_, bottom = strip_calls(draft)
        bottom.delegate_index, bottom.args[0] = top.delegate_index, top.args[0]
        draft[bottom.args[-1]].sizes = draft[top.args[-1]].sizes

    strips.catches(edit, "pads where the original has pixels")


def test_a_strip_that_lands_a_row_too_low(strips):
    strips.catches(lambda draft: move(draft, strip_calls(draft)[0].args[-1], 1), "not all written")


def test_padding_on_the_wrong_side(strips):
    def edit(draft):
        [node] = draft.graph(strip_calls(draft)[0]).nodes("DepthwiseConv2d")
        node["padding_top"], node["padding_bottom"] = node["padding_bottom"], node["padding_top"]

    strips.catches(edit, "pad")


def test_padding_at_the_sides_that_moved(strips):
    def edit(draft):
        [node] = draft.graph(strip_calls(draft)[1]).nodes("DepthwiseConv2d")
        node["padding_left"], node["padding_right"] = 2, 0

    strips.catches(edit, "pad")


@pytest.mark.parametrize(("strip", "dim"), [(0, 1), (-1, 1), (1, 2)])
def test_a_pad_node_that_pads_the_wrong_side(padded_strips, strip, dim):
    def edit(draft):
        [node] = draft.graph(strip_calls(draft)[strip]).nodes("StaticConstantPad")
        before, after = node["pre_paddings"], node["post_paddings"]
        before[dim], after[dim] = (0, before[dim] + after[dim]) if before[dim] else (after[dim], 0)

    padded_strips.catches(edit, "pad")


def test_padding_in_place_of_a_halo(strips):
    def edit(draft):
        call = strip_calls(draft)[1]
        graph = draft.graph(call)
        for node in graph.nodes():
            graph.values[inputs_of(node)[0]]["dims"][1] -= 1
            if node.get("kernel_height") == 3:
                node["padding_bottom"] = 1
                break
        for each in draft.calls():
            if each.delegate_index == call.delegate_index:
                draft[each.args[0]].sizes[1] -= 1

    strips.catches(edit, "pads where the original has pixels")


def test_swapped_weights(strips):
    def edit(draft):
        first, second = (node for call in draft.calls() for node in draft.graph(call).nodes("FullyConnected"))
        first["filter_id"], second["filter_id"] = second["filter_id"], first["filter_id"]

    strips.catches(edit, "the data that node")


def test_a_bias_that_is_left_out(strips):
    strips.catches(
        lambda draft: draft.graph(strip_calls(draft)[0]).nodes("Conv2d")[0].update(bias_id=2**32 - 1), "other param"
    )


def test_a_field_that_the_reports_do_not_decode(strips):
    def edit(draft):
        draft.graph(strip_calls(draft)[0]).nodes("LeakyReLU")[0]["negative_slope"] = float_bits(0.5)

    strips.catches(edit, "other parameters")


def test_another_output_range(strips):
    def edit(draft):
        graph = draft.graph(strip_calls(draft)[-1])
        next(
            each
            for each in graph.graph["xnodes"]
            if "output_min_max" in each and not each["output_min_max"].get("output_min")
        ).pop("output_min_max")

    strips.catches(edit, "other parameters")


def test_a_changed_byte_of_named_data(strips):
    def edit(draft):
        buffers = draft.file.named_data.buffers
        buffers[0] = bytes(buffers[0][:3]) + bytes([buffers[0][3] ^ 0x80]) + bytes(buffers[0][4:])

    strips.catches(edit, "changed")


def test_stored_dims_that_are_not_those_of_the_piece(strips):
    def edit(draft):
        graph = draft.graph(strip_calls(draft)[0])
        graph.values[graph.nodes("LeakyReLU")[0]["output_id"]]["dims"][1] = 96

    strips.refuses(edit, "stores the dims")


def test_a_compile_spec_that_was_added(strips):
    strips.refuses(lambda draft: draft.plan.delegates[0].compile_specs.append(schema.CompileSpec("key", b"1")), "other")


@pytest.mark.parametrize("change", [{"zero_point": 9}, {"scale": float_bits(0.3)}])
def test_a_value_that_crosses_with_another_quantization(int8_strips, change):
    def edit(draft):
        graph = draft.graph(strip_calls(draft)[1])
        graph.quantization(graph.graph["input_ids"][0]).update(change)

    int8_strips.catches(edit, "other parameters or types")


def test_the_scales_of_another_weight(int8_strips):
    def edit(draft):
        graph = draft.graph(strip_calls(draft)[1])
        one, other = graph.nodes("DepthwiseConv2d")[0], graph.nodes("Conv2d")[-2]
        for name in ("filter_id", "bias_id"):
            graph.quantization(one[name]).update(
                graph.quantization(other[name]) | {"channel_dim": graph.quantization(one[name]).get("channel_dim", 0)}
            )

    int8_strips.catches(edit, "the data that node")


def test_an_arena_without_its_padding(strips):
    def edit(draft):
        [image] = draft.plan.inputs
        draft[image].allocation_info = draft[draft.tensor(image)].allocation_info
        draft.plan.non_const_buffer_sizes[1] -= ALIGNMENT - 16

    strips.refuses(edit, "XNNPACK reads past")


def test_a_tensor_that_is_less_aligned(heads):
    def edit(draft):
        value = draft.calls("aten::eq")[0].args[-1]
        draft.redirect(value, moved := draft.tensor(value))
        draft[moved].allocation_info.memory_offset_low += 1

    heads.refuses(edit, "not aligned")


# Attention


def score_calls(draft):
    """The first product of each piece."""
    calls = draft.calls_with("BatchMatrixMultiply")
    return [call for call in calls if call.delegate_index == calls[0].delegate_index]


@pytest.mark.parametrize("argument", [0, 1])
def test_the_queries_or_keys_of_another_piece(heads, argument):
    def edit(draft):
        first, *_, last = score_calls(draft)
        first.args[argument] = last.args[argument]

    heads.catches(edit, ELSEWHERE)


def test_a_part_at_a_wrong_offset(heads):
    def edit(draft):
        draft[score_calls(draft)[0].args[0]].allocation_info.memory_offset_low += 128

    heads.catches(edit, "in forward")


def test_a_result_on_the_bytes_of_one_that_is_still_needed(heads):
    def edit(draft):
        zeros = draft.calls("aten::full_like")[0]
        draft[zeros.args[-1]].allocation_info = draft[draft.calls("aten::where")[0].args[2]].allocation_info

    heads.catches(edit, "stands where the original has")


def test_an_output_of_a_delegate_on_its_input(heads):
    def edit(draft):
        call = score_calls(draft)[0]
        draft[call.args[-1]].allocation_info = draft[call.args[0]].allocation_info

    heads.refuses(edit, "overlaps another argument")


def test_another_operator_in_one_piece(heads):
    def edit(draft):
        draft.calls("aten::logical_not")[3].op_index = draft.kernel("aten::alias_copy.out", 0).op_index

    heads.catches(edit, "stands where the original has")


def test_a_wrong_shape_in_a_reshape(heads):
    def edit(draft):
        graph = draft.graph(draft.calls_with("BatchMatrixMultiply")[-1])
        node = graph.nodes("StaticReshape")[0]
        node["new_shape"][-2] //= 2
        node["new_shape"][0] *= 2
        graph.values[node["output_id"]]["dims"] = node["new_shape"]

    heads.catches(edit, "cannot be in a tensor")


def test_a_slice_of_the_wrong_head(dynamic_heads):
    def edit(draft):
        first, *_, last = (
            each
            for each in draft.calls("aten::slice_copy")
            if each.args[0] == draft.calls("aten::slice_copy")[0].args[0]
        )
        first.args[2:4] = last.args[2:4]

    dynamic_heads.catches(edit, ELSEWHERE)


def test_pieces_that_are_joined_in_the_wrong_order(dynamic_heads):
    dynamic_heads.catches(lambda draft: draft[draft.calls("aten::cat")[0].args[0]].items.reverse(), ELSEWHERE)


def test_a_piece_that_is_joined_twice(dynamic_heads):
    def edit(draft):
        items = draft[draft.calls("aten::cat")[0].args[0]].items
        items[1] = items[0]

    dynamic_heads.catches(edit, ELSEWHERE)


def view_in_a_piece(draft):
    first = draft.step_of(score_calls(draft)[0])
    return next(each for each in draft.calls("executorch_prim::et_view") if draft.step_of(each) > first)


def test_a_size_list_that_was_not_narrowed(dynamic_heads):
    def edit(draft):
        draft[view_in_a_piece(draft).args[1]].items[1] = draft.add(4)

    dynamic_heads.catches(edit, "cannot be in a tensor")


def test_a_size_list_with_the_bound_for_a_dynamic_size(dynamic_heads):
    def edit(draft):
        draft[view_in_a_piece(draft).args[1]].items[-1] = draft.add(LONGEST)

    dynamic_heads.catches(edit, "fixed size where the original's may vary")


def test_a_static_tensor_for_a_dynamic_piece(dynamic_heads):
    def edit(draft):
        draft[score_calls(draft)[0].args[-1]].shape_dynamism = schema.TensorShapeDynamism.STATIC

    dynamic_heads.catches(edit, "fixed size where the original's may vary")


def test_a_dynamic_tensor_with_too_low_a_bound(dynamic_heads):
    def edit(draft):
        draft[draft.calls("aten::eq")[0].args[-1]].sizes[-1] -= 1

    dynamic_heads.catches(edit, "where it needs one of")


def test_a_part_of_a_dynamic_tensor(dynamic_heads):
    """Its offset is right only at the longest length."""

    def edit(draft):
        call = next(each for each in draft.calls("aten::slice_copy") if draft[each.args[2]].int_val)
        source, result = draft[call.args[0]], draft[call.args[-1]]
        result.allocation_info = copy.copy(source.allocation_info)
        result.allocation_info.memory_offset_low += draft[call.args[2]].int_val * source.sizes[1] * source.sizes[2] * 4
        draft.remove(call)

    dynamic_heads.catches(edit, "may vary")


# Folds, tables, copies and state


def change_constant(draft, value, change):
    buffer = draft.program.constant_buffer[draft[value].data_buffer_idx]
    buffer.storage = change(bytes(buffer.storage))


def test_a_weight_that_was_not_transposed(folded):
    def transposed(data):
        return (
            torch.frombuffer(bytearray(data), dtype=torch.int32)[: 32 * 32]
            .view(32, 32)
            .t()
            .contiguous()
            .numpy()
            .tobytes()
        )

    folded.catches(
        lambda draft: change_constant(draft, draft.calls("aten::mm")[0].args[1], transposed), "not the transpose"
    )


def test_one_element_of_a_table_that_is_not_exact(folded):
    def edit(draft):
        change_constant(draft, draft.calls("aten::embedding")[0].args[0], lambda data: bytes([data[0] ^ 1]) + data[1:])

    folded.catches(edit, "not exact in bfloat16")


def test_a_table_that_is_taken_for_the_other_16_bits(folded):
    def edit(draft):
        [call] = draft.calls("aten::embedding")
        draft[call.args[0]].scalar_type = draft[call.args[-1]].scalar_type = ScalarType.HALF

    folded.catches(edit, "not exact in float16")


def test_a_dropped_copy_of_a_tensor_that_is_then_changed(folded):
    def edit(draft):
        [sine], [write] = draft.calls("aten::sin"), draft.calls("aten::copy_")
        sine.args[0] = write.args[0]
        draft.remove(write)
        draft.replace(sine, write, sine)

    folded.catches(edit, "where the original has state 0")


def test_state_that_is_not_written_back(folded):
    folded.catches(lambda draft: draft.remove(draft.calls("aten::copy_")[0]), "the state in value")


def test_other_initial_state(folded):
    def edit(draft):
        for buffer in draft.file.mutable_data[1:]:
            buffer.storage = struct.pack("<f", 2) + bytes(buffer.storage[4:])

    folded.catches(edit, "the data of value")


def test_state_that_moved(folded):
    def edit(draft):
        state = draft.calls("aten::copy_")[0].args[0]
        draft[state].allocation_info = draft[draft.tensor(state)].allocation_info

    folded.refuses(edit, "has moved")


def test_another_signature(folded):
    folded.refuses(lambda draft: draft.plan.outputs.append(draft.plan.outputs[0]), "the outputs changed")
    folded.refuses(lambda draft: setattr(draft.plan.container_meta_type, "encoded_out_str", "$"), "container metadata")


def test_a_call_that_nothing_uses_and_that_stops_the_run(folded):
    def edit(draft):
        [product] = draft.calls("aten::mm")
        rows = product.args[0]
        draft.replace(product, product, draft.kernel("aten::mm.out", rows, rows, draft.tensor(rows)))

    folded.catches(edit, "nothing uses")


# Random faults


def random_edit(draft, chance):
    """Changes one number: of a tensor, a list, a literal, a call, or a blob's node or value."""
    while True:
        call = chance.choice(draft.instructions).instr_args
        value = draft[chance.choice(call.args)]
        holders = [call.args, vars(value), getattr(value, "items", []), getattr(value, "sizes", [])]
        if getattr(value, "allocation_info", None):
            holders += [vars(value.allocation_info)] * 2
        if isinstance(call, schema.DelegateCall):
            graph = draft.graph(call)
            node, tensor = chance.choice(graph.nodes()), chance.choice(list(graph.values.values()))
            holders += [node, node, tensor, tensor.get("dims", []), node.get("new_shape", []), node.get("perm", [])]
        holder = chance.choice(holders)
        keys = [key for key in (holder if isinstance(holder, dict) else range(len(holder))) if type(holder[key]) is int]
        if keys:
            key = chance.choice(keys)
            steps = [-1536, -128, 128, 640, 1536] if key == "memory_offset_low" else [-2, -1, 1, 2]
            holder[key] = min(abs(holder[key] + chance.choice(steps)), 2**31 - 1)
            return


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_random_edit_is_refused_or_harmless(request, name):
    """A refused program can crash the runtime, so it is not run."""
    subject, chance, refused = request.getfixturevalue(name), random.Random(name), 0
    original = Draft(subject.new)
    for _ in range(12):
        draft = copy.deepcopy(original)
        random_edit(draft, chance)
        new = draft.data()
        if objection(subject.old, new):
            refused += 1
        else:
            assert subject.runs_alike(new)
    assert refused >= 6
