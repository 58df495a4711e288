"""Plans that stock exports rarely make, and generated ones against a count of every byte."""

import numpy as np
from builders import plan, program, single, tensor
from executorch.exir.scalar_type import ScalarType
from hypothesis import given
from hypothesis import strategies as st
from support import pick, report

import et_perfetto
from et_perfetto.analysis.plan.packing import Block, pack

ARENA = 400


@st.composite
def plans(draw):
    """Tensor 0 is the input, and step N writes tensor N + 1. Places are random, so they often collide."""
    count = draw(st.integers(2, 30))
    places = [
        (draw(st.integers(1, 2)), draw(st.integers(0, ARENA - 100)), draw(st.integers(0, 100))) for _ in range(count)
    ]
    reads = [draw(st.lists(st.integers(0, step), max_size=3)) for step in range(count - 1)]
    return places, reads


@given(plans())
def test_sql_agrees_with_a_count_of_every_byte(generated):
    places, reads = generated
    last_step = len(reads) - 1
    lifetimes = [
        (index - 1, max([index - 1] + [s for s, r in enumerate(reads) if index in r])) for index in range(len(places))
    ]
    # A matrix product never works in place, so no two of these tensors are one allocation.
    calls = [("aten::mm", read, step + 1) for step, read in enumerate(reads)]
    data = single([tensor(offset, size, mem_id) for mem_id, offset, size in places], calls, arenas=[ARENA, ARENA])
    owners = np.zeros((3, last_step + 2, ARENA), int)
    for (mem_id, offset, size), (first, last) in zip(places, lifetimes, strict=True):
        owners[mem_id, first + 1 : last + 2, offset : offset + size] += 1
    live = (owners > 0).sum(2)

    with et_perfetto.load(data) as trace:
        for row in trace.report("live_bytes"):
            assert row.live_bytes == live[row.mem_id, row.step + 1]
            assert row.highest_byte == max(np.flatnonzero(owners[row.mem_id, row.step + 1]) + 1, default=0)
        for row in trace.report("peak_usage"):
            assert row.peak_live_bytes == live[row.mem_id].max()
            assert row.peak_step in (None, live[row.mem_id].argmax() - 1)
            for name, total in (("peak_by_kind", row.peak_live_bytes), ("slack", row.slack_bytes)):
                assert sum(part.size_bytes for part in trace.report(name) if part.mem_id == row.mem_id) == total
        assert set(pick(trace.report("overlaps"), "mem_id")) == {m for m in (1, 2) if owners[m].max() > 1}
        imported = trace.query(
            """SELECT t.mem_id, t.offset, t.size_bytes,
              s.ts / 1000 - 1 AS first, (s.ts + s.dur) / 1000 - 2 AS last, s.depth
            FROM et_tensors AS t JOIN slice AS s ON s.id = t.slice_id ORDER BY t.id"""
        )
        assert [tuple(row.values()) for row in imported] == [
            (*p, *life, 0) for p, life in zip(places, lifetimes, strict=True)
        ]
        flows = sum(len(set(read)) + 1 for read in reads)
        assert len(trace.query("SELECT * FROM flow")) == flows
        assert not trace.query("SELECT * FROM slice WHERE dur < 0")


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-1, 40), st.integers(0, 20)), max_size=150))
def test_packed_blocks_never_share_bytes(generated):
    blocks = [Block(16 * size, first, first + length) for size, first, length in generated]
    packing = pack(blocks)
    owners = np.zeros((62, packing.size), int)
    for block, offset in zip(blocks, packing.offsets, strict=True):
        assert offset % 16 == 0 and offset + block.size <= packing.size
        owners[block.first + 1 : block.last + 2, offset : offset + block.size] += 1
    assert owners.max(initial=0) <= 1


def test_the_packer_revises_orders_that_all_miss_the_bound():
    blocks = [(1, 0, 2), (5, 0, 0), (5, 0, 3), (1, 1, 1), (1, 2, 5), (5, 3, 4)]
    assert pack([Block(*block) for block in blocks]).size == 1 + 5 + 5


def test_hundreds_of_tensors_live_at_once_survive_import():
    values = [tensor(16 * index, 16) for index in range(601)]
    calls = [("aten::sin", [0], index) for index in range(1, 600)] + [("aten::cat", list(range(600)), 600)]
    with et_perfetto.load(single(values, calls, arenas=[16 * 601])) as trace:
        drawn = trace.query("SELECT (ts + dur) / 1000 AS ends FROM slice WHERE category = 'et_tensor'")
        assert pick(drawn, "ends") == [601] * 601
        assert trace.report("peak_usage")[0].peak_live_bytes == 16 * 601


