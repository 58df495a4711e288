"""Dumps in the shapes that kernels, backends and runners log, and the methods that their runs are credited to."""

import base64
import json

import exports
import models
import pytest
import torch
from builders import backend_event, calling, delegated, dump, event, plan, program, tensor
from executorch.runtime import Runtime
from support import CORPUS, needs_corpus, pick, report

import et_perfetto
from et_perfetto.pipeline import assemble, conversion
from et_perfetto.pipeline.options import Options

FAULTS = CORPUS / "faults" / "runs"
LOAD = [event("Method::init", 110, 900), event("Program::load_method", 100, 910)]


def totals(*inputs, column="total"):
    return dict(pick(report("backend_events", *inputs), "name", column))


def placed(*inputs):
    with conversion.prepare(inputs, Options()) as job:
        [call] = assemble.assemble(job.sources, job.options).timeline.runs[0].backend_calls
    return call.timed()


@pytest.mark.parametrize("logged", ["llama::custom_sdpa.out", "native_call_llama::custom_sdpa.out"])
def test_a_kernel_may_log_its_operators_whole_name(logged):
    run = [event(logged, 1010, 1090, step=0), event("OPERATOR_CALL", 1000, 1100, step=0)]
    data = dump(LOAD, [*run, event("Method::execute", 990, 1110)])
    for inputs in ([data], [data, calling("llama::custom_sdpa")]):
        assert pick(report("op_time", *inputs), "operator", "kernel_time") == [("llama::custom_sdpa.out", 80)]
        assert pick(report("loads", *inputs), "name") == ["Program::load_method", "Method::init"]
    with pytest.raises(et_perfetto.InputError, match="does not match"):
        et_perfetto.load(data, calling("other::custom_sdpa"))


def test_a_kernels_own_scope_is_not_taken_for_the_kernel():
    run = [event("Packer::pack", 1010, 1090, step=0), event("OPERATOR_CALL", 1000, 1100, step=0)]
    rows = report("op_time", dump([*run, event("Method::execute", 990, 1110)]), calling("custom::op"))
    assert pick(rows, "total_time", "kernel_time") == [(100, None)]


ETHOS_U_SCOPES = [
    event("+EthosUBackend::execute()handles.input.memcpy()", 10_100, 12_100, step=0),
    event("+EthosUBackend::execute()NPU", 12_200, 19_200, step=0),
    event("EthosUBackend::execute()", 10_050, 19_900, step=0),
]


def test_ethos_us_scopes_add_up_to_their_call():
    data = dump(LOAD, delegated(*ETHOS_U_SCOPES))
    assert list(totals(data).items()) == [
        ("+EthosUBackend::execute()NPU", 7000),
        ("+EthosUBackend::execute()handles.input.memcpy()", 2000),
        ("(unexplained)", 1000),
    ]
    assert len(report("loads", data)) == 2


def test_scopes_are_kept_where_only_methods_are_profiled():
    data = dump([*ETHOS_U_SCOPES, event("Method::execute", 10_000, 20_000)])
    assert sorted(totals(data, column="self_total").values()) == [850, 2000, 7000]


def test_nested_events_are_counted_once_in_self_total():
    spans = {
        "a": (100, 300),
        "b": (300, 350),
        "inner": (100, 500),
        "c": (600, 700),
        "outer": (50, 900),
        "d": (900, 950),
    }

    def run(start):
        events = [backend_event(name, start + begins, start + ends) for name, (begins, ends) in spans.items()]
        return delegated(*events, start=start, end=start + 1000)

    data = dump(run(1000), run(5000))
    own = {"a": 400, "b": 100, "inner": 300, "c": 200, "outer": 700, "d": 100, "(unexplained)": 200}
    assert totals(data, column="self_total") == own
    assert totals(data)["outer"] == 1700


def test_an_event_of_another_step_does_not_hide_those_before_it():
    before, after = backend_event("before", 11_000, 12_000), backend_event("after", 13_000, 13_500)
    data = dump(delegated(before, backend_event("stray", 12_100, 12_300, step=1), after))
    assert totals(data).items() >= {"before": 1000, "stray": 200, "after": 500}.items()


def test_a_backends_events_during_a_load_make_no_run():
    def during_load(*arguments):
        logged = backend_event(*arguments)
        logged.profile_event.chain_index = -1
        return logged

    data = dump([during_load("VGF_INIT_TOTAL", 200, 800), during_load("size", 0, 10**6), *LOAD], delegated())
    with et_perfetto.load(data) as trace:
        assert pick(trace.report("runs"), "duration", "load_time") == [(10_020, 810)]
        assert pick(trace.report("loads"), "name", "duration")[2:] == [("VGF_INIT_TOTAL", 600)]
        assert any("left out" in note for note in trace.notes)


