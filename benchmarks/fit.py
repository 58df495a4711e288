"""What `optimize` takes off the real heap's peak of delegated models, and what that costs. Exits 1 past a target."""

import statistics
import sys
import time
from pathlib import Path
from typing import NamedTuple

import measure
import workloads
from measure import in_turns, ours, row

import et_perfetto

CLASSIFIER = Path(__file__).resolve().parent.parent / "examples" / "xnnpack" / "classifier.pte"
SECONDS_OF_TURNS, LEAST_TURNS = 5, 9


class Case(NamedTuple):
    name: str
    program: Path
    split: bool = True
    # The targets: megabytes at the peak, and the time against the original's.
    most_peak: float = float("inf")
    most_time: float = 1.07


def cases(folder):
    import full_size_models as models

    def exported(export):
        return export(folder) / "model.pte"

    yield Case("ResNet-50", exported(models.resnet50), split=False, most_peak=120)
    yield Case("ResNet-50, int8", exported(models.resnet50_int8), split=False, most_peak=35)
    yield Case("Whisper-tiny's encoder", exported(models.whisper_encoder), most_peak=65)
    yield Case("MiniLM, 512 tokens", exported(models.minilm), most_peak=105)
    yield Case("MobileNetV2", exported(models.mobilenet_v2_xnnpack), most_peak=19)
    yield Case("The example classifier", CLASSIFIER, most_peak=3.2)
    yield Case("Llama, 4 narrow layers, no delegate", workloads.llama(folder, 4), split=False, most_time=0.3)
    yield Case("ViT-B/16", exported(models.vit_base))
    yield Case("DINOv2-small, 518 px", exported(models.dinov2))
    yield Case("DistilBERT, 512 tokens", exported(models.distilbert))
    yield Case("wav2vec2, 10 s", exported(models.wav2vec2))
    yield Case("DeepLabV3, 512 px", exported(models.deeplab))


def time_ratio(original, rewritten):
    """The median over turns, in processor time on one thread. Exits if the outputs differ in any bit."""
    import differential
    import torch
    from executorch.extension.pybindings.portable_lib import _unsafe_reset_threadpool
    from executorch.runtime import Runtime

    _unsafe_reset_threadpool(1)
    programs = [Runtime.get().load_program(path) for path in (original, rewritten)]
    methods = [program.load_method("forward") for program in programs]
    signature = et_perfetto.report("signature", original, method="forward")
    shapes = [
        methods[0].metadata.input_tensor_meta(each.position).sizes() for each in signature if each.direction == "input"
    ]
    inputs = [
        torch.randn(shape) if each.dtype == "float32" else torch.randint(0, 2, shape)
        for each, shape in zip(signature, shapes, strict=False)
    ]
    if not differential.same_bits(*(method.execute(inputs) for method in methods)):
        sys.exit(f"{original} and its rewrite give other outputs.")

    def seconds(method):
        started = time.thread_time()
        method.execute(inputs)
        return time.thread_time() - started

    ratios, end = [], time.monotonic() + SECONDS_OF_TURNS
    while len(ratios) < LEAST_TURNS or time.monotonic() < end:
        before, after = map(seconds, methods)
        ratios.append(after / before)
    return statistics.median(ratios)


def compare(case, target, output):
    """Prints a row, and says whether it meets its targets."""
    import ram_probe

    where = ["--target", target, "--app", "cpp", "--assume", "threads=1", "--no-config"]
    optimize = ours("optimize", case.program, "-o", output, "--force", *where, *["--split"] * case.split)
    cost, summary = in_turns(optimize, ours("summary", case.program, *where), repeats=1)
    before, after = (ram_probe.measure_module(path).peak_bytes for path in (case.program, output))
    with et_perfetto.load(output, reports_only=True, target=target, app="cpp", assume={"threads": 1}) as trace:
        predicted = trace.overview().ram.peak_bytes
    ratio = time_ratio(case.program, output)
    row(
        case.name + (", `--split`" if case.split else ""),
        *(f"{size / 1e6:.{1 if size > 1e7 else 2}f}" for size in (before, after)),
        f"{predicted - after:+,}",
        f"{ratio:.2f}",
        f"{cost}, {cost.seconds / summary.seconds:.1f}x",
    )
    is_predicted = abs(predicted - after) <= 0.02 * after + 4096
    return after <= case.most_peak * 1e6 and ratio <= case.most_time and is_predicted


def main():
    import ram_probe

    columns = (
        "Peak before, MB",
        "After, MB",
        "Error of our prediction, B",
        "Run time",
        "`optimize`, against `summary`",
    )
    folder = measure.start(__doc__, "Model", *columns)
    if (target := ram_probe.host_target()) is None:
        sys.exit("This CPU can run the kernels of no target. Use x86-64 with AVX2, or 64-bit Arm.")
    results = [compare(case, target.value, folder / "fitted.pte") for case in cases(folder)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
