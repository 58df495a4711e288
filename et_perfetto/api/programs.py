"""The public functions that run or rewrite a program, and make no trace."""

from collections.abc import Callable, Sequence
from pathlib import Path

from .. import arguments
from ..present.rows import Rows
from ..query.table import table_of
from ..rewrite.savings import OptimizeRow
from .trace import FilePath

_MOST_RUNS = 1_000_000


def run(
    *model: object,
    output: FilePath,
    force: bool = False,
    method: str | None = None,
    count: int = 5,
    inputs: Sequence[object] | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Path:
    """Runs a program on this machine, writes an ETDump, and returns its path. It needs the `live` extra.

    Each method runs `count` times, or only `method`. `inputs` are arrays, tensors, or paths of .npy and .npz files;
    without them, inputs are generated. `on_note` is called with each thing that a reader of the times should know.
    """
    from ..host import recording

    if not (runs := arguments.as_whole_number(count)) or runs > _MOST_RUNS:
        raise arguments.refusal("count", count, f"a number of runs from 1 to {_MOST_RUNS:,}")
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Sequence | None):
        raise arguments.refusal("inputs", inputs, "a list of arrays, tensors or paths")
    if on_note is not None and not callable(on_note):
        raise arguments.refusal("on_note", on_note, "a function")
    notes = recording.record(
        model,
        output,
        force=force,
        method=None if method is None else arguments.text("method", method),
        count=runs,
        given=inputs,
    )
    if on_note:
        for note in notes:
            on_note(note)
    return Path(output)


def optimize(
    *model: object,
    output: FilePath,
    force: bool = False,
    repair: bool = False,
    reorder: bool = True,
    in_place: bool = True,
    stock_kernels: bool = False,
    compare_outputs: bool = False,
) -> Rows[OptimizeRow]:
    """Rewrites a finished program to need less memory, proves it equal, and returns the bytes before and after.

    The rows' `notes` say what was left alone, and why. `repair` accepts an unsound plan, and gives each value the
    storage that its exporter meant. `compare_outputs` also runs both programs here, which needs the `live` extra.
    `stock_kernels` promises that only ExecuTorch's own kernels will run it, so that more of them can work in place.
    Given the ETRecord too, it writes the new program's record beside `output`.
    """
    from ..rewrite import optimizer
    from ..rewrite.planner import Choices

    choices = Choices(
        arguments.flag("repair", repair),
        arguments.flag("reorder", reorder),
        arguments.flag("in_place", in_place),
        arguments.flag("stock_kernels", stock_kernels),
    )
    compares = arguments.flag("compare_outputs", compare_outputs)
    savings, notes = optimizer.optimize(model, output, choices, force=force, compare_outputs=compares)
    return Rows(table_of(OptimizeRow, savings), OptimizeRow, notes)
