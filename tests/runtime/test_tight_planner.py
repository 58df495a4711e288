import operator

import differential
import exports
import models
import pytest
import torch
from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, Verifier, greedy
from executorch.exir.passes import MemoryPlanningPass
from support import pick, report

import et_perfetto
from et_perfetto.analysis.plan.packing import Packing


def both_plans(name, planning=MemoryPlanningPass, xnnpack=False, **options):
    return [
        exports.export(name, xnnpack=xnnpack, memory_planning_pass=planning(algorithm, **options))
        for algorithm in (None, et_perfetto.tight_planner)
    ]


@pytest.mark.parametrize(
    ("name", "options", "at_most"),
    [
        ("cnn", {}, 1),
        ("vit", {}, 0.85),
        ("decoder", {}, 1),
        ("vit", {"xnnpack": True}, 1),
        ("cnn", {"planning": exports.ThreeArenas}, 1),
        ("lists", {"alignment": 64}, 1),
    ],
    ids=["cnn", "vit", "kv cache", "delegated", "three arenas", "alignment"],
)
def test_no_larger_sound_and_bit_identical(name, options, at_most):
    default, tight = both_plans(name, **options)
    before, after = exports.planned_sizes(default), exports.planned_sizes(tight)
    assert before.keys() == after.keys() and all(after[mem_id] <= at_most * before[mem_id] for mem_id in before)
    exported = tight.exported_program()
    Verifier(exported.graph_module, True, True, True, exported.graph_signature).verify_storage_reuse()
    with et_perfetto.load(tight.buffer) as trace:
        assert trace.check().passed
        assert all(offset % options.get("alignment", 16) == 0 for offset in pick(trace.report("tensors"), "offset"))
        assert set(pick(trace.report("headroom"), "padding_bytes")) == {64 if options.get("xnnpack") else 0}
    for promised in report("headroom", default.buffer):
        assert after[promised.mem_id] <= promised.tight_planner_bytes
    inputs = exports.case(name)[1]
    for expected, actual in zip(exports.run(default, inputs, 3), exports.run(tight, inputs, 3), strict=True):
        assert expected.any() and expected.numpy().tobytes() == actual.numpy().tobytes()


@pytest.mark.parametrize("name", ["cond", "loop"])
def test_control_flow_keeps_the_default_plan(name):
    default, tight = both_plans(name)
    assert default.buffer == tight.buffer


def test_an_alias_stays_inside_its_base():
    class Aliasing(MemoryPlanningPass):
        def run(self, graph_module, graph_signature=None):
            for node in graph_module.graph.nodes:
                if "logical_not" in str(node.target) and len(node.args[0].users) == 1:
                    node.meta["_share_alloc_with_arg_idx"] = 0
            return super().run(graph_module, graph_signature)

    default, tight = both_plans("vit", Aliasing)
    assert exports.planned_sizes(tight)[1] < exports.planned_sizes(default)[1]
    aliases = [spec for spec in exports.planner_specs(tight) if spec.storage_base is not None]
    assert aliases and all(spec.mem_offset == spec.storage_base.mem_offset for spec in aliases)
    assert not report("overlaps", tight.buffer)
    inputs = exports.case("vit")[1]
    assert torch.equal(exports.run(default, inputs)[0], exports.run(tight, inputs)[0])


def test_a_result_is_not_held_until_its_sibling_is_picked():
    class LateGetitems(MemoryPlanningPass):
        """The order that partitioning leaves in larger models, such as T5 and Whisper."""

        def run(self, graph_module, graph_signature=None):
            for node in graph_module.graph.find_nodes(op="call_function", target=operator.getitem):
                min(node.users).prepend(node)
            return super().run(graph_module, graph_signature)

    default, tight = both_plans("uneven_split", LateGetitems)
    # At sin: its argument, its result and the small row, but no longer the seven large rows.
    row = 32 * 4
    assert pick(report("peak_usage", default.buffer), "peak_live_bytes") == [29 * row]
    assert exports.planner_peaks(default) == {1: (29 + 7) * row}
    assert (
        pick(report("headroom", default.buffer), "tight_planner_bytes")
        == [exports.planned_sizes(tight)[1]]
        == [29 * row]
    )
    inputs = exports.case("uneven_split")[1]
    assert torch.equal(exports.run(default, inputs)[0], exports.run(tight, inputs)[0])


def test_shared_state_stays_shared():
    planning = MemoryPlanningPass(et_perfetto.tight_planner, share_mutable_buffers=True)
    exported = {name: torch.export.export(models.Accumulator(torch.sin), models.matrix()) for name in "ab"}
    manager = exports.lower(exported, memory_planning_pass=planning, emit_mutable_buffer_names=True)
    assert pick(report("state", manager), "mem_id", "offset", "shared") == [(2, 0, 1)] * 2


def mutated_input(x, y):
    wide = torch.cat([y, y], 1).sin()[:, 1:33]
    x.index_put_((torch.tensor([1]),), wide[:1])
    return torch.cat([y, wide], 1).cos()[:, 1:33] + x


def changed_intermediate(x, y):
    changed = x.sin().index_put((torch.tensor([1]),), y[:1])
    narrow = torch.cat([changed, y], 1).sin()[:, 1:33]
    return torch.cat([y, narrow], 1).cos()[:, 1:33] + narrow


@pytest.mark.parametrize("function", [mutated_input, changed_intermediate])
def test_tensors_changed_in_place_are_repacked_as_promised(function):
    inputs = (*models.matrix(), *models.matrix())
    default, tight = (
        exports.lower(
            torch.export.export(models.Function(function), differential.fresh(inputs)),
            run_reinplace_pass=True,
            memory_planning_pass=MemoryPlanningPass(algorithm),
        )
        for algorithm in (None, et_perfetto.tight_planner)
    )
    [promise] = report("headroom", default.buffer)
    assert promise.planned_bytes > promise.tight_planner_bytes == exports.planned_sizes(tight)[1]
    expected, actual = (exports.run(each, differential.fresh(inputs)) for each in (default, tight))
    assert differential.same_bits(actual, expected)


@pytest.mark.parametrize("first", [True, False])
def test_it_works_inside_a_suite(first):
    algorithms = [et_perfetto.tight_planner, greedy][:: 1 if first else -1]
    default, alone = both_plans("uneven_split")
    in_suite = exports.export(
        "uneven_split", memory_planning_pass=MemoryPlanningPass(MemoryPlanningAlgorithmSuite(algorithms))
    )
    assert in_suite.buffer == alone.buffer != default.buffer


def test_a_plan_that_does_not_verify_is_dropped_with_a_warning(monkeypatch):
    from et_perfetto.rewrite import spec_plan

    def overlapping(blocks):
        return Packing([0] * len(blocks), max(block.size for block in blocks))

    monkeypatch.setattr(spec_plan, "pack", overlapping)
    with pytest.warns(UserWarning, match="did not verify.*kept ExecuTorch's default"):
        default, tight = both_plans("cnn")
    assert tight.buffer == default.buffer


def test_headroom_promises_nothing_where_the_default_is_kept():
    with et_perfetto.load(exports.manager("cond").buffer) as trace:
        [room], [peak] = trace.report("headroom"), trace.query("SELECT * FROM et_aligned_peaks")
    assert peak.aligned_peak_bytes < room.planned_bytes == room.tight_planner_bytes
    assert "control flow" in room.note
