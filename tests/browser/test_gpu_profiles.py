"""Time on a GPU, against PyTorch's own sums and against traces whose answers are plain."""

import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kineto_events import BACKWARD, allocation, call, kernel, op, python, saved, span, training_step
from support import CORPUS, HOSTILE, ROOT, needs_corpus, pick, report, trace_bytes

import et_perfetto

FLOWS = """SELECT a.name AS launcher, b.name AS work, track.name AS track
    FROM flow JOIN slice AS a ON a.id = slice_out JOIN slice AS b ON b.id = slice_in JOIN track ON track.id = b.track_id
    WHERE b.category = 'et_device_work' ORDER BY b.ts"""


def microseconds(rows, key, column="device_time"):
    return {row[key]: row[column] / 1000 for row in rows if row[column]}


@pytest.fixture(scope="module")
def step():
    with et_perfetto.load(training_step()) as trace:
        yield trace


def test_work_goes_to_its_launcher_and_waiting_is_not_slow(step):
    launched = {"AddmmBackward0": 5000, "aten::linear": 3000, "aten::to": 300, "aten::relu": 200}
    assert microseconds(step.report("device_time"), "operator") == {**launched, "(cudaGraphLaunch)": 900}
    for name in ("op_time", "slowest"):
        rows = step.report(name)
        assert microseconds(rows, "operator") == launched
        assert pick(rows, "operator") == [*launched, "aten::item"]
        assert pick(rows[-1:], "total_time", "cpu_only_time") == [(8_600_000, 20_000)]
    assert pick(step.report("devices"), "device", "streams", "launches", "busy_time") == [("cuda:0", 2, 6, 9_400_000)]
    assert sum(pick(step.report("device_time"), "copy_time")) == 400_000
    assert any("2 of the 6 kernels" in note for note in step.notes)


def test_modules_and_lines_have_their_backward_work_and_add_up(step):
    assert microseconds(step.report("source_time"), "source") == {"net.py:12": 8200, "train.py:20": 1200}
    modules = step.report("module_time")
    assert microseconds(modules, "module")["Net_0"] == 8200
    assert microseconds(modules, "module", "self_device_time") == {
        "Net_0.Linear_0": 8000,
        "Net_0": 200,
        "(unknown)": 1200,
    }


def test_kernels_are_on_their_streams_with_a_flow_from_their_launcher(step):
    assert pick(step.query(FLOWS), "launcher", "track") == [
        ("aten::to", "cuda:0 stream 20"),
        *((name, "cuda:0 stream 7") for name in ("aten::linear", "aten::relu", "AddmmBackward0")),
        *[("cudaGraphLaunch", "cuda:0 stream 7")] * 2,
    ]
    assert step.query("SELECT 1 FROM slice WHERE name = 'Stream Sync'")


def test_the_perfetto_ui_shows_the_streams_and_what_an_operator_launched(page):
    from browsers import serving

    with serving(ROOT / "tests/samples/inputs/gpu.json", "--offline", "--port", 0, "--keep-serving") as (_, url):
        page.goto(url)
        page.locator(".pf-track__title", has_text="cuda:0 stream 20").first.wait_for(state="attached")
        page.get_by_text("Query result").first.wait_for()
        page.evaluate(
            """async () => {
                const rows = await app.trace.engine.query("SELECT id FROM slice WHERE name = 'aten::linear'");
                app.trace.selection.selectSqlEvent("slice", rows.firstRow({id: 0}).id);
            }"""
        )
        page.get_by_text("sgemm_128x64_tn").first.wait_for()
        assert page.evaluate("app.trace.traceInfo.importErrors") == 0


def test_the_summary_tells_the_two_times_apart(step):
    on_device, on_cpu = step.summary().split("On the device")[1].split("On the CPU")
    assert "5.00 ms  AddmmBackward0" in on_device and "net.py:12: 8.20 ms" in on_device
    assert "aten::item" not in on_device and "20.00 us  aten::item" in on_cpu
    assert json.loads(step.summary("json"))["device_time"][0]["operator"] == "AddmmBackward0"


def test_diff_blames_the_kernel_and_not_the_wait():
    def waiting_for(time):
        return saved(op("aten::mm", 0, 20, 1), call(5, 9), kernel(25, time, 9, 1), op("aten::item", 30, time, 2))

    assert pick(et_perfetto.diff(waiting_for(1000), waiting_for(3000)), "section", "item", "change")[:2] == [
        ("device time", "cuda:0", 2_000_000),
        ("operator device time", "aten::mm", 2_000_000),
    ]


