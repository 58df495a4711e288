"""The docs, the layers, the SQL's conventions and the wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import generate
import pytest
import yaml
from support import PTE, ROOT, report

import et_perfetto
from et_perfetto import resources
from et_perfetto.query import package
from et_perfetto.query.reports import all_reports

PAGES = pytest.mark.parametrize("path", generate.PAGES, ids=lambda path: path.name)


@PAGES
def test_generated_text_and_shown_output_are_current(path):
    assert path.read_text("utf-8") == generate.page(path), "run scripts/generate.py"


@pytest.mark.parametrize(
    "path", [resources.DESCRIPTOR, resources.STUB_DESCRIPTOR, resources.FTRACE_DESCRIPTOR], ids=lambda path: path.stem
)
def test_the_descriptors_are_current(path):
    assert path.read_bytes() == generate.descriptor(path.stem), "run scripts/generate.py"


def test_the_python_examples_run(tmp_path, monkeypatch):
    shutil.copytree(PTE.parent, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    for path in generate.PAGES:
        for code in re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.DOTALL):
            exec(compile(code, path.name, "exec"), {})
    assert len(report("runs", "model.pte", "model.etdp", "model.etrecord")) == 1


@PAGES
def test_the_commands_run_from_a_clones_root(path):
    """`open` needs a browser, and has tests of its own. A gate may fail, which raises nothing here."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", path.read_text("utf-8"), re.DOTALL))
    with generate.beside_the_examples():
        for command in re.findall(r"^et-perfetto (?!open)(.*)", blocks, re.MULTILINE):
            assert generate.output_of(command), command


def test_the_example_is_what_its_script_exports(tmp_path):
    import export_unet

    export_unet.main(tmp_path)
    assert list(report("tensors", tmp_path)) == list(report("tensors", PTE.parent))


def test_links_lead_somewhere():
    for path in generate.PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path.name, target)


def test_links_to_a_section_find_its_heading():
    for path in generate.PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", path.read_text("utf-8")):
            headings = re.findall(r"^#+ (.*)", (path.parent / (target or path.name)).read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            assert anchor in anchors, (path.name, target, anchor)


@pytest.mark.parametrize(("new", "statuses"), [("xnnpack_int8", [0, 0, 0]), ("xnnpack", [1, 1, 0])])
def test_the_workflow_passes_a_model_that_fits_and_fails_one_that_grew(new, statuses, tmp_path):
    workflow = yaml.safe_load((ROOT / "examples/workflow.yml").read_text())
    for side, example in (("old", "xnnpack_int8"), ("new", new)):
        (tmp_path / side).mkdir()
        shutil.copy(ROOT / "examples" / example / "classifier.pte", tmp_path / side / "model.pte")
    environment = {**os.environ, **workflow["env"], "GITHUB_STEP_SUMMARY": "summary.md", "PYTHON": sys.executable}
    command = 'et-perfetto() { "$PYTHON" -m et_perfetto "$@"; }\n'
    steps = [step["run"] for step in workflow["jobs"]["memory"]["steps"] if "et-perfetto " in step.get("run", "")]
    # This is how GitHub runs a step whose shell is bash.
    results = [
        subprocess.run(["bash", "-eo", "pipefail", "-c", command + step], cwd=tmp_path, env=environment)
        for step in steps
    ]
    assert [result.returncode for result in results] == statuses
    assert "| ram |" in (tmp_path / "summary.md").read_text() and (tmp_path / "memory.html").exists()


def test_the_public_api_is_documented():
    manual = (ROOT / "docs/python.md").read_text("utf-8")
    members = [name for name in vars(et_perfetto.Trace) if not name.startswith("_")]
    assert all(getattr(et_perfetto, name) for name in et_perfetto.__all__)
    assert not [name for name in (*et_perfetto.__all__, *members) if f"`{name}" not in manual]


def test_public_sql_is_prefixed_typed_and_documented(example):
    documented = {name: (kind, description, columns) for _, kind, name, description, columns in generate.sql_objects()}
    for text in package.modules().values():
        for name in re.findall(r"^CREATE (?:\w+ )+(\w+)(?=\(| AS| ON)", text, re.MULTILINE):
            assert name.startswith("_et_") or name in documented
    for name, (kind, description, columns) in documented.items():
        assert description and columns and all(about for _, _, about in columns), name
        if kind != "function":
            assert example.query(f"SELECT * FROM {name}").columns == tuple(column for column, _, _ in columns)
    assert all(each.summary.endswith(".") for each in all_reports().values())


def test_reports_use_only_what_is_public():
    private = {name: re.findall(r"\b_et_\w+", each.text) for name, each in all_reports().items()}
    assert private and not {name: used for name, used in private.items() if used}


def test_every_report_explains_its_columns(example):
    for name, described in all_reports().items():
        assert example.report(name).columns == tuple(described.columns), name
        assert all(meaning.endswith(".") for meaning in described.columns.values()), name
    assert sorted(row.name for row in et_perfetto.reports()) == sorted(all_reports())
    assert "(no rows)" not in (ROOT / "docs/reports.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["advice", "fit", "optimize", "peers", "ram", "scale", "system_trace"])
def test_a_benchmark_starts(name):
    started = subprocess.run([sys.executable, ROOT / "benchmarks" / f"{name}.py", "--help"], capture_output=True)
    assert b"--folder" in started.stdout, started.stderr


def test_a_wheel_works_outside_the_checkout(tmp_path):
    from hatchling.builders.wheel import WheelBuilder

    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    script = "import et_perfetto as e, sys; e.load(sys.argv[1]).html(); print(e.sql_package_path())"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    output = subprocess.check_output([sys.executable, "-c", script, PTE], cwd=tmp_path, env=environment)
    assert output.decode().strip() == str(tmp_path / "site/et_perfetto/bundled/sql/executorch")
