"""What `optimize` gives back of arenas, and its time. Needs the `benchmark` extra and 15 GB of disk."""

import measure
import workloads
from measure import in_turns, ours, row
from workloads import kept

import et_perfetto


@kept
def mobilenet_v2(path):
    """With random weights, on the runtime's own kernels."""
    import exports
    import torch
    import transformers
    from full_size_models import FirstOutput

    config = transformers.MobileNetV2Config(tf_padding=False)
    model = FirstOutput(transformers.MobileNetV2ForImageClassification(config))
    path.write_bytes(exports.lower(torch.export.export(model, (torch.rand(1, 3, 224, 224),))).buffer)


@kept
def vit(path):
    import exports

    path.write_bytes(exports.export("vit").buffer)


def arena_row(name, program, folder):
    output = folder / "small.pte"
    arena = max(et_perfetto.optimize(program, output=output)[:-1], key=lambda each: each.before_bytes)
    with et_perfetto.load(program, reports_only=True) as trace:
        instructions = len(trace.report("instructions"))
    repeats = 3 if instructions < 50_000 else 1
    optimize, convert = ours("optimize", program, "-o", output), ours("convert", program, "-o", folder / "out.pftrace")
    cost, converting = in_turns(optimize, convert, repeats)
    row(
        name,
        f"{instructions:,}",
        *(f"{size:,}" for size in (arena.before_bytes, arena.after_bytes)),
        f"{arena.after_bytes / arena.before_bytes - 1:+.0%}",
        f"{arena.after_bytes / arena.lower_bound_bytes - 1:+.1%}",
        cost,
        f"{cost.seconds / converting.seconds:.1f}x",
    )
    output.unlink()


def programs(folder):
    yield "MobileNetV2", mobilenet_v2(folder)
    yield "Vision transformer", vit(folder)
    yield "Llama, 4 layers", workloads.llama(folder, 4)
    yield "Llama, 32 layers", workloads.llama(folder, 32)
    heavy = workloads.heavy_llama(folder, 4)
    yield "The same with 4 GiB of weights", heavy
    heavy.unlink()
    for instructions in (10_000, 100_000):
        yield "Generated chain", workloads.chain(folder, instructions)


if __name__ == "__main__":
    columns = ("ExecuTorch's planner", "Optimized", "Change", "Above the bound", "Time", "Beside `convert`")
    workload_folder = measure.start(__doc__, "Model", "Instructions", *columns)
    for label, path in programs(workload_folder):
        arena_row(label, path, workload_folder)