MM, ADD = op("aten::mm", 10, 10, 1), op("aten::add", 30, 10, 2)
OLD_LINKS = {"correlation": 9, "external id": 1, "device": 3, "stream": 7}


@pytest.mark.parametrize(
    ("events", "device", "operator"),
    [
        pytest.param([MM, ADD, kernel(50, 5, 9, 1)], "cuda:0", "aten::mm", id="no call"),
        pytest.param([MM, ADD, call(12, 9), kernel(50, 5, 9)], "cuda:0", "aten::mm", id="no external id"),
        pytest.param(
            [MM, ADD, call(12, 2), kernel(50, 5, 2, 2)], "cuda:0", "aten::mm", id="correlation as external id"
        ),
        pytest.param([MM, ADD, kernel(5, 5, 2, 2)], "cuda:0", "(unknown)", id="the same, launched earlier"),
        pytest.param(
            [MM, ADD, call(32, 9, tid=-5), kernel(50, 5, 9, 2)], "cuda:0", "aten::add", id="foreign thread id"
        ),
        pytest.param(
            [MM, call(12, 9, tid=BACKWARD), kernel(50, 5, 9)], "cuda:0", "(cudaLaunchKernel)", id="other thread"
        ),
        pytest.param([MM, call(12, 9), kernel(8, 5, 9, 1)], "cuda:0", "aten::mm", id="device clock behind"),
        pytest.param([MM, call(10, 9), kernel(10, 5, 9, 1)], "cuda:0", "aten::mm", id="no delay"),
        pytest.param([MM, op("aten::add", 90, 5, 1), kernel(50, 5, 9, 1)], "cuda:0", "aten::mm", id="repeated id"),
        pytest.param([call(12, 9), kernel(50, 5, 9)], "cuda:0", "(cudaLaunchKernel)", id="no operators"),
        pytest.param([MM, call(12, 9, category="cuda_driver"), kernel(50, 5, 9)], "cuda:0", "aten::mm", id="driver"),
        pytest.param([MM, call(12, 9, "hipLaunchKernel"), kernel(50, 5, 9, device=2)], "cuda:2", "aten::mm", id="ROCm"),
        pytest.param([MM, call(12, 9, category="xpu_runtime"), kernel(50, 5, 9)], "xpu:0", "aten::mm", id="XPU"),
        pytest.param(
            [
                *(MM, call(12, 9, category="mtia_runtime"), kernel(50, 5, 9, category="mtia_ccp_events")),
                kernel(20, 30, 9, name="event_wait", category="mtia_ccp_events"),
            ],
            *("mtia:0", "aten::mm"),
            id="MTIA",
        ),
        pytest.param(
            [{**MM, "cat": "Operator"}, span("Memcpy", "Memcpy HtoD", 50, 5, "stream 7", 3, OLD_LINKS)],
            *("cuda:3", "aten::mm"),
            id="2021",
        ),
        pytest.param(
            [MM, kernel(50, 5, 9, 1), kernel(49, 7, None, 1, "step", category="gpu_user_annotation")],
            *("cuda:0", "aten::mm"),
            id="annotation",
        ),
    ],
)
def test_each_kind_of_link(events, device, operator):
    rows = report("device_time", saved(*events))
    assert pick(rows, "device", "operator", "device_time") == [(device, operator, 5000)]


@settings(max_examples=15)
@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=8),
    st.lists(st.tuples(st.integers(0, 100), st.integers(0, 25), st.integers(0, 1), st.integers(0, 1)), min_size=1),
)
def test_busy_and_cpu_only_time_are_those_of_counting_moments(durations, work):
    epoch = 1_700_000_000_000_000
    operators = [op(f"aten::op{n}", epoch + 13 * n, dur, n + 1) for n, dur in enumerate(durations)]
    kernels = [kernel(epoch + ts, dur, 99, 1, device=device, stream=stream) for ts, dur, device, stream in work]
    busy = {f"cuda:{device}": set() for _, _, device, _ in work}
    for ts, dur, device, _ in work:
        busy[f"cuda:{device}"].update(range(ts, ts + dur))
    with et_perfetto.load(saved(*operators, *kernels)) as trace:
        assert {row.device: row.busy_time / 1000 for row in trace.report("devices")} == {
            device: len(moments) for device, moments in busy.items()
        }
        assert [row.cpu_only_time / 1000 for row in trace.report("instruction_time")] == [
            len(set(range(13 * n, 13 * n + dur)).difference(*busy.values())) for n, dur in enumerate(durations)
        ]