def steps(start, count):
    return [
        event(name, start + 100 * step + margin, start + 100 * step + 90 - margin, step=step)
        for step in range(count)
        for name, margin in (("native_call_relu.out", 2), ("OPERATOR_CALL", 1), ("Method::step", 0))
    ]


def test_stepping_makes_one_run_of_each_pass():
    data = dump([*LOAD, *steps(1000, 3), *steps(2000, 3), *steps(3000, 2)])
    with et_perfetto.load(data, calling(*["aten::relu"] * 3)) as trace:
        assert pick(trace.report("runs"), "start", "duration", "load_time", "complete") == [
            (1000, 290, 810, 1),
            (2000, 290, None, 1),
            (3000, 190, None, 0),
        ]
        assert pick(trace.report("op_time"), "calls", "kernel_time") == [(8, 8 * 86)]
        assert len(trace.report("loads")) == 2
    assert pick(report("runs", data), "duration") == [290, 290, 190]


def test_qualcomms_nodes_are_in_their_graphs_unit_and_counts_are_not_summed():
    values = {"threads (count)": 4, "RPC (us)": 9, "accelerator": 7000, "execute (us)": 8, "linear": 6, "relu": 0}
    events = [backend_event(name, 0, value) for name, value in values.items()]
    rows = report("backend_events", dump(delegated(*events), delegated(*events, start=30_000, end=40_000)))
    assert {row.name: (row.total, row.unit) for row in rows if row.events} == {
        "threads (count)": (4, "count"),
        "RPC (us)": (18, "us"),
        "accelerator": (14_000, "cycles"),
        "execute (us)": (16, "us"),
        "linear": (12, "us"),
        "relu": (0, "us"),
    }


def test_vulkans_shaders_have_kernel_names_nanoseconds_and_nodes():
    def shader(kernel, node, start, end):
        operator = {"name": "aten.clamp.default", "delegate_node_id": node, "args": [{"value": float("inf")}]}
        label = json.dumps({"operator": operator, "kernel_name": kernel, "operator_id": 1, "dispatch_id": 5})
        return backend_event(label.replace("Infinity", "inf"), start, end)

    data = dump(
        delegated(
            backend_event("ETVK_COMPUTE_GRAPH_EXECUTE", 10_100, 19_000),
            shader("clamp_float", 3, 0, 500),
            # The GPU's clock falls inside the call by chance.
            shader("clamp_float", 4, 11_000, 11_200),
            backend_event('{Blit_float, "dispatch_id": 6}', 11_200, 11_230),
            shader("image_to_nchw_float", 4, 11_230, 11_240),
        )
    )
    assert [(each.identifier, each.node_id, each.clock, amount, each.unit) for each, _, _, amount in placed(data)] == [
        ("ETVK_COMPUTE_GRAPH_EXECUTE", None, "runtime", 8900, "ns"),
        ("clamp_float", 3, "foreign", 500, "ns"),
        ("clamp_float #2", 4, "foreign", 200, "ns"),
        ("Blit_float", None, "foreign", 30, "ns"),
        ("image_to_nchw_float", None, "foreign", 10, "ns"),
    ]
    assert all(each.end - each.start == each.amount for each in placed(data))


@pytest.mark.parametrize(("backend", "unit"), [("CoreMLBackend", "ns"), ("NeutronBackend", "ticks")])
def test_the_program_tells_which_backends_have_their_own_clock(backend, unit):
    rows = report("backend_events", dump(delegated(backend_event(0, 11_000, 11_500))), calling(f"delegate:{backend}"))
    # A Neutron program is firmware, whose own clock has no known unit either.
    assert pick(rows, "total", "unit", "clock") == [(10_000, unit, "runtime"), (500, unit, "foreign")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, (10_020, "cycles")), ({"time_unit": "us"}, (10_020_000, "ns")), ({"tick_rate": "100MHz"}, (100_200, "ns"))],
)
def test_a_log_names_its_clocks_unit(options, expected):
    data = dump(delegated())
    log = b'echo "%s" | base64 -d >etdump.bin\ninspector_cli --source_time_scale cycles\n' % base64.b64encode(data)
    for inputs in ([log], [data, log]):
        with et_perfetto.load(*inputs, **options) as trace:
            assert pick(trace.report("runs"), "duration", "unit") == [expected]
            assert not trace.notes


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    """Its first run is of prefill, which looks just like the next two, of decode. The last is of neither."""
    inputs = {"prefill": (torch.ones(8, 4),), "decode": (torch.ones(1, 4),), "embed": (torch.ones(1, 4),)}
    exported = {
        name: torch.export.export(models.Function(torch.cos if name == "embed" else torch.sin), each)
        for name, each in inputs.items()
    }
    calls = [(name, inputs[name]) for name in ("prefill", "decode", "decode", "embed")]
    return *exports.record_run(exports.lower(exported, record=True), calls, tmp_path_factory.mktemp("model")), calls


