"""Drives a real Chromium against pages and UIs on loopback."""

import contextlib
import os
import re
import shutil
import subprocess

from playwright.sync_api import expect, sync_playwright
from support import COMMAND

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=60_000)


def find_chromium():
    names = (os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    if path := next(filter(None, (shutil.which(name) for name in names if name)), None):
        return path
    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    return path if os.path.exists(path) else None


@contextlib.contextmanager
def chromium(path):
    with sync_playwright() as playwright:
        # Whatever a page asks for, no name but loopback's resolves.
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, loopback_only])
        try:
            yield browser
        finally:
            browser.close()


@contextlib.contextmanager
def serving(*arguments):
    """Runs `et-perfetto open`, and gives its process and the address that it printed."""
    command = [*COMMAND, "open", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def assert_loaded(ui, tracks, cell):
    """The Perfetto UI shows a table with this cell, and these tracks, and lost nothing on import."""
    expect(ui.locator("td", has_text=cell).first).to_be_visible()
    for name in tracks:
        expect(ui.locator(".pf-track__title", has_text=name).first).to_be_attached()
    assert ui.evaluate("() => app.trace.traceInfo.importErrors") == 0
