"""Files that earlier releases of ExecuTorch wrote."""

import io
import zipfile

import exports
import models
import torch
from support import ROOT, pick, report

import et_perfetto


def test_a_ptd_of_release_0_6():
    """That release's serializer wrote it, from float32[5, 3] under two names and int8[5]."""
    path = ROOT / "tests" / "samples" / "inputs" / "release_0_6.ptd"
    with et_perfetto.load(path) as trace:
        sizes = dict(pick(trace.query("SELECT name, size_bytes FROM et_file_parts"), "name", "size_bytes"))
        assert not trace.notes
    assert (sizes["weight (shared with 1 more)"], sizes["bias"]) == (60, 5)
    assert sum(sizes.values()) == path.stat().st_size


def test_a_record_from_before_1_2_serves_forward(tmp_path):
    """It maps the instructions of every method, but holds one graph, under a name without the method's."""
    functions = {"forward": lambda x: x.sin(), "other": lambda x: x.cos().neg()}
    exported = {name: torch.export.export(models.Function(each), models.matrix()) for name, each in functions.items()}
    calls = [(name, models.matrix()) for name in functions]
    pte, dump, record = exports.record_run(exports.lower(exported, record=True), calls, tmp_path)
    older = io.BytesIO()
    with zipfile.ZipFile(record) as source, zipfile.ZipFile(older, "w") as target:
        for name in source.namelist():
            if "/other" not in name:
                target.writestr(name.replace("program/forward", "program"), source.read(name))
    for other in (pte, dump):
        with et_perfetto.load(other, older.getvalue()) as trace:
            lines = [(row.method, bool(row.source)) for row in trace.report("instructions")]
            assert lines == [("forward", True), ("other", False), ("other", False)]
            assert any("no graph for other" in note for note in trace.notes)
    assert pick(report("runs", dump, older.getvalue()), "method") == ["forward", "other"]
