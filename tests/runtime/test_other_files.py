"""Files that lie beside a model, or are given in its place."""

import gzip
import hashlib
import json
import shutil
import zipfile

import pytest
import torch
from support import DUMP, PTE, RECORD, ROOT, pick, report, trace_bytes

import et_perfetto

SAMPLES = ROOT / "tests" / "samples" / "inputs"
MODEL, OTHER_MODEL = PTE.read_bytes(), (SAMPLES / "mlp.pte").read_bytes()


def folder_of(tmp_path, files):
    folder = tmp_path / "models"
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def test_side_files_and_backups_are_passed_over(tmp_path):
    beside = {
        "model.pte.sha256": f"{hashlib.sha256(MODEL).hexdigest()}  model.pte\n".encode(),
        "model.pte.sig": hashlib.sha512(MODEL).digest(),
        "model.pte.txt": b"Exported on Monday.\n",
        "model.pte.json": b'{"licence": "MIT"}',
        "model.pte.lock": b"",
        "model.pte.zip": b"PK\x03\x04",
        "model.pte.bak": OTHER_MODEL[:100],
        **dict.fromkeys(("model.pte~", "model.pte.1", "model.pte.2024-05-01", "model.bak"), OTHER_MODEL),
    }
    folder = folder_of(tmp_path, {"model.pte": MODEL, "model.pte.dump": DUMP.read_bytes(), **beside})
    assert trace_bytes(tmp_path, folder) == trace_bytes(tmp_path, PTE, DUMP)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.pte", MODEL[:500], "damaged"),
        ("model.pte", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("model.pte.gz", gzip.compress(MODEL)[:500], "damaged"),
        ("model.PTE.gz", b"<html>", "HTML"),
        ("model.pte.h", f"char m[] = {{{', '.join(map(str, OTHER_MODEL))}".encode(), "closing brace"),
        ("record.bin", RECORD.read_bytes()[:500], "damaged"),
    ],
    ids=["cut", "pointer", "cut gzip", "page", "cut header", "cut record"],
)
def test_a_damaged_file_of_the_model_is_still_refused(name, content, cause, tmp_path):
    folder = folder_of(tmp_path, {name: content, f"{name}.bak": MODEL, "model.etdp": DUMP.read_bytes()})
    with pytest.raises(et_perfetto.InputError, match=f"{name}: .*{cause}"):
        et_perfetto.load(folder)


@pytest.mark.parametrize("names", [("model.pte", "model.pte.int8.pte"), ("model", "model_v2")])
def test_a_second_model_is_no_backup(names, tmp_path):
    with pytest.raises(et_perfetto.InputError, match="two models"):
        et_perfetto.load(folder_of(tmp_path, dict(zip(names, (MODEL, OTHER_MODEL), strict=True))))


@pytest.mark.parametrize("form", [{}, {"_use_new_zipfile_serialization": False}], ids=["zip", "legacy"])
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_torch_save_file_is_named_wherever_it_is_given(form, protocol, tmp_path):
    saved = tmp_path / "inputs.pt"
    torch.save((torch.rand(1, 3, 64, 64),), saved, pickle_protocol=protocol, **form)
    with pytest.raises(et_perfetto.InputError, match=r"inputs\.pt: it is a torch\.save file.*numpy\.savez"):
        et_perfetto.run(PTE, output=tmp_path / "out.etdp", inputs=[saved])
    for function in (et_perfetto.convert, et_perfetto.optimize, et_perfetto.run):
        with pytest.raises(et_perfetto.InputError, match=r"inputs\.pt: it is a torch\.save file.*pass the \.pte"):
            function(saved, output=tmp_path / "out")
    shutil.copy(PTE, tmp_path)
    assert list(report("peak_usage", tmp_path)) == list(report("peak_usage", PTE))


def test_a_ptn_package_is_named_and_unpacking_is_not_advised(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.ptn", "w") as package:
        package.writestr("program.ptg", b"\0\0\0\0NPTG")
        package.writestr("program.safetensors", b"")
    with pytest.raises(et_perfetto.InputError, match=r"model\.ptn: it is a \.ptn package.*to_executorch"):
        et_perfetto.load(tmp_path / "model.ptn")


def test_a_record_is_no_input_of_a_method(tmp_path):
    with pytest.raises(et_perfetto.InputError, match=r"not an \.npz"):
        et_perfetto.run(PTE, output=tmp_path / "out.etdp", inputs=[RECORD])


def test_a_timeline_of_floats_has_the_figures_of_its_samples():
    path = SAMPLES / "timeline_floats.json"
    times, samples = json.loads(path.read_text())
    assert pick(report("peak_usage", path), "peak_live_bytes") == [max(map(sum, samples))]
    whole = json.dumps([list(map(int, times)), [list(map(int, sample)) for sample in samples]]).encode()
    assert list(report("category_peak", path)) == list(report("category_peak", whole))


def test_a_raw_timeline_of_floats():
    rows = [[-1.0, 1.0, 64.0, 0.0], [1.7e18, 2.0, 1e3, 4.0], [1.8e18, 4.0, -1e3, 4.0]]
    assert pick(report("peak_usage", json.dumps(rows).encode()), "peak_live_bytes") == [1064]
