"""Hands one trace to the Perfetto UI, from loopback to the browser.

A stock UI may fetch from loopback only on port 9001, and in WebKit not at all. Otherwise our own page
opens the UI in a tab and posts the trace to it; a frame would fail where third-party storage is
blocked. Either way the browser starts at a short address, because the UI's carries our SQL and is too
long to print or to pass to a launcher.
"""

import contextlib
import gzip
import mimetypes
import os
import re
import secrets
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from ..errors import Error, InputError
from ..resources import HOSTED_UI
from . import templating
from .ui_commands import Commands

STOCK_PORT = 9001
_HOST = "127.0.0.1"
_HTML = "text/html; charset=utf-8"
# The offline UI goes on fetching its own files for a moment after the trace.
_OFFLINE_QUIET_SECONDS = 5
# A browser insists on these, and a system's own table may lack them.
_CONTENT_TYPES = {".wasm": "application/wasm", ".js": "text/javascript"}
_OFFLINE_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"
# The offline UI asks for this on its home page. After any reply, even 404, it fails to load a trace of VizTracer's.
_VIZTRACER_PROBE = "/vizviewer_info"
# The offline UI fetches its engine again for each trace, also after we have stopped. Its folder is named after its
# build, so a browser may keep those files.
_KEEP = "max-age=31536000, immutable"
# The UI does not hear that a worker could not fetch the engine, so the worker tells our script in the UI's page.
_WORKER_SCRIPT = "engine_bundle.js"
_WORKER_FAILED = "et-perfetto: no engine"
_REPORT_FAILURE = f'\naddEventListener("unhandledrejection", () => postMessage("{_WORKER_FAILED}"));'.encode()


class Handover(NamedTuple):
    """What the UI is given. It names its tab after `name`."""

    trace: bytes
    name: str
    commands: Commands


