"""Edited programs, as ExecuTorch's deserializer and runtime see them."""

import functools
import io
import random
import struct
import tracemalloc

import builders
import exports
import models
import pytest
import random_edits
import remedies
import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program import serialize as bundles
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime, Verification
from random_edits import edits_for, reordered, unchanged
from stored import patched, read, written
from support import CORPUS, PTE, ROOT, needs_corpus

from et_perfetto import progress
from et_perfetto.decoding.flatbuffer import FlatBuffer
from et_perfetto.errors import FormatError
from et_perfetto.rewrite.files import writer
from et_perfetto.sources.executorch import slots

FIXTURES = [PTE, *sorted((ROOT / "tests" / "samples" / "inputs").glob("*.pte"))]


def dynamic():
    model = models.Function(lambda x: (x.sin().view(-1) * x.shape[0]).sum() + x.cos())
    shapes = {"inputs": ({0: torch.export.Dim("rows", min=2, max=16)},)}
    return exports.lower(torch.export.export(model, models.matrix(), dynamic_shapes=shapes))


# The program, and the inputs to run it on.
EXPORTS = {
    "cnn": lambda: (exports.manager("cnn"), exports.case("cnn")[1]),
    "lists": lambda: (exports.manager("lists"), exports.case("lists")[1]),
    "cond": lambda: (exports.manager("cond"), models.matrix()),
    "loop": lambda: (exports.manager("loop"), models.matrix()),
    "initial state": lambda: (exports.manager("decoder"), exports.case("decoder")[1]),
    "dynamic shapes": lambda: (dynamic(), (torch.randn(5, 32),)),
    "several methods": lambda: (exports.shared_state_manager(), None),
    "external weights": lambda: (exports.export("mlp", external_constants=True), None),
    "stack traces": lambda: (exports.export("mlp", emit_stacktrace=True), exports.case("mlp")[1]),
    "xnnpack": lambda: (exports.manager("mlp", xnnpack=True), exports.case("mlp")[1]),
    "inline blobs": lambda: (
        exports.export("mlp", xnnpack=True, extract_delegate_segments=False, delegate_alignment=256),
        exports.case("mlp")[1],
    ),
    "training": lambda: (remedies.trainable_weights(False), (torch.randn(1, 128),)),
}


@functools.cache
def exported(name):
    manager, inputs = EXPORTS[name]()
    return manager.buffer, inputs


def deserialized(data):
    file = deserialize_pte_binary(data)
    return file.program, file.mutable_data, file.named_data


def is_verified(data):
    """The runtime no longer takes a program without a constant segment."""
    try:
        Runtime.get().load_program(data, verification=Verification.InternalConsistency)
    except RuntimeError:
        return False
    return True


def assert_only_the_edits_differ(data, edits, load=True):
    result = written(data, edits)
    expected = deserialized(data)
    random_edits.apply(expected[0], edits)
    assert deserialized(result) == expected
    assert not load or is_verified(result) == is_verified(data)
    assert sum(part.size_bytes for part in read(result).parts) == len(result)
    assert result[8:12] == data[8:12] or b"eh00" not in (result[8:12], data[8:12])
    return result


def outputs(data, inputs):
    program = Runtime.get().load_program(data, verification=Verification.InternalConsistency)
    forward = program.load_method("forward")
    return [each.clone() for _ in range(2) for each in forward.execute(inputs) if each is not None]


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_changes_only_as_asked_and_computes_the_same(name):
    data, inputs = exported(name)
    same = assert_only_the_edits_differ(data, {method.name: unchanged(method) for method in read(data).methods})
    assert same == written(data, {}) == written(same, {})
    assert len(same) <= len(data) + 256
    for seed in range(2):
        result = assert_only_the_edits_differ(data, edits_for(data, seed))
        if inputs:
            torch.testing.assert_close(outputs(result, inputs), outputs(data, inputs), rtol=0, atol=0)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
