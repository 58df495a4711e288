"""The proof of a rewrite, outside the arenas: no other field, weight or blob of the file may change."""

import gzip

import exports
import pytest
import torch
from builders import program
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import schema
from executorch.exir.scalar_type import ScalarType
from proof_cases import COS, DIAMOND, MUL, SIN, accepts, apart, built, exported_layers, method, objects, square
from rewrites import edited, objection, optimized, reserialized

from et_perfetto import progress
from et_perfetto.rewrite import proof


@pytest.fixture(scope="module")
def layers():
    return exported_layers()


@pytest.fixture(scope="module")
def portable(layers):
    return exports.lower(layers)


@pytest.fixture(scope="module")
def delegated(layers):
    return exports.lower(layers, xnnpack=True).buffer


def test_a_wrong_claim_of_the_order():
    swapped = edited(DIAMOND, order=[1, 0, 2])
    assert "became another instruction" in objection(DIAMOND, swapped)
    assert "each instruction once" in objection(DIAMOND, swapped, [1, 1, 2])


def test_the_original_order_is_kept_through_two_rewrites():
    data = built(apart(4), [(SIN, [0], 1), (COS, [0], 2), ("aten::exp", [0], 3)], outputs=[1, 2, 3])
    once = edited(data, order=[1, 0, 2])
    accepts(once, order=[0, 2, 1])
    forgetful = reserialized(once, lambda each: None)
    assert "original order is wrong" in objection(once, forgetful)


def first_plan(change):
    return lambda each: change(each.execution_plan[0])


def set_value(index, **fields):
    return first_plan(lambda each: vars(each.values[index].val).update(fields))


def frames(*lines):
    return [schema.FrameList([schema.Frame("model.py", line, "forward", "")]) for line in lines]


ASSORTED = built(
    [*apart(3), schema.Double(0.0), schema.TensorList([1, 2]), schema.Int(0), square(256, 8)],
    [(SIN, [0], 1), ("aten::mul.Scalar_out", [0, 3, 2, 2]), ("aten::cat", [4, 5], 6)],
)


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (set_value(4, items=[2, 1]), "another value takes the place"),
        (set_value(4, items=[1]), "the number of values"),
        (set_value(3, double_val=0.5), "value 3 changed"),
        (set_value(1, sizes=[2, 8]), "value 1 changed"),
        (set_value(1, dim_order=[1, 0]), "value 1 changed"),
        (set_value(1, scalar_type=ScalarType.INT), "value 1 changed"),
        (set_value(1, requires_grad=True), "a field of value 1"),
        (set_value(1, layout=1), "a field of value 1"),
        (set_value(1, storage_offset=4), "a field of value 1"),
        (set_value(1, extra_tensor_info=schema.ExtraTensorInfo(device_index=1)), "a field of value 1"),
        (first_plan(lambda each: each.values.append(schema.EValue(schema.Int(7)))), "a value was added"),
        (first_plan(lambda each: setattr(each, "outputs", [1])), "value 6 changed"),
        (first_plan(lambda each: setattr(each, "name", "run")), "the methods are not the same"),
        (first_plan(lambda each: setattr(each.container_meta_type, "encoded_out_str", "$")), "container metadata"),
        (first_plan(lambda each: each.operators.append(schema.Operator("unused", ""))), "the operators changed"),
        (first_plan(lambda each: setattr(each.chains[0], "inputs", [0])), "chain's inputs"),
        (first_plan(lambda each: each.non_const_buffer_sizes.append(0)), "the number of arenas"),
    ],
)
def test_nothing_else_may_change(change, phrase):
    assert objection(ASSORTED, reserialized(ASSORTED, lambda each: None)) is None
    assert phrase in objection(ASSORTED, reserialized(ASSORTED, change))


def test_a_list_must_follow_its_tensors():
    objects(ASSORTED, "does not follow its tensors", values=[0, 1, 4, 2, 3, 5, 6])