class UiServer(ThreadingHTTPServer):
    """Serves one trace on loopback, and with `ui_root` the UI too. A port that it cannot have gives way to another."""

    # On Windows, reuse would let this take a port that another program is listening on.
    allow_reuse_address = os.name != "nt"
    timeout = 0.1

    def __init__(self, handover: Handover, *, port: int | None, ui_url: str, ui_root: Path | None) -> None:
        ui = urlsplit(ui_url)
        if ui.scheme not in ("http", "https") or not ui.netloc:
            raise InputError(f"{ui_url!r} is not the address of a Perfetto UI. Write it like {HOSTED_UI}.")
        wanted = STOCK_PORT if port is None else port
        self.port_note: str | None = None
        try:
            super().__init__((_HOST, wanted), _Handler)
        except (OSError, OverflowError) as error:
            super().__init__((_HOST, 0), _Handler)
            cause = error.strerror if isinstance(error, OSError) else "out of range"
            self.port_note = f"Port {wanted} cannot be used ({cause}), so port {self.server_port} is."
        self.handover = handover
        # The UI shows the last part of the trace's address as it is, so nothing in it may need quoting.
        self.file_name = re.sub(r"[^\w.-]+", "_", handover.name) + ".pftrace"
        self.offline = ui_root is not None
        self.ui_url, self.ui_origin = ui_url.rstrip("/"), f"{ui.scheme}://{ui.netloc}"
        # Requests are looked up here and never joined to a folder, so no path can reach another file.
        self.files = (
            {f"/{path.relative_to(ui_root).as_posix()}": path for path in ui_root.rglob("*") if path.is_file()}
            if ui_root
            else {}
        )
        # Other users of the machine can reach loopback too, but cannot guess this.
        self.secret_path = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://{_HOST}:{self.server_port}{self.secret_path}"
        self.delivered = False
        self.last_request = time.monotonic()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A browser that hangs up is no fault of ours."""
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)

    def launcher(self) -> str:
        """The page that takes the browser from our short address to the UI."""
        commands = self.handover.commands
        # The commands after the # win, but the UI drops them from its address. Those before it outlast a reload.
        hosted = f"{self.ui_url}/?{commands.after_reload}"
        return templating.render(
            "launcher.html",
            ui="/" if self.offline else hosted,
            ui_may_fetch=self.offline or self.server_port == STOCK_PORT,
            commands=commands.opening + commands.zoom,
            file_name=self.file_name,
        )

    def offline_index(self) -> str:
        """The UI's own page, made to run our commands on every trace that it loads."""
        script = templating.render("offline_ui.html", commands=self.handover.commands.opening, failure=_WORKER_FAILED)
        return self.files["/index.html"].read_text("utf-8").replace("</head>", f"{script}</head>", 1)

    def serve_until_delivered(self, timeout: float) -> None:
        """Returns once a browser has the trace, and raises if none asks within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while not self.delivered:
            if time.monotonic() > deadline:
                raise Error(f"No browser fetched the trace in {timeout:g} s. {self._remedy()}")
            self.handle_request()

    def serve_until_quiet(self, seconds: float) -> None:
        """Returns once nothing was asked for that long."""
        while time.monotonic() - self.last_request < seconds:
            self.handle_request()

    def _remedy(self) -> str:
        remedy = "Open the printed address sooner, or give a longer --timeout."
        return remedy if self.offline else f"{remedy} Without internet access, use --offline."


class _Handler(BaseHTTPRequestHandler):
    server: UiServer
    timeout = 60

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def _is_allowed(self) -> bool:
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        # A page that points its own name at 127.0.0.1 still sends that name.
        is_loopback = host.rpartition(":")[0] in (_HOST, "localhost")
        return is_loopback and (
            origin in (None, f"http://{host}") or (origin == self.server.ui_origin and not self.server.offline)
        )

    def _reply(self, status: int, body: bytes = b"", content_type: str = "text/plain", **headers: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        for name, value in ({"cache_control": "no-store"} | headers).items():
            self.send_header(name.replace("_", "-").title(), value)
        self.send_header("Referrer-Policy", "no-referrer")
        if self.server.offline:
            self.send_header("Content-Security-Policy", _OFFLINE_POLICY)
        elif status < 400:
            self.send_header("Access-Control-Allow-Origin", self.server.ui_origin)
            self.send_header("Access-Control-Allow-Private-Network", "true")
        self.end_headers()
        self.wfile.write(body)
        self.server.last_request = time.monotonic()

    def do_OPTIONS(self) -> None:
        self._reply(204 if self._is_allowed() and self.path.startswith(self.server.secret_path) else 403)

    def do_GET(self) -> None:
        server, path = self.server, unquote(self.path.partition("?")[0])
        if not self._is_allowed():
            self._reply(403)
        elif path == server.secret_path:
            self._reply(200, server.launcher().encode(), _HTML)
        elif path == server.secret_path + server.file_name:
            self._reply(200, server.handover.trace, "application/octet-stream")
            server.delivered = True
        elif server.offline and path in ("/", "/index.html"):
            self._reply(200, server.offline_index().encode(), _HTML)
        elif server.offline and path == _VIZTRACER_PROBE:
            self.close_connection = True
        elif file := server.files.get(path):
            self._reply_with_file(file, is_of_a_build=path.count("/") > 1)
        else:
            self._reply(404)

    def _reply_with_file(self, file: Path, *, is_of_a_build: bool) -> None:
        guessed, _ = mimetypes.guess_type(file)
        kind = _CONTENT_TYPES.get(file.suffix) or guessed or "application/octet-stream"
        body = file.read_bytes() + (_REPORT_FAILURE if file.name == _WORKER_SCRIPT else b"")
        headers = {"cache_control": _KEEP} if is_of_a_build else {}
        if file.suffix == ".wasm" and "gzip" in self.headers.get("Accept-Encoding", ""):
            # A private window keeps no file as large as the engine is.
            body, headers["content_encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        self._reply(200, body, kind, **headers)


def _has_browser() -> bool:
    """Without a display, `webbrowser` would start a text browser, which cannot run the UI."""
    graphical = sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    try:
        return graphical and bool(webbrowser.get())
    except webbrowser.Error:
        return False


def serve(server: UiServer, say: Callable[[str], None], *, browser: bool, timeout: float, keep_serving: bool) -> None:
    """Opens a browser or says where to point one, waits for it, and closes the server."""
    with server:
        port = server.server_port
        if browser and _has_browser():
            say(f"Opening {server.url}")
            # Some launchers return only when the browser exits.
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        else:
            say(f"Open this in a browser: {server.url}")
            say(f"From another machine, first run: ssh -N -L {port}:{_HOST}:{port} USER@THIS_HOST")
        if server.port_note:
            say(server.port_note)
        server.serve_until_delivered(timeout)
        if keep_serving:
            with contextlib.suppress(KeyboardInterrupt):
                say("The browser has the trace. Serving until you press Ctrl-C.")
                server.serve_forever()
        elif server.offline:
            server.serve_until_quiet(_OFFLINE_QUIET_SECONDS)
            say("The browser has the trace, and the server has stopped. To reload the tab, use --keep-serving.")
