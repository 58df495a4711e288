"""Fuzzes one parser with atheris, starting from the project's own files.

    pip install atheris
    python scripts/fuzz.py program -max_total_time=180

Anything but a conversion or an InputError is a finding. The rest of the arguments go to libFuzzer.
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
    from et_perfetto.pipeline import conversion
    from et_perfetto.pipeline.options import Options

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


def main():
    make_seeds, as_inputs = TARGETS[sys.argv[1]]

    def convert(data):
        try:
            trace_of(*as_inputs(data))
        except InputError:
            return

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(make_seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        # Code that atheris instruments leaks some 300 MB a minute, so a longer run needs a higher limit.
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-rss_limit_mb=2048", *sys.argv[2:]], convert)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