def test_offsets_past_32_bits():
    three_gib = [3, 1 << 30]
    values = [tensor(index * (3 << 30), three_gib) for index in range(3)]
    data = single(values, [("aten::sin", [0], 1), ("aten::add", [0, 1], 2)], arenas=[9 << 30], outputs=[2])
    assert pick(report("tensors", data), "offset") == [0, 3 << 30, 6 << 30]
    assert report("peak_usage", data)[0].peak_live_bytes == 9 << 30


def test_a_result_on_its_dying_argument_is_one_allocation():
    data = single(
        [tensor(0, 64), tensor(64, 64), tensor(64, 64)], [("aten::sin", [0], 1), ("aten::cos", [1], 2)], arenas=[128]
    )
    assert pick(report("tensors", data), "offset", "first_step", "last_step") == [(0, -1, 0), (64, 0, 1)]
    assert not report("overlaps", data)


def test_the_slot_that_executorch_1_0_plans_for_a_write_back_is_never_live():
    """The first write-back's result, value 5, is planned on the bytes of the second one's source."""
    values = [tensor(offset, 64) for offset in (0, 64, 128, 192, 256, 256, 192)]
    calls = [("aten::add", [0, 2], 3), ("aten::add", [1, 2], 4), ("aten::copy_", [0, 3], 5), ("aten::copy_", [1, 4], 6)]
    with et_perfetto.load(single(values, calls, arenas=[320], inputs=[2])) as trace:
        assert pick(trace.report("live_bytes"), "live_bytes") == [192, 256, 320, 256, 192]
        assert trace.check().passed


def test_kernel_scratch_lives_for_one_call_even_on_a_dead_tensors_bytes():
    signed = ScalarType.CHAR
    values = [
        tensor(0, 32),
        tensor(32, 32, dtype=signed),
        tensor(0, 32),
        tensor(64, 32, dtype=signed),
        tensor(0, 32),
        tensor(32, 32, dtype=signed),
    ]
    calls = [("aten::sin", [0], 1), ("cortex_m::conv", [1, 2], 3), ("cortex_m::conv", [3, 4], 5)]
    scratch = [row for row in report("tensors", single(values, calls, arenas=[96])) if row.offset == 0]
    assert pick(scratch, "kind", "first_step", "last_step") == [("input", -1, 0), ("scratch", 1, 1), ("scratch", 2, 2)]


def delegate_with_a_view(read_again):
    """Value 3 has the bytes of value 1, and comes right before the delegate's output."""
    values = [tensor(0, 16), tensor(16, 64), tensor(80, 16), tensor(16, [8, 8]), tensor(0, 16), tensor(80, 16)]
    calls = [
        ("aten::sin", [0], 1),
        ("aten::sum", [1], 2),
        ("delegate:Npu", 2, 3, 4),
        ("aten::add", [4, *[3] * read_again], 5),
    ]
    return single(values, calls, arenas=[96], outputs=[5])


def test_a_delegates_last_argument_that_nothing_reads_again_is_a_view():
    tensors = report("tensors", delegate_with_a_view(read_again=False))
    assert [(row.first_step, row.last_step, row.note) for row in tensors if row.offset == 16] == [(0, 2, None)]


def test_one_that_is_read_again_is_flagged_as_ambiguous():
    tensors = report("tensors", delegate_with_a_view(read_again=True))
    assert [(row.first_step, bool(row.note)) for row in tensors if row.offset == 16] == [(0, False), (2, True)]


def test_state_without_inputs():
    values = [tensor(0, 16), tensor(16, 16), tensor(32, 16)]
    data = single(values, [("aten::sin", [1], 2)], arenas=[48], inputs=[], outputs=[2])
    assert pick(report("tensors", data), "kind") == ["state", "state", "output"]


def test_twenty_nine_methods_and_a_skipped_mem_id():
    plans = [
        plan([tensor(0, 16, 3), tensor(16, n, 3)], [("aten::sin", [0], 1)], arenas=[0, 0, 64], name=f"m{n}")
        for n in range(29)
    ]
    rows = report("peak_usage", program(*plans))
    assert pick(rows, "peak_live_bytes") == [size for n in range(29) for size in (0, 0, 16 + n)]
