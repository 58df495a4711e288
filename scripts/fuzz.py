"""Fuzzes one parser or writer with atheris, starting from the project's own files.

    pip install atheris
    python scripts/fuzz.py program -max_total_time=180

Anything but a result or a refusal is a finding. The rest of the arguments go to libFuzzer.
The blob targets also start from the reference corpus, if it is beside the checkout. `vulkan` needs it.
"""

import base64
import contextlib
import gzip
import io
import json
import pickle
import random
import sys
import tempfile
import warnings
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "helpers"))

# Modules that the package imports on use are named too, or atheris would not see their branches.
with atheris.instrument_imports(include=["et_perfetto"]):
    import forced_rewrites

    from et_perfetto import InputError
    from et_perfetto.backends import registry
    from et_perfetto.backends.ethos_u import memory as ethos_u_memory  # noqa: F401
    from et_perfetto.backends.vulkan import memory as vulkan_memory  # noqa: F401
    from et_perfetto.backends.xnnpack import cuts, decode, events, memory  # noqa: F401
    from et_perfetto.errors import FormatError
    from et_perfetto.model.ancestry import Ancestry
    from et_perfetto.model.assumptions import Assumptions, Target
    from et_perfetto.model.edits import MethodEdit, Partition, PartitionNode, PartitionValue, ValueRole
    from et_perfetto.pipeline import conversion, profiles, run_files  # noqa: F401
    from et_perfetto.pipeline.options import Options
    from et_perfetto.rewrite import same_results
    from et_perfetto.rewrite.blobs.source_blob import SourceBlob
    from et_perfetto.rewrite.files import c_header, pieces, writer
    from et_perfetto.sources.executorch import bundled_inputs, original_steps, pte
    from et_perfetto.sources.opening import base64_logs, c_arrays  # noqa: F401
    from et_perfetto.trace import profile_tracks  # noqa: F401

ROOT = Path(__file__).resolve().parent.parent
SEEDS = ROOT / "tests" / "samples" / "inputs"
CORPUS = ROOT.parent / "shared" / "corpus"
MOST_BLOB_BYTES = 24_000
EDGE_VALUES = (0, 1, 2, 3, 4, 5, 7, 8, 16, 64, 255, 1 << 16, 1 << 30, (1 << 31) - 1, 1 << 31, (1 << 32) - 1)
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


def trace_of(*inputs, **options):
    sink = io.BytesIO()
    with conversion.prepare(inputs, Options(**options)) as job:
        job.write(sink)
    return sink.getvalue()


def text_seeds():
    [dump] = seeds("clocks.etdp")
    header = f"char m[] = {{ /* x */ {', '.join(map(hex, dump))} }};\nint m_len = {len(dump)};"
    prefixed = b"".join(b"\x1b[32m[00:01] app: %s\r\n" % line for line in base64.encodebytes(dump).split())
    figures = b'{"board": 1}\nmethod_allocator_used: 12 / 99\n--source_time_scale cycles\n'
    echoed = b'boot\r\necho "' + base64.encodebytes(dump) + b'" | base64 -d'
    return [header.encode(), echoed, figures + prefixed, gzip.compress(dump), *header_seeds()]


def header_seeds():
    data = seeds("npu.pte")[0][:64]
    numbers = [f"0x{byte:02x}" for byte in data]
    rows = [", ".join(numbers[start : start + 8]) for start in range(0, 64, 8)]
    lines = ", // row\n".join(rows)
    words = ", ".join(f"{int.from_bytes(data[start : start + 4], 'little')}u" for start in range(0, 64, 4))
    escapes = ["\\" + each[1:] for each in numbers]
    texts = [
        f"#define M_SIZE (64)\nchar m[M_SIZE] = {{\n{lines}\n}};\nint m_len = 64;",
        f"/* a */ std::array<uint32_t, 16> m{{{{{words}}}}};\nint m_finish = 0x40;",
        f"char m[][8] = {{{{{'}, {'.join(rows)}}}}};",
        f'char m[] = "{"".join(escapes)}";',
        "char m[] = {" + ", ".join(f"(char)'{each}'" for each in escapes) + "};",
        lines,
    ]
    return [text.encode() for text in texts]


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
        [result] = c_arrays.extract(sink.getvalue())
    except FormatError:
        # A stale length is refused when the result is read again, as `optimize` does.
        return
    assert result.rstrip(b"\0") == data.rstrip(b"\0")


