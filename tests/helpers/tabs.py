"""As much of Playwright's page, locators and `expect` as the page's tests use, for the browsers of other_browsers.py.

So one test runs in Chromium, Firefox and WebKit. Keys and the mouse are real input in all three.
"""

import json
import re
import time

from playwright import sync_api

_PATIENCE = 60
_KEYS = {
    **{"Tab": "\ue004", "Enter": "\ue006", "Shift": "\ue008", "Escape": "\ue00c", "PageUp": "\ue00e"},
    **{"PageDown": "\ue00f", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013"},
    **{"ArrowRight": "\ue014", "ArrowDown": "\ue015"},
}


class Keyboard:
    def __init__(self, driver):
        self._driver = driver

    def _send(self, *steps):
        actions = [{"type": f"key{way}", "value": _KEYS.get(key, key)} for way, key in steps]
        self._driver.perform([{"type": "key", "id": "keys", "actions": actions}])

    def down(self, key):
        self._send(("Down", key))

    def up(self, key):
        self._send(("Up", key))

    def press(self, chord):
        keys = re.split(r"(?<=.)\+", chord)
        self._send(*(("Down", key) for key in keys), *(("Up", key) for key in reversed(keys)))


class Mouse:
    def __init__(self, driver):
        self._driver, self._at = driver, {"x": 0, "y": 0}

    def _send(self, action):
        source = {"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"}}
        self._driver.perform([{**source, "actions": [action]}])

    def move(self, x, y):
        self._at = {"x": round(x), "y": round(y)}
        self._send({"type": "pointerMove", **self._at})

    def down(self):
        self._send({"type": "pointerDown", "button": 0})

    def up(self):
        self._send({"type": "pointerUp", "button": 0})

    def click(self, x, y):
        self.move(x, y)
        self.down()
        self.up()

    def wheel(self, right, down):
        scroll = {"type": "scroll", **self._at, "deltaX": right, "deltaY": down}
        self._driver.perform([{"type": "wheel", "id": "wheel", "actions": [scroll]}])


class Locator:
    """`elements` is a JavaScript expression for an array."""

    def __init__(self, tab, elements):
        self._tab, self._elements = tab, elements

    def locator(self, selector, has_text=""):
        found = f"{self._elements}.flatMap((each) => [...each.querySelectorAll({json.dumps(selector)})])"
        holds = f"each.textContent.replace(/\\s+/g, ' ').toLowerCase().includes({json.dumps(has_text.lower())})"
        return Locator(self._tab, f"{found}.filter((each) => {holds})")

    def nth(self, index):
        return Locator(self._tab, f"{self._elements}.slice({index}).slice(0, 1)")

    first = property(lambda self: self.nth(0))
    last = property(lambda self: self.nth(-1))

    def evaluate_all(self, function):
        return self._tab.evaluate(f"({function})({self._elements})")

    def evaluate(self, function):
        [value] = self.evaluate_all(f"(all) => all.map({function})")
        return value

    def count(self):
        return self.evaluate_all("(all) => all.length")

    def all_text_contents(self):
        return self.evaluate_all("(all) => all.map((each) => each.textContent)")

    def text_content(self):
        return self.evaluate("(each) => each.textContent")

    def get_attribute(self, name):
        return self.evaluate(f"(each) => each.getAttribute('{name}')")

    def bounding_box(self):
        return self.evaluate("(each) => each.getBoundingClientRect()")

    def is_visible(self):
        return self.evaluate_all("(all) => all.some((each) => each.checkVisibility())")

    def scroll_into_view_if_needed(self):
        self.evaluate("(each) => each.scrollIntoView({ block: 'center' })")

    def hover(self):
        self.scroll_into_view_if_needed()
        self._tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        box = self.evaluate("(each) => each.getClientRects()[0]")
        self._tab.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def click(self):
        self.hover()
        self._tab.mouse.down()
        self._tab.mouse.up()


class Tab:
    def __init__(self, driver):
        self._driver, self.keyboard, self.mouse = driver, Keyboard(driver), Mouse(driver)
        self.locator = Locator(self, "[document.documentElement]").locator

    def goto(self, url):
        """Script errors after the load are kept in `problems`."""
        self._driver.load(url)
        self.evaluate("void addEventListener('error', ({ message }) => (window.problems ??= []).push(message))")

    def set_viewport_size(self, size):
        self._driver.resize(size["width"], size["height"])

    def evaluate(self, source, argument=None):
        """`source` is an expression, or a function of the argument."""
        call = f"(value) => (typeof value === 'function' ? value({json.dumps(argument)}) : value)"
        return self._driver.await_json(f"Promise.resolve({source}).then({call})")

    def click(self, selector):
        self.locator(selector).first.click()

    def focus(self, selector):
        self.locator(selector).first.evaluate("(each) => each.focus()")

    def fill(self, selector, text):
        self.focus(selector)
        self.locator(selector).evaluate("(each) => each.select()")
        self.evaluate("(text) => document.execCommand(text ? 'insertText' : 'delete', false, text)", text)

    def select_option(self, selector, label):
        change = "each.dispatchEvent(new Event('change', { bubbles: true }))"
        self.locator(selector).evaluate(f"(each) => {{ each.value = {json.dumps(label)}; {change} }}")


def _matches(text, wanted, whole):
    if isinstance(wanted, re.Pattern):
        return bool(wanted.search(text))
    text, wanted = " ".join(text.split()), " ".join(wanted.split())
    return text == wanted if whole else wanted in text


class _Assertions:
    def __init__(self, locator):
        self._locator = locator

    def _until(self, read, holds=bool):
        deadline = time.monotonic() + _PATIENCE
        while not holds(value := read()):
            assert time.monotonic() < deadline, value
            time.sleep(0.05)

    def _texts(self, wanted, *, whole):
        def holds(texts):
            if not isinstance(wanted, list):
                return len(texts) == 1 and _matches(texts[0], wanted, whole)
            unread = iter(texts)
            in_order = all(any(_matches(text, each, whole) for text in unread) for each in wanted)
            return in_order and (not whole or len(texts) == len(wanted))

        self._until(self._locator.all_text_contents, holds)

    def to_have_text(self, wanted):
        self._texts(wanted, whole=True)

    def to_contain_text(self, wanted):
        self._texts(wanted, whole=False)

    def to_have_count(self, count):
        self._until(self._locator.count, lambda found: found == count)

    def to_have_attribute(self, name, wanted):
        self._until(lambda: self._locator.get_attribute(name) or "", lambda text: _matches(text, wanted, whole=True))

    def to_be_visible(self):
        self._until(self._locator.is_visible)

    def to_be_hidden(self):
        self._until(self._locator.is_visible, lambda is_visible: not is_visible)

    def to_be_in_viewport(self, ratio):
        seen = "new Promise((done) => new IntersectionObserver(([it]) => done(it.intersectionRatio)).observe(each))"
        self._until(lambda: self._locator.evaluate_all(f"([each]) => {seen}"), lambda share: share > ratio - 0.01)


def expect(locator):
    return _Assertions(locator) if isinstance(locator, Locator) else sync_api.expect(locator)
