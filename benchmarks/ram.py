"""The predicted RAM of full-size models beside the real runtime's on this machine. Exits 1 past an error of 1%."""

import sys
from pathlib import Path

import measure
from measure import in_turns, ours, row

import et_perfetto

TOLERANCE = 0.01
UNET = Path(__file__).resolve().parent.parent / "examples" / "unet.pte"


def under_the_text_runner(folder):
    """The longest prompt, and then tokens until the context is nearly full."""
    import full_size_models
    import ram_probe

    prompt, context = full_size_models.SMOLLM2_PROMPT - 1, full_size_models.SMOLLM2_CONTEXT
    return ram_probe.measure_text_runner(
        folder / "model.pte", folder / "tokenizer.json", " a" * prompt, context - prompt - 8
    )


def compare(name, program, real, **options):
    """Prints a row, and returns its larger error."""
    with et_perfetto.load(program, reports_only=True, **options) as trace:
        ram = trace.overview().ram
    # The probe does not count the buffers that it supplies.
    supplied = sum(part.size_bytes for part in ram.parts if part.part == "caller")
    pairs = [(ram.total_bytes - supplied, real.held_bytes), (ram.peak_bytes - supplied, real.peak_bytes)]
    cost, small = in_turns(ours("summary", program), ours("summary", UNET), repeats=3)
    cells = [cell for predicted, size in pairs for cell in (f"{size:,}", f"{predicted - size:+,}")]
    row(name, options["app"], *cells, f"{cost.seconds / small.seconds:.2f}x")
    return max(abs(predicted - size) / size for predicted, size in pairs)


def main():
    import full_size_models
    import ram_probe

    folder = measure.start(__doc__, "Model", "App", "Held", "Error", "Peak", "Error", "`summary`, against the U-Net's")
    if (target := ram_probe.host_target()) is None:
        sys.exit("This CPU can run the kernels of no target. Use x86-64 with AVX2, or 64-bit Arm.")
    errors = []
    for name, export in full_size_models.MODELS.items():
        program = export(folder) / "model.pte"
        real = ram_probe.measure_module(program, threads=4)
        errors.append(compare(name, program, real, target=target.value, app="cpp"))
    chat = full_size_models.smollm2(folder)
    options = {"target": target.value, "app": "cpp-llm", "assume": {"threads": 1}}
    errors.append(compare("SmolLM2-135M, 4 layers", chat / "model.pte", under_the_text_runner(chat), **options))
    sys.exit(max(errors) > TOLERANCE)


if __name__ == "__main__":
    main()