def blob_target(backend, try_program):
    """An input is a byte that picks a program, one for `try_program`, and what replaces the start of a blob."""
    hosts = []
    for path in sorted([*SEEDS.glob("*.pte"), *CORPUS.glob("mcu/*.pte"), *CORPUS.glob("xnnpack/*.pte")]):
        program = path.read_bytes()
        calls = [each for method in pte.read(program, False).methods for each in method.instructions]
        delegates = [each.delegate for each in calls if each.delegate and each.delegate.backend == backend]
        hosts += [(program, delegate) for delegate in delegates[:2]]

    def make_seeds():
        for index, (program, delegate) in enumerate(hosts):
            start, size = delegate.blob
            yield bytes([index, index]) + program[start : start + min(size, MOST_BLOB_BYTES)]

    def attempt(data):
        if len(data) < 2:
            return
        program, delegate = hosts[data[0] % len(hosts)]
        start, size = delegate.blob
        patch = data[2 : 2 + size]
        try_program(program[:start] + patch + program[start + len(patch) :], delegate, data[1])

    return make_seeds, attempt


def predict_blob(program, delegate, number):
    [decoder] = [each for each in registry.BACKENDS if delegate.backend in each.delegate_names]
    cpu, (start, size) = list(Target)[number % len(Target)], delegate.blob
    # A whole conversion takes far longer, so only a share of the inputs get one.
    if zlib.crc32(program) % 10 == 0:
        convert([program], target=cpu)
    blob = memoryview(program)[start : start + size]
    with contextlib.suppress(FormatError):
        decoder.predict_memory(decoder.describe_delegate(delegate, blob), blob, Assumptions(cpu))


def rewrite_blob(program, delegate, seed):
    """A blob that is written anew with all its nodes must decode as it did."""
    with contextlib.suppress(FormatError, InputError):
        # This takes far longer, so only a share of the inputs get it. The proof may object, but must not crash.
        if zlib.crc32(program) % 20 == 0:
            forced = forced_rewrites.Restructurer(program).restructured(random.Random(seed))
            if forced:
                same_results.objections(io.BytesIO(program), io.BytesIO(forced.data))
    source, sink = io.BytesIO(program), io.BytesIO()
    blob = memoryview(program)[delegate.blob.start :][: delegate.blob.size]
    try:
        graph = decode.decode(blob)
        if not (decode.can_be_rebuilt(blob) and cuts.may_divide(graph)):
            return
        pieces.write(SourceBlob(source, delegate.blob).of_partition(whole_partition(graph)), source, sink)
    except FormatError:
        return
    assert contents(decode.decode(sink.getbuffer()), sink.getbuffer()) == contents(graph, blob)


def whole_partition(graph):
    places = {value: place for place, value in enumerate(graph.values)}
    values = [
        PartitionValue(
            place,
            ValueRole.INPUT if each.is_input else ValueRole.OUTPUT if each.is_output else ValueRole.INTERNAL,
            None,
        )
        for each, place in places.items()
    ]
    nodes = []
    for number, node in enumerate(graph.nodes):
        inputs, outputs = (tuple(map(places.get, each)) for each in (node.inputs, node.outputs))
        padding, borders = node.window and node.window.padding, node.padding and node.padding[:2]
        nodes.append(PartitionNode(number, inputs, outputs, padding, node.sizes, (), borders))
    return Partition(0, tuple(values), tuple(nodes))


def contents(graph, blob):
    """The nodes with their values, as text, so that NaNs are equal. A constant goes by its key or its bytes."""
    data_start = int.from_bytes(blob[18:22], "little")

    def constant(each):
        return each and (each.size, each.key or bytes(blob[data_start + each.offset :][: each.size]))

    def value(each):
        quantization = each.quantization and each.quantization._replace(scales=constant(each.quantization.scales))
        return graph.values.index(each), each.dtype, each.shape, constant(each.constant), quantization

    return repr(
        [replace(each, inputs=[*map(value, each.inputs)], outputs=[*map(value, each.outputs)]) for each in graph.nodes]
    )


def convert(inputs, **options):
    with contextlib.suppress(InputError):
        trace_of(*inputs, **options)


