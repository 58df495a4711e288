"""Every command and report at the usual size, and at ten times it."""

import measure
import shapes
import workloads
from measure import cost_of, ours, row, seconds

import et_perfetto

# Below this, a ratio is mostly noise.
SHOWN_FROM_SECONDS = 1.0


def commands(source, folder):
    return {
        "convert": ["convert", source, "-o", folder / "output.pftrace"],
        "summary": ["summary", source],
        "report peak_usage": ["report", "peak_usage", source],
        "report headroom": ["report", "headroom", source],
        "query": ["query", "SELECT count() FROM et_tensors", source],
        "check": ["check", source, "--budget", "1=1GiB"],
        "diff": ["diff", source, source],
        "html": ["html", source, "-o", folder / "output.html"],
    }


def report_times(source):
    """Modules first, so that each report's time is its own."""
    with et_perfetto.load(source) as trace:
        modules = [f"executorch.{path.stem}" for path in sorted(et_perfetto.sql_package_path().glob("*.sql"))]
        times = {
            "all SQL modules": seconds(lambda: [trace.query(f"INCLUDE PERFETTO MODULE {name}") for name in modules])
        }
        for name in (report.name for report in et_perfetto.reports()):
            times[f"`{name}` alone"] = seconds(lambda name=name: trace.report(name))
    return times


def growth(title, small, big):
    before, after = cost_of(ours(*small), repeats=3), cost_of(ours(*big), repeats=1)
    row(title, before, after, f"{after.seconds / before.seconds:.1f}x, {after.mebibytes / before.mebibytes:.1f}x")


def compare_shapes(folder):
    row("**3,000 and 30,000 tensors side by side**", "", "", "")
    for shape in shapes.SHAPES:
        usual, large = (commands(workloads.wide(folder, shape, count), folder) for count in (3_000, 30_000))
        for name in ("convert", "summary", "check", "report headroom"):
            growth(f"{shape}: `{name}`", usual[name], large[name])


def compare(title, usual, large, folder):
    row(f"**{title}**", "", "", "")
    for (name, small), big in zip(commands(usual, folder).items(), commands(large, folder).values(), strict=True):
        growth(f"`{name}`", small, big)
    before, after = report_times(usual), report_times(large)
    quick = [name for name in after if after[name] < SHOWN_FROM_SECONDS]
    totals = {name: (before[name], after[name]) for name in after if name not in quick}
    totals[f"the other {len(quick)} reports together"] = tuple(
        sum(times[name] for name in quick) for times in (before, after)
    )
    for name, (small, big) in totals.items():
        row(name, f"{small:.2f} s", f"{big:.2f} s", f"{big / small:.1f}x")


if __name__ == "__main__":
    home = measure.start(__doc__, "", "Usual", "Ten times", "Growth in time, memory")
    compare("10,000 and 100,000 instructions", workloads.chain(home, 10_000), workloads.chain(home, 100_000), home)
    compare(
        "120,000 and 1,200,000 events", workloads.timed_run(home, 120_000), workloads.timed_run(home, 1_200_000), home
    )
    compare_shapes(home)
