"""`open`, with the real Perfetto UI in a real browser."""

import contextlib
import http.client
import socket
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from browsers import serving
from playwright.sync_api import expect
from support import DUMP, PTE, RECORD, cli, trace_bytes
from test_saved_profiles import kineto, memory, operator

from et_perfetto.query.engine import wasm_module

expect.set_options(timeout=60_000)


def assert_loaded(ui, tracks, cell):
    expect(ui.locator("td", has_text=cell).first).to_be_visible()
    for name in tracks:
        expect(ui.locator(".pf-track__title", has_text=name).first).to_be_attached()
    assert ui.evaluate("() => app.trace.traceInfo.importErrors") == 0


def test_offline_tracks_arguments_and_queries(page):
    outside = []
    page.on("requestfinished", lambda request: outside.append(urlsplit(request.url).hostname))
    with serving(PTE, RECORD, "--offline") as (process, url):
        page.goto(url)
        assert_loaded(page, ["forward (1 us = 1 step", "Operators", "Arena 1: live bytes", "@ 128 KiB"], "524288")
        row = page.locator(".pf-track", has=page.locator(".pf-track__title", has_text="@ 128 KiB")).last.bounding_box()
        page.mouse.click(row["x"] + 0.6 * row["width"], row["y"] + row["height"] / 2)
        for text in ("et_tensor", "131072", "unet.py:17"):
            expect(page.get_by_text(text).first).to_be_visible()
        page.click(".pf-omnibox input")
        page.keyboard.type(":")
        box = page.get_by_placeholder("select * from")
        box.fill("SELECT 'n=' || count() AS found FROM et_peak_tensors")
        # Enter runs the text as of the last frame drawn.
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        box.press("Enter")
        expect(page.locator("td", has_text="n=3")).to_be_visible()
        assert process.wait(60) == 0
    assert set(outside) <= {"127.0.0.1", None}


def test_a_timed_run(page):
    with serving(PTE, DUMP, RECORD, "--offline") as (_, url):
        page.goto(url)
        assert_loaded(page, ["Measured time", "Runs", "Modules", "Arena 1: highest byte used"], "606208")


def test_a_profile(page, tmp_path):
    (tmp_path / "profile").write_bytes(kineto(operator("aten::mm", 10, 5), memory(11, 4321, Addr=16)))
    with serving(tmp_path / "profile", "--offline") as (_, url):
        page.goto(url)
        assert_loaded(page, ["PyTorch profile", "cuda:0: live bytes"], "4321")


@pytest.fixture
def stock_ui():
    """The installed UI on another origin, limited to port 9001 as ui.perfetto.dev is."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.endswith("frontend_bundle.js"):
                return super().do_GET()
            with open(self.translate_path(self.path), "rb") as file:
                before, after = file.read().split(b'"http://127.0.0.1:*",')
            self.send_response(200)
            self.end_headers()
            self.wfile.write(before + after)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=wasm_module.web_root())) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def test_a_stock_ui_fetches_from_port_9001(page, stock_ui):
    with serving(PTE, "--ui-url", stock_ui) as (process, url):
        assert urlsplit(url).port == 9001
        page.goto(url)
        assert_loaded(page, ["Arena 1: live bytes"], "524288")
        assert page.url.startswith(stock_ui) and process.wait(60) == 0


def test_with_that_port_busy_the_trace_is_posted_to_it(page, stock_ui):
    with socket.create_server(("127.0.0.1", 9001)) as busy:
        threading.Thread(target=hang_up_on_callers, args=(busy,), daemon=True).start()
        with serving(PTE, "--ui-url", stock_ui) as (process, url):
            assert urlsplit(url).port != 9001
            with page.expect_popup() as opened:
                page.goto(url)
            assert_loaded(opened.value, ["Arena 1: live bytes"], "524288")
            assert process.wait(60) == 0
        busy.shutdown(socket.SHUT_RDWR)


def hang_up_on_callers(listener):
    with contextlib.suppress(OSError):
        while True:
            listener.accept()[0].close()


def test_the_server_gives_one_trace_to_one_origin(tmp_path):
    with serving(PTE, "--port", 0) as (process, url):
        address = urlsplit(url)
        assert f"ssh -N -L {address.port}:127.0.0.1:{address.port}" in process.stdout.readline()

        def get(path, **headers):
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", address.port)) as connection:
                connection.request("GET", path, headers=headers)
                response = connection.getresponse()
                return response.status, response.getheader("Access-Control-Allow-Origin"), response.read()

        trace = f"{address.path}model.pftrace"
        for path in ("/", "/model.pftrace", "/README.md", f"{address.path}../README.md", str(PTE)):
            assert get(path) == (404, None, b"")
        assert (
            get(trace, Origin="https://elsewhere.example") == get(trace, Host="elsewhere.example:1") == (403, None, b"")
        )
        assert get(trace, Origin="https://ui.perfetto.dev") == (
            200,
            "https://ui.perfetto.dev",
            trace_bytes(tmp_path, PTE),
        )
        assert process.wait(60) == 0


def test_the_browser_is_launched_and_a_wait_ends(tmp_path):
    launcher = tmp_path / "browser"
    fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + 'model.pftrace').read()"
    launcher.write_text(f"#!{sys.executable}\n{fetch}\n")
    launcher.chmod(0o755)
    assert cli("open", PTE, "--port", 0, env={"BROWSER": str(launcher)}).returncode == 0
    result = cli("open", PTE, "--port", 0, "--no-browser", "--timeout", 0)
    assert result.returncode == 2 and "--offline" in result.stderr
