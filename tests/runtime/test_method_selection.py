"""A method gives the same figures on a finished trace as on its inputs, or is refused."""

import json

import exports
import generate
import models
import pytest
import torch
from builders import backend_event, dump, ethos_u_blob, event, plan, program, tensor
from support import HOSTILE, PTE, assert_refused, cli, pick, trace_bytes

import et_perfetto

# Numbered afresh by each conversion, or a place in the drawing.
IDENTIFIERS = {"id", "arena_id", "tensor_id", "other_tensor_id", "instruction_id", "producer_id", "stack_id"}
IDENTIFIERS |= {"buffer_id", "call_id", "first_call_id", "first_piece_id", "slice_id", "ts"}


def shared_state(folder):
    return [exports.shared_state_manager()], ["add_sin", "add_cos", "version"]


def recorded(folder):
    functions = {"forward": torch.sin, "other": models.views}
    exported = {name: torch.export.export(models.Function(each), models.matrix()) for name, each in functions.items()}
    calls = [(name, models.matrix()) for name in ("other", "forward", "other", "forward", "other")]
    return exports.record_run(exports.lower(exported, record=True), calls, folder), list(functions)


def delegated_and_unsound(folder):
    """Backend events inside and outside their calls, and a conflict in one method only."""
    values = [tensor(0, 16), tensor(16, 16), tensor(32, 16)]
    call = ("delegate:EthosUBackend", 0, 1)
    once = plan(values, [call], arenas=[32], outputs=[1], name="once")
    twice = plan(values, [call, ("delegate:EthosUBackend", 1, 2)], arenas=[40], outputs=[2], name=HOSTILE)

    def run(start, steps):
        events = []
        for step in range(steps):
            begins = start + 10 + 100 * step
            events += [
                backend_event("inner", begins + 5, begins + 20, step),
                backend_event("NPU (cycles)", 0, 7000, step),
                event("DELEGATE_CALL", begins, begins + 50, step),
            ]
        return [*events, event("Method::execute", start, start + 500)]

    runs = dump(run(1000, 1), run(2000, 2), run(3000, 1))
    return [program(once, twice, blob=ethos_u_blob(4096)), runs], ["once", HOSTILE]


@pytest.fixture(scope="module", params=[shared_state, recorded, delegated_and_unsound])
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    inputs, methods = request.param(folder)
    return inputs, methods, et_perfetto.convert(*inputs, output=folder / "whole.pftrace")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return et_perfetto.convert(exports.shared_state_manager(), output=tmp_path_factory.mktemp("whole") / "a.pftrace")


def answers(trace):
    found = {name: list(trace.report(name)) for name in pick(et_perfetto.reports(), "name")}
    for _, kind, name, _, columns in generate.sql_objects():
        if kind != "function":
            figures = ", ".join(f't."{column}"' for column, _, _ in columns if column not in IDENTIFIERS)
            found[name] = sorted(map(repr, trace.query(f"SELECT {figures} FROM {name} AS t")))
    budgets = {"workspace": 1, "file": 1, **dict.fromkeys(pick(found["peak_usage"], "mem_id"), 1)}
    found.update(check=list(trace.check(budgets)), summary=trace.summary(), json=trace.summary("json"))
    return {**found, "html": trace.html(title="model"), "svg": trace.svg(), "notes": trace.notes}


def test_every_answer_is_that_of_the_original_inputs(case):
    inputs, methods, finished = case
    for method in methods:
        with et_perfetto.load(*inputs, method=method) as original, et_perfetto.load(finished, method=method) as trace:
            expected = answers(original)
            for name, answer in answers(trace).items():
                assert answer == expected[name], (method, name)
            assert len(et_perfetto.diff(original, trace)) == 0


def test_shown_sql_gives_the_methods_figures_on_the_whole_trace(case):
    _, methods, finished = case
    with et_perfetto.load(finished, method=methods[1]) as trace:
        for name in ("provision", "headroom", "op_time", "backend_events"):
            with et_perfetto.load(finished) as fresh:
                pasted = [vars(row) for row in fresh.processor.query(trace.report_sql(name))]
            assert pasted == [dict(row) for row in trace.report(name)]


def test_a_trace_object_keeps_its_method(whole):
    with et_perfetto.load(whole, method="add_cos") as trace:
        for options in ({}, {"method": "add_cos"}, {"arena_names": {1: "DTCM"}}):
            with et_perfetto.load(trace, **options) as again:
                assert pick(again.query("SELECT method FROM et_methods"), "method") == ["add_cos"]
        assert len(et_perfetto.diff([trace], trace)) == 0
        # The totals of RAM belong to no method.
        assert set(pick(et_perfetto.diff(whole, [trace]), "method")) == {"add_sin", None}
        with pytest.raises(et_perfetto.InputError, match=r"Choose from: add_cos\."):
            et_perfetto.load(trace, method="add_sin")


def test_a_selection_never_leaves_the_process(whole, tmp_path):
    output = tmp_path / "out.pftrace"
    with et_perfetto.load(whole, method="add_cos") as trace, et_perfetto.load(trace) as again:
        for attempt in (
            lambda: trace.save(output),
            lambda: again.save(output),
            lambda: trace.open(browser=False, port=0, timeout=0),
            lambda: et_perfetto.convert([trace], output=output),
            lambda: et_perfetto.convert(whole, method="add_cos", output=output),
        ):
            with pytest.raises(et_perfetto.InputError, match="cannot be cut out"):
                attempt()
    assert not output.exists()


def test_the_command_line(whole):
    selected = (whole, "--method", "add_cos")
    rows = json.loads(cli("report", "provision", *selected, "--format", "json").stdout)
    with et_perfetto.load(exports.shared_state_manager(), method="add_cos") as original:
        assert rows == [dict(row) for row in original.report("provision")]
    assert_refused(cli("convert", *selected, "-o", "-"), "cannot be cut out")
    assert_refused(cli("open", *selected, "--no-browser", "--port", "0", "--timeout", "0"), "cannot be cut out")
    assert_refused(cli("convert", whole, "--method", "decode", "-o", "-"), "Choose from: ", "add_sin", "version")
    assert_refused(cli("report", "provision", "--show-sql", "--method", "add_cos"), "needs the input")


def test_selecting_the_only_method_changes_nothing(tmp_path):
    data = trace_bytes(tmp_path, PTE)
    assert trace_bytes(tmp_path, data, method="forward") == data
    with et_perfetto.load(data, method="forward") as trace:
        trace.save(tmp_path / "saved")
        assert (tmp_path / "saved").read_bytes() == trace_bytes(tmp_path, trace) == data
