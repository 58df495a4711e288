"""Opens the HTML page in a browser, and finds places on its maps."""

import json
import weakref

from playwright.sync_api import Page
from support import ROOT

SAMPLES = ROOT / "tests" / "samples"
CLASSIFIER = ROOT / "examples" / "xnnpack"
GIB = 1 << 30
NARROW = {"width": 390, "height": 700}
# By trace and options, since most tests of a file look at the same page.
_PAGES = weakref.WeakKeyDictionary()


def show(page, tmp_path, trace, **options):
    """Chromium also shows that the page asks for nothing else."""
    requests = []
    if isinstance(page, Page):
        page.on("request", lambda request: requests.append(request.url))
    made = _PAGES.setdefault(trace, {})
    if repr(options) not in made:
        made[repr(options)] = trace.html(**options)
    (tmp_path / "page.html").write_text(made[repr(options)], "utf-8")
    page.goto((tmp_path / "page.html").as_uri())
    settle(page)
    assert len(requests) == isinstance(page, Page)


def settle(page):
    """Waits until every map is drawn. A scroll or a new size asks for a drawing only during the next frame."""
    page.evaluate(
        """async () => {
            await new Promise(requestAnimationFrame);
            do await new Promise(requestAnimationFrame);
            while (cards.some((card) => card.awaitsFrame));
        }"""
    )


def point(page, step, offset):
    """Where the first map shows an offset in the middle of a step."""
    canvas = page.locator("canvas").first
    canvas.scroll_into_view_if_needed()
    settle(page)
    box = canvas.bounding_box()
    x, y = page.evaluate("([step, offset]) => [cards[0].view.x(step + 0.5), cards[0].view.y(offset)]", [step, offset])
    return box["x"] + x, box["y"] + y


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def shown_steps(page):
    settle(page)
    return tuple(map(int, page.locator("canvas").first.get_attribute("data-steps").split()))


def pixel(page, step, offset):
    """Beside the middle of the step, where the lines are."""
    settle(page)
    return page.evaluate(
        """([step, offset]) => {
            const { view, painter } = cards[0];
            return [...painter.pen.getImageData(view.x(step + 0.8), view.y(offset), 1, 1).data];
        }""",
        [step, offset],
    )


def canvas_texts(page):
    """Redraws the first map, and gives each text that the browser is asked to draw, with its edges."""
    settle(page)
    texts = page.evaluate(
        """async () => {
            const { pen } = cards[0].painter, texts = [];
            pen.fillText = (text, x, y) => {
                const size = pen.measureText(text);
                const [left, right] = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
                const [top, bottom] = [y - size.actualBoundingBoxAscent, y + size.actualBoundingBoxDescent];
                texts.push({ text, left, right, top, bottom });
            };
            cards[0].redraw();
            await new Promise(requestAnimationFrame);
            delete pen.fillText;
            return texts;
        }"""
    )
    assert texts, "the map was not drawn"
    return texts


def overprinted(texts):
    def meet(a, b):
        return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]

    return [(a["text"], b["text"]) for index, a in enumerate(texts) for b in texts[:index] if meet(a, b)]


def contrast(first, second):
    """WCAG's ratio, of two colours given as red, green and blue."""

    def luminance(colour):
        shares = [value / 255 for value in colour[:3]]
        red, green, blue = (x / 12.92 if x <= 0.04045 else ((x + 0.055) / 1.055) ** 2.4 for x in shares)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    darker, lighter = sorted(map(luminance, (first, second)))
    return lighter / darker


def gpu_profile(addresses):
    """Blocks of 1 GiB on cuda:0, at these GiB. Each is freed before the next is made."""
    events = []
    for address in addresses:
        for change, total in ((GIB, GIB), (-GIB, 0)):
            place = {"Device Type": 1, "Device Id": 0, "Addr": (64 + address) * GIB}
            args = {**place, "Bytes": change, "Total Allocated": total, "Total Reserved": GIB}
            events.append({"ph": "i", "name": "[memory]", "pid": 1, "tid": 1, "ts": len(events), "args": args})
    return json.dumps({"schemaVersion": 1, "traceEvents": events}).encode()
