"""One summary: its figures against the reports and the gates, and each format against the text."""

import csv
import io
import json
import re

import pytest
from builders import single, tensor
from markdown_it import MarkdownIt
from support import DUMP, HOSTILE, PTE, ROOT, cli, pick

import et_perfetto
from et_perfetto.present.canvas import Canvas
from et_perfetto.units import format_size

EXAMPLES, SAMPLES = ROOT / "examples", ROOT / "tests/samples"
CASES = {
    "timed": [EXAMPLES],
    "delegated": [EXAMPLES / "xnnpack"],
    "language model": [EXAMPLES / "decoder"],
    "firmware": [SAMPLES / "v2-firmware.pftrace.gz"],
    "gpu": [SAMPLES / "inputs/gpu.json"],
    "profile": [SAMPLES / "v2-profile.pftrace.gz"],
    "format 1": [SAMPLES / "v1-delegate.pftrace.gz"],
}
VALUES = [tensor(0, 16), tensor(16, 16)]


@pytest.fixture(scope="module", params=CASES)
def trace(request):
    with et_perfetto.load(*CASES[request.param], reports_only=True) as opened:
        yield opened


def overview(*inputs, **options):
    with et_perfetto.load(*inputs, reports_only=True, **options) as opened:
        return opened.overview()


def test_its_totals_are_those_that_check_judges(trace):
    summary = trace.overview()
    assert isinstance(summary, et_perfetto.Summary)
    rows = {row.check: row for row in trace.check({"ram": "1TB", "flash": "1TB"})}
    for name, size, total in (
        ("ram", summary.ram.peak_bytes, summary.ram),
        ("flash", summary.flash.total_bytes, summary.flash),
    ):
        assert size == rows[name].used_bytes
        assert total.is_lower_bound == (size is not None and rows[name].status == "unknown")
        assert (total.total_bytes or 0) == sum(part.size_bytes or 0 for part in total.parts)


def test_its_buffers_are_those_of_the_table(trace):
    columns = ("buffer", "method", "mem_id", "size_bytes", "peak_live_bytes", "peak_source")
    buffers = trace.overview().buffers
    rows = trace.query("SELECT * FROM et_buffers")
    assert pick([each._asdict() for each in buffers], *columns) == pick(rows, *columns)
    assert all(max(each.detail.curve) == each.peak_live_bytes for each in buffers if each.detail)


def test_the_peak_with_loading_is_apart_from_the_total():
    model = ROOT / "tests/samples/ram/linears_fp32.pte.gz"
    ram = overview(model, target="x86-avx2").ram
    provision = dict(pick(et_perfetto.report("provision", model, target="x86-avx2"), "part", "size_bytes"))
    assert ram.peak_bytes > ram.total_bytes
    assert (ram.total_bytes, ram.peak_bytes) == (provision["ram_total"], provision["ram_load_peak"])
    assert ram.is_lower_bound is False and ram.cause is None


def test_the_largest_buffer_comes_first_with_its_lines():
    with et_perfetto.load(EXAMPLES / "xnnpack") as opened:
        workspace, arena = opened.overview().buffers
        text = opened.summary()
    assert (workspace.buffer, arena.buffer) == ("workspace", "arena")
    assert sum(each.counted_bytes for each in workspace.detail.largest) == workspace.peak_live_bytes
    assert all("classifier.py:" in each.source for each in workspace.detail.largest)
    assert text.index(workspace.title) < text.index(workspace.detail.largest[0].name) < text.index(arena.title)


def test_what_is_unknown_is_none():
    of_a_dump = overview(DUMP)
    assert (of_a_dump.ram.total_bytes, of_a_dump.ram.peak_bytes, of_a_dump.flash.total_bytes) == (None, None, None)
    assert overview(PTE).time_unit is None and of_a_dump.times[0].runs == 10
    hidden = overview(single(VALUES, [("delegate:Other", 0, 1)], arenas=[32]))
    assert hidden.ram.is_lower_bound is True and "Other" in hidden.ram.cause
    assert [part.size_bytes for part in hidden.ram.parts if part.part == "delegate_workspace"] == [None]
    assert [(each.size_bytes, each.peak_live_bytes) for each in hidden.buffers] == [(32, 32), (None, None)]
    assert hidden.partitions[0].layers is None


def test_the_peak_of_a_run_that_was_out_of_memory_is_a_lower_bound():
    with et_perfetto.load(SAMPLES / "gates/oom_fragmented.pickle") as opened:
        device = opened.overview().buffers[0]
        assert device.peak_is_lower_bound and "out of memory" in device.cause
        assert f"at least {device.peak_live_bytes:,} B" in opened.summary()


def as_read(markdown):
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    return html, re.sub("<[^>]*>", " ", html).replace("&quot;", '"').replace("&lt;", "<").replace("&gt;", ">")


def test_markdown_has_every_word_of_the_text(trace):
    words = iter(as_read(trace.summary("markdown"))[1].split())
    for word in trace.summary(width=1000).split():
        assert word in ("-", "!") or word in words, word


def leaves(value):
    if isinstance(value, tuple):
        return [leaf for item in value for leaf in leaves(item)]
    return ["" if value is None else str(int(value) if isinstance(value, bool) else value)]


def test_csv_and_json_have_every_value(trace):
    summary = trace.overview()
    rows = list(csv.DictReader(io.StringIO(trace.summary("csv"))))
    assert [row["value"].removeprefix("'") for row in rows] == leaves(summary)
    assert len(set(pick(rows, "section", "item", "position", "field"))) == len(rows)
    as_json = json.loads(trace.summary("json"))
    assert tuple(as_json)[: len(summary)] == summary._fields
    assert as_json["ram"]["total_bytes"] == summary.ram.total_bytes
    for report in ("peak_usage", "provision", "runs", "op_time", "findings"):
        assert as_json[report] == list(map(dict, trace.report(report)))


def test_the_csv_has_the_rows_that_the_manual_shows():
    [shown] = re.findall(r"```text\n(section,.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    assert set(shown.splitlines()) <= set(cli("summary", PTE, "--format", "csv").stdout.splitlines())


def test_the_page_has_the_same_totals(trace):
    summary, page = trace.overview(), trace.html()
    for name, total in (("RAM", summary.ram), ("Flash", summary.flash)):
        figure = ("at least " if total.is_lower_bound else "") + format_size(total.total_bytes or 0)
        assert (f"{name} <b>{figure}</b>" in page) == (total.total_bytes is not None)


@pytest.mark.parametrize("name", [HOSTILE, "# a", "1. a", "- a", "=1+1", "``` [a](b)\n\n*c*"])
def test_a_name_stays_text(name):
    values = [tensor(0, 16, name=name), tensor(16, 16)]
    calls = [(name, [0], 1), ("delegate:Other", 0, 1)]
    with et_perfetto.load(single(values, calls, arenas=[32], name=name)) as opened:
        markdown, cells = opened.summary("markdown"), opened.summary("csv")
    html, _ = as_read(re.split("### Findings|### Also large", markdown)[0])
    harmless = {"h3", "p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) <= harmless and "\x1b" not in markdown + cells
    assert not any(cell.startswith(("=", "- ")) for row in csv.reader(io.StringIO(cells)) for cell in row)


def test_a_narrow_curve_keeps_its_peak():
    for place in range(60):
        assert "#" in Canvas(30, unicode=False).curve([9 if at == place else 1 for at in range(60)], 15)
