"""What following each finding does to the time of a run, on one thread of this machine."""

import measure
from measure import row

import et_perfetto
from et_perfetto.units import format_duration

RUNS = 40
# The rule, its model in tests/helpers/remedies.py, and what that is.
CASES = [
    ("no_delegate", "no_delegate", "Two convolutions"),
    ("no_delegate", "no_delegate_in_bfloat16", "Two linear layers in bfloat16"),
    ("fallback_operator", "fallback_operator", "A GELU written with `erf`"),
    ("fallback_operator", "computed_weights", "`mm` of two computed matrices"),
    ("decomposed_attention", "decomposed_attention", "Attention over 512 tokens"),
    ("layout_transposes", "transposed_images", "An int8 segmenter"),
    ("upsampled_output", "upsampled_output", "The same"),
    ("slow_for_size", "slow_for_size", "A convolution with 2 channels in a group, and then 16"),
    ("dequantized_weights", "dequantized_weights", "Two int8 linear layers"),
    ("transposed_weights", "transposed_weights", "Two linear layers"),
    ("unused_indices", "unused_indices", "A max pool, and then `amax`"),
    ("tied_table", "tied_table", "A table of 4,000 words, for one token"),
]


def recorded(folder, case, fixed):
    """A program, which is exported only once, and a new dump."""
    program = folder / f"{case}-{'after' if fixed else 'before'}.pte"
    if not program.exists():
        import remedies

        getattr(remedies, case)(fixed).save(str(program))
    return program, et_perfetto.run(program, output=program.with_suffix(".etdp"), count=RUNS, threads=1)


def fastest_run(*inputs):
    """Other work on the machine can only add time."""
    return min(each.duration for each in et_perfetto.report("runs", *inputs))


def main():
    folder = measure.start(__doc__, "Rule", "Model", "Share of the time", "Before", "After")
    for rule, case, description in CASES:
        before, after = (recorded(folder, case, fixed) for fixed in (False, True))
        with et_perfetto.load(*before, reports_only=True) as trace:
            shares = trace.query(f"SELECT percent FROM _et_notable_rows WHERE rule = '{rule}' AND resource = 'time'")
        share = f"{max(each.percent for each in shares):.0f}%" if shares else ""
        row(f"`{rule}`", description, share, *(format_duration(fastest_run(*each), "ns") for each in (before, after)))


if __name__ == "__main__":
    main()
