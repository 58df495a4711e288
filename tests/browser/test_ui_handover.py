"""How `open` gets a trace into a UI, in Chromium, Firefox and WebKit, and when its server ends.

Only this file may use port 9001, since files run side by side. Elsewhere, give `open` port 0.
"""

import contextlib
import http.client
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import other_browsers
import pytest
from browsers import assert_loaded, serving
from other_browsers import wait_for
from playwright.sync_api import expect
from support import COMMAND, PTE, ROOT, cli, hear_ctrl_c, trace_bytes

from et_perfetto.query.engine import wasm_module

CLASSIFIER = ROOT / "examples" / "xnnpack" / "classifier.pte"


def require(found, what):
    if not found:
        pytest.skip(f"{what} was not found; scripts/test.sh installs it")


class StockUiHandler(SimpleHTTPRequestHandler):
    """Lets the page reach its own files and port 9001 only. The installed UI is patched to allow every port."""

    def end_headers(self):
        policy = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data: http://127.0.0.1:9001"
        self.send_header("Content-Security-Policy", policy)
        super().end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def stock_ui(tmp_path_factory):
    """Stands in for ui.perfetto.dev: the installed UI on another origin, over https."""
    require(shutil.which("openssl"), "openssl")
    try:
        socket.create_server(("127.0.0.1", 9001)).close()
    except OSError as error:
        pytest.skip(f"a stock UI fetches from port 9001 only, which cannot be used: {error.strerror}")
    pem = tmp_path_factory.mktemp("tls") / "key_and_certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*request, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(StockUiHandler, directory=wasm_module.web_root())) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        # Browsers drop connections, first of all over the certificate.
        server.handle_error = lambda *arguments: None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def context(browser):
    with contextlib.closing(browser.new_context(ignore_https_errors=True)) as context:
        yield context


