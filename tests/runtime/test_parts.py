"""Tensors that lie inside a whole with no instruction, as `optimize --split` places them."""

import random
from collections import Counter

import pytest
import rewrites
import tiled_programs
import torch
from executorch.runtime import Runtime
from stored import read
from support import pick, report, verdict
from tiled_programs import ROW_BYTES, Tiled

import et_perfetto
from et_perfetto.model import accesses
from et_perfetto.verify import walk


def outputs_of(data):
    generator, method = torch.Generator().manual_seed(0), read(data).methods[0]
    inputs = [torch.randn(method.tensors[each].shape, generator=generator) for each in method.inputs]
    program = Runtime.get().load_program(data)
    return [each.numpy().tobytes() for each in program.load_method("forward").execute(inputs)]


def faults_of(data):
    method = read(data).methods[0]
    return [(fault.kind.value, fault.certain) for fault in walk.verify(method, accesses.of_method(method))]


def optimized(data, tmp_path, **options):
    rows = et_perfetto.optimize(data, output=tmp_path / "small.pte", force=True, **options)
    assert not [note for note in rows.notes if "Left alone" in note]
    return (tmp_path / "small.pte").read_bytes()


def arena_of(data):
    return read(data).methods[0].arena_sizes[1]


def filled(*ranges):
    """A whole of 8 rows whose parts are written from the same rows of the input, and which is then read."""
    built = Tiled()
    source, whole = built.input(8), built.new(8)
    for start, end in ranges:
        built.call("aten::sin", built.part(source, start, end), into=built.part(whole, start, end))
    return built, whole


def test_a_whole_and_its_parts_are_one_allocation():
    built, whole = filled((0, 3), (3, 8))
    data = built.program(built.call("aten::cos", built.part(whole, 2, 4)), built.call("aten::neg", whole))
    assert verdict(data) == "ok"
    assert sorted(pick(report("tensors", data), "first_step", "last_step", "size_bytes", "kind")) == [
        (-1, 1, 128, "input"),
        (0, 3, 128, "intermediate"),
        (2, 3, 32, "output"),
        (3, 3, 128, "output"),
    ]


@pytest.mark.parametrize(
    ("ranges", "fault"),
    [
        ([(0, 3), (4, 8)], "unwritten"),
        ([(0, 4), (3, 7)], "unwritten"),
        ([(0, 4), (3, 8)], "overwritten"),
        ([(0, 4), (4, 8), (2, 3)], "overwritten"),
    ],
)
def test_parts_must_fill_their_whole_once(ranges, fault):
    built, whole = filled(*ranges)
    assert faults_of(built.program(whole)) == [(fault, True)]
    assert verdict(built.program(whole)) == "FAIL"


@pytest.mark.parametrize(("start", "end", "faults"), [(0, 3, []), (1, 2, []), (2, 5, [("unwritten", True)])])
def test_a_part_needs_only_its_own_bytes(start, end, faults):
    built, whole = filled((0, 3), (4, 8))
    assert faults_of(built.program(built.call("aten::cos", built.part(whole, start, end)))) == faults


@pytest.mark.parametrize(("lost_rows", "faults"), [([0], []), ([0, 1], []), ([5], 1), ([0, 5], 1), ([0, 1, 7], 1)])
def test_a_part_is_lost_only_with_its_own_bytes(lost_rows, faults):
    built = Tiled()
    whole, small = built.input(8), built.input(1)
    others = [built.call("aten::sin", small, into=built.at(row, 1)) for row in lost_rows]
    data = built.program(built.call("aten::cos", built.part(whole, 4, 8)), *others)
    assert faults_of(data) == ([("overwritten", True)] if faults else [])


def test_a_part_outside_its_whole_is_refused():
    built, whole = filled((0, 4), (5, 9))
    with pytest.raises(et_perfetto.InputError, match=r"lies outside value .*Optimize the original again"):
        et_perfetto.check(built.program(whole))


def test_a_damaged_list_of_parts_gives_no_verdict():
    built, whole = filled((0, 4), (4, 8))
    data = bytearray(built.program(whole))
    data[data.index(b"an00") + 20] ^= 1
    with pytest.raises(et_perfetto.InputError, match="restructured, but its list"):
        et_perfetto.check(bytes(data))