def test_a_fixture_changes_only_as_asked(path):
    data = path.read_bytes()
    assert_only_the_edits_differ(data, edits_for(data, 0))
    # The runtime would allocate these arenas.
    assert_only_the_edits_differ(data, edits_for(data, 1, shift=5 << 32), load=False)


def described(program):
    """All that the reader finds, with data in place of where it lies."""
    found = []
    for method in program.methods:
        found += [method.name, method.lists, method.inputs, method.outputs, method.arena_sizes]
        found.append({value: repr(literal) for value, literal in method.literals.items()})
        found.append({value: tensor._replace(data_index=0) for value, tensor in method.tensors.items()})
        for each in method.instructions:
            blob = each.delegate and bytes(program.bytes_at(each.delegate.blob))
            found.append((each.operator, each.args, each.origin, blob))
    return found


@needs_corpus
def test_every_program_in_the_corpus_survives_an_edit_and_its_inverse():
    count = 0
    for path in sorted([*CORPUS.rglob("*.pte"), *CORPUS.rglob("*.bpte")]):
        data = path.read_bytes()
        try:
            program = read(data)
        except FormatError:
            assert writer.obstacle(io.BytesIO(data)), path
            continue
        assert writer.obstacle(io.BytesIO(data)) is None, path
        there, back = {}, {}
        for method, edit in zip(program.methods, edits_for(data, 0).values(), strict=True):
            values = random.Random(0).sample(range(method.value_count), method.value_count)
            there[method.name] = edit._replace(values=values)
            numbers = {old: new for new, old in enumerate(values)}
            back[method.name] = unchanged(method)._replace(
                order=sorted(range(len(edit.order)), key=edit.order.__getitem__),
                values=[numbers[old] for old in range(len(values))],
                offsets={numbers.get(value, value): method.tensors[value].offset for value in edit.offsets},
            )
        edited = written(data, there)
        for before, after in zip(program.methods, read(edited).methods, strict=True):
            assert sorted(each.offset for each in after.tensors.values() if each.mem_id) == sorted(
                each.offset + 64 for each in before.tensors.values() if each.mem_id
            )
        assert described(read(written(edited, back))) == described(program), path
        count += 1
    assert count > 50


def test_a_bundle_keeps_its_test_cases():
    manager, (model, inputs) = exports.manager("cnn"), exports.case("cnn")
    suite = MethodTestSuite("forward", [MethodTestCase(inputs, model(*inputs))] * 2)
    data = bundles.serialize_from_bundled_program_to_flatbuffer(BundledProgram(manager, [suite]))
    edits = edits_for(data, 0)
    result = written(data, edits)
    before, after = map(bundles.deserialize_from_flatbuffer_to_bundled_program, (data, result))
    assert (after.version, after.method_test_suites) == (before.version, before.method_test_suites)
    assert after.program == written(manager.buffer, edits)
    assert result.index(after.program) % 32 == 0
    assert result.index(inputs[0].numpy().tobytes()) % 16 == 0


def constant(index, size):
    tensor = builders.tensor(0, size)
    tensor.allocation_info, tensor.data_buffer_idx = None, index
    return tensor


def with_constants(name, *indexes):
    values = [builders.tensor(0, 8), *(constant(index, 1000) for index in indexes)]
    return builders.plan(values, [], arenas=[8], name=name)


CONSTANTS = [b"", *(bytes([number]) * 1000 for number in (1, 2, 3))]


def inline(*plans):
    """As ExecuTorch wrote constants in 2024."""
    from executorch.exir._serialize._flatbuffer_program import _program_to_flatbuffer

    buffers = list(map(schema.Buffer, CONSTANTS))
    program = schema.Program(0, list(plans), buffers, [], [], schema.SubsegmentOffsets(0, []))
    return _program_to_flatbuffer(program, constant_tensor_alignment=64).data


