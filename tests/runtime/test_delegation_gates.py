"""Budgets of partitions and graph breaks, and diffs between two forms of one network."""

import json

import dump_times
import exports
import pytest
from support import PTE, assert_refused, cli, pick

import et_perfetto


def counted(model, budgets):
    with et_perfetto.load(model, reports_only=True) as trace:
        return [row for row in trace.check(budgets) if row.budget_count is not None]


def test_partitions_and_breaks_are_held_to_counts():
    model = exports.manager("mlp", xnnpack=True)
    assert len(model.executorch_program.execution_plan[0].delegates) == 2
    rows = counted(model, {"partitions": 2, "graph_breaks": "0"})
    assert pick(rows, "status", "check", "method", "used_count", "budget_count", "used_bytes") == [
        ("ok", "partitions", "forward", 2, 2, None),
        ("FAIL", "graph breaks", "forward", 1, 0, None),
    ]
    assert "aten::cumsum.out" in rows[1].detail


def test_the_command_line_reads_and_prints_counts(tmp_path):
    exports.manager("mlp", xnnpack=True).save(str(path := tmp_path / "mlp.pte"))
    result = cli("check", path, "--budget", "partitions=1", "--format", "json")
    assert result.returncode == 1 and " B" not in result.stderr
    assert json.loads(result.stdout)[-1]["detail"].startswith(
        "2 partitions, with 1 allowed. The graph breaks at aten::"
    )
    assert_refused(cli("check", path, "--budget", "partitions=1KiB"), "not a count")


@pytest.mark.parametrize("count", [-1, 1.5, True, None, "2B"])
def test_only_a_count_will_do(count):
    with pytest.raises(et_perfetto.InputError, match="not a count"):
        counted(PTE, {"graph_breaks": count})


def test_a_program_with_no_delegate_does_not_pass_as_fully_delegated():
    rows = counted(PTE, {"partitions": 1, "graph_breaks": 0})
    assert pick(rows, "status") == ["FAIL", "FAIL"] and "Nothing is delegated" in rows[0].detail
    assert pick(counted(PTE, {"partitions": 0}), "status") == ["ok"]


def test_modules_line_up_between_a_delegated_network_and_a_portable_one(tmp_path):
    calls = [("forward", exports.case("mlp")[1])] * 3
    portable = dump_times.record_run(exports.manager("mlp"), calls, tmp_path / "portable")
    delegated = dump_times.record_run(exports.manager("mlp", xnnpack=True), calls, tmp_path / "delegated")
    rows = et_perfetto.diff(portable, delegated)
    times = {row.item: row for row in rows if row.section == "module time"}
    assert all(times[module].old and times[module].new for module in ("first", "second"))
    sections = pick(rows, "section")
    assert sections.index("run time") < sections.index("ram part") < sections.index("module time")
    with et_perfetto.load(delegated) as trace:
        figures = dict(pick(trace.query("SELECT * FROM et_figures WHERE section = 'module memory'"), "item", "value"))
    batch = len(calls[0][1][0])
    assert (figures["first"], figures["second"]) == (batch * 96 * 4, batch * 16 * 4)
