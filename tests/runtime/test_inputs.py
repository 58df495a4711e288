"""Files as people really have them, and files that are broken."""

import base64
import gzip
import io
import json
import pickle
import random
import shutil
import struct
import textwrap
import zipfile

import builders
import pytest
from kineto_events import memory, op, saved
from snapshots import SNAPSHOT
from stored import patched
from support import DUMP, PTE, RECORD, ROOT, assert_refused, cli, pick, report, trace_bytes

import et_perfetto
from et_perfetto import limits
from et_perfetto.decoding.flatbuffer import FlatBuffer

MODEL, RUN = PTE.read_bytes(), DUMP.read_bytes()
PROFILE = saved(op("aten::mm", 10, 5), memory(11, 100, Addr=16), memory(12, -100, Addr=16))


def c_array(data, form="0x{:02x}"):
    return textwrap.fill(", ".join(map(form.format, data)), 76)


def wrapped(data, ending="\n", prefix=""):
    return ending.join(prefix + line for line in textwrap.wrap(base64.b64encode(data).decode(), 76))


MODEL_FORMS = {
    "gzip": gzip.compress(MODEL),
    "xxd": f"unsigned char m_pte[] = {{\n{c_array(MODEL)}\n}};\nunsigned int m_pte_len = {len(MODEL)};\n".encode(),
    "arm header": (
        '/* ids[] = {1} */\r\nint shape[] = {1, 3};\r\n__attribute__((section("network_model_sec"), aligned(16))) '
        f"char model_pte[] = {{ // the model\r\n{c_array(MODEL, '0X{:X}')},}};"
    ).encode(),
    "decimal": f"uint8_t model[{len(MODEL)}] ALIGNED(16) = {{{c_array(MODEL, '{}')}}};".encode("utf-16"),
    "bare xxd": f"{c_array(MODEL)}\n".encode(),
}
DUMP_FORMS = {
    "no size prefix": RUN[4:],
    "rest of the buffer": RUN + b"\xcd" * 999,
    "base64": base64.b64encode(RUN),
    "wrapped, no prefix": wrapped(RUN[4:], "\r\n").encode(),
    "serial log": b'\xff\0boot\r\necho "%s" | base64 -d >etdump.bin\r\ndone\r\n' % wrapped(RUN, "\r\n").encode(),
    "log that starts like JSON": f"[[boot]] ok\n{wrapped(RUN)}\nI [executorch] done\n".encode(),
    "timestamped log": gzip.compress(
        f"[00:01.5] dump:\n{wrapped(RUN, prefix='[00:01.6] ')}\n[00:02.0] all done\n".encode()
    ),
}


@pytest.mark.parametrize(
    ("clean", "form"),
    [(MODEL, form) for form in MODEL_FORMS.values()] + [(RUN, form) for form in DUMP_FORMS.values()],
    ids=[*MODEL_FORMS, *DUMP_FORMS],
)
def test_every_form_gives_the_clean_files_trace(clean, form, tmp_path):
    path = tmp_path / "Modèle final (2).TXT"
    path.write_bytes(form)
    # A C array has another default.
    options = {"target": "arm64"} if clean is MODEL else {}
    assert trace_bytes(tmp_path, path, **options) == trace_bytes(tmp_path, clean, **options)


def test_any_order_a_folder_a_file_object_and_standard_input(tmp_path):
    expected = trace_bytes(tmp_path, PTE, DUMP, RECORD)
    assert trace_bytes(tmp_path, RECORD, io.BytesIO(RUN), str(PTE)) == expected
    folder = shutil.copytree(PTE.parent, tmp_path / "folder")
    (folder / "model_pte.h").write_bytes(MODEL_FORMS["xxd"])
    (folder / "earlier.pftrace").write_bytes(expected)
    (folder / "config.json").write_text('{"size": 1}')
    assert trace_bytes(tmp_path, folder) == expected
    assert cli("convert", "-", DUMP, RECORD, "-o", "-", input=gzip.compress(MODEL), text=False).stdout == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_encodings_and_raw_control_characters(encoding):
    text = PROFILE.decode().replace("aten::mm", "größe\t\x01\0").replace("\n", "\r\n")
    assert pick(report("peak_usage", text.encode(encoding)), "peak_operator") == ["größe\t\x01\ufffd"]


