"""Fuzzes one parser or writer with atheris, starting from the project's own files.

    pip install atheris
    python scripts/fuzz.py program -max_total_time=180

Anything but a result or a refusal is a finding. The rest of the arguments go to libFuzzer.
"""

import base64
import gzip
import io
import json
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["et_perfetto"]):
    from et_perfetto import InputError
    from et_perfetto.errors import FormatError
    from et_perfetto.model.edits import MethodEdit
    from et_perfetto.pipeline import conversion
    from et_perfetto.pipeline.options import Options
    from et_perfetto.rewrite.files import c_header, writer
    from et_perfetto.sources.executorch import pte
    from et_perfetto.sources.opening import c_arrays

ROOT = Path(__file__).resolve().parent.parent
SEEDS = ROOT / "tests" / "samples" / "inputs"
MAPS = ("debug_handle_map", "delegate_map", "edge_dialect_exported_program/forward")


def seeds(*patterns):
    return [path.read_bytes() for pattern in patterns for path in sorted(SEEDS.glob(pattern))]


def as_record(data):
    """A zip's checksums would stop every mutation at the door, so its members are what is fuzzed."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as record:
        for name, member in zip(("ETRECORD_V0", *MAPS), [b"", *data.split(b"\n")], strict=False):
            record.writestr(name, member)
    return [archive.getvalue(), SEEDS / "mlp.pte"]


def trace_of(*inputs):
    sink = io.BytesIO()
    with conversion.prepare(inputs, Options()) as job:
        job.write(sink)
    return sink.getvalue()


def text_seeds():
    [dump] = seeds("clocks.etdp")
    header = f"char m[] = {{ /* x */ {', '.join(map(hex, dump))} }};\nint m_len = {len(dump)};"
    return [header.encode(), b'boot\r\necho "' + base64.encodebytes(dump) + b'" | base64 -d', gzip.compress(dump)]


def header_seeds():
    numbers = [f"0x{byte:02x}" for byte in seeds("npu.pte")[0][:40]]
    lines = ", // row\n".join(", ".join(numbers[start : start + 8]) for start in range(0, 40, 8))
    return [f"#define M_SIZE (40)\nchar m[M_SIZE] = {{\n{lines}\n}};\nint m_len = 40;".encode()]


def written(data, edits):
    sink = io.BytesIO()
    writer.write(io.BytesIO(data), edits, sink)
    return sink.getvalue()


def reversed_edit(method):
    has_jumps = any(each.kind == "jump" for each in method.instructions)
    order = range(len(method.instructions))[:: 1 if has_jumps else -1]
    offsets = {value: tensor.offset + 16 for value, tensor in method.tensors.items() if tensor.mem_id}
    return MethodEdit(order, range(method.value_count)[::-1], offsets, method.arena_sizes)


def rewrite(data):
    """Whatever has no obstacle must be written, and must still be readable if it was."""
    if writer.obstacle(io.BytesIO(data)):
        return
    copy = written(data, {})
    try:
        methods = pte.read(data, True).methods
    except FormatError:
        return
    assert [each.lists for each in pte.read(copy, True).methods] == [each.lists for each in methods]
    edited = written(data, {method.name: reversed_edit(method) for method in methods})
    assert [len(each.tensors) for each in pte.read(edited, True).methods] == [len(each.tensors) for each in methods]
    assert writer.obstacle(io.BytesIO(edited)) is None


def rewrite_header(text):
    """Whatever is written must read back."""
    [data], sink = seeds("npu.pte"), io.BytesIO()
    try:
        if len(c_arrays.extract(text)) != 1:
            return
        c_header.write(io.BytesIO(text), io.BytesIO(data), sink)
    except FormatError:
        return
    [array] = c_arrays.locate(result := sink.getvalue())
    assert c_arrays.count_numbers(result, array) == len(data)


WRITERS = {"writer": (lambda: seeds("*.pte"), rewrite), "header": (header_seeds, rewrite_header)}
TARGETS = {
    "program": (lambda: seeds("*.pte", "*.ptd"), lambda data: [data]),
    "dump": (lambda: seeds("*.etdp"), lambda data: [data]),
    "run": (lambda: seeds("loop.etdp"), lambda data: [data, SEEDS / "loop.pte"]),
    "record": (lambda: seeds("mlp.record.jsonl"), as_record),
    "json": (lambda: seeds("*.json"), lambda data: [data]),
    "snapshot": (
        lambda: [pickle.dumps(json.loads(each), protocol) for each in seeds("snapshot.txt") for protocol in (0, 2, 5)],
        lambda data: [data],
    ),
    "text": (text_seeds, lambda data: [data]),
    "trace": (lambda: [trace_of(SEEDS / "loop.pte")], lambda data: [data]),
}


def target(name):
    """What makes its seeds, and what tries one input."""
    if name in WRITERS:
        return WRITERS[name]
    make_seeds, as_inputs = TARGETS[name]

    def convert(data):
        try:
            trace_of(*as_inputs(data))
        except InputError:
            return

    return make_seeds, convert


def main():
    make_seeds, attempt = target(sys.argv[1])
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(make_seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        # Code that atheris instruments leaks some 300 MB a minute, so a longer run needs a higher limit.
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-rss_limit_mb=2048", *sys.argv[2:]], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