@contextlib.contextmanager
def occupied(port):
    def hang_up_on_callers():
        with contextlib.suppress(OSError):
            while True:
                listener.accept()[0].close()

    with socket.create_server(("127.0.0.1", port)) as listener:
        threading.Thread(target=hang_up_on_callers, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def test_two_models_in_a_stock_ui_stay_apart_on_a_reload(context, stock_ui):
    first, second = context.new_page(), context.new_page()
    for tab, model, cell in ((first, PTE, "524288"), (second, CLASSIFIER, "4014080")):
        with serving(model, "--ui-url", stock_ui) as (process, url):
            assert urlsplit(url).port == 9001
            tab.goto(url)
            assert_loaded(tab, ["Arena 1: live bytes"], cell)
            assert tab.url.startswith(stock_ui) and tab.title().startswith(f"{model.stem}.pftrace")
            assert process.wait(60) == 0
    first.reload()
    assert_loaded(first, ["Arena 1: tensors (592 KiB)"], "run et-perfetto open again")
    expect(first).to_have_title(re.compile("^unet.pftrace"))


def test_with_port_9001_busy_the_trace_is_posted(context, stock_ui):
    with occupied(9001), serving(PTE, "--ui-url", stock_ui) as (process, url):
        page = context.new_page()
        with page.expect_popup() as opened:
            page.goto(url)
        assert_loaded(opened.value, ["Arena 1: live bytes"], "524288")
        assert opened.value.title().startswith("unet.pftrace")
        assert process.wait(60) == 0 and "Port 9001 cannot be used" in process.stdout.read()


def shows_the_unet(browser, name="unet"):
    return browser.evaluate(
        f"document.title.startsWith('{name}.pftrace') && document.body.innerText.includes('524288')"
    )


def assert_opens_more_without(server, browser):
    """The first of them takes the UI's spare worker, and the second needs the browser's cache."""
    server.kill()
    server.wait()
    for name in ("second", "third"):
        reopen = f"blob => app.openTraceFromFile(new File([blob], '{name}.pftrace'))"
        browser.evaluate(f"void app.trace.getTraceFile().then({reopen})")
        wait_for(partial(shows_the_unet, browser, name))


def click_the_button(browser):
    wait_for(lambda: browser.evaluate("document.body.innerText.includes('only on a click')"))
    box = "document.querySelector('button').getBoundingClientRect()"
    browser.click(*(round(browser.evaluate(f"{box}.{edge}")) + 5 for edge in ("left", "top")))


@pytest.mark.parametrize("route", ["fetched", "posted", "offline"])
def test_firefox(route, stock_ui, tmp_path):
    require(other_browsers.FIREFOX, "Firefox")
    options = ["--offline", "--keep-serving"] if route == "offline" else ["--ui-url", stock_ui]
    with (
        occupied(9001) if route == "posted" else contextlib.nullcontext(),
        other_browsers.firefox(tmp_path) as firefox,
        serving(PTE, *options) as (server, url),
    ):
        firefox.goto(url)
        if route == "posted":
            click_the_button(firefox)
        wait_for(lambda: shows_the_unet(firefox))
        assert len(firefox.tabs()) == (2 if route == "posted" else 1)
        if route == "offline":
            assert_opens_more_without(server, firefox)


@pytest.mark.parametrize("route", ["posted", "offline"])
def test_webkit(route, stock_ui, tmp_path):
    require(other_browsers.WEBKIT, "WebKitWebDriver or Xvfb")
    options = ["--offline", "--keep-serving"] if route == "offline" else ["--ui-url", stock_ui]
    with other_browsers.webkit(tmp_path) as webkit, serving(PTE, *options) as (server, url):
        assert urlsplit(url).port == 9001
        webkit.goto(url)
        if route == "posted":
            click_the_button(webkit)
        wait_for(lambda: shows_the_unet(webkit))
        assert len(webkit.tabs()) == (2 if route == "posted" else 1)
        if route == "offline":
            assert_opens_more_without(server, webkit)


def get(url, path, **headers):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Access-Control-Allow-Origin"), response.read()


def test_the_server_gives_one_trace_to_one_origin(tmp_path):
    with serving(PTE, "--port", 0) as (process, url):
        address = urlsplit(url)
        assert f"ssh -N -L {address.port}:127.0.0.1:{address.port}" in process.stdout.readline()
        trace = f"{address.path}unet.pftrace"
        for path in (
            "/",
            "/unet.pftrace",
            f"{address.path}model.pftrace",
            "/README.md",
            f"{address.path}../README.md",
            str(PTE),
        ):
            assert get(url, path) == (404, None, b"")
        for headers in ({"Origin": "https://elsewhere.example"}, {"Host": "elsewhere.example:1"}):
            assert get(url, trace, **headers) == (403, None, b"")
        hosted = "https://ui.perfetto.dev"
        assert get(url, trace, Origin=hosted) == (200, hosted, trace_bytes(tmp_path, PTE))
        assert process.wait(60) == 0


@pytest.mark.parametrize("caller", ["person", "script"])
def test_offline_at_a_terminal_serves_until_ctrl_c_unless_told_not_to(caller):
    pty = pytest.importorskip("pty")
    command = [*COMMAND, "open", str(PTE), "--offline", "--no-browser", "--port", "0"]
    if caller == "script":
        command.append("--no-keep-serving")
    ours, theirs = pty.openpty()
    # The first terminal that a new session opens becomes its own, as a shell's is.
    take_terminal = f"import os, sys; os.open({os.ttyname(theirs)!r}, os.O_RDWR); os.execvp(sys.argv[1], sys.argv[1:])"
    starter = [sys.executable, "-c", take_terminal, *command]
    process = subprocess.Popen(starter, stdout=theirs, start_new_session=True, preexec_fn=hear_ctrl_c)
    with open(ours) as screen, process:
        try:
            os.close(theirs)
            url = re.search(r"http://\S+", screen.readline())[0]
            assert get(url, f"{urlsplit(url).path}unet.pftrace")[0] == 200
            said = next(line for line in screen if line.startswith("The browser has the trace"))
            assert ("Ctrl-C" if caller == "person" else "--keep-serving") in said
            if caller == "person":
                assert get(url, "/")[0] == 200
                os.write(ours, b"\x03")
            assert process.wait(60) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_the_browser_is_launched(tmp_path):
    launcher = tmp_path / "browser"
    fetch = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1] + 'unet.pftrace').read()"
    launcher.write_text(f"#!{sys.executable}\n{fetch}\n")
    launcher.chmod(0o755)
    assert cli("open", PTE, "--port", 0, env={"BROWSER": str(launcher)}).returncode == 0


def test_a_wait_ends_with_advice_that_fits():
    with occupied(0) as port:
        hosted = cli("open", PTE, "--port", port, "--no-browser", "--timeout", 0)
    assert hosted.returncode == 2 and "--offline" in hosted.stderr and f"Port {port} cannot be used" in hosted.stdout
    offline = cli("open", PTE, "--offline", "--port", 0, "--no-browser", "--timeout", 0)
    assert offline.returncode == 2 and "--timeout" in offline.stderr and "--offline" not in offline.stderr


def test_no_flag_is_on_by_default():
    """click 8.3.0 to 8.3.2 read `flag_value=False, default=True` as always off."""
    from et_perfetto.cli.commands import cli as group

    options = [option for command in group.commands.values() for option in command.params]
    flags = [option for option in options if getattr(option, "is_flag", False) and not option.secondary_opts]
    assert flags and [option.name for option in flags if option.flag_value is False] == []