def test_json_in_another_encoding_is_refused_with_its_line():
    text = "\n\n" + PROFILE.decode().replace("aten::mm", "größe")
    line = text[: text.index("größe")].count("\n") + 1
    with pytest.raises(et_perfetto.InputError, match=f"line {line} of its JSON is not UTF-8. Save it as UTF-8"):
        report("peak_usage", text.encode("cp1252"))


def test_a_name_that_would_swell_the_trace_is_refused():
    def program(length):
        values = [builders.tensor(0, 16), builders.tensor(16, 16)]
        return builders.single(values, [("aten::" + "x" * (length - 6), [0], 1)], arenas=[32])

    assert report("peak_usage", program(limits.NAME_CHARACTERS))
    with pytest.raises(et_perfetto.InputError, match="1,001 characters in a name, over the limit of 1,000"):
        report("peak_usage", program(limits.NAME_CHARACTERS + 1))


def archive(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as files:
        for name in names:
            files.writestr(name, "")
    return data.getvalue()


BROKEN = {
    "empty": (b"", "empty"),
    "text": (b"hello\n", "not recognised"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
    "html": (b"\n<!DOCTYPE html><title>404</title>", "HTML page"),
    "pt2": (archive("model/archive_format"), ".pt2"),
    "zip": (archive("notes.txt"), "it is a zip archive"),
    "cut zip": (archive("notes.txt")[:40], "not a whole zip"),
    "torchscript": (archive("m/data.pkl", "m/constants.pkl"), "TorchScript"),
    "npz": (archive("arr_0.npy"), "--input"),
    "onnx": (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "ONNX"),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), "TFLite"),
    "foreign trace": (b"\x0a\x04\x40\x01\x50\x01", "did not write"),
    "foreign json": (b'{"traceEvents": [{"ph": "X", "name": "paint", "ts": 1, "dur": 1}]}', "not PyTorch's"),
    "other json": (b'{"error": "not found"}', "no trace events"),
    "other pickle": (pickle.dumps({"a": 1}), "not a CUDA memory snapshot"),
    "newer program": (MODEL[:4] + b"ET13" + MODEL[8:], "Upgrade"),
    "newer record": (archive("ETRECORD_V1"), "Upgrade"),
    "two dumps in a log": (b"\n# next run\n".join(base64.b64encode(each) for each in (RUN, RUN[4:])), "2 different"),
}


@pytest.mark.parametrize(("content", "cause"), BROKEN.values(), ids=BROKEN)
def test_broken_input_is_refused_and_the_output_kept(content, cause, tmp_path):
    source, output = tmp_path / "model.pte", tmp_path / "out.pftrace"
    source.write_bytes(content)
    output.write_text("earlier")
    assert_refused(cli("convert", source, "-o", output, "--force"), str(source), cause)
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_missing_file_and_two_models(tmp_path):
    assert_refused(cli("summary", tmp_path / "absent.pte"), "absent.pte", "no such file")
    (tmp_path / "other.pte").write_bytes(MODEL + b"\0")
    assert_refused(cli("summary", PTE, tmp_path / "other.pte"), "two models", "diff")


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    trace = trace_bytes(tmp_path_factory.mktemp("samples"), PTE)
    return {
        "program": [MODEL],
        "delegated": [(ROOT / "tests/samples/inputs/xnnpack.pte").read_bytes()],
        "dump": [RUN, MODEL],
        "record": [RECORD.read_bytes(), MODEL],
        "gzip": [gzip.compress(MODEL)],
        "header": [MODEL_FORMS["arm header"]],
        "base64": [DUMP_FORMS["base64"]],
        "json": [PROFILE],
        "snapshot": [pickle.dumps(SNAPSHOT)],
        "trace": [trace],
    }


