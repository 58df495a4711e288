"""The commands that hand a trace, or our tables, to the Perfetto UI."""

import sys
from typing import Any

import click

from .. import api
from . import options, terminal


@click.command("open")
@options.inputs
@click.option("--offline", is_flag=True, help="Serve the installed copy of the UI, for a machine with no internet.")
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@click.option(
    "--keep-serving/--no-keep-serving",
    default=None,
    help="Serve until Ctrl-C, or return once the browser has the trace. "
    "The default is to return, unless --offline prints to a terminal.",
)
@click.option("--port", type=click.IntRange(0, 65535), help="The default is 9001. If it is busy, a free one is used.")
@click.option("--ui-url", metavar="URL", help="Another deployment of the UI.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0),
    default=600,
    help="How long to wait for the browser.",
)
@options.conversion
@options.engine
def open_in_ui(
    inputs: tuple[str, ...],
    offline: bool,
    no_browser: bool,
    keep_serving: bool | None,
    port: int | None,
    ui_url: str | None,
    timeout: float,
    **settings: Any,
) -> None:
    """Open the trace in the Perfetto UI. It goes only from this machine to your browser."""
    if keep_serving is None:
        keep_serving = offline and sys.stdout.isatty()
    with terminal.showing_progress():
        trace = api.load(*inputs, **settings)
    with trace:
        terminal.say_notes(trace.notes)
        trace.open(
            offline=offline,
            browser=not no_browser,
            port=port,
            ui_url=ui_url,
            timeout=timeout,
            keep_serving=keep_serving,
        )


@click.command("ui-extension")
@click.argument("folder")
@options.force
def ui_extension(folder: str, force: bool) -> None:
    """Write the files from which the hosted Perfetto UI can keep our SQL tables.

    Put the contents of FOLDER on GitHub or on an HTTPS host, and add that under Extension Servers in the UI's settings.
    """
    for path in api.ui_extension(folder, force=force):
        terminal.say_written(path)
