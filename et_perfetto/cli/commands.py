"""The commands that work on a trace. Each reads its arguments, calls the library and prints."""

import shutil
import sys
from typing import Any

import click

from .. import api
from ..quantities import parse_size
from ..units import COUNTED_BUDGETS, TIME_BUDGETS, format_exact_size
from . import compare_command, html_command, open_command, options, program_commands, report_list, terminal
from .loading import loaded
from .terminal import STANDARD_OUTPUT

CHECK_FAILED, CANNOT_TELL = 1, 2


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="et-perfetto")
def cli() -> None:
    """See where an on-device PyTorch model's memory and time go.

    INPUT is a .pte, .ptd, ETDump, ETRecord, system trace, PyTorch profile or CUDA snapshot, or a trace from `convert`.
    Give them in any order, gzipped, as a folder, or as - for standard input.

    \b
        et-perfetto summary model.pte
        et-perfetto open model.pte run.etdp model.etrecord
        et-perfetto check model.pte --budget 1=512KiB
    """


cli.add_command(compare_command.compare)
cli.add_command(html_command.html)
cli.add_command(report_list.reports)
cli.add_command(open_command.open_in_ui)
cli.add_command(open_command.ui_extension)
cli.add_command(program_commands.run)
cli.add_command(program_commands.optimize)


@cli.command()
@options.inputs
@options.form
@options.reporting
def summary(inputs: tuple[str, ...], form: str, **settings: Any) -> None:
    """One screen: RAM, flash, each arena and workspace with its peak, time and findings."""
    unicode = (sys.stdout.encoding or "").lower().startswith("utf")
    width = terminal.width() or shutil.get_terminal_size((100, 0)).columns
    notes: list[str] = []
    with terminal.showing_progress():
        text = api.summary(*inputs, format=form, width=width, unicode=unicode, on_note=notes.append, **settings)
    terminal.say_notes(notes)
    sys.stdout.write(text)


@cli.command()
@options.inputs
@click.option("-o", "--output", metavar="OUT", help="The default is beside the input. - is standard output.")
@options.force
@options.conversion
def convert(inputs: tuple[str, ...], output: str | None, **settings: Any) -> None:
    """Write a native Perfetto trace."""
    if terminal.is_standard_output(output) and sys.stdout.isatty():
        raise click.UsageError("A trace is binary. Redirect it, or name a file with -o.")
    notes: list[str] = []
    with terminal.showing_progress():
        path = api.convert(*inputs, output=output, on_note=notes.append, **settings)
    terminal.say_notes(notes)
    if output != STANDARD_OUTPUT:
        terminal.say_written(path)


@cli.command()
@click.argument("name")
@click.argument("inputs", metavar="INPUT...", nargs=-1)
@options.parameters
@click.option("--show-sql", is_flag=True, help="Print the SQL, ready to paste into the Perfetto UI.")
@options.rows
@options.reporting
def report(
    name: str,
    inputs: tuple[str, ...],
    parameters: dict[str, str],
    show_sql: bool,
    form: str,
    limit: int | None,
    **settings: Any,
) -> None:
    """Run one report.

    \b
        et-perfetto report peak_tensors model.pte --format csv
        et-perfetto report lineage model.pte -p tensor=add_3
    """
    if show_sql:
        _show_sql(name, inputs, parameters, settings)
        return
    with terminal.showing_progress():
        rows = api.report(name, *inputs, parameters=parameters, **settings)
    terminal.say_notes(rows.notes)
    terminal.print_rows(rows, form, limit)
    [described] = api.reports(name)
    if not rows and described.if_empty:
        sys.stdout.flush()
        terminal.say(described.if_empty)


def _show_sql(name: str, inputs: tuple[str, ...], parameters: dict[str, str], settings: dict[str, Any]) -> None:
    # Made first, so that a wrong name or parameter is refused before a large input is read.
    sql = api.report_sql(name, **parameters)
    if inputs:
        with loaded(inputs, settings) as trace:
            sys.stdout.write(trace.report_sql(name, **parameters))
        return
    for selector in ("method", "runs"):
        if settings[selector] is not None:
            raise click.UsageError(f"With --{selector}, --show-sql needs the input too.")
    [described] = api.reports(name)
    if described.if_no_input:
        terminal.say_notes([described.if_no_input])
    sys.stdout.write(sql)