KINDS = ["program", "delegated", "dump", "record", "gzip", "header", "base64", "json", "snapshot", "trace"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_truncated_download_is_refused(kind, samples, tmp_path):
    whole, *others = samples[kind]
    for size in [*random.Random(0).sample(range(len(whole) - 5), 30), len(whole) - 5]:
        with pytest.raises(et_perfetto.InputError):
            trace_bytes(tmp_path, whole[:size], *others)


@pytest.mark.parametrize("kind", KINDS)
def test_mutated_files_convert_or_are_refused(kind, samples, tmp_path):
    whole, *others = samples[kind]
    generator, refused = random.Random(kind), 0
    for _ in range(60):
        data = bytearray(whole)
        for _ in range(generator.randint(1, 6)):
            data[generator.randrange(min(len(data), 13_000))] = generator.choice(
                [0, 1, 0x7F, 0xFF, generator.randrange(256)]
            )
        try:
            converted = trace_bytes(tmp_path, data, *others)
        except et_perfetto.InputError:
            refused += 1
        else:
            assert converted.startswith(b"\n")
    assert refused or kind == "record"


def first_plan():
    return FlatBuffer(MODEL).root().children(1)[0]


def test_unknown_dtypes_and_instructions_are_refused():
    values = first_plan().children(2)[0]
    tensors = values.child(1)[values.scalar(0, "u1") == 5]
    instructions = first_plan().children(5)[0].children(2)[0]
    for tables, cause in ((tensors, "scalar type 99"), (instructions, "instruction type 99")):
        with pytest.raises(et_perfetto.InputError, match=f"{cause}.*Upgrade"):
            et_perfetto.load(patched(MODEL, int(tables._locate(0)[1][0]), b"\x63"))


def test_an_unknown_field_gives_a_warning():
    """Gives the root a longer vtable, in the padding after the flatbuffer."""
    root = struct.unpack_from("<I", MODEL)[0]
    vtable = root - struct.unpack_from("<i", MODEL, root)[0]
    fields = MODEL[vtable + 2 : vtable + struct.unpack_from("<H", MODEL, vtable)[0]].ljust(18, b"\0") + b"\x04\0"
    size = struct.unpack_from("<Q", MODEL, 16)[0]
    data = patched(MODEL, size, struct.pack("<H", 22) + fields)
    data = patched(patched(data, 16, struct.pack("<Q", size + 22)), root, struct.pack("<i", root - size))
    with pytest.warns(match="fields of Program"), et_perfetto.load(data) as trace:
        assert "fields of Program" in trace.notes[0]


def bombs():
    billion = struct.pack("<I", 10**9)
    values = first_plan().extents(2, 4)[0][0] - 4
    events = FlatBuffer(RUN).root(4).children(1)[0].extents(3, 4)[0][1] - 4
    entry = {"action": "alloc", "addr": 1, "size": 1}
    return {
        "values": patched(MODEL, values, billion),
        "events": patched(RUN, events, billion),
        "pickle memo": b"\x80\x04}r" + billion + b".",
        "pickle length": b"\x80\x05\x96" + struct.pack("<Q", 10**10) + b".",
        "pickle sharing": pickle.dumps({"device_traces": [[entry] * 30_000] * 30_000}),
        "json nesting": b'{"traceEvents": [' + b"[" * 100_000,
        "json steps": json.dumps(
            {"traceEvents": [{"cat": "memory_allocation", "pid": 1, "tid": 10**9, "ts": 0, "dur": 1}]}
        ).encode(),
        "gzip": gzip.compress(bytes(1 << 24)) * 200,
    }


@pytest.mark.parametrize(("name", "content"), bombs().items(), ids=bombs())
def test_a_small_file_that_claims_too_much_is_refused_within_a_gigabyte(name, content, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / name).write_bytes(content)
    result = cli(
        "summary", tmp_path / name, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    )
    assert_refused(result, name)
    assert "not enough memory" not in result.stderr