def test_run_methods_labels_runs_with_any_companion(language_model):
    pte, etdump, record, calls = language_model
    names = [name for name, _ in calls]
    for others in ([pte], [record], [pte, record], []):
        rows = report("runs", etdump, *others, run_methods=names)
        assert pick(rows, "method", "first_run") == list(zip(names, [1, 1, 0, 1], strict=True))
        assert pick(report("runs", etdump, *others, run_methods=names, method="decode"), "run") == [1, 2]
        with pytest.raises(et_perfetto.InputError, match=r"--run-methods calls runs? .*3 decode, but"):
            et_perfetto.load(etdump, *others, run_methods=["prefill", "decode"])
        with pytest.raises(et_perfetto.InputError, match="4 runs, but --run-methods names 5"):
            et_perfetto.load(etdump, *others, run_methods=[*names, "embed"])


def test_runs_that_look_alike_are_never_labelled_silently(language_model):
    pte, etdump, record, _ = language_model
    for other in (pte, record):
        with pytest.raises(et_perfetto.InputError, match=r"runs 0-2 fit .* equally.*--run-methods prefill,decode"):
            et_perfetto.load(etdump, other)
        with pytest.raises(et_perfetto.InputError, match=r"'encode', which is no method. Choose from: .*decode"):
            et_perfetto.load(etdump, other, run_methods=["encode"])
    for others in ([pte], [record], []):
        with et_perfetto.load(etdump, *others, method="decode") as trace:
            assert pick(trace.report("runs"), "run") == [0, 1, 2]
            assert any("loads 3 methods" in note and "--run-methods" in note for note in trace.notes)


def test_logged_outputs_tell_methods_apart(language_model, tmp_path):
    pte, _, _, calls = language_model
    loaded = Runtime.get().load_program(pte, enable_etdump=True, debug_buffer_size=1 << 16)
    for name, inputs in calls:
        loaded.load_method(name).execute(inputs)
    etdump = tmp_path / "model.etdp"
    loaded.write_etdump_result_to_file(str(etdump), str(tmp_path / "tensors"))
    assert pick(report("runs", pte, etdump), "method") == [name for name, _ in calls]
    with pytest.raises(
        et_perfetto.InputError, match=r"calls run 0 decode, but it returned no tensor like the \[1, 4\]"
    ):
        et_perfetto.load(pte, etdump, run_methods=["decode", "decode", "decode", "embed"])


def test_a_run_of_a_constant_method_is_not_the_models_first():
    forward = plan([tensor(0, 16), tensor(16, 16)], [("delegate:Npu", 0, 1)], arenas=[32], outputs=[1])
    constant = plan([], [], arenas=[], inputs=[], name="get_max_seq_len")
    data = dump([event("Method::execute", 1000, 1010)], delegated())
    assert pick(report("runs", program(forward, constant), data), "method", "first_run") == [
        ("get_max_seq_len", 1),
        ("forward", 1),
    ]


@needs_corpus
def test_the_real_runtimes_custom_kernels_and_look_alike_methods():
    for stem, operator in (("gdr", "llama::gated_delta_rule.out"), ("sdpa", "llama::custom_sdpa.out")):
        slowest, _ = report("op_time", FAULTS / f"{stem}.pte", FAULTS / f"{stem}.etdp")
        assert slowest.operator == operator and slowest.kernel_time > 0.99 * slowest.total_time
    rows = report("runs", FAULTS / "two_methods.pte", FAULTS / "two_methods.etdp", run_methods="prefill,decode")
    assert pick(rows, "method") == ["prefill", "decode", "decode", "decode"]


@needs_corpus
@pytest.mark.parametrize(("log", "cycles"), [("ticks", 100_010), ("no_clock", 0)])
def test_the_real_logs_of_arms_runner(log, cycles):
    rows = report("backend_events", CORPUS / "mcu/kws_u55_shared.pte", CORPUS / f"mcu/kws_u55_shared.{log}.log")
    on_npu = [(row.step, row.total, row.unit) for row in rows if row.name.endswith("NPU")]
    assert on_npu == [(1, cycles, "cycles"), (5, cycles, "cycles")]
