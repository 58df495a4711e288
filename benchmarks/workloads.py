"""Builds the inputs that the benchmarks run on, once, in a folder that can be kept."""

import functools
import json
import shutil
import struct


def kept(build):
    """Builds a file in `folder`, unless an earlier run did."""

    @functools.wraps(build)
    def path(folder, *size):
        target = folder / "-".join([build.__name__, *map(str, size)])
        if not target.exists():
            build(target.with_suffix(".partial"), *size)
            target.with_suffix(".partial").rename(target)
        return target

    return path


@functools.cache
def llama_manager(layers):
    """ExecuTorch's own Llama with a KV cache, narrow so that it exports quickly."""
    import exports
    import torch
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs

    sizes = {"dim": 128, "n_heads": 4, "n_kv_heads": 2, "vocab_size": 512, "max_seq_len": 128, "max_context_len": 128}
    model = construct_transformer(ModelArgs(n_layers=layers, use_kv_cache=True, **sizes)).eval().requires_grad_(False)
    return exports.lower(torch.export.export(model, (torch.tensor([[1]]), {"input_pos": torch.tensor([0])})))


@kept
def llama(path, layers):
    path.write_bytes(llama_manager(layers).buffer)


@kept
def chain(path, instructions):
    """Short-lived results, and one in eight that lives for a quarter of the program."""
    import builders

    reach = instructions // 32 * 8
    slots = reach // 8 + 2
    values, calls = [builders.tensor(0, 256)], []
    for index in range(1, instructions + 1):
        slot = index % 4 if index % 8 else 4 + index // 8 % slots
        values.append(builders.tensor(1024 * slot, 256 + index * 7919 % 768))
        skip = [index - reach] if index % 8 == 0 and index > reach else []
        calls.append((f"aten::op{index % 23}", [index - 1, *skip], index))
    path.write_bytes(builders.single(values, calls, arenas=[1024 * (4 + slots)], outputs=[instructions]))


@kept
def wide(path, shape, count):
    """One of the programs in `shapes`."""
    import shapes

    path.write_bytes(shapes.SHAPES[shape](count))


@kept
def heavy_llama(path, gibibytes):
    """The Llama with its weight segment grown to this size. Every byte is on the disk."""
    from et_perfetto.decoding.flatbuffer import FlatBuffer

    data = bytearray(llama(path.parent, 32).read_bytes())
    [size_field] = FlatBuffer(bytes(data)).root().children(4)[0]._locate(1)[1]
    struct.pack_into("<Q", data, size_field, struct.unpack_from("<Q", data, size_field)[0] + (gibibytes << 30))
    with path.open("wb") as file:
        file.write(data)
        for _ in range(gibibytes << 6):
            file.write(b"\x55" * (1 << 24))


@kept
def timed_run(path, events):
    """A folder with a small transformer's program, record, and a dump of about this many events."""
    import exports
    import models
    import torch

    model, inputs = (
        torch.nn.Sequential(models.EncoderLayer(16, 2), models.EncoderLayer(16, 2)),
        (torch.randn(1, 8, 16),),
    )
    manager = exports.lower(torch.export.export(model.eval(), inputs), record=True)
    per_run = 2 * len(manager.executorch_program.execution_plan[0].chains[0].instructions) + 1
    shutil.rmtree(path, ignore_errors=True)
    exports.record_run(manager, [("forward", inputs)] * (events // per_run + 1), path)


@kept
def delegated_run(path, events):
    """The same for a stack of convolutions in one XNNPACK delegate, whose layers make nearly all the events."""
    import exports
    import torch

    layers = 100
    model = torch.nn.Sequential(*(torch.nn.Conv2d(4, 4, 3, padding=1) for _ in range(layers)))
    inputs = (torch.randn(1, 4, 16, 16),)
    manager = exports.lower(torch.export.export(model.eval(), inputs), xnnpack=True, record=True)
    shutil.rmtree(path, ignore_errors=True)
    exports.record_run(manager, [("forward", inputs)] * (events // layers), path)


def training_profile(steps):
    from training import ALL_FLAGS, train

    return train(steps, **ALL_FLAGS)


@kept
def kineto(path, megabytes):
    """A real profile's events, repeated later and later in time."""
    training_profile(4).export_chrome_trace(str(path))
    events = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] != "M"]
    length = max(event["ts"] + event.get("dur", 0) for event in events) - min(event["ts"] for event in events)
    with path.open("w") as file:
        file.write('{"traceEvents": [{"ph": "M"}')
        while file.tell() < megabytes * 10**6:
            for event in events:
                event["ts"] = round(event["ts"] + length + 1, 3)
                file.write(",\n" + json.dumps(event))
        file.write("]}")
