"""Finding one's way on the page: to a distant step, a hit, a conflict, a shared buffer or a missing input."""

import json
import re

import pytest
from builders import single, tensor
from pages import NARROW, SAMPLES, canvas_texts, drag, overprinted, point, settle, show, shown_steps
from support import DUMP, PTE, RECORD
from tabs import expect

import et_perfetto
from et_perfetto.units import format_duration, format_size


@pytest.fixture(scope="module")
def long_chain():
    """`add`, `add_1` and so on. The peak is at the start, and each later tensor is larger than the one before."""
    values = [tensor(0, 8192), *(tensor(8192 + 2048 * (n % 2), 16 + n) for n in range(2000))]
    with et_perfetto.load(single(values, [("aten::add", [n], n + 1) for n in range(2000)], arenas=[12288])) as trace:
        yield trace


@pytest.fixture(scope="module")
def many_conflicts():
    """Fourteen times, a tensor lands on one that is still needed. Two quiet steps come first."""
    values = [tensor(0, 64), tensor(64, 4096), tensor(4160, 64)]
    calls = [("aten::sin", [0], 1), ("aten::sum", [1], 2)]
    for _ in range(14):
        kept = len(values)
        values += [tensor(0, 64), tensor(32, 64), tensor(4160, 64)]
        calls += [("aten::sin", [kept - 1], kept), ("aten::cos", [kept - 1], kept + 1)]
        calls.append(("aten::add", [kept, kept + 1], kept + 2))
    with et_perfetto.load(single(values, calls, arenas=[4224], outputs=[len(values) - 1])) as trace:
        yield trace


def listed_step(tab):
    return int(re.search(r"step ([\d,]+)", tab.locator(".live h3").text_content())[1].replace(",", ""))


