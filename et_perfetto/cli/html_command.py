"""The command that writes the HTML page, or its maps as a picture."""

from pathlib import Path
from typing import Any

import click

from . import options, terminal
from .loading import loaded
from .terminal import STANDARD_OUTPUT


@click.command()
@options.inputs
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="The default is beside the input. A name ending in .svg gets a still picture of the maps.",
)
@options.force
@options.gate
@options.reporting
def html(
    inputs: tuple[str, ...],
    output: str | None,
    force: bool,
    budgets: dict[str, str],
    allow_unknown: bool,
    strict: bool,
    **settings: Any,
) -> None:
    """Write one self-contained page: RAM, flash, time, findings and memory maps.

    The page shows what `check` says of any budgets. Only `check` has that verdict as its exit status.

    \b
        et-perfetto html model.pte model.etrecord --budget ram=8MiB -o model.html
    """
    with loaded(inputs, settings) as trace:
        if output == STANDARD_OUTPUT:
            trace.html(output, budgets=budgets, allow_unknown=allow_unknown, strict=strict)
            return
        path = Path(output) if output else trace.default_path(".html")
        write = trace.svg if path.suffix.lower() == ".svg" else trace.html
        write(output or path, budgets=budgets, allow_unknown=allow_unknown, strict=strict, force=force)
    terminal.say_written(path)
