"""Options that several commands share. Their names are those of `convert` and `load` in Python."""

from collections.abc import Callable
from typing import Any

import click

from ..api import Rows
from ..units import TIME_UNITS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for value in values:
        key, separator, text = (part.strip() for part in value.partition("="))
        if not (key and separator and text):
            raise click.BadParameter(f"{value!r} is not of the form {parameter.metavar}.")
        if pairs.setdefault(key, text) != text:
            raise click.BadParameter(f"{key} is given twice.")
    return pairs


inputs = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)

method = click.option("--method", metavar="NAME", help="Keep one method, and credit it with runs that fit several.")
debug_info = click.option(
    "--no-debug-info",
    "debug_info",
    is_flag=True,
    # Not `flag_value=False, default=True`, which click 8.3.0 to 8.3.2 read as always off.
    callback=lambda context, parameter, given: not given,
    help="Leave out node names, modules and source lines.",
)
arena_names = click.option(
    "--arena-name",
    "arena_names",
    metavar="MEM_ID=NAME",
    multiple=True,
    callback=_pairs,
    help="Name an arena, like 1=DTCM.",
)
prediction = _together(
    click.option(
        "--target",
        metavar="CPU",
        help="What to predict RAM for: arm64, arm64-i8mm, arm64-sme2, arm64-a53, x86-avx2, x86-avx512 or "
        "cortex-m. The default is cortex-m for firmware, such as a C array, and otherwise arm64.",
    ),
    click.option(
        "--app",
        metavar="APP",
        help="How the runtime is set up: android, android-llm, ios, ios-llm, cpp, cpp-llm, python, arm-runner or "
        "zephyr. The default is android on arm64, cpp on x86 and arm-runner on cortex-m.",
    ),
    click.option(
        "--assume",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_pairs,
        help="Change one of the app's settings: loader=file|mmap|mlock|buffer, weight_cache=on|off, "
        "packed_file=on|off, workspace=shared|separate, arenas=shared|separate, method_allocator=pool|malloc, "
        "temp_allocator=pool|malloc|caching|none, threads=N, executorch=VERSION.",
    ),
)
config = click.option(
    "--no-config",
    "config",
    is_flag=True,
    callback=lambda context, parameter, given: not given,
    help="Do not read [tool.et-perfetto] in the nearest pyproject.toml.",
)
memory = _together(method, debug_info, arena_names, prediction, config)

run_methods = click.option(
    "--run-methods",
    metavar="LIST",
    help="The method of each run in order, like prefill,decode. The last name stands for all later runs.",
)
dump = _together(
    click.option(
        "--time-unit", type=click.Choice(TIME_UNITS), help="What an ETDump's clock counts. The default is ns."
    ),
    click.option("--tick-rate", metavar="RATE", help="Turn cycles or ticks into time, like 400MHz."),
    click.option(
        "--clock-offset",
        metavar="NS",
        help="What to add to a dump's times to get a system trace's. The default is to find it in that trace.",
    ),
    run_methods,
    click.option(
        "--prefill-runs",
        metavar="RUNS",
        help="A language model's prefills, like 0-2,40, or none. Its other runs are decodes.",
    ),
)
times = _together(dump, click.option("--runs", metavar="RUNS", help="Count only these runs: 0 or 1- or 0,2-5."))

# No report reads what these add. Only the Perfetto UI and a user's own SQL do.
whole_trace = _together(
    click.option("--source-text", is_flag=True, help="Keep lines of source code, and not only their numbers."),
    click.option(
        "--tensor-runs",
        metavar="RUNS",
        help="Runs to draw lifetimes for: 0,5 or all or none. The default is a typical one.",
    ),
)

engine = click.option(
    "--trace-processor", metavar="PATH", help="Use a native trace_processor_shell, or `download` one."
)
reporting = _together(memory, times, engine)
# For a command that hands over a whole trace, so that it can say where the option belongs.
_refused_runs = click.option("--runs", hidden=True)
conversion = _together(memory, dump, whole_trace, _refused_runs)

force = click.option("--force", is_flag=True, help="Replace a file that is not an earlier output of this command.")

form = click.option(
    "--format",
    "form",
    type=click.Choice(Rows.FORMATS, case_sensitive=False),
    default="table",
    help="How to print the rows.",
)
rows = _together(
    form,
    click.option(
        "--limit",
        type=click.IntRange(0),
        metavar="N",
        help="Rows of a table or Markdown; 0 for all. A terminal gets 40.",
    ),
)

budgets = click.option(
    "--budget",
    "budgets",
    metavar="MEM_ID=SIZE",
    multiple=True,
    callback=_pairs,
    help="Like ram=64MiB or 1=512KiB. A key is ram (its peak, with loading), flash, a mem_id, an arena's name, "
    "workspace, fast_scratch or file. partitions=N and graph_breaks=N are counts for each method. time=20ms holds the "
    "median run, and prefill_time or decode_time that of one phase.",
)

fit = click.option(
    "--fit",
    metavar="ram=SIZE",
    multiple=True,
    callback=_pairs,
    help="Do the least, splits included, that brings the peak within this. Exits 1 if nothing does.",
)

allow_unknown = click.option(
    "--allow-unknown", is_flag=True, help="Accept what cannot be told, such as a total that is only a lower bound."
)
gate = _together(budgets, allow_unknown, click.option("--strict", is_flag=True, help="Fail on warnings."))

parameters = click.option(
    "--param",
    "-p",
    "parameters",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_pairs,
    help="A parameter of the report.",
)
