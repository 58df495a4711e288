"""The predicted RAM of full-size models beside the real runtime's on this machine. Exits 1 past an error of 1%."""

import sys
from pathlib import Path

import measure
from measure import in_turns, ours, row

import et_perfetto

TOLERANCE = 0.01
UNET = Path(__file__).resolve().parent.parent / "examples" / "unet.pte"


def compare(name, program, target):
    """Prints a row, and returns the largest error that is held to the tolerance."""
    import ram_probe

    real = ram_probe.measure(program)
    outside_heap = real.planned_bytes + real.method_allocator_bytes + real.temp_peak_bytes
    measured = {
        "delegate_workspace": real.xnnpack_workspace_bytes,
        "packed_weights": real.xnnpack_packed_bytes,
        "ram_total": outside_heap + real.total_heap_bytes,
        "ram_load_peak": outside_heap + max(real.load_peak_heap_bytes, real.total_heap_bytes),
    }
    with et_perfetto.load(program, target=target, reports_only=True) as trace:
        rows = trace.query("SELECT part, size_bytes FROM et_ram_parts UNION ALL SELECT part, size_bytes FROM et_totals")
    predicted = {each.part: each.size_bytes for each in rows}
    errors = {part: predicted[part] - size for part, size in measured.items()}
    cost, small = in_turns(ours("summary", program), ours("summary", UNET), repeats=3)
    sizes = (f"{predicted['ram_total']:,}", f"{measured['ram_total']:,}")
    row(name, *sizes, *(f"{error:+,} B" for error in errors.values()), f"{cost.seconds / small.seconds:.2f}x")
    return max(abs(errors[part]) / size for part, size in measured.items())


def main():
    import full_size_models
    import ram_probe

    errors = ("Workspace", "Packed", "Whole RAM", "With loading")
    folder = measure.start(__doc__, "Model", "Predicted", "Measured", *errors, "`summary`, against the U-Net's")
    if (target := ram_probe.host_target()) is None:
        sys.exit("This CPU can run the kernels of no target. Use x86-64 with AVX2, or 64-bit Arm.")
    programs = {name: export(folder) / "model.pte" for name, export in full_size_models.MODELS.items()}
    worst = max(compare(name, program, target.value) for name, program in programs.items())
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