@pytest.mark.parametrize("build", [functools.partial(builders.program, constants=CONSTANTS), inline])
def test_a_constant_goes_when_no_method_has_it(build):
    data = build(with_constants("one", 1, 2, 3), with_constants("two", 3))
    one, two = map(unchanged, read(data).methods)
    edits = {"one": one._replace(values=[0, 2])}
    result = assert_only_the_edits_differ(data, edits)
    assert [each in result for each in CONSTANTS[1:]] == [False, True, True]
    assert len(result) < len(data) - 900
    assert all(result.index(each) % (64 if build is inline else 16) == 0 for each in CONSTANTS[2:])
    none = assert_only_the_edits_differ(data, {"one": one._replace(values=[0]), "two": two._replace(values=[0])})
    assert len(none) < len(data) - 2900


@pytest.mark.parametrize("alignment", [16, 128, 16384])
def test_segments_and_constants_keep_their_alignment(alignment):
    manager = exports.export("cnn", segment_alignment=alignment, constant_tensor_alignment=min(alignment, 256))
    result = written(manager.buffer, edits_for(manager.buffer, 0))
    [base] = struct.unpack_from("<Q", result, 24)
    [offsets] = FlatBuffer(result).root().child(slots.Program.CONSTANT_SEGMENT).vectors(1, "<u8")
    assert base % alignment == 0 and len(offsets) > 2
    assert all(offset % min(alignment, 256) == 0 for offset in offsets)


def test_inline_blobs_keep_their_alignment():
    data, _ = exported("inline blobs")
    [method] = read(written(data, edits_for(data, 0))).methods
    assert [each.delegate.blob.start % 256 for each in method.instructions if each.delegate] == [0, 0]


def test_named_data_keeps_its_own_alignment_when_a_constant_goes():
    from executorch.exir._serialize import _program
    from executorch.exir._serialize._named_data_store import NamedDataStore

    store = NamedDataStore()
    named = {16: b"a" * 50, 2048: b"b" * 50, 512: b"c" * 50}
    for alignment, content in named.items():
        store.add_named_data(str(alignment), content, alignment=alignment)
    buffers = list(map(schema.Buffer, CONSTANTS))
    program = schema.Program(0, [with_constants("one", 1, 2, 3)], buffers, [], [], schema.SubsegmentOffsets(0, []))
    file = _program.PTEFile(program, named_data=store.get_named_data_store_output())
    data = bytes(_program.serialize_pte_binary(file, segment_alignment=16))
    result = assert_only_the_edits_differ(data, {"one": unchanged(read(data).methods[0])._replace(values=[0, 3])})
    [base] = struct.unpack_from("<Q", result, 24)
    assert [(result.index(content) - base) % alignment for alignment, content in named.items()] == [0, 0, 0]


def test_stack_traces_move_with_their_instructions_when_some_have_none():
    plan = builders.chain_of(4)
    plan.chains[0].stacktrace = [schema.FrameList([schema.Frame("m.py", line, "f", "x")]) for line in (1, 2)]
    [chain] = deserialized(reordered(builders.program(plan), [1, 3, 0, 2]))[0].execution_plan[0].chains
    assert [[frame.lineno for frame in each.items] for each in chain.stacktrace] == [[2], [], [1]]


def test_a_free_and_a_missing_list_item_are_renumbered():
    plan = builders.chain_of(2)
    plan.values.append(schema.EValue(schema.OptionalTensorList([-1, 0, 2])))
    plan.chains[0].instructions += [schema.Instruction(schema.FreeCall(value)) for value in (0, 2)]
    data = builders.program(plan)
    assert_only_the_edits_differ(data, {"forward": unchanged(read(data).methods[0])._replace(values=[2, 1, 0, 3])})


@pytest.mark.parametrize(
    "change",
    [{"order": [0, 0]}, {"values": [0, 1]}, {"values": [0, 1, 2, 2]}, {"offsets": {9: 0}}, {"arena_sizes": {2: 8}}],
)
def test_an_edit_that_does_not_fit_writes_nothing(change):
    data, sink = builders.program(builders.chain_of(2)), io.BytesIO()
    with pytest.raises(ValueError, match=r"step|value|arena"):
        writer.write(io.BytesIO(data), {"forward": unchanged(read(data).methods[0])._replace(**change)}, sink)
    assert not sink.tell()


