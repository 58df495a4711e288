"""What the real Perfetto UI shows of our traces, in Chromium."""

import json
import re
from urllib.parse import urlsplit

import pytest
from browsers import assert_loaded, serving
from kineto_events import memory, op, saved
from other_browsers import wait_for
from playwright.sync_api import expect
from support import CORPUS, DUMP, PTE, RECORD, SAMPLES, XNNPACK, cli, needs_corpus, pick, report, trace_bytes
from system_traces import recorded

import et_perfetto
from et_perfetto.present import ui_commands
from et_perfetto.query import package
from et_perfetto.units import format_duration, format_size


def offline(*inputs):
    return serving(*inputs, "--offline", "--port", 0, "--keep-serving")


def next_frame(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def ask(page, sql):
    """The first value of a query, from the UI's own engine."""
    return page.evaluate(
        "async sql => Number((await app.trace.engine.query(sql)).iter({}).get('value'))", f"SELECT ({sql}) AS value"
    )


def click(page, track, time, group=None):
    """On the first track whose name has this text, where it draws that time."""
    canvas = (
        (page.locator(f'.pf-track[ref*="{group}"]') if group else page)
        .locator(f'.pf-track[ref*="{track}"] .pf-track__canvas')
        .first
    )
    canvas.scroll_into_view_if_needed()
    next_frame(page)
    start, duration = page.evaluate(
        "(({start, duration}) => [start.toNumber(), duration])(app.trace.timeline.visibleWindow)"
    )
    box = canvas.bounding_box()
    page.mouse.click(box["x"] + box["width"] * (time - start) / duration, box["y"] + box["height"] / 2)


def assert_selected(page, *texts):
    for text in texts:
        expect(page.locator(".pf-details-shell:visible")).to_contain_text(text)


def assert_peak_at_marker(page, counter, marker_category, live_bytes):
    click(page, counter, ask(page, f"SELECT ts FROM slice WHERE category = '{marker_category}'"))
    assert_selected(page, re.compile(f"Value\\s*{live_bytes:,}"))


def zoom_onto(page, marker_category, margin):
    marker = ask(page, f"SELECT ts FROM slice WHERE category = '{marker_category}'")
    script = "times => app.trace.timeline.setViewportTime(...times.map(BigInt))"
    page.evaluate(script, [marker - margin, marker + margin])


def open_file(page, tmp_path, *inputs):
    content = trace_bytes(tmp_path, *inputs)
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Open trace file").first.click()
    chooser.value.set_files({"name": "next.pftrace", "mimeType": "application/octet-stream", "buffer": content})


def assert_flame(page, row, pattern):
    """The graph is a canvas, so this reads the tooltip at the left end of a row. The root's is 0."""

    def is_in_tooltip():
        box = page.locator(".pf-flamegraph .pf-virtual-canvas").bounding_box()
        for y in (0, box["y"] + 20 * row + 10):
            page.mouse.move(box["x"] + 20, y)
            next_frame(page)
        return re.search(pattern, " ".join(page.locator(".pf-flamegraph-tooltip-popup").all_inner_texts()))

    wait_for(is_in_tooltip)


def test_a_bare_program(page):
    outside = []
    page.on("requestfinished", lambda request: outside.append(urlsplit(request.url).hostname))
    with offline(PTE, RECORD) as (process, url):
        page.goto(url)
        assert_loaded(page, ["forward (1 us = 1 step", "RAM: 646 KiB", "Operators", "@ 128 KiB"], "524288")
        # The rest must work with no server. It ends here, since its own wait for quiet can be too short on a slow CPU.
        process.kill()
        process.wait()
        assert_peak_at_marker(page, "Arena 1: live bytes", "et_peak", 524288)
        assert_selected(page, re.compile(r"step\D*17"))
        click(page, "Operators", 18_500)
        assert_selected(page, re.compile(r"Name\s*cat\.out"), "aten::cat.out")
        click(page, "@ 128 KiB", 18_500)
        assert_selected(page, "et_tensor", "131072", "unet.py:17")
        page.fill(".pf-omnibox input", "cat.out")
        page.wait_for_function("app.trace.search.hasResults && app.trace.search.searchText == 'cat.out'")
        page.press(".pf-omnibox input", "Enter")
        assert_selected(page, re.compile(r"Name\s*cat\.out"), re.compile(r"Category\s*et_operator"))
        page.fill(".pf-omnibox input", "")
        page.click(".pf-omnibox input")
        page.keyboard.type(":")
        box = page.get_by_placeholder("select * from")
        box.fill("SELECT 'n=' || count() AS found FROM et_peak_tensors")
        # Enter runs the text as of the last frame drawn.
        next_frame(page)
        box.press("Enter")
        expect(page.locator("td", has_text="n=3")).to_be_visible()
    assert set(outside) <= {"127.0.0.1", None}


def test_a_timed_run_has_a_peak_and_arrows(page):
    with offline(PTE, DUMP, RECORD) as (_, url):
        page.goto(url)
        assert_loaded(page, ["Measured time", "Runs", "Modules", "Arena 1: highest byte used"], "606208")
        shown = page.evaluate("app.trace.timeline.visibleWindow.duration")
        assert shown < ask(page, "SELECT sum(duration) / 3 FROM et_runs")
        click(page, "@ 128 KiB", ask(page, "SELECT ts FROM slice WHERE category = 'et_run_peak'"))
        assert_selected(page, "et_run_tensor", "Following Flows", "avg_pool2d.out", "cat.out")
        # The peak's call is a thousandth of the run, so a user zooms in on it too.
        zoom_onto(page, "et_run_peak", 1e5)
        assert_peak_at_marker(page, "Arena 1: live bytes", "et_run_peak", 524288)


@pytest.mark.parametrize(
    ("source", "marker"), [(XNNPACK / "classifier.pte", "et_workspace_peak"), (XNNPACK, "et_run_workspace_peak")]
)
def test_the_whole_ram_and_a_delegates_workspace(page, source, marker):
    with offline(source) as (_, url):
        page.goto(url)
        assert_loaded(page, ["RAM: 5.79 MiB", "XNNPACK workspace: tensors"], "4014080")
        items = page.locator("tbody tr td:first-child").all_inner_texts()
        assert items[:4] == [
            "all RAM, predicted for android on arm64",
            "delegate workspace",
            "delegate tables",
            "forward: arena 1",
        ]
        assert_peak_at_marker(page, "XNNPACK workspace: live bytes", marker, 4014080)
        # The UI cuts the middle out of a name that is too long.
        heads = page.locator(".pf-track__title .pf-middle-ellipsis-left", has_text="XNNPACK")
        assert heads.evaluate_all("heads => heads.map(head => head.scrollWidth <= head.clientWidth)") == [True, True]


def test_a_workspace_tensor_and_the_flame_graphs(page):
    with offline(XNNPACK / "classifier.pte", XNNPACK / "classifier.etrecord") as (_, url):
        page.goto(url)
        assert_loaded(page, ["Modules"], "4014080")
        page.get_by_text("Current Selection").click()
        assert_flame(page, 0, "5.79 MiB")
        assert_flame(page, 6, "delegate workspace")
        peak = ask(page, "SELECT ts FROM slice WHERE category = 'et_workspace_peak'")
        click(page, "@ 3,136 KiB", peak)
        assert_selected(page, "et_workspace_tensor", "stem.0", re.compile(r"classifier.py:\d+"))
        click(page, "Heap Profile", peak, group="Workspace peak by source")
        assert_flame(page, 0, "3.83 MiB")
        assert_flame(page, 1, r"classifier.py:\d+ forward")


def overview(*inputs):
    """The opening table, made as the UI makes it. An empty cell is None."""
    with et_perfetto.load(*inputs) as trace:
        trace.processor.query(package.flatten(ui_commands.tables_sql()))
        rows = trace.processor.query(ui_commands.show_overview()["args"][0])
        return [{column: None if value == "" else value for column, value in vars(row).items()} for row in rows]


@pytest.mark.parametrize("name", ["v1-conflict.pftrace.gz", "v1-ram.pftrace.gz", "inputs/npu.pte", "inputs/carry.pte"])
def test_the_opening_table_adds_up_largest_first(name):
    rows = overview(SAMPLES / name)
    total, *parts = pick(rows, "size_bytes")
    assert [total] == [row.size_bytes for row in report("provision", SAMPLES / name) if row.part == "ram_total"]
    known = [size for size in parts if size is not None]
    assert sum(known) == total and known == sorted(known, reverse=True)
    assert pick(rows, "amount") == [None if size is None else format_size(size) for size in (total, *parts)]


def test_a_profiles_opening_table_has_its_categories():
    path = SAMPLES / "v2-profile.pftrace.gz"
    peak, *categories = pick(overview(path), "item", "size_bytes")
    reported = [row for row in report("category_peak", path) if row.peak_bytes]
    assert categories == [(f"cpu: {row.category.replace('_', ' ')}", row.bytes_at_peak) for row in reported]
    assert peak == ("cpu at its peak", sum(size for _, size in categories))


def test_a_dumps_opening_table_has_its_operators():
    reported = [(row.operator, format_duration(row.time_per_run, "ns")) for row in report("op_time", DUMP)]
    assert pick(overview(DUMP), "item", "amount") == reported


@needs_corpus
def test_a_workspaces_peak_follows_a_layer_that_took_no_time(page):
    with offline(*CORPUS.glob("xnnpack/encoder_f32.[pe]t*")) as (_, url):
        page.goto(url)
        assert_loaded(page, ["Measured time"], "74496")
        zoom_onto(page, "et_run_workspace_peak", 1e4)
        assert_peak_at_marker(page, "XNNPACK workspace: live bytes", "et_run_workspace_peak", 74496)


def test_further_files_open_with_their_own_tables_once_the_server_has_gone(page, tmp_path):
    # At its second time, the first category to change leaves a total of 1,100.
    timeline = json.dumps([[0, 10, 20], [[0, *[size] * 8] for size in (100, 400, 200)]]).encode()
    with offline(PTE) as (_, url):
        page.goto(url)
        assert_loaded(page, ["Arena 1: live bytes"], "524288")
    open_file(page, tmp_path, DUMP)
    assert_loaded(page, ["Measured time"], "in a typical run")
    open_file(page, tmp_path, timeline)
    assert_loaded(page, ["PyTorch profile"], "optimizer state")
    assert_peak_at_marker(page, "live bytes", "et_peak", 3200)

    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    # The UI has a spare worker for one more trace.
    open_file(page, tmp_path, PTE)
    assert_loaded(page, ["Arena 1: live bytes"], "524288")
    open_file(page, tmp_path, DUMP)
    expect(page.get_by_role("alert")).to_contain_text("--keep-serving")


def test_a_profile(page, tmp_path):
    (tmp_path / "profile").write_bytes(saved(op("aten::mm", 10, 5), memory(11, 4321, Addr=16)))
    with offline(tmp_path / "profile") as (_, url):
        page.goto(url)
        assert_loaded(page, ["PyTorch profile", "Thread 100 (main)", "cuda:0: live bytes"], "4321")


def test_offline_a_reload_and_another_file_keep_the_tables(page, tmp_path):
    with offline(SAMPLES / "v1-timed.pftrace.gz") as (_, url):
        page.goto(url)
        assert_loaded(page, ["Measured time"], "524288")
        page.reload()
        assert_loaded(page, ["Measured time"], "524288")
        assert ask(page, "SELECT count() FROM et_peak_tensors") == 3

        page.goto(f"http://{urlsplit(url).netloc}/")
        open_file(page, tmp_path, XNNPACK / "classifier.pte")
        assert_loaded(page, ["XNNPACK workspace: live bytes"], "4014080")
        expect(page.locator(".pf-modal-dialog")).to_have_count(0)


def test_sql_that_lacks_a_search_says_so(example):
    for name in ("headroom", "findings"):
        result = cli("report", name, "--show-sql")
        assert result.returncode == 0 and f"report {name} INPUT --show-sql" in result.stderr
        assert result.stdout.startswith(f"-- {result.stderr}")
    with et_perfetto.load(example) as fresh:
        [row] = fresh.processor.query(et_perfetto.report_sql("headroom"))
    assert row.tight_planner_bytes is None and "not searched" in row.note


def test_runs_lie_with_their_process_in_a_system_trace(page):
    with offline(*recorded("seg2")) as (_, url):
        page.goto(url)
        assert_loaded(page, ["com.example.camera", "Measured time", "Runs", "inference"], "com.example.photos")
        expect(page.locator(".pf-track__title", has_text="photo_sync")).to_have_count(0)
        assert ask(page, "SELECT count() FROM et_scheduling WHERE displaced_by IS NOT NULL") == 2
        page.get_by_text("Current Selection").click()
        assert_flame(page, 1, "RAM by module, predicted")
