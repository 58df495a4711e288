"""The HTML page, in a real browser."""

import pytest
from builders import single, tensor
from playwright.sync_api import expect
from support import HOSTILE

import et_perfetto


def show(page, tmp_path, trace, **options):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    trace.html(tmp_path / "page.html", **options)
    page.goto((tmp_path / "page.html").as_uri())
    page.wait_for_function("() => cards[0].map.width")
    assert len(requests) == 1


def point(page, step, offset):
    box = page.locator("canvas").first.bounding_box()
    x, y = page.evaluate("([step, offset]) => [cards[0].map.x(step + 0.5), cards[0].map.y(offset)]", [step, offset])
    return box["x"] + x, box["y"] + y


def pixel(page, step, offset):
    return page.evaluate(
        """([step, offset]) => new Promise((done) => requestAnimationFrame(() => {
            const { map } = cards[0];
            done([...map.pen.getImageData(map.x(step + 0.8), map.y(offset), 1, 1).data]);
        }))""",
        [step, offset],
    )


def test_it_opens_on_the_peak_and_its_cause(page, tmp_path, example):
    show(page, tmp_path, example, budgets={1: "560KiB"})
    expect(page.locator(".arena h2")).to_contain_text("peak 512 KiB of 592 KiB planned 32.0 KiB over the budget")
    expect(page.locator(".live li b")).to_have_text([row.name for row in example.report("peak_tensors")])
    expect(page.locator("details[open]", has_text="Time by operator")).to_contain_text("aten::convolution.out")


def test_tensors_are_drawn_at_their_addresses_and_holes_are_empty(page, tmp_path, example):
    show(page, tmp_path, example)
    largest, hole = example.report("peak_tensors")[0], example.report("slack")[0]
    assert pixel(page, 17, largest.offset + 9999) == [0x56, 0xB4, 0xE9, 255]
    assert pixel(page, 17, hole.offset + hole.size_bytes // 2)[3] == 0


def test_hover_pick_and_zoom(page, tmp_path, example):
    show(page, tmp_path, example)
    largest = example.report("peak_tensors")[0]
    page.mouse.move(*point(page, largest.first_step, largest.offset + 9999))
    for text in (largest.name, largest.shape, f"{largest.size_bytes:,} bytes", largest.module, largest.source):
        expect(page.locator("#tooltip")).to_contain_text(text)

    page.mouse.click(*point(page, 6, 1000))
    live = sorted(
        (row for row in example.report("tensors") if row.first_step <= 6 <= row.last_step),
        key=lambda row: -row.size_bytes,
    )
    expect(page.locator(".live li b")).to_have_text([row.name for row in live])

    page.mouse.move(*point(page, 4, 1000))
    page.mouse.down()
    page.mouse.move(*point(page, 9, 1000))
    page.mouse.up()
    expect(page.locator("canvas")).to_have_attribute("data-steps", "4 9")
    page.click(".reset")
    expect(page.locator("canvas")).to_have_attribute("data-steps", "-1 21")


def test_search_and_colour(page, tmp_path, example):
    show(page, tmp_path, example)
    page.fill("#search", "UP1.block")
    expect(page.locator("#matches")).to_have_text("3 found")
    expect(page.locator(".live li")).to_have_count(3)
    page.select_option("#colour", "module")
    expect(page.locator("#legend")).to_contain_text("down1")


@pytest.mark.parametrize(("scheme", "paper"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(23, 26, 31)")])
def test_light_and_dark(page, tmp_path, example, scheme, paper):
    page.emulate_media(color_scheme=scheme)
    show(page, tmp_path, example)
    expect(page.locator(".arena")).to_have_css("background-color", paper)


def test_names_are_shown_as_text(page, tmp_path):
    values = [tensor(0, 64, name=f"{HOSTILE}.buffer"), tensor(64, 16), tensor(80, 16)]
    with et_perfetto.load(single(values, [(HOSTILE, [0, 1], 2)], arenas=[96], inputs=[1], name=HOSTILE)) as trace:
        show(page, tmp_path, trace, title=HOSTILE)
    page.select_option("#colour", "module")
    page.mouse.move(*point(page, 0, 30))
    for selector in ("h1", ".arena h2", ".live ol", "#tooltip", "#legend", "details[open]"):
        expect(page.locator(selector)).to_contain_text("</script><img src=x onerror=alert(1)>")
    expect(page.locator("img")).to_have_count(0)


def test_ten_thousand_tensors(page, tmp_path):
    values = [tensor(16 * (index % 4), 16) for index in range(10_000)]
    with et_perfetto.load(single(values, [("aten::sin", [n], n + 1) for n in range(9999)], arenas=[64])) as trace:
        show(page, tmp_path, trace)
    assert (tmp_path / "page.html").stat().st_size < 10**7
    page.fill("#search", "sin_9998")
    expect(page.locator("#matches")).to_have_text("1 found")
