"""What the HTML page says, in a real browser: its verdicts, cards, findings and tables."""

import shutil
import statistics
from xml.etree import ElementTree

import pytest
from builders import plan, program, single, tensor
from pages import CLASSIFIER, NARROW, SAMPLES, gpu_profile, point, show
from support import HOSTILE, PTE, assert_refused, cli
from tabs import expect

import et_perfetto
from et_perfetto.present.paths import short_location
from et_perfetto.units import format_duration, format_size

COUNTS = {"partitions": 0, "graph_breaks": 0}
SIZES = ("ram", "flash", "file", "workspace", "fast_scratch", 1)


def test_it_opens_with_the_ram_by_part_then_flash_and_time(tab, tmp_path, classifier):
    show(tab, tmp_path, classifier, budgets={"ram": "1MiB"})
    sizes = {}
    for row in classifier.report("provision"):
        sizes[row.part] = sizes.get(row.part, 0) + (row.size_bytes or 0)
    over = format_size(sizes["ram_total"] - 2**20)
    expect(tab.locator("#ram h2")).to_have_text(
        f"RAM {format_size(sizes['ram_total'])} {over} over the budget of 1.00 MiB"
    )
    for part in ("delegate_workspace", "packed_weights", "arena"):
        expect(tab.locator("#ram tr", has_text=part.replace("_", " "))).to_contain_text(format_size(sizes[part]))
    expect(tab.locator("#flash")).to_contain_text(f"{(CLASSIFIER / 'classifier.pte').stat().st_size:,} B")
    later = sorted(row.duration for row in classifier.report("runs")[1:])
    expect(tab.locator("#time h2")).to_have_text(f"Time {format_duration(statistics.median(later), 'ns')}")
    for card in ("#check", "#ram", "#flash", "#time"):
        expect(tab.locator(card)).to_be_in_viewport(ratio=1)


def test_a_profile_opens_with_its_devices_peak_and_time(page, tmp_path):
    with et_perfetto.load(gpu_profile([0, 4])) as trace:
        show(page, tmp_path, trace, budgets={"cuda:0": "768MiB"})
    expect(page.locator("#answer h2")).to_have_text("cuda:0 1.00 GiB 256 MiB over the budget of 768 MiB")
    with et_perfetto.load(SAMPLES / "inputs/gpu.json") as trace:
        show(page, tmp_path, trace)
        operators = trace.report("device_time")
    whole = format_duration(sum(row.device_time for row in operators), "ns")
    expect(page.locator("#time h2")).to_have_text(f"GPU time {whole}")
    expect(page.locator("#time th").first).to_have_text(operators[0].operator)


def test_an_unknown_part_makes_the_ram_a_lower_bound(page, tmp_path):
    with et_perfetto.load(single([tensor(0, 16), tensor(16, 16)], [("delegate:Other", 0, 1)], arenas=[32])) as trace:
        show(page, tmp_path, trace, budgets={"ram": "1MiB"})
    for text in ("RAM at least", "cannot tell whether it fits the budget", "unknown", "A lower bound"):
        expect(page.locator("#ram")).to_contain_text(text)