@cli.command()
@click.argument("sql")
@options.inputs
@options.rows
@options.reporting
@options.whole_trace
def query(sql: str, inputs: tuple[str, ...], form: str, limit: int | None, **settings: Any) -> None:
    """Run your own PerfettoSQL. The et_ tables need no INCLUDE. A system trace may be the only input.

    \b
        et-perfetto query "SELECT dtype, sum(size_bytes) FROM et_tensors GROUP BY dtype" model.pte
    """
    with loaded(inputs, settings, whole=True) as trace:
        terminal.print_rows(trace.query(sql), form, limit)


def _finish(verdict: api.Verdict[Any]) -> None:
    if verdict.failures:
        raise click.exceptions.Exit(CHECK_FAILED)
    if verdict.unknowns:
        terminal.say("The gate cannot tell, so it does not pass. To accept what is unknown, give --allow-unknown.")
        raise click.exceptions.Exit(CANNOT_TELL)


@cli.command()
@options.inputs
@options.gate
@options.form
@options.memory
@options.times
@options.engine
def check(
    inputs: tuple[str, ...], budgets: dict[str, str], allow_unknown: bool, strict: bool, form: str, **settings: Any
) -> None:
    """Verify the plan and any budgets. Exits 1 on failure, and 2 if it cannot tell.

    \b
        et-perfetto check model.pte --budget ram=1.5MB --budget flash=0x200000 --budget 1=512KiB
        et-perfetto check model.pte --budget partitions=1
        et-perfetto check model.pte run.etdp --budget time=20ms
    """
    sizes = {key: size for key, size in budgets.items() if key.lower() not in (*COUNTED_BUDGETS, *TIME_BUDGETS)}
    readings = [f"Budget {key}: {size} is {format_exact_size(parse_size(size))}" for key, size in sizes.items()]
    with terminal.showing_progress():
        verdict = api.check(*inputs, budgets=budgets, allow_unknown=allow_unknown, strict=strict, **settings)
    for reading in readings:
        terminal.say(reading)
    terminal.say_notes(verdict.notes)
    terminal.print_rows(verdict, form, limit=0)
    sys.stdout.flush()
    for row in verdict.unknowns:
        terminal.say(f"Unknown: {', '.join(filter(None, (row.method, row.check)))}: {row.detail}")
    _finish(verdict)


@cli.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--threshold",
    metavar="GROWTH",
    help="Exit 1 if the RAM, flash, an arena, peak, workspace or the file grows by more: 5% or 4KiB or 0.",
)
@click.option(
    "--time-threshold",
    metavar="PERCENT",
    help="Exit 1 if the median run of a method or phase grows by more, like 10%, and 2 if the runs spread too "
    "widely to tell. A first run counts where it can be a prefill, or with --runs 0.",
)
@options.allow_unknown
@options.rows
@options.method
@options.debug_info
@options.prediction
@options.times
@options.engine
def diff(
    old: str,
    new: str,
    threshold: str | None,
    time_threshold: str | None,
    allow_unknown: bool,
    form: str,
    limit: int | None,
    **settings: Any,
) -> None:
    """Show what changed: the totals, and then what explains them.

    OLD and NEW are each a file, a trace, or a folder with a model and its dump and record.
    With a threshold, it exits 1 on failure, and 2 if it cannot tell.

    \b
        et-perfetto diff main.pte branch.pte --threshold 2% --format markdown
    """
    with terminal.showing_progress():
        verdict = api.diff(
            old, new, threshold=threshold, time_threshold=time_threshold, allow_unknown=allow_unknown, **settings
        )
    terminal.say_notes(verdict.notes)
    if len(verdict) or form in ("csv", "json"):
        terminal.print_rows(verdict, form, 60 if limit is None and form == "markdown" else limit)
    else:
        print("No change.")
    sys.stdout.flush()
    for row in verdict.failures:
        growth = f" grew by {row.change:,} {row.unit}, past the threshold." if row.detail is None else f": {row.detail}"
        terminal.say(f"FAIL: {_place(row)}{growth}")
    for row in verdict.unknowns:
        terminal.say(f"Unknown: {_place(row)}: {row.detail}")
    _finish(verdict)


def _place(change: api.DiffRow) -> str:
    return f"{change.section} ({' '.join(filter(None, (change.method, change.item)))})"
