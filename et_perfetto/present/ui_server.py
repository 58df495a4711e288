"""Hands one trace to the Perfetto UI, from loopback to the browser.

A stock UI may fetch from loopback only on port 9001. On any other port, our own page opens the UI in
a tab and posts the trace to it; a frame would fail where third-party storage is blocked. Either way
the browser starts at a short address, because the UI's carries our SQL and is too long to print or
to pass to a launcher.
"""

import json
import mimetypes
import os
import secrets
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from ..errors import Error, InputError
from ..query import package
from ..query.reports import find_report
from ..resources import HOSTED_UI
from . import templating

STOCK_PORT = 9001
_HOST = "127.0.0.1"
# The offline UI goes on fetching its own files for a moment after the trace.
_OFFLINE_QUIET_SECONDS = 5
# A browser insists on these, and a system's own table may lack them.
_CONTENT_TYPES = {".wasm": "application/wasm", ".js": "text/javascript"}
_OFFLINE_POLICY = "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:"


def startup_commands(first_table: str, method_count: int) -> str:
    """What the UI does on loading, quoted for its address: expands tracks, makes our tables and shows a report."""
    # Left closed: a plan beside measured time, a profile's many tensors, and methods when there are many.
    closed = [
        "RAM: ",
        "Plan of ",
        "@ ",
        "Thread ",
        r".*tensors \(peak",
        *([r".*planned\)$"] if method_count > 3 else []),
    ]
    includes = "".join(f"INCLUDE PERFETTO MODULE {name};\n" for name in package.modules())
    select = "\n".join(line for line in find_report(first_table).text.splitlines() if not line.startswith("INCLUDE"))
    commands = [
        {"id": "dev.perfetto.ExpandTracksByRegex", "args": [f"^(?!{'|'.join(closed)})", "name"]},
        {"id": "dev.perfetto.RunQuery", "args": [package.flatten(includes) + "SELECT 1;"]},
        {"id": "dev.perfetto.RunQueryAndShowTab", "args": [select.strip()]},
    ]
    return quote(json.dumps(commands, separators=(",", ":")), safe="")


class UiServer(ThreadingHTTPServer):
    """Serves one trace on loopback, and with `ui_root` the UI too. A busy port gives way to a free one."""

    # On Windows, reuse would let this take a port that another program is listening on.
    allow_reuse_address = os.name != "nt"
    timeout = 0.1

    def __init__(self, trace: bytes, commands: str, *, port: int | None, ui_url: str, ui_root: Path | None) -> None:
        ui = urlsplit(ui_url)
        if ui.scheme not in ("http", "https") or not ui.netloc:
            raise InputError(f"{ui_url!r} is not the address of a Perfetto UI. Write it like {HOSTED_UI}.")
        try:
            super().__init__((_HOST, STOCK_PORT if port is None else port), _Handler)
        except (OSError, OverflowError):
            super().__init__((_HOST, 0), _Handler)
        self.trace, self.commands = trace, commands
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
        posted = not self.offline and self.server_port != STOCK_PORT
        return templating.render(
            "launcher.html",
            ui="" if self.offline else self.ui_url,
            origin=self.ui_origin,
            commands=self.commands,
            posted=posted,
        )

    def serve_until_delivered(self, timeout: float) -> None:
        """Returns once a browser has the trace, and raises if none asks within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        quiet = _OFFLINE_QUIET_SECONDS if self.offline else 0
        while not (self.delivered and time.monotonic() - self.last_request >= quiet):
            if not self.delivered and time.monotonic() > deadline:
                raise Error(f"No browser fetched the trace in {timeout:g} s. Without internet access, use --offline.")
            self.handle_request()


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

    def _reply(self, status: int, body: bytes = b"", content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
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
        server, path = self.server, self.path.partition("?")[0]
        if not self._is_allowed():
            self._reply(403)
        elif path == server.secret_path:
            self._reply(200, server.launcher().encode(), "text/html; charset=utf-8")
        elif path == f"{server.secret_path}model.pftrace":
            self._reply(200, server.trace, "application/octet-stream")
            server.delivered = True
        elif file := server.files.get("/index.html" if path == "/" else path):
            guessed, _ = mimetypes.guess_type(file)
            kind = _CONTENT_TYPES.get(file.suffix) or guessed or "application/octet-stream"
            self._reply(200, file.read_bytes(), kind)
        else:
            self._reply(404)


def _has_browser() -> bool:
    """Without a display, `webbrowser` would start a text browser, which cannot run the UI."""
    graphical = sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    try:
        return graphical and bool(webbrowser.get())
    except webbrowser.Error:
        return False


def serve(server: UiServer, browser: bool, timeout: float, say: Callable[[str], None]) -> None:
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
        server.serve_until_delivered(timeout)
