"""et_perfetto beside ExecuTorch's and PyTorch's own tools. Needs about 5 GB of disk."""

import statistics

import measure
import workloads
from measure import alternately, cost_of, in_turns, ours, python, row, seconds

import et_perfetto

DESERIALIZE = (
    "import sys; from executorch.exir._serialize._program import deserialize_pte_binary as read;"
    "read(open(sys.argv[1], 'rb').read())"
)
INSPECT = "import sys; from executorch.devtools import Inspector; Inspector(sys.argv[1], etrecord=sys.argv[2])"


def size(path):
    return path.stat().st_size


def llama(folder, output):
    from executorch.util.activation_memory_profiler import generate_memory_trace

    program, manager, chrome = workloads.llama(folder, 32), workloads.llama_manager(32), folder / "memory.json"
    name = f"Llama, {len(manager.executorch_program.execution_plan[0].chains[0].instructions):,} instructions"
    their_times, costs = alternately(
        lambda: seconds(lambda: generate_memory_trace(manager, str(chrome))),
        lambda: measure.turn(ours("convert", program, "-o", output)),
        repeats=3,
    )
    theirs, cost = statistics.fmean(their_times), measure.mean(costs)
    row(
        f"{name}: `convert`",
        cost,
        f"the `generate_memory_trace` call: {theirs:.1f} s",
        f"{theirs / cost.seconds:.0f}x faster",
    )
    row(
        "Its trace",
        f"{size(output) / 1e6:.2f} MB",
        f"{size(chrome) / 1e6:.0f} MB",
        f"{size(chrome) / size(output):.0f}x smaller",
    )
    chrome.unlink()
    heavy = workloads.heavy_llama(folder, 4)
    light, more = in_turns(ours("convert", program, "-o", output), ours("convert", heavy, "-o", output), repeats=5)
    growth = f"{more.seconds / light.seconds - 1:+.0%} time, {more.mebibytes / light.mebibytes - 1:+.0%} memory"
    row("The same with 4 GiB of weights", more, f"without them: {light}", growth)
    heavy.unlink()


def long_program(folder, output):
    program = workloads.chain(folder, 10_000)
    commands = {name: ours(*name.split(), program) for name in ("report peak_usage", "summary", "check")}
    their_costs, rounds = alternately(
        lambda: measure.turn(python("-c", DESERIALIZE, program)),
        lambda: [measure.turn(command) for command in commands.values()],
        repeats=5,
    )
    theirs = measure.mean(their_costs)
    for name, costs in zip(commands, zip(*rounds, strict=True), strict=True):
        cost = measure.mean(costs)
        gain = f"{theirs.seconds / cost.seconds:.1f}x faster"
        row(f"10,000 instructions: `{name}`", cost, f"import and deserialize: {theirs}", gain)


def plan_beside_a_dump(folder, output):
    files = workloads.timed_run(folder, 1_200_000)
    plan = ("report", "peak_usage", files / "model.pte")
    alone, beside = in_turns(ours(*plan), ours(*plan, files / "model.etdp"), repeats=3)
    row(
        "`report peak_usage` with a dump of 1,200,000 events",
        beside,
        f"without it: {alone}",
        f"{beside.seconds / alone.seconds:.2f}x its time",
    )


def dumps(folder, output):
    for events, run in (("events", workloads.timed_run), ("XNNPACK events", workloads.delegated_run)):
        files = run(folder, 120_000)
        inspector = python("-c", INSPECT, files / "model.etdp", files / "model.etrecord")
        theirs, cost = in_turns(inspector, ours("convert", files, "-o", output), repeats=5)
        gain = f"{theirs.seconds / cost.seconds:.0f}x faster, {theirs.mebibytes / cost.mebibytes:.1f}x less memory"
        row(f"120,000 {events} with program and record: `convert`", cost, f"`Inspector`: {theirs}", gain)


def profiles(folder, output):
    profile = workloads.training_profile(20)
    their_times, our_times = alternately(
        lambda: seconds(lambda: profile.export_memory_timeline(str(folder / "timeline.json"), "cpu")),
        lambda: seconds(lambda: et_perfetto.convert(profile, output=output)),
        repeats=9,
    )
    theirs, cost = statistics.fmean(their_times), statistics.fmean(our_times)
    row(
        "Live profile of 20 training steps: `convert()`",
        f"{cost:.2f} s",
        f"`export_memory_timeline`: {theirs:.2f} s",
        f"{cost / theirs:.2f}x its time",
    )
    with et_perfetto.load(output) as trace:
        assert not trace.notes, f"the conversion fell back to less work: {trace.notes}"
    saved = workloads.kineto(folder, 500)
    cost = cost_of(ours("convert", saved, "-o", output), repeats=1)
    row(
        "Kineto JSON: `convert`",
        cost,
        f"the file: {size(saved) / 2**20:.0f} MiB",
        f"{cost.mebibytes * 2**20 / size(saved):.2f}x its size",
    )


if __name__ == "__main__":
    workload_folder = measure.start(__doc__, "Task", "et_perfetto", "Beside", "Result")
    for benchmark in (long_program, plan_beside_a_dump, dumps, profiles, llama):
        benchmark(workload_folder, workload_folder / "output.pftrace")
