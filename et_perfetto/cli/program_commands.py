"""The commands that run or rewrite a program, and make no trace."""

import contextlib
import sys
from pathlib import Path
from typing import Any

import click

from .. import api
from ..errors import CheckError
from ..text import printable
from . import options, streams, terminal
from .terminal import STANDARD_OUTPUT


@click.command()
@click.argument("model", metavar="MODEL...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DUMP", required=True, help="The ETDump to write. - is standard output.")
@options.force
@click.option("--count", metavar="N", type=click.IntRange(1), help="Runs of each method. The default is 5.")
@click.option("--method", metavar="NAME", help="Run only this method.")
@click.option(
    "--input",
    "inputs",
    metavar="FILE",
    multiple=True,
    help="A .npy for each input in order, or one .npz with them all. The default is generated inputs.",
)
@click.option("--prompt", metavar="TOKENS", type=click.IntRange(1), help="Have a language model read this many tokens.")
@click.option("--decode", metavar="TOKENS", type=click.IntRange(0), help="Have it then write this many, one at a time.")
@click.option("--threads", metavar="LIST", help="Like 4. With 1,2,4 it times each, and keeps the fastest's dump.")
@click.option(
    "--system-trace", metavar="FILE", help="Also write a system trace, with a section for each call and the memory."
)
def run(model: tuple[str, ...], output: str, inputs: tuple[str, ...], **settings: Any) -> None:
    """Record an ETDump on this machine. Needs the live extra.

    MODEL is a program with any .ptd files that it needs, or their folder. The times are the host's, not a device's.
    A language model plays a generation, unless --count or --input is given.

    \b
        et-perfetto run model.pte -o host.etdp
        et-perfetto summary model.pte host.etdp
        et-perfetto run llm.pte -o host.etdp --prompt 256 --decode 64 --threads 1,2,4
    """
    trace = settings["system_trace"]
    if any(terminal.is_standard_output(each) for each in (output, trace) if each) and sys.stdout.isatty():
        raise click.UsageError("A dump is binary. Redirect it, or name a file with -o.")
    notes: list[str] = []
    with terminal.showing_progress():
        path = api.run(*model, output=output, inputs=inputs or None, on_note=notes.append, **settings)
    terminal.say_notes(notes)
    if output != STANDARD_OUTPUT:
        terminal.say_written(path)
    if trace not in (None, STANDARD_OUTPUT):
        terminal.say_written(Path(trace))


@click.command()
@click.argument("model", metavar="MODEL...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="OUT", required=True, help="The new program. - is standard output.")
@options.force
@click.option("--split", is_flag=True, help="Also run large layers in pieces. The app may have to link more kernels.")
@options.fit
@options.prediction
@options.config
@click.option("--repair", is_flag=True, help="Accept an unsound plan, and give each value the storage that was meant.")
@click.option("--no-reorder", is_flag=True, help="Keep the instructions as they are, and in their order.")
@click.option("--no-in-place", is_flag=True, help="Let no further kernel write over its argument.")
@click.option(
    "--stock-kernels", is_flag=True, help="Only ExecuTorch's own kernels will run it, so more can work in place."
)
@click.option("--compare-outputs", is_flag=True, help="Also run both programs here. Needs the live extra.")
@options.form
def optimize(
    model: tuple[str, ...], output: str, no_reorder: bool, no_in_place: bool, form: str, **settings: Any
) -> None:
    """Rewrite a finished program to need less memory, and prove it equal.

    MODEL is a .pte, a bundle or a C header. Pass its .ptd files too, which stay valid.
    Add its ETRecord to get one that matches the new program, beside OUT.

    \b
        et-perfetto optimize model.pte -o small.pte
        et-perfetto optimize model.pte -o small.pte --fit ram=64MiB --app ios
    """
    if terminal.is_standard_output(output) and sys.stdout.isatty():
        raise click.UsageError("A program is binary. Redirect it, or name a file with -o.")
    try:
        with terminal.showing_progress():
            rows = api.optimize(*model, output=output, reorder=not no_reorder, in_place=not no_in_place, **settings)
    except CheckError as error:
        streams.tell(f"et-perfetto: {printable(str(error))}")
        raise click.exceptions.Exit(1) from None
    stream = sys.stderr if terminal.is_standard_output(output) else sys.stdout
    # CSV and JSON hold one table.
    is_for_people = form.lower() in ("table", "markdown")
    with contextlib.redirect_stdout(stream if is_for_people else sys.stderr):
        terminal.print_rows(rows.ram, form if is_for_people else "table", limit=0)
        print(flush=True)
    with contextlib.redirect_stdout(stream):
        terminal.print_rows(rows, form, limit=0)
        sys.stdout.flush()
    terminal.say_notes(rows.notes)
    if output != STANDARD_OUTPUT:
        terminal.say_written(Path(output))