def test_stack_traces_follow_their_instructions():
    def with_stacks(data, *lines):
        return reserialized(data, first_plan(lambda each: setattr(each.chains[0], "stacktrace", frames(*lines))))

    accepts(with_stacks(DIAMOND, 1), order=[1, 0, 2])
    left_behind = edited(with_stacks(DIAMOND, 2, 1, 3), order=[1, 0, 2])
    assert "stack traces changed" in objection(with_stacks(DIAMOND, 1, 2, 3), left_behind, [1, 0, 2])


def test_only_an_unused_constant_may_be_dropped():
    values = [square(None, data_buffer_idx=1), square(None, data_buffer_idx=2), *apart(2)]
    data = built(values, [(MUL, [1, 2], 3)], inputs=[2], constants=[b"", b"a" * 64, b"b" * 64])
    accepts(data, values=[1, 2, 3])
    assert "data of value 1 in forward changed" in objection(data, reserialized(data, set_value(1, data_buffer_idx=1)))
    assert "value 1 changed" in objection(data, reserialized(data, set_value(1, data_buffer_idx=0)))
    assert "does not exist" in objection(data, reserialized(data, lambda each: each.constant_buffer.pop()))


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


def last_byte_of(data, held):
    return data.index(held) + len(held) - 1


def test_a_damaged_weight_or_blob(layers, portable, delegated):
    weight = layers.state_dict["2.weight"].detach().numpy().tobytes()
    data = portable.buffer
    assert "the data of value" in objection(data, flipped(data, last_byte_of(data, weight)))
    assert "named data" in objection(delegated, flipped(delegated, last_byte_of(delegated, weight)))
    assert "cannot be read" in objection(data, data[:-1])
    opaque = program(method(apart(2), [("delegate:Npu", 0, 1)]), blob=b"commands")
    assert "the blob of delegate 0" in objection(opaque, flipped(opaque, last_byte_of(opaque, b"commands")))


def test_damaged_initial_state():
    data = exports.export("decoder").buffer
    assert "the data of value" in objection(data, flipped(data, len(data) - 1))


def test_a_changed_compile_spec():
    data = built(apart(2), [("delegate:Npu", 0, 1)])
    spec = schema.CompileSpec("target", b"u55")
    changed = reserialized(data, first_plan(lambda each: each.delegates[0].compile_specs.append(spec)))
    assert "became another instruction" in objection(data, changed)


@pytest.mark.parametrize("option", ["segment_alignment", "constant_tensor_alignment"])
def test_data_that_is_less_aligned(layers, portable, option):
    aligned = exports.lower(layers, **{option: 4096}).buffer
    assert "no longer aligned" in objection(aligned, portable.buffer)
    assert optimized(aligned)[1] is None


def test_a_bundle_keeps_its_test_cases(portable):
    def bundle(given, expected):
        suite = MethodTestSuite("forward", [MethodTestCase((given,), (expected,))])
        return serialize_from_bundled_program_to_flatbuffer(BundledProgram(portable, [suite]))

    given, expected = torch.ones(3, 8), torch.ones(3, 12)
    data = bundle(given, expected)
    assert optimized(data)[1] is None
    assert "a tensor of a test case changed" in objection(data, bundle(given, 2 * expected))
    assert "test cases changed" in objection(data, bundle(given, expected.view(12, 3)))
    assert "the kind of file changed" in objection(data, portable.buffer)


def test_files_are_read_from_disk_or_any_stream_with_progress(portable, tmp_path):
    (tmp_path / "plain").write_bytes(portable.buffer)
    (tmp_path / "packed").write_bytes(gzip.compress(portable.buffer))
    stages = []
    token = progress.listener.set(lambda stage, done, total: stages.append(stage))
    with (tmp_path / "plain").open("rb") as plain, gzip.open(tmp_path / "packed") as packed:
        assert not proof.objections(plain, packed, {})
    progress.listener.reset(token)
    assert {"Proving", "Comparing weights"} == set(stages)
