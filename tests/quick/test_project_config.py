"""[tool.et-perfetto] in pyproject.toml."""

import json

import pytest
from support import PTE, SAMPLES, XNNPACK, assert_refused, cli, pick, report, trace_bytes

import et_perfetto

MODEL = XNNPACK / "classifier.pte"
TABLE = """
[project]
name = "speech"

[tool.et-perfetto]
target = "x86-avx2"
app = "python"
assume = { weight-cache = true, threads = 2 }
arena-names = { 1 = "SRAM", 2 = "DRAM" }

[tool.et-perfetto.budgets]
ram = "1MiB"
SRAM = "1MiB"
graph-breaks = 0
"""
SAME = {"target": "x86-avx2", "app": "python", "assume": {"weight_cache": "on", "threads": 2}}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A folder some way down in a repository."""
    (tmp_path / "repo" / ".git").mkdir(parents=True)
    (tmp_path / "repo" / "pyproject.toml").write_text(TABLE, "utf-8-sig", newline="\r\n")
    (inner := tmp_path / "repo" / "models").mkdir()
    (inner / "pyproject.toml").write_text('[project]\ndependencies = ["et-perfetto"]\n')
    monkeypatch.chdir(inner)
    return inner


def test_a_teams_gate_needs_no_options(folder):
    result = cli("check", MODEL, "--format", "json")
    budgets = {"ram": "1MiB", "SRAM": "1MiB", "graph_breaks": 0}
    expected = et_perfetto.check(MODEL, budgets=budgets, arena_names={1: "SRAM"}, **SAME)
    assert result.returncode == 1 and json.loads(result.stdout) == json.loads(expected.format("json"))
    assert "From ../pyproject.toml: target x86-avx2; app python; assume weight-cache=True" in result.stderr
    assert "From ../pyproject.toml: budgets ram=1MiB" in result.stderr
    without = cli("check", MODEL, "--no-config")
    assert without.returncode == 0 and "pyproject" not in without.stderr


def test_what_is_given_overrides_it_key_by_key(folder):
    given = {"target": "arm64", "assume": {"threads": 1}}
    rows = et_perfetto.check(MODEL, budgets={"RAM": "1GiB"}, config=True, **given)
    assert rows and {"ram", "arena 1 SRAM", "graph breaks"} <= set(pick(rows, "check"))
    assert not [word for word in ("x86", "threads=2", "ram=1MiB") if word in " ".join(rows.notes)]
    same = {"target": "arm64", "app": "python", "assume": {"weight_cache": "on", "threads": 1}}
    expected = report("provision", MODEL, arena_names={1: "SRAM"}, **same)
    assert list(report("provision", MODEL, config=True, **given)) == list(expected)


def test_python_reads_it_only_when_asked_and_no_trace_names_it(folder, tmp_path):
    assert not any("pyproject" in note for note in report("provision", MODEL).notes)
    expected = trace_bytes(tmp_path, MODEL, arena_names={1: "SRAM"}, **SAME)
    assert trace_bytes(tmp_path, MODEL, config=folder.parent / "pyproject.toml") == expected


@pytest.mark.parametrize(
    "source", [SAMPLES / "v2-timed.pftrace.gz", SAMPLES / "inputs" / "gpu.json"], ids=["trace", "profile"]
)
def test_inputs_that_are_no_program_are_read_as_without_it(folder, source):
    rows, plain = report("peak_usage", source, config=True), report("peak_usage", source)
    assert (list(rows), rows.notes) == (list(plain), plain.notes)


def test_the_search_ends_at_the_top_of_the_repository(folder):
    (folder / ".git").mkdir()
    assert not report("peak_usage", PTE, config=True).notes


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('budget = { ram = "1MiB" }', "Did you mean budgets?"),
        ('target = "z80"', "not a target"),
        ('assume = "loader=mmap"', "assume cannot be"),
        ("target = arm64", "not valid TOML"),
    ],
)
def test_a_fault_in_it_names_the_file(folder, table, cause):
    (folder / "pyproject.toml").write_text(f"[tool.et-perfetto]\n{table}\n")
    assert_refused(cli("check", PTE), "pyproject.toml: ", cause)
