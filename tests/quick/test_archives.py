"""Models inside apps and other zip archives."""

import gzip
import io
import shutil
import zipfile

import pytest
from support import DUMP, PTE, RECORD, SAMPLES, assert_refused, cli, report, trace_bytes

import et_perfetto

MODEL, OTHER = PTE.read_bytes(), (SAMPLES / "inputs" / "mlp.pte").read_bytes()
ANDROID = {"AndroidManifest.xml": b"\x03\x00\x08\x00", "classes.dex": b"dex\n035\0", "assets/labels.json": b'{"a": 1}'}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    "members",
    [
        {**ANDROID, "assets/model.pte": MODEL},
        {**ANDROID, "res/aB.bin": MODEL},
        {"Payload/": b"", "Payload/Net.app/model.pte": MODEL, "__MACOSX/Payload/Net.app/._model.pte": b"\0\5\x16\7"},
        {"ios-arm64/model.pte": MODEL, "ios-simulator/model.pte": MODEL},
        {"models/model.pte.gz": gzip.compress(MODEL)},
    ],
    ids=["apk", "renamed resource", "ipa", "a copy for each platform", "gzipped"],
)
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_the_one_model_gives_the_trace_of_its_file(members, compression, tmp_path):
    assert trace_bytes(tmp_path, zipped(members, compression)) == trace_bytes(tmp_path, PTE)


def test_its_dump_and_record_come_with_it(tmp_path):
    archive = zipped({f"run/{each.name}": each.read_bytes() for each in (RECORD, DUMP, PTE)})
    assert trace_bytes(tmp_path, archive) == trace_bytes(tmp_path, PTE, DUMP, RECORD)


def test_several_models_are_listed_and_one_is_picked(tmp_path):
    (app := tmp_path / "app.apk").write_bytes(zipped({**ANDROID, "assets/a/m.pte": MODEL, "assets/ab/m.pte": OTHER}))
    listed = (f"assets/a/m.pte ({len(MODEL):,} B)", "assets/ab/m.pte", "like app.apk/assets/a/m.pte")
    assert_refused(cli("summary", "app.apk", cwd=tmp_path), "app.apk: it holds 2 models", *listed)
    for inside, model in (("assets/a/m.pte", MODEL), ("assets/a", MODEL), ("assets/ab/m.pte", OTHER)):
        assert trace_bytes(tmp_path, app / inside) == trace_bytes(tmp_path, model)
    assert et_perfetto.convert(app / "assets/a") == tmp_path / "app.pftrace"
    with pytest.raises(et_perfetto.InputError, match=r"app\.apk: it holds no model at assets/b\.pte"):
        et_perfetto.load(app / "assets/b.pte")


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (zipped(ANDROID), "Android package .* with no .pte"),
        (zipped({"m.pte": MODEL[:500]}), r"m\.pte: .*damaged"),
        (zipped({"m.pte": b"version https://git-lfs.github.com/spec/v1\n"}), r"m\.pte: .*Git LFS"),
        (zipped({"m.pte": MODEL}, zipfile.ZIP_STORED).replace(MODEL[-40:], bytes(40)), r"m\.pte is damaged"),
    ],
    ids=["no model", "cut", "pointer", "wrong checksum"],
)
def test_what_cannot_be_read_is_named(archive, cause):
    with pytest.raises(et_perfetto.InputError, match=cause):
        et_perfetto.load(archive)


def test_a_path_through_another_file_is_refused():
    with pytest.raises(et_perfetto.InputError, match=r"no archive of files.*Leave out /model"):
        et_perfetto.load(PTE / "model")


def test_an_archive_in_a_folder_is_passed_over(tmp_path):
    shutil.copy(PTE, tmp_path)
    (tmp_path / "old.zip").write_bytes(zipped({"model.pte": OTHER}))
    assert list(report("peak_usage", tmp_path)) == list(report("peak_usage", PTE))


def test_optimize_leaves_the_app_as_it_is(tmp_path):
    (app := tmp_path / "app").write_bytes(before := zipped({**ANDROID, "assets/model.pte": MODEL}))
    et_perfetto.optimize(app, output=tmp_path / "small.pte")
    et_perfetto.optimize(PTE, output=tmp_path / "plain.pte")
    assert (tmp_path / "small.pte").read_bytes() == (tmp_path / "plain.pte").read_bytes()
    for output in (app, tmp_path / "new.apk"):
        with pytest.raises(et_perfetto.OutputError):
            et_perfetto.optimize(app / "assets/model.pte", output=output, force=True)
    assert app.read_bytes() == before
