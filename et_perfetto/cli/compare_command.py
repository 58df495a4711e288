"""The command that puts several models side by side."""

import sys
from pathlib import Path
from typing import Any

import click

from .. import api
from . import options, terminal


@click.command()
@click.argument("variants", metavar="A B [C]...", nargs=-1, required=True)
@options.form
@click.option("-o", "--output", metavar="PAGE", help="Write a self-contained HTML page in place of the rows.")
@options.force
@options.method
@options.prediction
@options.config
@options.times
@options.engine
def compare(variants: tuple[str, ...], form: str, output: str | None, force: bool, **settings: Any) -> None:
    """Put variants side by side: RAM by part, flash, MACs, partitions and time.

    Each is a file, a trace, or a folder with a model and its dump. The last column is one app that loads them all.

    \b
        et-perfetto compare fp32.pte int8.pte int4.pte
        et-perfetto compare encoder/ decoder/ --app ios -o app.html
    """
    if output is not None and form != "table":
        raise click.UsageError(f"-o writes a page. For {form}, leave it out and redirect the output.")
    with terminal.showing_progress():
        compared = api.compare(*variants, **settings)
    terminal.say_notes(compared.notes)
    if output is None:
        sys.stdout.write(compared.format(form, width=terminal.width()))
        return
    compared.html(output, force=force)
    if output != terminal.STANDARD_OUTPUT:
        terminal.say_written(Path(output))
