import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support")

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


def _refuse_skip_in_ci(report):
    """CI must not pass on tests that never ran. Only the corpus, which a clone does not have, may be missing."""
    from support import needs_corpus

    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason != needs_corpus.kwargs["reason"]:
            report.outcome, report.longrepr = "failed", f"CI is set, so this must run, but: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip_in_ci((yield))


@pytest.fixture(scope="session")
def example():
    from support import DUMP, PTE, RECORD

    import et_perfetto

    with et_perfetto.load(PTE, DUMP, RECORD) as trace:
        yield trace


@pytest.fixture(scope="session")
def classifier():
    from support import XNNPACK

    import et_perfetto

    with et_perfetto.load(XNNPACK) as trace:
        yield trace


@pytest.fixture
def shell(tmp_path):
    path = tmp_path / "trace_processor_shell"
    path.write_text(f"#!{sys.executable}\n" + (Path(__file__).parent / "helpers/stand_in_shell.py").read_text())
    path.chmod(0o755)
    return path


@pytest.fixture(scope="session")
def browser():
    import browsers

    path = browsers.find_chromium()
    if path is None:
        pytest.skip("no Chromium was found; install it, or set CHROMIUM")
    with browsers.chromium(path) as running:
        yield running


@pytest.fixture
def page(browser):
    """A fresh tab. A script error or a dialog in it fails the test."""
    context = browser.new_context(viewport={"width": 1500, "height": 1000})
    tab, problems = context.new_page(), []
    tab.on("pageerror", problems.append)
    tab.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    tab.set_default_timeout(60_000)
    yield tab
    context.close()
    assert not problems
