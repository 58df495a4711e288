"""In CI a test that cannot run fails, unless it only lacks the corpus. Each case runs pytest with our conftest.py."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from support import ROOT

TESTS = """
import pytest
from support import CORPUS, needs_corpus

@pytest.fixture(scope="module")
def tool():
    pytest.skip("no tool")

def test_runs(): pass

def test_call(): pytest.skip("no luck")

def test_fixture(tool): pass

def test_same_fixture(tool): pass

def test_import(): pytest.importorskip("no_such_module")

@pytest.mark.skipif(True, reason="no device")
def test_mark(): pass

@pytest.mark.parametrize("case", [])
def test_no_cases(case): pass

@needs_corpus
def test_corpus(): pass

@needs_corpus
@pytest.mark.parametrize("path", list(CORPUS.glob("*")))
def test_each_of_the_corpus(path): pass
"""
REASONS = {
    "test_call": "no luck",
    "test_fixture": "no tool",
    "test_same_fixture": "no tool",
    "test_import": "no_such_module",
    "test_mark": "no device",
    "test_no_cases": "empty parameter set",
    "test_module": "no_such_package",
}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("ci", ["", "true"])
def test_only_the_corpus_excuses_a_test_in_ci(ci, workers, tmp_path):
    # A checkout with no corpus beside it.
    (tests := tmp_path / "clone" / "tests").mkdir(parents=True)
    (tests / "helpers").mkdir()
    for name in ("conftest.py", "helpers/support.py"):
        shutil.copy(ROOT / "tests" / name, tests / name)
    (tests / "test_kinds.py").write_text(TESTS)
    (tests / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_package')\n")
    options = [f"-n{workers}", "-opythonpath=helpers", "--continue-on-collection-errors", "--junitxml=results.xml"]
    environment = {**os.environ, "CI": ci, "PYTEST_ADDOPTS": ""}

    run = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tests, env=environment, capture_output=True)

    cases = ElementTree.parse(tests / "results.xml").iter("testcase")
    verdicts = {case.get("name").partition("[")[0]: case.find("*") for case in cases}
    assert run.returncode == bool(ci) and verdicts.pop("test_runs") is None
    assert [verdicts.pop(name).tag for name in ("test_corpus", "test_each_of_the_corpus")] == ["skipped"] * 2
    assert set(verdicts) == set(REASONS)
    for name, verdict in verdicts.items():
        assert verdict.tag in (("failure", "error") if ci else ("skipped",)) and REASONS[name] in verdict.text, name
