"""The page's memory maps in a real browser, with a mouse, a keyboard and a finger."""

import random
import re

import pytest
from builders import single, tensor
from pages import (
    CLASSIFIER,
    GIB,
    NARROW,
    SAMPLES,
    canvas_texts,
    contrast,
    drag,
    gpu_profile,
    overprinted,
    pixel,
    point,
    settle,
    show,
    shown_steps,
)
from tabs import expect

import et_perfetto
from et_perfetto.units import format_size


@pytest.fixture(scope="module")
def many_arenas():
    """Arenas 1 to 6, largest first, each with one tensor. The page folds the last two away."""
    sizes = [4096 >> index for index in range(6)]
    values = [tensor(0, size, mem_id=index + 1) for index, size in enumerate(sizes)]
    with et_perfetto.load(single(values, [("aten::sin", [n], n + 1) for n in range(5)], arenas=sizes)) as trace:
        yield trace


@pytest.fixture
def phone(browser):
    context = browser.new_context(viewport=NARROW, has_touch=True, is_mobile=True)
    yield context.new_page()
    context.close()


def rgb(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def test_it_opens_on_the_peak_and_its_cause(tab, tmp_path, example):
    show(tab, tmp_path, example, budgets={1: "560KiB"})
    expect(tab.locator(".arena h2")).to_contain_text("peak 512 KiB of 592 KiB planned 32.0 KiB over the budget")
    expect(tab.locator(".live li b")).to_have_text([row.name for row in example.report("peak_tensors")])


def test_tensors_are_drawn_at_their_addresses_in_the_legends_colours(tab, tmp_path, example):
    show(tab, tmp_path, example)
    swatch = tab.locator(".legend > span", has_text="intermediate").locator(".swatch")
    colour = rgb(swatch.evaluate("(swatch) => getComputedStyle(swatch).backgroundColor"))
    for row in example.report("tensors"):
        if row.kind == "intermediate" and row.size_bytes >= 128 * 1024:
            assert pixel(tab, row.first_step, row.offset + 9999) == [*colour, 255]
    hole = example.report("slack")[0]
    assert pixel(tab, 17, hole.offset + hole.size_bytes // 2)[3] == 0


def test_a_workspace_is_mapped_like_an_arena(tab, tmp_path):
    with et_perfetto.load(CLASSIFIER) as trace:
        show(tab, tmp_path, trace, budgets={"workspace": "3MiB"})
        tensors = trace.report("workspace_tensors")
        live = [row.live_bytes for row in trace.query("SELECT live_bytes FROM et_workspace_live_bytes ORDER BY layer")]
    card = tab.locator(".arena").first
    expect(card.locator("h2")).to_contain_text(re.compile("workspace of XnnpackBackend.*over the budget", re.DOTALL))
    assert set(card.locator(".live li b").all_text_contents()) == {row.name for row in tensors if row.at_peak}
    largest = max(tensors, key=lambda row: row.size_bytes)
    tab.mouse.move(*point(tab, largest.first_layer, largest.offset + 99_999))
    for text in (largest.name, largest.module, f"layer {largest.first_layer} to layer {largest.last_layer}"):
        expect(tab.locator("#tooltip")).to_contain_text(text)
    tab.mouse.click(*point(tab, 0, 3_900_000))
    for size in live:
        expect(card.locator("h3")).to_contain_text(format_size(size))
        tab.keyboard.press("ArrowRight")


def test_hover_pick_zoom_and_pan(tab, tmp_path, example):
    show(tab, tmp_path, example)
    largest = example.report("peak_tensors")[0]
    tab.mouse.move(*point(tab, largest.first_step, largest.offset + 9999))
    for text in (largest.name, largest.shape, f"{largest.size_bytes:,} bytes", largest.module, "unet.py:28"):
        expect(tab.locator("#tooltip")).to_contain_text(text)

    tab.mouse.click(*point(tab, 6, 1000))
    live = [row for row in example.report("tensors") if row.first_step <= 6 <= row.last_step]
    live.sort(key=lambda row: -row.size_bytes)
    expect(tab.locator(".live li b")).to_have_text([row.name for row in live])

    drag(tab, point(tab, 4, 1000), point(tab, 9, 1000))
    assert shown_steps(tab) == (4, 9)
    tab.keyboard.down("Shift")
    drag(tab, point(tab, 8, 1000), point(tab, 5, 1000))
    tab.keyboard.up("Shift")
    assert shown_steps(tab) == (7, 12)
    tab.mouse.wheel(-5000, 0)
    expect(tab.locator("canvas")).to_have_attribute("data-steps", re.compile("-1 [34]"))
    tab.click(".reset")
    assert shown_steps(tab) == (-1, 21)


@pytest.mark.parametrize("cause", ["scroll", "key", "new list"])
def test_a_tooltip_does_not_stick(tab, tmp_path, example, cause):
    show(tab, tmp_path, example)
    tab.focus("#search")
    tab.locator(".live li").last.scroll_into_view_if_needed()
    # The scroll's event comes with the next frame, and would hide the tooltip.
    tab.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    tab.locator(".live li").last.hover()
    expect(tab.locator("#tooltip")).to_be_visible()
    if cause == "scroll":
        tab.evaluate("scrollBy(0, scrollY ? -200 : 200)")
    elif cause == "key":
        tab.keyboard.press("Escape")
    else:
        tab.fill("#search", "no such tensor")
    expect(tab.locator("#tooltip")).to_be_hidden()


def test_the_keyboard_reaches_details_and_hits(tab, tmp_path, example):
    show(tab, tmp_path, example)
    at_peak = example.report("peak_tensors")
    tab.focus("canvas")
    for row in sorted(at_peak, key=lambda row: row.offset):
        tab.keyboard.press("ArrowUp")
        expect(tab.locator(".picked b")).to_have_text(row.name)
    expect(tab.locator(".picked")).to_contain_text(f"at {row.offset:,}")

    tab.fill("#search", "up1.block")
    hits = tab.locator(".live li b").all_text_contents()
    tab.keyboard.press("Enter")
    for name in hits:
        expect(tab.locator(".picked b")).to_have_text(name)
        tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    assert shown_steps(tab) != (-1, 21)


def test_the_arrow_keys_take_a_zoomed_map_along(tab, tmp_path, example):
    show(tab, tmp_path, example)
    tab.focus("canvas")
    for key in ["+"] * 3 + ["ArrowLeft"] * 12:
        tab.keyboard.press(key)
    expect(tab.locator(".live h3")).to_contain_text("step 5")
    assert shown_steps(tab) == (5, 7)
    for _ in range(4):
        tab.keyboard.press("Shift+ArrowRight")
    assert shown_steps(tab) == (7, 10)


def test_a_finger_reaches_details_and_pans(phone, tmp_path, example):
    show(phone, tmp_path, example)
    largest, second, *_ = example.report("peak_tensors")
    phone.touchscreen.tap(*point(phone, 17, largest.offset + 99_999))
    expect(phone.locator(".picked")).to_contain_text(f"{largest.size_bytes:,} bytes")
    phone.locator(".live li", has_text=second.name).first.tap()
    expect(phone.locator(".picked b")).to_have_text(second.name)
    expect(phone.locator("#tooltip")).to_be_hidden()

    phone.tap(".zoom-in")
    first, last = shown_steps(phone)
    (x, y), touch = point(phone, first + 2, 300_000), phone.context.new_cdp_session(phone)
    for kind, moved in (("touchStart", 0), ("touchMove", 40), ("touchMove", 100)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x + moved, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert shown_steps(phone)[1] < last


def test_a_conflict_names_both_tensors(tab, tmp_path):
    values = [tensor(0, 64), tensor(64, 64), tensor(32, 32), tensor(128, 64)]
    calls = [("aten::sin", [0], 1), ("aten::cos", [1], 2), ("aten::add", [0, 2], 3)]
    with et_perfetto.load(single(values, calls, arenas=[192], outputs=[3])) as trace:
        show(tab, tmp_path, trace)
        [conflict] = trace.report("overlaps")
    tab.mouse.move(*point(tab, conflict.step, 48))
    both = [conflict.tensor, conflict.other_tensor]
    expect(tab.locator("#tooltip .problem")).to_contain_text(conflict.problem)
    expect(tab.locator("#tooltip b")).to_have_text(both)
    tab.click(".arena h2 .badge")
    expect(tab.locator(".picked b")).to_have_text(both)
    assert not overprinted(canvas_texts(tab))


def test_conflicts_in_one_place_are_all_named(tab, tmp_path):
    with et_perfetto.load(SAMPLES / "inputs/cond_twice.pte") as trace:
        show(tab, tmp_path, trace)
        conflicts = trace.report("overlaps")
    first = conflicts[0]
    here = [row for row in conflicts if row.step == first.step]
    tab.mouse.move(*point(tab, first.step, first.tensor_offset + first.overlap_bytes / 2))
    expect(tab.locator("#tooltip .problem")).to_contain_text([row.problem for row in here])
    named = {name for row in here for name in (row.tensor, row.other_tensor)}
    assert len(named) > 2 and set(tab.locator("#tooltip b").all_text_contents()) == named


def test_search_finds_what_the_page_shows(tab, tmp_path, example):
    show(tab, tmp_path, example)
    name = example.report("peak_tensors")[0].name
    shown = [tab.locator(".live li small").first.text_content(), "cat_1  256 KiB", "262,144 bytes"]
    for query in (*shown, "float32[1, 16, 64, 64]", "[1,16,64,64]", "UNET.py:28"):
        tab.fill("#search", query)
        assert name in tab.locator(".live li b").all_text_contents(), query
    tab.fill("#search", "UP1.block")
    expect(tab.locator("#matches")).to_have_text("3 found")


@pytest.mark.parametrize("viewport", [NARROW, {"width": 760, "height": 700}], ids=["phone", "tablet"])
def test_search_says_which_map_has_the_hit_and_leads_there(tab, tmp_path, many_arenas, viewport):
    tab.set_viewport_size(viewport)
    show(tab, tmp_path, many_arenas)
    tab.fill("#search", "uint8[256]")
    expect(tab.locator("#hits a")).to_have_text(["1 in forward, arena 5"])
    tab.click("#hits a")
    expect(tab.locator("#arena-5 h3")).to_have_text("Found: 1 tensor")
    expect(tab.locator("#arena-5 canvas")).to_have_attribute("data-steps", "-1 4")
    heading = tab.locator("#arena-5 h2").bounding_box()
    on_top = tab.evaluate("({x, y}) => document.elementFromPoint(x + 2, y + 2).textContent", heading)
    assert "arena 5: peak" in on_top


def test_a_small_hit_among_ten_thousand_can_be_seen(page, tmp_path):
    values = [tensor(16 * (index % 4), 16) for index in range(10_000)]
    with et_perfetto.load(single(values, [("aten::sin", [n], n + 1) for n in range(9999)], arenas=[1 << 20])) as trace:
        show(page, tmp_path, trace)
    assert (tmp_path / "page.html").stat().st_size < 2 * 10**6
    page.fill("#search", "sin_5000")
    expect(page.locator("#matches")).to_have_text("1 found")
    settle(page)
    opaque = """() => {
        const { view, painter } = cards[0];
        const { data } = painter.pen.getImageData(view.x(5000) - 12, view.y(0) - 14, 24, 10);
        return data.filter((value, at) => at % 4 === 3 && value > 200).length;
    }"""
    assert page.evaluate(opaque) > 20
    page.click(".live li button")
    assert pixel(page, 5000, 16 * (5001 % 4) + 4)[:3] == [0x56, 0xB4, 0xE9]


def test_after_back_the_controls_agree_with_the_map(page, tmp_path, example):
    show(page, tmp_path, example)
    page.select_option("#colour", "module")
    page.fill("#search", "up1")
    expect(page.locator(".legend")).to_contain_text("down1")
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    settle(page)
    assert (page.input_value("#colour") == "module") == ("down1" in page.inner_text(".legend"))
    assert bool(page.input_value("#search")) == ("Found" in page.inner_text(".live h3"))


@pytest.mark.parametrize(("addresses", "axis"), [([0, 4], "address"), (range(8), "stacked")])
def test_a_profiles_budget_is_drawn_against_its_live_bytes(tab, tmp_path, addresses, axis):
    with et_perfetto.load(gpu_profile(addresses)) as trace:
        show(tab, tmp_path, trace, budgets={"cuda:0": "1.5GiB"})
    expect(tab.locator(".arena h2")).to_contain_text("fits the budget")
    expect(tab.locator(".arena > p")).to_contain_text(re.compile(f"Up: (bytes, )?{axis}"))
    texts = {text["text"]: text for text in canvas_texts(tab)}
    top_of_map = tab.evaluate("cards[0].view.plot.top")
    assert texts["budget 1.50 GiB"]["bottom"] < texts["live bytes"]["top"] < top_of_map


@pytest.mark.parametrize("width", [380, 1500])
def test_labels_are_whole_and_apart_at_large_offsets(tab, tmp_path, width):
    values = [tensor(0, GIB), tensor(40 * GIB, 64)]
    tab.set_viewport_size({"width": width, "height": 900})
    with et_perfetto.load(single(values, [("aten::sum", [0], 1)], arenas=[40 * GIB + 64], outputs=[1])) as trace:
        show(tab, tmp_path, trace, budgets={1: 40 * GIB})
    tab.locator(".live li button").last.click()
    texts = canvas_texts(tab)
    assert f"{40 * GIB:,}" in [text["text"] for text in texts]
    room = tab.locator("canvas").bounding_box()["width"]
    assert all(text["left"] >= 0 and text["right"] <= room for text in texts) and not overprinted(texts)


def test_asking_again_does_not_put_a_drawing_off(tab, tmp_path, example):
    show(tab, tmp_path, example)
    steps = tab.evaluate(
        """() => new Promise((done) => {
            const [card] = cards;
            requestAnimationFrame(() => card.redraw());
            card.zoom(0.5);
            requestAnimationFrame(() => done(card.canvas.dataset.steps));
        })"""
    )
    assert steps == "{} {}".format(*shown_steps(tab)) != "-1 21"


def test_the_script_rounds_sizes_as_python_does(tab, tmp_path, example):
    show(tab, tmp_path, example)
    chance = random.Random(0)
    ties = [eighths << shift for eighths in range(1, 2000) for shift in (7, 17, 27, 37)]
    sizes = [0, 1023, *ties, *(chance.getrandbits(chance.randrange(1, 45)) for _ in range(2000))]
    assert tab.evaluate("(sizes) => sizes.map(formatSize)", sizes) == list(map(format_size, sizes))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_budget_line_stands_out_over_any_tensor(page, tmp_path, example, scheme):
    page.emulate_media(color_scheme=scheme)
    show(page, tmp_path, example, budgets={1: "100KiB"})
    page.select_option("#colour", "module")
    settle(page)
    rows = page.evaluate(
        """() => {
            const { view, painter } = cards[0], y = Math.round(view.y(100 * 1024));
            return [y, y + 1].map((row) => [...painter.pen.getImageData(view.plot.left, row, view.plot.width, 1).data]);
        }"""
    )
    pairs = [[row[at : at + 4] for row in rows] for at in range(0, len(rows[0]), 4)]
    assert sum(contrast(line, beside) > 4.5 for line, beside in pairs) > len(pairs) / 2


def test_without_scripts_the_map_is_a_picture(browser, tmp_path, example):
    example.html(tmp_path / "page.html", budgets={1: "560KiB"})
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "page.html").as_uri())
        expect(page.locator(".arena svg")).to_contain_text("budget 560 KiB")
        assert page.locator(".arena .tensors").last.bounding_box()["height"] > 5
        expect(page.locator("canvas:visible, input:visible, button:visible")).to_have_count(0)
