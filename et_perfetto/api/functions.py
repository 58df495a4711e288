"""The public functions."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from .. import resources
from ..errors import InputError, OutputError
from ..pipeline import assemble, conversion
from ..pipeline.options import Options
from ..present.rows import Rows, Verdict
from ..query import diff as comparison
from ..query import reports as catalogue
from ..query.session import Table
from ..sources.opening.sniff import PROGRAMS
from ..trace import chrome_json
from .trace import FilePath, Trace, open_trace


def _unwrap(inputs: Iterable[object]) -> list[object]:
    return [each._data if isinstance(each, Trace) else each for each in inputs]


def convert(
    *inputs: object,
    output: FilePath | None = None,
    method: str | None = None,
    debug_info: bool = True,
    time_unit: str | None = None,
    tick_rate: str | float | None = None,
    tensor_runs: Literal["all"] | Sequence[int] | None = None,
    arena_names: Mapping[int, str] | None = None,
) -> Path:
    """Writes a native Perfetto trace and returns its path, which by default is beside the input."""
    options = Options(method, debug_info, time_unit, tick_rate, tensor_runs, arena_names or {})
    return conversion.to_file(_unwrap(inputs), options, output)[0]


def load(
    *inputs: object,
    method: str | None = None,
    debug_info: bool = True,
    time_unit: str | None = None,
    tick_rate: str | float | None = None,
    tensor_runs: Literal["all"] | Sequence[int] | None = None,
    arena_names: Mapping[int, str] | None = None,
    trace_processor: FilePath | None = None,
) -> Trace:
    """Opens a trace, or anything that `convert` takes, in a trace processor."""
    options = Options(method, debug_info, time_unit, tick_rate, tensor_runs, arena_names or {})
    return open_trace(_unwrap(inputs), options, trace_processor)


def diff(old: object, new: object, *, threshold: str | int | None = None, time_threshold: str | None = None) -> Verdict:
    """What changed, largest first. Each side is a `Trace`, an input, or a list of inputs.

    With a `threshold` like `"5%"` or `"4KiB"`, growth of an arena, a peak, delegate scratch or the
    file beyond it fails. `time_threshold`, like `"10%"`, does the same for a method's run time.
    """
    limits = (
        comparison.parse_limit(threshold, sizes=True),
        comparison.parse_limit(time_threshold, sizes=False),
    )
    with contextlib.ExitStack() as stack:
        before, after = (side if isinstance(side, Trace) else stack.enter_context(load(side)) for side in (old, new))
        return Verdict(*comparison.compare(before._session, after._session, *limits))


def reports() -> Rows:
    """The bundled reports."""
    return Rows(Table(("name", "description"), [(each.name, each.summary) for each in catalogue.reports().values()]))


def sql_package_path() -> Path:
    """The folder of the `executorch` SQL package, for a stock TraceProcessor or shell."""
    return resources.SQL_PACKAGE


def generate_memory_trace(
    executorch_program_manager: Any,
    chrome_trace_filename: FilePath,
    enable_memory_offsets: bool = False,
    method_name: str = "forward",
    ommit_metadata: bool = False,
) -> None:
    """A drop-in for ExecuTorch's function of this name.

    A file name ending in `.json` gets its Chrome layout. Any other gets the native trace, which always has offsets.
    """
    is_json = os.fspath(chrome_trace_filename).lower().endswith(".json")
    # The Chrome layout keeps node names when it drops metadata.
    options = Options(method_name, debug_info=is_json or not ommit_metadata)
    with conversion.prepare([executorch_program_manager], options) as job:
        if len(job.sources) != 1 or job.sources[0].kind not in PROGRAMS:
            raise InputError("generate_memory_trace needs a program. Pass the result of to_executorch(), or a .pte.")
        with conversion.output_file(chrome_trace_filename, job.paths) as sink:
            if is_json:
                method = assemble.assemble(job.sources, options).methods[0]
                chrome_json.write(method, sink, offsets=enable_memory_offsets, metadata=not ommit_metadata)
            else:
                job.write(sink)


def trace_handler(folder: FilePath, *, name: str = "profile", debug_info: bool = True) -> Callable[[Any], None]:
    """An `on_trace_ready` handler that writes `profile-0.pftrace` and onwards, skipping names in use."""

    def write(profile: Any) -> None:
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{folder}: cannot create it ({error.strerror}). Choose another folder.") from None
        paths = (Path(folder, f"{name}-{number}.pftrace") for number in itertools.count())
        convert(profile, output=next(path for path in paths if not path.exists()), debug_info=debug_info)

    return write
