"""The public functions that make, open and compare traces."""

import contextlib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import arguments, resources
from ..errors import InputError, OutputError
from ..pipeline import assemble, conversion, options, outputs
from ..present.rows import Rows, Verdict
from ..query import package, searches
from ..query.reports import by_question, find_report
from ..query.session import Session, Table
from ..sources.opening.sniff import PROGRAMS
from .trace import FilePath, Trace, open_trace, unwrap

Runs = str | int | Sequence[int]
ArenaNames = Mapping[int, str] | Mapping[str, str]


def convert(
    *inputs: object,
    output: FilePath | None = None,
    force: bool = False,
    method: str | None = None,
    debug_info: bool = True,
    source_text: bool = False,
    time_unit: str | None = None,
    tick_rate: str | float | None = None,
    tensor_runs: Runs | None = None,
    run_methods: str | Sequence[str] | None = None,
    runs: Runs | None = None,
    arena_names: ArenaNames | None = None,
    target: str | None = None,
    assume: Mapping[str, str | int] | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Path:
    """Writes a native Perfetto trace and returns its path, which by default is beside the input.

    It replaces an earlier trace, and with `force` any file but an input.
    `on_note` is called with each assumption or gap that a reader of the trace should know about.
    `runs` is refused, since a trace holds every run. Give it to `load`.
    """
    chosen = options.parse(
        method=method,
        debug_info=debug_info,
        source_text=source_text,
        time_unit=time_unit,
        tick_rate=tick_rate,
        tensor_runs=tensor_runs,
        run_methods=run_methods,
        runs=runs,
        arena_names=arena_names,
        target=target,
        assume=assume,
    )
    if on_note is not None and not callable(on_note):
        raise arguments.refusal("on_note", on_note, "a function")
    given = unwrap(inputs, chosen)
    if given.reports_only:
        raise InputError(conversion.ONLY_FOR_REPORTS)
    written = conversion.to_file(given.inputs, given.options, output, force)
    if on_note:
        for note in written.notes:
            on_note(note)
    return written.path


def load(
    *inputs: object,
    method: str | None = None,
    debug_info: bool = True,
    source_text: bool = False,
    time_unit: str | None = None,
    tick_rate: str | float | None = None,
    tensor_runs: Runs | None = None,
    run_methods: str | Sequence[str] | None = None,
    runs: Runs | None = None,
    arena_names: ArenaNames | None = None,
    target: str | None = None,
    assume: Mapping[str, str | int] | None = None,
    trace_processor: FilePath | None = None,
    reports_only: bool = False,
) -> Trace:
    """Opens a trace, or anything that `convert` takes, in a trace processor.

    With `runs`, like `0`, `"1-"` or `"0,2-5"`, times count only those runs.
    With `reports_only` it opens sooner, since it leaves out what only the Perfetto UI shows.
    """
    chosen = options.parse(
        method=method,
        debug_info=debug_info,
        source_text=source_text,
        time_unit=time_unit,
        tick_rate=tick_rate,
        tensor_runs=tensor_runs,
        run_methods=run_methods,
        runs=runs,
        arena_names=arena_names,
        target=target,
        assume=assume,
    )
    engine = None if trace_processor is None else arguments.path("trace_processor", trace_processor)
    given = unwrap(inputs, chosen)
    lean = arguments.flag("reports_only", reports_only) or given.reports_only
    return open_trace(given.inputs, given.options, engine, reports_only=lean, find_problems=given.find_problems)


def report(
    name: str,
    /,
    *inputs: object,
    parameters: Mapping[str, str | int] | None = None,
    trace_processor: FilePath | None = None,
    **load_options: Any,
) -> Rows:
    """Runs one report, with the options of `load`. The `notes` of its rows include those of the trace.

    It is quicker than `load` for one question, since it works out and writes only what that report reads.
    """
    described = find_report(name)
    if parameters is not None and not isinstance(parameters, Mapping):
        raise arguments.refusal("parameters", parameters, "a dict")
    # A wrong parameter is refused before a large input is read.
    described.sql(parameters or {})
    engine = None if trace_processor is None else arguments.path("trace_processor", trace_processor)
    given = unwrap(inputs, options.parse(**load_options))
    contents = described.contents
    if given.options.runs is not None or given.options.run_methods:
        contents = replace(contents, runs=True)
    chosen = replace(given.options, only=contents)
    with open_trace(given.inputs, chosen, engine, reports_only=True, find_problems=given.find_problems) as trace:
        rows = trace.report(name, **(parameters or {}))
        rows.notes[:0] = trace.notes
    return rows


def diff(
    old: object,
    new: object,
    *,
    threshold: str | int | None = None,
    time_threshold: str | None = None,
    allow_unknown: bool = False,
    runs: Runs | None = None,
) -> Verdict:
    """What changed, totals first. Each side is a `Trace`, an input, or a list of inputs.

    With a `threshold` like `"5%"` or `"4KiB"`, growth beyond it fails: of the RAM, the flash, an arena, a peak,
    delegate scratch or the file. `time_threshold`, like `"10%"`, does the same for a method's run time, and for
    a first run that can be a prefill. A threshold of which it cannot tell does not pass, unless `allow_unknown`.
    `runs` selects the same runs on both sides, as in `load`.
    """
    from ..query import diff as comparison
    from ..query import thresholds

    gate = thresholds.parse(threshold, time_threshold, arguments.flag("allow_unknown", allow_unknown))
    with contextlib.ExitStack() as stack:

        def session(side: object) -> Session:
            if isinstance(side, Trace) and runs is None:
                return side._session
            return stack.enter_context(load(side, runs=runs, reports_only=True))._session

        return Verdict(*comparison.compare(session(old), session(new), gate))


def reports(name: str | None = None) -> Rows:
    """The bundled reports, or with a `name` one row that says all about that report."""
    if name is None:
        grouped = [(question, each) for question, group in by_question().items() for each in group]
        listed = [(each.name, each.summary, question, place) for place, (question, each) in enumerate(grouped)]
        return Rows(Table(("name", "description", "question", "position"), sorted(listed)))
    described = find_report(name)
    cells = {
        "name": described.name,
        "description": described.summary,
        "help": described.help,
        "parameters": dict(described.parameters),
        "if_empty": described.if_empty,
        "columns": dict(described.columns),
    }
    return Rows(Table(tuple(cells), [tuple(cells.values())]))


def report_sql(name: str, /, **parameters: str | int) -> str:
    """`Trace.report_sql` for any trace. Where that lacks the results of a search, it starts with a note."""
    described = find_report(name)
    prelude = "".join(searches.table_sql(table, []) for table in described.searched_tables)
    if prelude:
        prelude = (
            f"-- Note: Without its input, {described.name} lacks the savings that a search finds. "
            f"For them, run: et-perfetto report {described.name} INPUT --show-sql\n{prelude}"
        )
    return prelude + package.flatten(described.sql(parameters))


def sql_package_path() -> Path:
    """The folder of the `executorch` SQL package, for a stock TraceProcessor or shell."""
    return resources.SQL_PACKAGE


def generate_memory_trace(
    executorch_program_manager: Any,
    chrome_trace_filename: FilePath,
    enable_memory_offsets: bool = False,
    method_name: str = "forward",
    ommit_metadata: bool = False,
    *,
    force: bool = False,
    source_text: bool = False,
) -> None:
    """A drop-in for ExecuTorch's function of this name.

    A file name ending in `.json` gets its Chrome layout. Any other gets the native trace, which always has offsets.
    Stacks have their lines of code only with `source_text`.
    """
    from ..trace import chrome_json

    output = arguments.path("chrome_trace_filename", chrome_trace_filename)
    is_json = os.fspath(output).lower().endswith(".json")
    # The Chrome layout keeps node names when it drops metadata.
    chosen = options.parse(method=method_name, debug_info=is_json or not ommit_metadata, source_text=source_text)
    with conversion.prepare([executorch_program_manager], chosen) as job:
        if len(job.sources) != 1 or job.sources[0].kind not in PROGRAMS:
            raise InputError("generate_memory_trace needs a program. Pass the result of to_executorch(), or a .pte.")
        is_own = chrome_json.is_own if is_json else outputs.is_trace
        with outputs.Output(output, force, is_own).opened(job.files) as sink:
            if is_json:
                method = assemble.assemble(job.sources, chosen).methods[0]
                chrome_json.write(method, sink, offsets=enable_memory_offsets, metadata=not ommit_metadata)
            else:
                job.write(sink)


def trace_handler(
    folder: FilePath, *, name: str = "profile", debug_info: bool = True, source_text: bool = False
) -> Callable[[Any], None]:
    """An `on_trace_ready` handler that writes `profile-0.pftrace` and onwards, skipping names in use."""
    # Checked now, since the handler first runs when the profile has already been taken.
    arguments.path("folder", folder)
    options.parse(debug_info=debug_info, source_text=source_text)

    def write(profile: Any) -> None:
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{folder}: cannot create it ({error.strerror}). Choose another folder.") from None
        paths = (Path(folder, f"{name}-{number}.pftrace") for number in itertools.count())
        unused = next(path for path in paths if not path.exists())
        convert(profile, output=unused, debug_info=debug_info, source_text=source_text)

    return write