def with_unknown_field(data):
    """Gives the first operator the layout of its method, which has more fields."""
    plan = FlatBuffer(data).root().all_children(slots.Program.EXECUTION_PLAN)
    operator = int(plan.all_children(slots.ExecutionPlan.OPERATORS).positions[0])
    return patched(data, operator, struct.pack("<i", operator - int(plan._vtables[0])))


def with_overlapping_segments(data):
    segments = FlatBuffer(data).root().all_children(slots.Program.SEGMENTS)
    return patched(data, int(segments._locate(slots.DataSegment.OFFSET)[1][-1]), struct.pack("<Q", 0))


def test_what_would_be_lost_or_misread_is_an_obstacle():
    delegated, bare = exported("xnnpack")[0], builders.program(builders.chain_of(2))
    oversized = builders.program(with_constants("one", 1, 2), constants=[b"", bytes(16), bytes(2000)])
    obstacles = [
        ("field of Operator", with_unknown_field(bare)),
        ("header", patched(delegated, 12, struct.pack("<I", 40))),
        ("header", struct.pack("<I", struct.unpack_from("<I", bare)[0] + 16) + b"ET12eh01" + bytes(12) + bare[8:]),
        ("bytes outside its segments", delegated + b"signature"),
        ("bytes after its tables", bare + b"signature"),
        ("segments overlap", with_overlapping_segments(delegated)),
        ("constants overlap", oversized),
    ]
    for reason, data in obstacles:
        assert reason in writer.obstacle(io.BytesIO(data))
        with pytest.raises(FormatError, match=reason):
            written(data, {})
    assert written(bare + bytes(100), {}) == written(bare, {})


def test_the_shorter_header_of_older_files_stays():
    data = patched(exported("cnn")[0], 12, struct.pack("<I", 24))
    data = patched(data, 32, struct.pack("<Q", 0))
    assert assert_only_the_edits_differ(data, edits_for(data, 0))[12:16] == data[12:16]


@pytest.mark.parametrize("path", FIXTURES[1:], ids=lambda path: path.name)
def test_a_damaged_file_is_written_or_refused(path):
    whole, generator, refused = path.read_bytes(), random.Random(path.name), 0
    for _ in range(40):
        data = bytearray(whole[: generator.choice([len(whole)] * 3 + [generator.randrange(len(whole))])])
        for _ in range(generator.randint(1, 4) * bool(data)):
            data[generator.randrange(min(len(data), 4000))] = generator.choice([0, 1, 255, generator.randrange(256)])
        try:
            result = written(data, {})
        except FormatError:
            refused += 1
        else:
            assert written(result, {}) == result
    assert refused


class Counter:
    size = 0

    def write(self, data):
        self.size += len(data)


@pytest.mark.parametrize("in_segment", [True, False])
def test_weights_are_streamed(in_segment, tmp_path):
    from executorch.exir._serialize import _program

    plan = builders.plan([builders.tensor(0, 8)], [("delegate:Big", 0)], arenas=[8])
    blobs = [schema.BackendDelegateInlineData(bytes(32 << 20))]
    file = _program.PTEFile(schema.Program(0, [plan], [], blobs, [], schema.SubsegmentOffsets(0, [])))
    path = tmp_path / "big.pte"
    path.write_bytes(bytes(_program.serialize_pte_binary(file, extract_delegate_segments=in_segment)))
    sink, reports = Counter(), []
    token = progress.listener.set(lambda *report: reports.append(report))
    tracemalloc.start()
    try:
        with path.open("rb") as source:
            writer.write(source, {}, sink)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        progress.listener.reset(token)
    assert peak < 4 << 20 and sink.size > 32 << 20
    assert len(reports) > 10 and reports[-1][2] == sink.size
