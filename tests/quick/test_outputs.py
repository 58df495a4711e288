"""An output replaces only what can be made again, and never an input."""

import gzip
import shutil
import signal
import subprocess
import sys

import pytest
from support import DUMP, PTE, RECORD, ROOT, assert_refused, cli, stop_once

import et_perfetto

DELEGATED = ROOT / "examples" / "xnnpack" / "classifier.pte"
DECODER = ROOT / "examples" / "decoder" / "decoder.pte"


def header(program, comment=""):
    numbers = ", ".join(map(str, program))
    return f"{comment}const unsigned char model[] = {{{numbers}}};\n".encode()


def loaded(method):
    def write(output, **options):
        with et_perfetto.load(PTE) as trace:
            getattr(trace, method)(output, **options)

    return write


WRITERS = {
    "out.pftrace": lambda output, **options: et_perfetto.convert(PTE, output=output, **options),
    "saved.pftrace": loaded("save"),
    "out.html": loaded("html"),
    "out.svg": loaded("svg"),
    "out.json": lambda output, **options: et_perfetto.generate_memory_trace(PTE, output, **options),
    "out.pte": lambda output, **options: et_perfetto.optimize(PTE, output=output, **options),
    "reordered.pte": lambda output, **options: et_perfetto.optimize(DECODER, output=output, **options),
    "copy.pte": lambda output, **options: et_perfetto.optimize(DELEGATED, output=output, **options),
}
OTHER_PEOPLES = [
    b"notes\n",
    b"<!doctype html>\n<html>mine</html>",
    b'<svg xmlns="http://www.w3.org/2000/svg"></svg>',
    b'{"traceEvents": [\n{"ts": 1, "tid": 0, "name": "aten::add", "cat": "cpu_op"}]}',
    gzip.compress(PTE.read_bytes()),
    header(PTE.read_bytes()),
    PTE.read_bytes(),
    DUMP.read_bytes(),
    RECORD.read_bytes(),
]


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_only_an_empty_file_or_an_earlier_output_is_replaced_without_force(tmp_path, name):
    write, output = WRITERS[name], tmp_path / name
    output.touch()
    write(output)
    written = output.read_bytes()
    write(output)
    assert output.read_bytes() == written != b""
    for content in [*OTHER_PEOPLES, gzip.compress(written)]:
        output.write_bytes(content)
        with pytest.raises(et_perfetto.OutputError, match=rf"{name}.*--force"):
            write(output)
        assert output.read_bytes() == content
    write(output, force=True)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [written]


@pytest.mark.slow
def test_one_command_does_not_replace_the_output_of_another(tmp_path):
    for first, second in (("convert", "html"), ("html", "optimize"), ("optimize", "convert")):
        assert cli(first, PTE, "-o", tmp_path / first).returncode == 0
        assert_refused(cli(second, PTE, "-o", tmp_path / first), "--force")
        assert cli(second, PTE, "-o", tmp_path / first, "--force").returncode == 0


def test_the_default_output_follows_the_rule(tmp_path):
    model = shutil.copy(PTE, tmp_path)
    for command, name in (("convert", "unet.pftrace"), ("html", "unet.html")):
        (tmp_path / name).write_text("mine")
        assert_refused(cli(command, model), name, "--force")


@pytest.mark.parametrize("name", ["out.pftrace", "out.pte"])
def test_an_earlier_output_that_was_added_to_is_kept(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with (tmp_path / name).open("ab") as file:
        file.write(b"\x0a\x02\x40\x01 a signature, or another trace")
    with pytest.raises(et_perfetto.OutputError, match="--force"):
        WRITERS[name](tmp_path / name)


def test_the_result_for_one_export_gives_way_to_the_next(tmp_path):
    for model in (PTE, DECODER, DELEGATED):
        et_perfetto.optimize(model, output=tmp_path / "small.pte")
    assert (tmp_path / "small.pte").read_bytes() == DELEGATED.read_bytes()


def test_a_header_is_replaced_only_while_its_text_can_be_made_again(tmp_path):
    (source := tmp_path / "model.h").write_bytes(header(PTE.read_bytes(), "// The model.\n"))
    for _ in range(2):
        et_perfetto.optimize(source, output=(output := tmp_path / "small.h"))
    output.write_bytes(output.read_bytes() + b"int mine(void);\n")
    with pytest.raises(et_perfetto.OutputError, match="--force"):
        et_perfetto.optimize(source, output=output)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["convert", "html", "optimize"])
def test_an_input_is_not_replaced_even_by_force(tmp_path, command):
    (model := tmp_path / "model").write_bytes(content := header(PTE.read_bytes()))
    (link := tmp_path / ".link").symlink_to(model)
    with model.open("rb") as redirected:
        results = [
            cli(command, model, "-o", link, "--force"),
            cli(command, tmp_path, "-o", model, "--force"),
            cli(command, "-", "-o", model, "--force", stdin=redirected),
            cli(command, "-", "-o", model, "--force", input=content.decode()),
        ]
    for result in results:
        assert_refused(result, "one of the inputs")
    assert model.read_bytes() == content


def test_another_model_in_the_folder_is_an_input(tmp_path):
    shutil.copy(PTE, tmp_path / "a.pte")
    shutil.copy(DECODER, tmp_path / "b.pte")
    assert_refused(cli("optimize", tmp_path, "-o", tmp_path / "b.pte", "--force"), "one of the inputs")


def test_a_loaded_trace_remembers_its_inputs(tmp_path, monkeypatch):
    shutil.copy(PTE, tmp_path)
    monkeypatch.chdir(tmp_path)
    with et_perfetto.load("unet.pte") as trace:
        monkeypatch.chdir(ROOT)
        for write in (
            trace.save,
            trace.html,
            lambda output, force: et_perfetto.convert(trace, output=output, force=force),
        ):
            with pytest.raises(et_perfetto.OutputError, match="one of the inputs"):
                write(tmp_path / "unet.pte", force=True)


def test_a_folder_that_is_not_there_is_named(tmp_path):
    assert_refused(cli("convert", PTE, "-o", tmp_path / "absent/out"), "absent/out", "cannot write")


WAITING_WRITER = """
import sys, time
from et_perfetto import atomic
with atomic.replacing(sys.argv[1]) as sink:
    sink.write(b"half")
    time.sleep(600)
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_earlier_file_and_no_partial_one(tmp_path, ending):
    (output := tmp_path / "out").write_text("earlier")
    process = subprocess.Popen(
        [sys.executable, "-c", WAITING_WRITER, output], preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)
    )
    stop_once(process, lambda: list(tmp_path.glob(".*.partial")), ending)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
