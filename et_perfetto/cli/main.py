"""The entry point: start-up, and how every way of ending becomes an exit status."""

import gc
import sys
import warnings
from typing import NoReturn

from ..errors import Error, QueryError
from ..text import printable
from . import start_up, streams

BAD_INPUT = 2
OUR_FAULT = 70
INTERRUPTED = 130
PIPE_CLOSED = 141


def _fail(message: str, status: int = BAD_INPUT) -> int:
    streams.tell(f"et-perfetto: {message}")
    return status


def _explain(error: OSError) -> str:
    """Inputs and outputs have errors of their own. What is left is a stream, or a file that the user did not name."""
    cause = error.strerror or error
    if error.filename is None:
        return f"cannot write the output ({cause}). Check that it is open and has room."
    remedy = "Check its folder and permissions, or reinstall et_perfetto if the file is part of it."
    return f"{printable(str(error.filename))}: {cause}. {remedy}"


def _run() -> int:
    import click

    from .commands import cli

    try:
        with cli.make_context("et-perfetto", sys.argv[1:]) as context:
            cli.invoke(context)
    except click.exceptions.Exit as request:
        return request.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        streams.tell(error.format_message())
        return BAD_INPUT
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "et-perfetto"
        return _fail(f"{printable(error.format_message())} See `{command} --help`.")
    return 0


def main() -> NoReturn:
    """Runs the command in `sys.argv` and exits. An expected failure is one line on stderr, with no traceback."""
    streams.prepare()
    # Every warning of ours is also printed as a note.
    warnings.simplefilter("ignore")
    try:
        start_up.speed_up()
        status = _run()
        sys.stdout.flush()
    except QueryError as error:
        status = _fail("\n".join(map(printable, str(error).split("\n"))))
    except Error as error:
        status = _fail(printable(str(error)))
    except KeyboardInterrupt:
        status = _fail("interrupted.", INTERRUPTED)
    except MemoryError:
        status = _fail("out of memory. Select one method with --method, or use a machine with more.")
    except BrokenPipeError:
        streams.discard(sys.stdout)
        status = PIPE_CLOSED
    except OSError as error:
        streams.discard(sys.stdout)
        status = _fail(_explain(error))
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        # Python would exit with 1, which says that a check failed.
        cause = printable(repr(error)[:300])
        remedy = "Please report it, with the traceback that PYTHONDEVMODE=1 gives"
        status = _fail(f"a fault in et_perfetto ({cause}). {remedy}.", OUR_FAULT)
    # Spares the collection that Python runs on its way out.
    gc.freeze()
    sys.exit(status)