@pytest.mark.parametrize(
    ("source", "budgets"),
    [
        (CLASSIFIER, {**dict.fromkeys(SIZES, 1), **COUNTS}),
        (CLASSIFIER, {**dict.fromkeys(SIZES, "1GiB"), "partitions": 1, "graph_breaks": 0}),
        (SAMPLES / "inputs/npu.pte", {"workspace": 1, "ram": "1MiB"}),
        (SAMPLES / "inputs/cond_twice.pte", {"file": "1MiB"}),
        (SAMPLES / "v1-snapshot.pftrace.gz", {2: 1}),
        (SAMPLES / "v1-delegate.pftrace.gz", {"workspace": "1MiB", "ram": "1GiB"}),
        (SAMPLES / "v1-timed.pftrace.gz", {1: "1GiB"}),
        (SAMPLES / "gates/oom_fragmented.pickle", {"cuda:0": "1GiB", "ram": 1}),
    ],
    ids=["all exceeded", "all met", "npu", "unsound", "snapshot", "early trace", "warning", "out of memory"],
)
@pytest.mark.parametrize("policy", [{}, {"allow_unknown": True, "strict": True}], ids=["default", "both options"])
def test_every_budget_has_the_verdict_of_check(page, tmp_path, source, budgets, policy):
    with et_perfetto.load(source) as trace:
        verdict, picture = trace.check(budgets, **policy), trace.svg(budgets=budgets, **policy)
        show(page, tmp_path, trace, budgets=budgets, **policy)
    on_page = [" ".join(text.split()) for text in page.locator("#check li").all_text_contents()]
    in_picture = " ".join(" ".join(ElementTree.fromstring(picture).itertext()).split())
    assert len(on_page) == len(verdict)
    for row in verdict:
        subject = f"{row.method}, {row.check}" if row.method else row.check
        detail = row.detail.strip()
        assert any(line.startswith(f"{row.status} {subject}:") and line.endswith(detail) for line in on_page)
        assert f"{row.status}, {subject}:" in in_picture and detail in in_picture
    headline = "The check " + ("passes" if verdict else "fails" if verdict.failures else "cannot tell")
    expect(page.locator("#check h2")).to_contain_text(headline)
    assert headline in in_picture


def test_a_budget_with_nothing_to_measure_never_passes():
    with et_perfetto.load(gpu_profile([0])) as trace:
        for write in (trace.html, trace.svg):
            text = write(budgets={"file": 1, "workspace": 1, "cuda:0": "2GiB"})
            for phrase in (
                "The check cannot tell",
                "The file budget has nothing",
                "The workspace budget has",
                "1.00 GiB to spare",
            ):
                assert phrase in text


def test_an_exceeded_budget_of_the_last_arena_is_on_the_first_screen(tab, tmp_path):
    values = [tensor(0, 4096 >> index, mem_id=index + 1) for index in range(7)]
    calls = [("aten::sin", [index], index + 1) for index in range(6)]
    tab.set_viewport_size(NARROW)
    with et_perfetto.load(single(values, calls, arenas=[4096 >> index for index in range(7)])) as trace:
        show(tab, tmp_path, trace, budgets={**dict.fromkeys(range(1, 7), 4096), 7: 60})
    first = tab.locator("#check li").first
    expect(first).to_contain_text("FAIL forward, arena 7")
    expect(first).to_be_in_viewport(ratio=1)
    first.locator("a").click()
    expect(tab.locator(".arena h2", has_text="4 B over the budget of 60 B")).to_be_in_viewport(ratio=1)


def test_every_finding_is_given(tab, tmp_path):
    values = [tensor(0, 4096), tensor(16384, 4096)]
    methods = [plan(values, [("aten::sin", [0], 1)], arenas=[20480], outputs=[1], name=f"m{n}") for n in range(8)]
    with et_perfetto.load(program(*methods)) as trace:
        show(tab, tmp_path, trace)
        findings = [row.finding for row in trace.report("findings")]
    assert len(findings) > 6
    tab.click("#findings summary")
    expect(tab.locator("#findings li")).to_contain_text(findings)
    expect(tab.locator("#findings li").last).to_be_visible()


def test_layers_have_tables_with_readable_times(page, tmp_path, classifier):
    show(page, tmp_path, classifier)
    layers = classifier.report("layers")
    expect(page.locator("#report-layers tbody tr")).to_contain_text([row.output_shape for row in layers])
    slowest = max(row.time_per_run for row in classifier.report("layer_time"))
    expect(page.locator("#report-layer_time tbody tr").first).to_contain_text(format_duration(slowest, "ns"))


def test_graph_breaks_and_the_peak_by_source_have_tables(page, tmp_path, example):
    show(page, tmp_path, example)
    expect(page.locator("#report-peak_by_source tbody tr").first).to_contain_text("unet.py:28")
    calls = [("delegate:Other", 0, 1), ("aten::erf", [1], 2), ("delegate:Other", 2, 3)]
    with et_perfetto.load(single([tensor(16 * n, 16) for n in range(4)], calls, arenas=[64], outputs=[3])) as trace:
        show(page, tmp_path, trace)
    expect(page.locator("#report-graph_breaks td", has_text="aten::erf")).to_be_visible()


