"""The steps that the export scripts share. Needs torch and executorch>=1.5.1."""

import re
import zipfile
from pathlib import Path

import torch
from executorch.exir import to_edge_transform_and_lower
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

RUNS = 10


def shorten_paths(exported):
    """The record keeps every stack, so take this machine's folders out before it is shared."""
    own_folders = re.escape(str(Path(__file__).resolve().parent)) + r"/(\w+/)?"
    for node in exported.graph.nodes:
        if stack := node.meta.get("stack_trace"):
            node.meta["stack_trace"] = re.sub(rf'File "([^"]*-packages/|{own_folders})', 'File "', stack)
    return exported


def compress(record):
    """ExecuTorch writes the archive without compression, and reads it either way."""
    with zipfile.ZipFile(record) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(record, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def quantize(model, example, quantizer):
    """Calibrates on the one example, which is enough to show sizes. A real model needs real data."""
    exported = shorten_paths(torch.export.export(model.eval(), (example,)))
    observed = prepare_pt2e(exported.module(check_guards=False), quantizer)
    observed(example)
    return shorten_paths(torch.export.export(convert_pt2e(observed), (example,)))


def save_with_record(manager, stem):
    manager.save(str(stem.with_suffix(".pte")))
    manager.get_etrecord().save(str(stem.with_suffix(".etrecord")))
    compress(stem.with_suffix(".etrecord"))


def save(model, image, stem, partitioners=None):
    """Saves a model's .pte, its ETRecord and a dump."""
    exported = shorten_paths(torch.export.export(model.eval(), (image,)))
    manager = to_edge_transform_and_lower(exported, partitioner=partitioners, generate_etrecord=True).to_executorch()
    save_with_record(manager, stem)

    record_dump(stem, image)


def record_dump(stem, image):
    """On one thread, since threads that wait for each other stall on a machine that does anything else."""
    threads = portable_lib._threadpool_get_thread_count()
    portable_lib._unsafe_reset_threadpool(1)
    try:
        program = Runtime.get().load_program(stem.with_suffix(".pte"), enable_etdump=True, debug_buffer_size=0)
        forward = program.load_method("forward")
        for _ in range(RUNS):
            forward.execute((image,))
        program.write_etdump_result_to_file(str(stem.with_suffix(".etdp")), str(stem.with_suffix(".debug")))
    finally:
        portable_lib._unsafe_reset_threadpool(threads)
    stem.with_suffix(".debug").unlink(missing_ok=True)