def test_the_proof_holds_the_list_of_parts():
    built, whole = filled((0, 4), (4, 8))
    data = built.program(whole)
    ancestry = read(data).methods[0].ancestry
    first, second, *_ = ancestry.wholes
    for wrong in (
        ancestry._replace(wholes={part: each for part, each in ancestry.wholes.items() if part != first}),
        ancestry._replace(added=frozenset({1})),
        ancestry._replace(dropped=frozenset({2})),
        ancestry._replace(steps=[0, 0]),
    ):
        assert "the list of" in rewrites.objection(data, tiled_programs.with_ancestry(data, wrong))
    moved = rewrites.edited(data, offsets={second: read(data).methods[0].tensors[second].offset + ROW_BYTES})
    assert "moved within" in rewrites.objection(data, moved)


@pytest.mark.parametrize("by_layer", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_one_piece_runs_to_its_end_before_the_next(by_layer, in_place, tmp_path):
    built, rows, piece = Tiled(), 96, 4
    tensor = built.input(rows)
    for _ in range(4):
        tensor = built.region([tensor, tensor], range(0, rows + 1, piece), tiled_programs.UNARY[:3], by_layer)
    data = built.program(tensor)
    small = optimized(data, tmp_path, in_place=in_place, compare_outputs=not by_layer and in_place)
    assert arena_of(small) <= (2 * rows + (1 if in_place else 2) * piece) * ROW_BYTES
    assert outputs_of(small) == outputs_of(data)


def test_parts_that_nothing_names_move_with_their_whole(tmp_path):
    built = Tiled()
    unnamed = built.new(2)
    result = built.call("aten::cos", built.call("aten::sin", built.input(8)))
    built.part(result, 6, 8), built.part(unnamed, 1, 2)
    data = built.program(result)
    small = optimized(data, tmp_path)
    assert arena_of(small) < arena_of(data) and len(read(small).methods[0].wholes) == 2


def test_a_view_that_a_script_numbered_last_keeps_its_base(tmp_path):
    """Once its slot is reused many times, only its number can tell which of those tensors it stands for."""
    built = Tiled()
    base = built.call("aten::sin", built.input(8))
    tensor = built.call("aten::cos", built.at(*built.places[base]))
    for _ in range(200):
        tensor = built.call("aten::sin", tensor)
    data = built.program(tensor)
    data = rewrites.edited(data, values=sorted(range(len(built.places)), key=lambda value: value == 2))
    assert faults_of(data) == []
    small = optimized(data, tmp_path, in_place=False)
    assert arena_of(small) == 2 * 8 * ROW_BYTES and outputs_of(small) == outputs_of(data)


def test_repair_keeps_parts_in_their_whole(tmp_path):
    built, whole = filled((0, 4), (4, 8))
    other = built.call("aten::cos", built.inputs[0])
    data = built.program(built.call("aten::mul", whole, other))
    method = read(data).methods[0]
    broken = rewrites.edited(data, offsets={method.instructions[2].args[-1]: 9 * ROW_BYTES}, sizes={1: 1024})
    assert verdict(broken) == "FAIL"
    assert outputs_of(optimized(broken, tmp_path, repair=True)) == outputs_of(data)


def test_headroom_is_what_optimize_reaches(tmp_path):
    data = tiled_programs.random_program(3)
    [row] = report("headroom", data)
    assert row["optimized_bytes"] == arena_of(optimized(data, tmp_path)) < arena_of(data)


def test_random_programs_shrink_and_keep_their_outputs(tmp_path):
    for seed in range(30):
        data = tiled_programs.random_program(seed)
        small = optimized(data, tmp_path, stock_kernels=bool(seed % 2))
        again = optimized(small, tmp_path, stock_kernels=True)
        assert faults_of(data) == faults_of(small) == faults_of(again) == [], seed
        assert arena_of(again) <= arena_of(small) <= arena_of(data), seed
        assert outputs_of(again) == outputs_of(small) == outputs_of(data), seed


def test_a_plan_that_computes_wrongly_never_passes():
    seen = Counter()
    programs = [(data, outputs_of(data)) for data in map(tiled_programs.random_program, range(15))]
    for seed, (data, expected) in enumerate(programs * 8):
        chance = random.Random(seed)
        method = read(data).methods[0]
        # A tensor moves with its parts and its views.
        moved = method.tensors[chance.choice([each for each in method.tensors if each not in method.wholes])]
        shift = chance.randrange(0, arena_of(data) - moved.size + 1, ROW_BYTES) - moved.offset
        inside = range(moved.offset, moved.offset + moved.size)
        offsets = {index: each.offset + shift for index, each in method.tensors.items() if each.offset in inside}
        new = rewrites.edited(data, offsets=offsets)
        is_right, is_proven = outputs_of(new) == expected, rewrites.objection(data, new) is None
        assert is_right or (faults_of(new) and not is_proven), seed
        seen[is_right, is_proven] += 1
    assert seen[True, True] > 15 and seen[False, False] > 15