@pytest.mark.parametrize("key", ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown", "PageDown"])
def test_keys_go_on_from_what_is_in_sight(tab, tmp_path, long_chain, key):
    show(tab, tmp_path, long_chain)
    tab.focus("canvas")
    tab.keyboard.press("ArrowUp")
    drag(tab, point(tab, 1500, 4000), point(tab, 1600, 4000))
    first, last = shown_steps(tab)
    assert first > 1400
    tab.keyboard.press(key)
    assert shown_steps(tab) == (first, last) and first < listed_step(tab) < last


def test_a_distant_step_takes_few_keys(tab, tmp_path, long_chain):
    show(tab, tmp_path, long_chain)
    tab.focus("canvas")
    for key in ("End", "PageUp"):
        tab.keyboard.press(key)
    assert listed_step(tab) == 1999 - 201
    for key in ("+", "+", *["Shift+ArrowLeft"] * 6, "ArrowLeft"):
        tab.keyboard.press(key)
    first, last = shown_steps(tab)
    assert first < listed_step(tab) < last < 1500


def test_the_focus_is_never_under_the_search_bar(tab, tmp_path, classifier):
    tab.set_viewport_size({"width": 1200, "height": 600})
    show(tab, tmp_path, classifier)
    tab.focus("#report-peak_usage summary")
    clearances = []
    while len(clearances) < 7:
        tab.keyboard.press("Shift+Tab")
        # Where a browser would leave it: on the screen, but at its very top.
        top = "document.activeElement.getBoundingClientRect().top"
        tab.evaluate(f"scrollBy(0, {top} - 5)")
        for key in ("Tab", "Shift+Tab"):
            tab.keyboard.press(key)
        settle(tab)
        if tab.evaluate("Boolean(document.activeElement.closest('.arena'))"):
            clearances.append(tab.evaluate(f"{top} - document.querySelector('nav').getBoundingClientRect().bottom"))
    assert min(clearances) >= 0


@pytest.mark.parametrize("workspace", ["shared", "separate"])
def test_the_index_agrees_with_the_ram_on_what_is_shared(page, tmp_path, workspace):
    with et_perfetto.load(SAMPLES / "ram/attention_dynamic.pte.gz", assume={"workspace": workspace}) as trace:
        show(page, tmp_path, trace)
        [counted] = (part.size_bytes for part in trace.overview().ram.parts if part.part == "delegate_workspace")
        sizes = [row.workspace_bytes for row in trace.report("workspaces") if row.workspace_bytes]
    if workspace == "separate":
        assert counted == sum(sizes)
        expect(page.locator("#index h2")).to_contain_text("None is shared, so the RAM counts them all")
        expect(page.locator("#index .sharing")).to_have_count(0)
    else:
        sharing = f"in one workspace of {format_size(counted)}, shared by {len(sizes)} delegate calls"
        expect(page.locator("#index h2")).to_contain_text("do not add up")
        expect(page.locator("#index .sharing")).to_have_text([sharing] * len(sizes))


@pytest.mark.parametrize(("arenas", "sharers"), [("shared", 2), ("separate", 0)])
def test_an_arena_that_methods_share_says_so(page, tmp_path, arenas, sharers):
    with et_perfetto.load(SAMPLES / "ram/two_methods.pte.gz", assume={"arenas": arenas}) as trace:
        show(page, tmp_path, trace)
        [counted] = (part.size_bytes for part in trace.overview().ram.parts if part.part == "arena")
        sharing = f"one arena of {format_size(counted)}, shared by 2 methods"
        assert trace.svg().count(sharing) == sharers
    for place in ("#index a", ".arena > p"):
        expect(page.locator(place, has_text=sharing)).to_have_count(sharers)


def test_the_best_hit_comes_first_and_a_step_can_still_be_listed(tab, tmp_path, long_chain):
    show(tab, tmp_path, long_chain)
    tensors = long_chain.report("tensors")
    hits = sum("add_1" in row.name for row in tensors)
    tab.fill("#search", "add_1")
    expect(tab.locator(".live h3")).to_have_text(f"Found: {hits:,} tensors")
    expect(tab.locator(".live li b").first).to_have_text("add_1")

    tab.mouse.click(*point(tab, 1500, 4000))
    step = listed_step(tab)
    live = [row.name for row in reversed(tensors) if row.first_step <= step <= row.last_step]
    assert sorted(tab.locator(".live li .hit b").all_text_contents()) == sorted(live) and abs(step - 1500) < 9
    tab.click(".to-hits")
    expect(tab.locator(".live li b").first).to_have_text("add_1")
    # A name and the size after it do not run together into another name.
    tab.fill("#search", "add_521")
    expect(tab.locator(".live li b")).to_have_text(["add_521"])


def test_enter_leads_to_the_map_with_the_best_hit(tab, tmp_path):
    values = [tensor(0, 4096, name="cache_10"), tensor(0, 64, mem_id=2, name="cache_1")]
    calls = [("aten::add_", [index], index) for index in range(2)]
    with et_perfetto.load(single(values, calls, arenas=[4096, 64], inputs=[])) as trace:
        show(tab, tmp_path, trace)
    tab.fill("#search", "cache_1")
    tab.keyboard.press("Enter")
    expect(tab.locator("#arena-2 .picked b")).to_have_text("cache_1")


def test_conflicts_are_counted_alike_and_listed_at_their_steps(tab, tmp_path, many_conflicts):
    show(tab, tmp_path, many_conflicts)
    conflicts = many_conflicts.report("overlaps")
    counted = f"{len(conflicts)} conflicts"
    assert len(conflicts) > len(many_conflicts.check().failures)
    expect(tab.locator("#check h2")).to_contain_text(f"The check fails, with {counted}")
    expect(tab.locator(".arena h2 .badge")).to_have_text(counted)
    expect(tab.locator(".live li .problem")).to_have_count(0)
    tab.mouse.click(*point(tab, conflicts[3].step, 2000))
    expect(tab.locator(".live li .problem")).to_contain_text(conflicts[3].problem)
    tab.click(".arena h2 .badge")
    expect(tab.locator(".live li .problem")).to_contain_text([row.problem for row in conflicts])


@pytest.mark.parametrize("place", [2, 10])
def test_a_row_of_the_check_leads_to_its_conflict(tab, tmp_path, many_conflicts, place):
    show(tab, tmp_path, many_conflicts)
    conflict = many_conflicts.report("overlaps")[place]
    tab.click("#check summary")
    tab.locator("#check li").nth(place).locator("a").click()
    expect(tab.locator(".picked .problem")).to_contain_text(f"at step {conflict.step}: {conflict.problem}")
    expect(tab.locator(".live li [aria-current=true]")).to_be_in_viewport(ratio=1)


def test_crosses_that_lie_on_each_other_are_counted(tab, tmp_path):
    with et_perfetto.load(SAMPLES / "inputs/cond_twice.pte") as trace:
        show(tab, tmp_path, trace)
        places = [(row.step, row.tensor_offset) for row in trace.report("overlaps")]
    texts = canvas_texts(tab)
    counts = [int(text["text"][1:]) for text in texts if text["text"].startswith("\N{MULTIPLICATION SIGN}")]
    assert counts and sorted(counts) == sorted(count for count in map(places.count, set(places)) if count > 1)
    assert not overprinted(texts)


@pytest.mark.parametrize("samples", [40, 30_000])
def test_a_profile_of_counters_gives_the_bytes_at_a_step(tab, tmp_path, samples):
    timeline = [[1000 * step, 2, 1024, 4] for step in range(1, samples)]
    with et_perfetto.load(json.dumps(timeline).encode()) as trace:
        show(tab, tmp_path, trace)
        live = {row.step: row.live_bytes for row in trace.query("SELECT step, live_bytes FROM et_live_bytes")}
    tab.focus("canvas")
    tab.keyboard.press("PageUp")
    step = listed_step(tab)
    size = ("at most " if samples > 20_000 else "") + format_size(live[step])
    expect(tab.locator(".live h3")).to_have_text(f"Live at step {step:,}: {size}")
    expect(tab.locator("#gaps")).to_contain_text("export_chrome_trace")


def test_a_phone_shows_every_cell_of_the_tables(tab, tmp_path, classifier):
    tab.set_viewport_size(NARROW)
    show(tab, tmp_path, classifier)
    tab.locator(".tables details").evaluate_all("(all) => all.forEach((each) => (each.open = true))")
    edges = tab.locator(".tables td").evaluate_all("(all) => all.map((each) => each.getBoundingClientRect().right)")
    assert max(edges) <= tab.evaluate("innerWidth") < 500
    slowest = format_duration(max(row.time_per_run for row in classifier.report("layer_time")), "ns")
    cell = tab.locator("#report-layer_time td", has_text=slowest).first
    assert cell.evaluate("(cell) => getComputedStyle(cell, '::before').content") == '"time_per_run"'


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ((PTE, DUMP, RECORD), []),
        ((PTE, DUMP), ["ETRecord"]),
        ((PTE, RECORD), ["ETDump"]),
        ((DUMP, RECORD), [".pte"]),
        ((DUMP,), [".pte", "ETRecord"]),
        ((SAMPLES / "inputs/linear.ptd",), [".pte"]),
        ((SAMPLES / "inputs/gpu.json",), []),
    ],
)
def test_the_file_that_would_fill_a_gap_is_named(page, tmp_path, inputs, named):
    with et_perfetto.load(*inputs) as trace:
        show(page, tmp_path, trace)
    expect(page.locator("#gaps p")).to_have_count(len(named))
    assert all(name in text for name, text in zip(named, page.locator("#gaps p").all_text_contents(), strict=True))