def step_blocks():
    reordered = {0: Ancestry([2, 0, 1]), 1: Ancestry(range(300)[::-1])}
    restructured = Ancestry([0, 0, 2], frozenset({1}), {0: [3, -1, 4]}, {5: 2, 6: 2}, frozenset({1}))
    return [original_steps.encode(reordered), original_steps.encode({**reordered, 0: restructured})]


def read_steps(block):
    """The checksum would stop every mutation, so it is made to match."""
    block = block[:8] + zlib.crc32(block[12:]).to_bytes(4, "little") + block[12:]
    with contextlib.suppress(FormatError):
        if size := original_steps.size_of(block, len(block)):
            original_steps.decode(block[:size], [3, 300])


def read_bundle(data):
    with contextlib.suppress(FormatError):
        bundled_inputs.program_of(data)
        bundled_inputs.first_cases(data)


def mutate_in_place(data, max_size, seed):
    """Most of libFuzzer's own mutations move bytes, which breaks every offset after them."""
    generator = random.Random(seed)
    if len(data) < 16 or generator.random() < 0.2:
        return atheris.Mutate(data, max_size)
    data = bytearray(data)
    for _ in range(generator.randint(1, 3)):
        # A number is found by its first byte that is not zero, and small ones are counts, indexes and kinds.
        start = generator.randrange(len(data) - 4)
        at = next((each for each in range(start, len(data) - 4) if data[each]), start)
        if generator.random() < 0.5:
            data[at] = generator.choice([data[at] - 1, data[at] + 1, generator.randrange(64)]) % 256
        else:
            data[at : at + 4] = generator.choice(EDGE_VALUES).to_bytes(4, "little")
    return bytes(data)


BACKENDS = {"xnnpack": "XnnpackBackend", "vulkan": "VulkanBackend", "ethos_u": "EthosUBackend"}
DIRECT = {
    "writer": (lambda: seeds("*.pte"), rewrite),
    "header": (header_seeds, rewrite_header),
    "steps": (step_blocks, read_steps),
    "bundle": (lambda: seeds("*.bpte"), read_bundle),
}
FLATBUFFERS = {*BACKENDS, "blob_writer", "writer", "bundle", "program", "weights", "dump", "run"}
TARGETS = {
    "program": (lambda: seeds("*.pte"), lambda data: [data]),
    "weights": (lambda: seeds("*.ptd"), lambda data: [data]),
    "dump": (lambda: seeds("*.etdp"), lambda data: [data]),
    "run": (lambda: seeds("loop.etdp"), lambda data: [data, SEEDS / "loop.pte"]),
    "record": (lambda: seeds("mlp.record.jsonl"), as_record),
    "json": (lambda: seeds("*.json"), lambda data: [data]),
    "snapshot": (
        lambda: [pickle.dumps(json.loads(each), protocol) for each in seeds("snapshot*.txt") for protocol in (0, 2, 5)],
        lambda data: [data],
    ),
    "text": (text_seeds, lambda data: [data]),
    "system": (lambda: seeds("../system/seg2.*.perfetto-trace"), lambda data: [data, SEEDS / "../system/seg2.etdump"]),
    "trace": (lambda: [trace_of(SEEDS / "loop.pte")], lambda data: [data]),
}


def target(name):
    """What makes its seeds, and what tries one input."""
    if name in BACKENDS:
        return blob_target(BACKENDS[name], predict_blob)
    if name == "blob_writer":
        return blob_target(BACKENDS["xnnpack"], rewrite_blob)
    if name in DIRECT:
        return DIRECT[name]
    make_seeds, as_inputs = TARGETS[name]
    return make_seeds, lambda data: convert(as_inputs(data))


def main():
    warnings.simplefilter("ignore", UserWarning)
    # These mean that a number overflowed.
    warnings.simplefilter("error", RuntimeWarning)
    make_seeds, attempt = target(sys.argv[1])
    mutator = {"custom_mutator": mutate_in_place} if sys.argv[1] in FLATBUFFERS else {}
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(make_seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        # Code that atheris instruments leaks some 300 MB a minute, so a longer run needs a higher limit.
        atheris.Setup([sys.argv[0], corpus, "-timeout=10", "-rss_limit_mb=2048", *sys.argv[2:]], attempt, **mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
