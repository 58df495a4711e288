"""The page as the output of a cell, in a real JupyterLab on loopback."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
from pages import CLASSIFIER
from playwright.sync_api import expect
from support import ROOT

# Keeps JupyterLab from asking other hosts for news, updates and extensions.
OFFLINE = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@contextlib.contextmanager
def jupyter_lab(folder):
    """Gives the address of a server whose settings and files are all in `folder`."""
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    token = secrets.token_hex()
    environment = {**os.environ, **dict.fromkeys(places, str(folder / "home")), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    with subprocess.Popen([*command, *OFFLINE], cwd=folder, env=environment) as server:
        try:
            deadline = time.monotonic() + 120
            # It writes this page last, once it listens.
            while not list(folder.glob("home/jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.1)
            [about] = folder.glob("home/jpserver-*.json")
            yield f"http://127.0.0.1:{json.loads(about.read_text())['port']}/lab/tree/model.ipynb?token={token}"
        finally:
            server.terminate()


def test_the_page_works_in_a_notebook_and_its_links_stay_in_it(browser, tmp_path):
    code = f"""
import sys; sys.path.insert(0, {str(ROOT)!r})
import et_perfetto
trace = et_perfetto.load({str(CLASSIFIER)!r})
display(trace.html(budgets={{1: 1}}), trace.svg())
"""
    kernel = {"name": "python3", "display_name": "Python 3"}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "model.ipynb")
    with jupyter_lab(tmp_path) as address, browser.new_context(viewport={"width": 1500, "height": 1200}) as context:
        tab = context.new_page()
        tab.set_default_timeout(60_000)
        tab.goto(address)
        tab.get_by_text("(ipykernel) | Idle").wait_for()
        tab.click(".jp-CodeCell .cm-content")
        tab.click(".jp-NotebookPanel-toolbar [data-command='notebook:run-cell-and-select-next']")
        output = tab.frame_locator(".jp-OutputArea iframe")

        output.locator("#check a").click()
        expect(output.locator("#arena-2 h2")).to_be_in_viewport()
        output.locator("#search").fill("convolution_1")
        output.locator("#hits a").click()
        expect(output.locator("#arena-1 h2")).to_be_in_viewport()
        expect(output.locator("#arena-1 h3")).to_contain_text("Found")
        assert [frame.url for frame in tab.main_frame.child_frames] == ["about:srcdoc"]
        expect(tab.locator(".jp-OutputArea .et-map .tensor").first).to_be_visible()
