"""The public functions that run or rewrite a program, and make no trace."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import arguments
from ..errors import InputError
from ..pipeline import options
from ..present.rows import Rows
from ..quantities import parse_size
from ..query.table import table_of
from ..rewrite.savings import OptimizeRow, RamRow
from .trace import FilePath

_MOST_RUNS = 1_000_000
_MOST_THREADS = 256


class Optimized(Rows[OptimizeRow]):
    """The rows of `optimize`: each arena, and last the file. `ram` has the whole RAM, its peak, and each step."""

    def __init__(self, savings: Sequence[OptimizeRow], ram: Sequence[RamRow], notes: Sequence[str]) -> None:
        super().__init__(table_of(OptimizeRow, savings), OptimizeRow, notes)
        self.ram = Rows(table_of(RamRow, ram), RamRow, notes)

    def __repr__(self) -> str:
        return f"{self.ram!r}\n\n{super().__repr__()}"


def _number(name: str, given: object, noun: str, least: int, most: int = _MOST_RUNS) -> int:
    if (number := arguments.as_whole_number(given)) is None or not least <= number <= most:
        raise arguments.refusal(name, given, f"a number of {noun} from {least} to {most:,}")
    return number


def _thread_counts(given: object) -> tuple[int, ...]:
    if given is None:
        return ()
    listed = given.split(",") if isinstance(given, str) else given
    counts = listed if isinstance(listed, Sequence) and listed else [given]
    return tuple(dict.fromkeys(_number("threads", each, "threads", 1, _MOST_THREADS) for each in counts))


def run(
    *model: object,
    output: FilePath,
    force: bool = False,
    method: str | None = None,
    count: int | None = None,
    inputs: Sequence[object] | None = None,
    prompt: int | None = None,
    decode: int | None = None,
    threads: int | str | Sequence[int] | None = None,
    system_trace: FilePath | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Path:
    """Runs a program on this machine, writes an ETDump, and returns its path. It needs the `live` extra.

    Each method runs `count` times, by default 5, or only `method`. `inputs` are arrays, tensors, or paths of .npy and
    .npz files; without them, inputs are generated. Without either, a language model reads a `prompt` of so many tokens
    and then writes `decode` more. `threads` is a number, or several, of which the fastest's dump is kept.
    At `system_trace` it also writes a Perfetto trace, with a section for each call and the resident memory.
    `on_note` is called with each thing that a reader of the times should know.
    """
    from ..host import recording
    from ..host.generation import Lengths

    lengths = Lengths(
        None if prompt is None else _number("prompt", prompt, "tokens", 1),
        None if decode is None else _number("decode", decode, "tokens", 0),
    )
    if lengths != Lengths() and inputs is not None:
        raise InputError("A generation makes its own inputs. Give either --input, or --prompt and --decode.")
    if isinstance(inputs, str | bytes) or not isinstance(inputs, Sequence | None):
        raise arguments.refusal("inputs", inputs, "a list of arrays, tensors or paths")
    if on_note is not None and not callable(on_note):
        raise arguments.refusal("on_note", on_note, "a function")
    workload = recording.Workload(
        method=None if method is None else arguments.text("method", method),
        runs=None if count is None else _number("count", count, "runs", 1),
        given=inputs,
        lengths=lengths,
        threads=_thread_counts(threads),
    )
    notes = recording.record(model, output, workload, force=force, trace_output=system_trace)
    if on_note:
        for note in notes:
            on_note(note)
    return Path(output)


def _budget(fit: object) -> int | None:
    sizes = {str(key).strip().lower(): size for key, size in arguments.mapping("fit", fit, '{"ram": "64MiB"}').items()}
    if other := sizes.keys() - {"ram"}:
        raise InputError(f"{min(other)!r} is nothing that optimize can fit. Write ram=SIZE, like ram=64MiB.")
    return parse_size(sizes["ram"]) if sizes else None


def optimize(
    *model: object,
    output: FilePath,
    force: bool = False,
    repair: bool = False,
    reorder: bool = True,
    in_place: bool = True,
    stock_kernels: bool = False,
    compare_outputs: bool = False,
    split: bool = False,
    fit: Mapping[str, int | str] | None = None,
    target: str | None = None,
    app: str | None = None,
    assume: Mapping[str, str | int] | None = None,
    config: bool | FilePath | None = None,
) -> Optimized:
    """Rewrites a finished program to need less memory, proves it equal, and returns the bytes before and after.

    The rows' `notes` say what was left alone, and why. `repair` accepts an unsound plan, and gives each value the
    storage that its exporter meant. `compare_outputs` also runs both programs here, which needs the `live` extra.
    `stock_kernels` promises that only ExecuTorch's own kernels will run it, so that more of them can work in place.
    `split` also runs large layers in pieces, which may need more kernels linked. `fit={"ram": "64MiB"}` does the least
    that brings the peak within that, or raises a `CheckError`. The peak is that of the `target`, `app` and `assume`.
    Given the ETRecord too, it writes the new program's record beside `output`.
    """
    from ..rewrite import optimizer
    from ..rewrite.planner import Choices

    choices = Choices(
        arguments.flag("repair", repair),
        arguments.flag("reorder", reorder),
        arguments.flag("in_place", in_place),
        arguments.flag("stock_kernels", stock_kernels),
        arguments.flag("split", split),
        _budget(fit),
    )
    if choices.split and not choices.reorder:
        raise InputError("Splitting replaces instructions, so they cannot keep their order. Leave out --no-reorder.")
    where = options.parse({"target": target, "app": app, "assume": assume, "config": config})
    compares = arguments.flag("compare_outputs", compare_outputs)
    savings, ram, notes = optimizer.optimize(model, output, choices, where, force=force, compare_outputs=compares)
    return Optimized(savings, ram, notes)