def test_without_device_work_device_time_is_unknown_and_a_note_says_so():
    with et_perfetto.load(saved(MM, allocation(12, 512, 16, 512))) as trace:
        assert pick(trace.report("op_time"), "device_time", "cpu_only_time") == [(None, None)]
        assert any("ProfilerActivity.CUDA" in note for note in trace.notes)


def test_another_tools_kernels_are_refused():
    with pytest.raises(et_perfetto.InputError, match="not PyTorch's"):
        et_perfetto.load(saved(kernel(1, 1, None)))


def test_names_stay_text_and_lines_can_be_left_out(tmp_path):
    profile = saved(python("secret.py(3): f", 0, 9), call(1, 9, HOSTILE), kernel(5, 5, 9, name=HOSTILE, stream=HOSTILE))
    with et_perfetto.load(profile) as trace:
        assert pick(trace.report("device_kernels"), "name") == [HOSTILE] and "\x1b" not in trace.summary()
        assert pick(trace.report("source_time"), "source", "device_time") == [("secret.py:3", 5000)]
    assert b"secret" not in trace_bytes(tmp_path, profile, debug_info=False)


def pytorchs_device_time(events, operators):
    """Microseconds by name, of the calls of these operators that are inside no other."""
    sums = Counter()
    for event in events:
        outer = event.cpu_parent
        while outer and outer.name not in operators:
            outer = outer.cpu_parent
        if event.name in operators and not outer:
            sums[event.name] += event.device_time_total
    return {name: pytest.approx(time) for name, time in sums.items() if time}


@pytest.mark.parametrize("flags", [{}, {"profile_memory": True, "record_shapes": True, "with_stack": True}])
def test_a_live_profile_and_its_export_give_pytorchs_figures(flags, tmp_path):
    import simulated_gpu
    import torch

    model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU(), torch.nn.Linear(8, 4))
    with simulated_gpu.plugged_in() as replay_graph, torch.profiler.profile(**flags) as profile:
        model(torch.ones(2, 8, dtype=torch.half).float()).sum().backward()
        replay_graph()
    profile.export_chrome_trace(str(tmp_path / "saved.json"))
    for event in profile.events():
        event.use_device = "cuda"
    kernels = []
    for source, first_layer in ((profile, "0"), (tmp_path / "saved.json", "Sequential_0.Linear_0")):
        with et_perfetto.load(source) as trace:
            rows = trace.report("op_time")
            assert microseconds(rows, "operator") == pytorchs_device_time(profile.events(), pick(rows, "operator"))
            assert microseconds(trace.report("device_time"), "operator")["(cudaGraphLaunch)"] == 800
            assert len(trace.query(FLOWS)) == sum(pick(trace.report("devices"), "launches"))
            if flags:
                # Its bias is copied and multiplied in, and its weight's gradient is one more product.
                assert microseconds(trace.report("module_time"), "module")[first_layer] // 1000 == 5
            kernels.append(pick(trace.report("device_kernels"), "device", "operator", "kind", "name", "device_time"))
    assert kernels[0] == kernels[1] and {device for device, *_ in kernels[0]} == {"cuda:0", "cuda:1"}


@needs_corpus
def test_a_real_trace_gives_pytorchs_figures():
    from torch.autograd.profiler_util import EventList, FunctionEvent

    path = CORPUS / "public/kineto_resnet50_2021.pt.trace.json.gz"
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    operators = {}
    for event in events:
        if event.get("cat") == "Operator":
            external_id, times = event["args"]["External id"], (event["ts"], event["ts"] + event["dur"])
            operators[external_id] = FunctionEvent(external_id, event["name"], event["tid"], *times, use_device="cuda")
    for event in events:
        if event.get("cat") in ("Kernel", "Memcpy", "Memset"):
            operators[event["args"]["external id"]].append_kernel(event["name"], 0, event["dur"])
    EventList(operators.values())._populate_cpu_children()
    rows = report("op_time", path)
    assert microseconds(rows, "operator") == pytorchs_device_time(operators.values(), pick(rows, "operator"))
    assert microseconds(rows, "operator")["aten::conv2d"] // 1000 == 127
