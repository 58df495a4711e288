"""Drives Debian's Firefox and WebKit. Playwright drives only its own builds of them, which it must download.

Both classes have the same few methods, which act on the newest tab. tabs.py builds on them.
"""

import contextlib
import http.client
import itertools
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time

import websocket

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
WEBKIT = shutil.which("Xvfb") and shutil.which("WebKitWebDriver")
_PATIENCE = 120
# No name resolves, so that Firefox reaches nothing but the tests' servers. Pop-ups are blocked, as for a user.
_FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0, "dom.disable_open_during_load": True}


def wait_for(condition):
    """Returns the first true value."""
    deadline = time.monotonic() + _PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the browser did not get there"
        time.sleep(0.2)
    return value


@contextlib.contextmanager
def _running(command, home, env=None, **options):
    """A process with a home of its own, which is ended with all its children."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    environment.update(env or {}, HOME=str(home))
    with subprocess.Popen(command, env=environment, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class Firefox:
    """Speaks WebDriver BiDi, which Firefox has built in."""

    def __init__(self, connection):
        self._connection, self._ids = connection, itertools.count(1)
        self._send("session.new", capabilities={"alwaysMatch": {"acceptInsecureCerts": True}})

    def _send(self, method, **params):
        sent = next(self._ids)
        self._connection.send(json.dumps({"id": sent, "method": method, "params": params}))
        replies = iter(lambda: json.loads(self._connection.recv()), None)
        return next(reply for reply in replies if reply.get("id") == sent).get("result", {})

    def tabs(self):
        return [each["context"] for each in self._send("browsingContext.getTree", maxDepth=0)["contexts"]]

    def goto(self, url):
        self._send("browsingContext.navigate", context=self.tabs()[-1], url=url)

    def evaluate(self, expression):
        """None while the tab is between pages."""
        target = {"context": self.tabs()[-1]}
        reply = self._send("script.evaluate", expression=expression, target=target, awaitPromise=False)
        return reply.get("result", {}).get("value")

    def click(self, x, y):
        self.perform(_click_actions(x, y))

    def perform(self, actions):
        self._send("input.performActions", context=self.tabs()[-1], actions=actions)

    def open_tab(self):
        """In the first tab the address bar keeps the focus, and a page gets no focus events."""
        self._send("browsingContext.create", type="tab")

    def load(self, url):
        self._send("browsingContext.navigate", context=self.tabs()[-1], url=url, wait="complete")

    def resize(self, width, height):
        self._send("browsingContext.setViewport", context=self.tabs()[-1], viewport={"width": width, "height": height})

    def await_json(self, promise):
        target = {"context": self.tabs()[-1]}
        reply = self._send("script.evaluate", expression=_as_json(promise), target=target, awaitPromise=True)
        assert reply.get("type") == "success", reply
        return json.loads(reply["result"]["value"])


class WebKit:
    """Speaks WebDriver to WebKitGTK's MiniBrowser."""

    def __init__(self, port):
        self._port, self._session = port, ""
        wait_for(self._is_listening)
        capabilities = {"alwaysMatch": {"acceptInsecureCerts": True, "pageLoadStrategy": "none"}}
        session = self._send("POST", "/session", capabilities=capabilities)
        assert "sessionId" in session, session
        self._session = f"/session/{session['sessionId']}"
        [self._first_tab] = self.tabs()

    def _is_listening(self):
        with contextlib.suppress(ConnectionError):
            return self._send("GET", "/status")

    def _send(self, method, path, **body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=_PATIENCE)) as connection:
            connection.request(method, self._session + path, json.dumps(body) if method == "POST" else None)
            return json.load(connection.getresponse())["value"]

    def tabs(self):
        return self._send("GET", "/window/handles")

    def goto(self, url):
        self._send("POST", "/url", url=url)

    def evaluate(self, expression):
        """None while the tab is between pages."""
        for tab in set(self.tabs()) - {self._first_tab}:
            self._send("POST", "/window", handle=tab)
        value = self._send("POST", "/execute/sync", script=f"return {expression}", args=[])
        return None if isinstance(value, dict) else value

    def click(self, x, y):
        self.perform(_click_actions(x, y))

    def perform(self, actions):
        self._send("POST", "/actions", actions=actions)

    def load(self, url):
        self.evaluate("window.isLeft = true")
        self.goto(url)
        wait_for(lambda: self.evaluate("!window.isLeft && document.readyState === 'complete'"))

    def resize(self, width, height):
        """The window is sized. It has a toolbar, which keeps it wider than a phone."""
        window = self._send("GET", "/window/rect")
        toolbar = window["height"] - self.evaluate("innerHeight")
        self._send("POST", "/window/rect", width=width, height=height + toolbar)
        wait_for(lambda: self.evaluate(f"innerHeight === {height} && Math.max(innerWidth, 500) === {max(width, 500)}"))

    def await_json(self, promise):
        reply = self._send("POST", "/execute/sync", script=f"return {_as_json(promise)}", args=[])
        assert isinstance(reply, str), reply
        return json.loads(reply)


def _as_json(promise):
    return f"{promise}.then((value) => JSON.stringify(value ?? null))"


def _click_actions(x, y):
    steps = [
        {"type": "pointerMove", "x": x, "y": y},
        *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")),
    ]
    return [{"type": "pointer", "id": "mouse", "parameters": {"pointerType": "mouse"}, "actions": steps}]


@contextlib.contextmanager
def firefox(home):
    preferences = (
        f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in _FIREFOX_PREFERENCES.items()
    )
    (home / "user.js").write_text("".join(preferences))
    command = [FIREFOX, "--headless", "--no-remote", "--profile", home, "--remote-debugging-port=0"]
    log = home / "log"
    with log.open("w") as sink, _running(command, home, stdout=sink, stderr=sink):
        address = wait_for(lambda: re.search(r"(ws://\S+)\n", log.read_text()))[1]
        connection = websocket.create_connection(f"{address}/session", timeout=_PATIENCE, suppress_origin=True)
        with contextlib.closing(connection):
            yield Firefox(connection)


@contextlib.contextmanager
def webkit(home):
    quiet = {"stderr": subprocess.DEVNULL}
    xvfb = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1600x1200x24"]
    with _running(xvfb, home, stdout=subprocess.PIPE, **quiet) as screen:
        display = {"DISPLAY": f":{screen.stdout.readline().strip()}", "GDK_BACKEND": "x11"}
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        with _running([WEBKIT, f"--port={port}"], home, display, **quiet):
            yield WebKit(port)