def test_no_row_is_out_of_reach(page, tmp_path):
    count = 1200
    values = [tensor(16 * index, 16) for index in range(count)]
    everything = {"arenas": [16 * count], "inputs": range(count), "outputs": range(count)}
    with et_perfetto.load(single(values, [("aten::sin", [0], 1)] * 2, **everything)) as trace:
        show(page, tmp_path, trace)
    expect(page.locator("#report-long_lived")).to_contain_text("et-perfetto report long_lived")
    while page.locator(".show-more").count():
        page.click(".show-more")
    expect(page.locator(".live li")).to_have_count(count)

    values = [tensor(16 * index, 16, name=f"cache_{index}") for index in range(count)]
    calls = [("aten::add_", [index], index) for index in range(count)]
    with et_perfetto.load(single(values, calls, arenas=[16 * count], inputs=[])) as trace:
        show(page, tmp_path, trace)
        provision = trace.report("provision")
    assert len(provision) > count
    expect(page.locator("#report-provision tbody tr")).to_have_count(len(provision))


@pytest.mark.parametrize(
    ("source", "short"),
    [
        ("/v/lib/python3.11/site-packages/transformers/models/bert/x.py:6", "transformers/models/bert/x.py:6"),
        ("C:\\v\\Lib\\site-packages\\timm\\x.py:6", "timm/x.py:6"),
        ("/usr/lib/python3/dist-packages/torch/x.py:6", "torch/x.py:6"),
        ("/usr/lib/python3.12/contextlib.py:6", "contextlib.py:6"),
        ("/home/a/project/nets/x.py:6", "x.py:6"),
        ("examples/unet.py:6", "examples/unet.py:6"),
    ],
)
def test_paths_are_short(source, short):
    assert short_location(source) == short


def test_a_model_called_model_is_titled_by_its_folder(tmp_path):
    (tmp_path / "resnet").mkdir()
    with et_perfetto.load(shutil.copy(PTE, tmp_path / "resnet/model.pte")) as trace:
        assert "<h1>resnet/model</h1>" in trace.html()


def test_a_name_of_another_format_is_refused(tmp_path, example):
    assert_refused(cli("html", PTE, "-o", tmp_path / "x.png"), "x.png", ".svg")
    for write, name in ((example.html, "x.svg"), (example.html, "x.PDF"), (example.svg, "x.jpg")):
        with pytest.raises(et_perfetto.InputError, match=name):
            write(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(23, 26, 31)")])
def test_light_and_dark(page, tmp_path, example, scheme, paper):
    page.emulate_media(color_scheme=scheme)
    show(page, tmp_path, example)
    expect(page.locator(".arena")).to_have_css("background-color", paper)


def test_nothing_is_wider_than_a_phone(tab, tmp_path, classifier):
    tab.set_viewport_size(NARROW)
    show(tab, tmp_path, classifier, budgets={"ram": 1, "workspace": 1})
    tab.fill("#search", "float32")
    assert tab.evaluate("document.documentElement.scrollWidth") <= tab.evaluate("innerWidth") < 500


def test_names_are_shown_as_text(tab, tmp_path):
    values = [tensor(0, 64, name=f"{HOSTILE}.buffer"), tensor(64, 16), tensor(80, 16)]
    with et_perfetto.load(single(values, [(HOSTILE, [0, 1], 2)], arenas=[96], inputs=[1], name=HOSTILE)) as trace:
        show(tab, tmp_path, trace, title=HOSTILE, budgets={1: 1})
    tab.select_option("#colour", "module")
    tab.fill("#search", "buffer")
    tab.mouse.click(*point(tab, 0, 30))
    tab.mouse.move(*point(tab, 0, 31))
    for selector in ("h1", "#check", "#hits", ".arena h2", ".live ol", ".picked", "#tooltip", ".legend", ".tables"):
        expect(tab.locator(selector).first).to_contain_text("</script><img src=x onerror=alert(1)>")
    expect(tab.locator("img")).to_have_count(0)
