"""The public functions that make, open and compare traces."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import arguments, resources
from ..errors import InputError, OutputError
from ..model.trace_parts import FOR_REPORTS, WHOLE, TraceParts
from ..pipeline import assemble, conversion, outputs
from ..pipeline.options import Keywords, Options, parse
from ..present.rows import Row, Rows, Verdict
from ..query import budgets as budget_reader
from ..query import package, searches
from ..query.reports import by_question, find_report
from ..query.status import CheckRow, DiffRow
from ..query.table import ResultTable, table_of
from ..sources.opening.sniff import PROGRAMS
from .trace import FilePath, Trace, open_trace, unwrap, usual_budgets

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _options_of(function: Callable[..., object], given: Keywords) -> Options:
    """What is misspelt may be one of the function's own keywords."""
    return parse(given, others=function.__kwdefaults__ or ())


def _teller(on_note: Callable[[str], object] | None) -> Callable[[list[str]], None]:
    """Made before the work, so that a wrong argument is refused at once."""
    if on_note is not None and not callable(on_note):
        raise arguments.refusal("on_note", on_note, "a function")

    def tell(notes: list[str]) -> None:
        if on_note:
            for note in notes:
                on_note(note)

    return tell


def convert(
    *inputs: object,
    output: FilePath | None = None,
    force: bool = False,
    on_note: Callable[[str], object] | None = None,
    **options: Unpack[Keywords],
) -> Path:
    """Writes a native Perfetto trace and returns its path, which by default is beside the input.

    It replaces an earlier trace, and with `force` any file but an input.
    `on_note` is called with each assumption or gap that a reader of the trace should know about.
    It has the options of `load`, but refuses `runs`, since a trace holds every run.
    """
    chosen = _options_of(convert, options)
    tell = _teller(on_note)
    given = unwrap(inputs, chosen)
    if given.options.parts != WHOLE:
        raise InputError(conversion.ONLY_FOR_REPORTS)
    written = conversion.to_file(given.inputs, given.options, output, force)
    tell(written.notes)
    return written.path


def load(*inputs: object, reports_only: bool = False, **options: Unpack[Keywords]) -> Trace:
    """Opens a trace, or anything that `convert` takes, in a trace processor.

    The options are `method`, `target`, `app`, `assume`, `arena_names`, `debug_info`, `source_text`, `time_unit`,
    `tick_rate`, `clock_offset`, `run_methods`, `prefill_runs`, `tensor_runs`, `runs`, `trace_processor` and `config`.
    With `runs`, like `0`, `"1-"` or `"0,2-5"`, times count only those runs.
    With `reports_only` it opens sooner, since it leaves out what only the Perfetto UI shows.
    """
    parts = FOR_REPORTS if arguments.flag("reports_only", reports_only) else WHOLE
    return _open_with(parts, inputs, _options_of(load, options))


def _open_with(parts: TraceParts, inputs: Iterable[object], options: Options) -> Trace:
    if options.runs is not None or options.run_methods or options.prefill_runs is not None:
        parts |= TraceParts.RUNS | TraceParts.PEAK_TENSORS
    return open_trace(unwrap(inputs, replace(options, parts=parts)))


def summary(
    *inputs: object,
    format: str = "table",
    width: int = 100,
    unicode: bool = True,
    on_note: Callable[[str], object] | None = None,
    **options: Unpack[Keywords],
) -> str:
    """`Trace.summary`, with the options of `load`, and quicker. `on_note` is called with each of the trace's notes."""
    from ..query import overview

    tell = _teller(on_note)
    with _open_with(overview.NEEDS, inputs, _options_of(summary, options)) as trace:
        tell(trace.notes)
        return trace.summary(format, width=width, unicode=unicode)


def check(
    *inputs: object,
    budgets: budget_reader.Given | None = None,
    allow_unknown: bool = False,
    strict: bool = False,
    **options: Unpack[Keywords],
) -> Verdict[CheckRow]:
    """`Trace.check`, with the options of `load`, and quicker."""
    from ..query.check import needs_for

    chosen = _options_of(check, options)
    keys = [*arguments.mapping("budgets", budgets, budget_reader.EXAMPLE), *usual_budgets(chosen.config, ())]
    with _open_with(needs_for(keys), inputs, chosen) as trace:
        return trace.check(budgets, allow_unknown=allow_unknown, strict=strict)


def report(
    name: str, /, *inputs: object, parameters: Mapping[str, str | int] | None = None, **options: Unpack[Keywords]
) -> Rows[Row]:
    """Runs one report, with the options of `load`.

    It is quicker than `load` for one question, since it works out and writes only what that report reads.
    """
    described = find_report(name)
    if parameters is not None and not isinstance(parameters, Mapping):
        raise arguments.refusal("parameters", parameters, "a dict")
    # A wrong parameter is refused before a large input is read.
    described.sql(parameters or {})
    with _open_with(described.needs, inputs, _options_of(report, options)) as trace:
        return trace.report(name, **(parameters or {}))


def diff(
    old: object,
    new: object,
    *,
    threshold: str | int | None = None,
    time_threshold: str | None = None,
    allow_unknown: bool = False,
    **options: Unpack[Keywords],
) -> Verdict[DiffRow]:
    """What changed, totals first. Each side is a `Trace`, an input, or a list of inputs.

    With a `threshold` like `"5%"` or `"4KiB"`, growth beyond it fails: of the RAM, the flash, an arena, a peak,
    a workspace or the file. `time_threshold`, like `"10%"`, does the same for a method's run time, and for
    a first run that can be a prefill. A threshold of which it cannot tell does not pass, unless `allow_unknown`.
    The options of `load` apply to both sides.
    """
    from ..query import diff as comparison
    from ..query import thresholds

    has_options = _options_of(diff, options) != Options()
    gate = thresholds.parse(threshold, time_threshold, arguments.flag("allow_unknown", allow_unknown))
    with contextlib.ExitStack() as stack:

        def opened(side: object) -> Trace:
            if isinstance(side, Trace) and not has_options:
                return side
            return stack.enter_context(load(side, reports_only=True, **options))

        before, after = opened(old), opened(new)
        rows, own_notes = comparison.compare(before._session, after._session, gate)
        notes = list(dict.fromkeys([*before.notes, *after.notes, *own_notes]))
    return Verdict(table_of(DiffRow, rows), DiffRow, notes)


def reports(name: str | None = None) -> Rows[Row]:
    """The bundled reports, or with a `name` one row that says all about that report."""
    if name is None:
        grouped = [(question, each) for question, group in by_question().items() for each in group]
        listed = [(each.name, each.summary, question, place) for place, (question, each) in enumerate(grouped)]
        return Rows(ResultTable(("name", "description", "question", "position"), sorted(listed)), Row)
    described = find_report(name)
    cells = {
        "name": described.name,
        "description": described.summary,
        "help": described.help,
        "parameters": dict(described.parameters),
        "if_empty": described.if_empty,
        "if_no_input": described.if_no_input,
        "columns": dict(described.columns),
    }
    return Rows(ResultTable(tuple(cells), [tuple(cells.values())]), Row)


def report_sql(name: str, /, **parameters: str | int) -> str:
    """`Trace.report_sql` for any trace. Where that lacks the results of a search, it starts with a note."""
    described = find_report(name)
    note = f"-- Note: {described.if_no_input}\n" if described.if_no_input else ""
    prelude = "".join(searches.table_sql(table, []) for table in described.searched_tables)
    return note + prelude + package.flatten(described.sql(parameters))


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
    chosen = parse(Keywords(method=method_name, debug_info=is_json or not ommit_metadata, source_text=source_text))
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
    parse(Keywords(debug_info=debug_info, source_text=source_text))

    def write(profile: Any) -> None:
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{folder}: cannot create it ({error.strerror}). Choose another folder.") from None
        paths = (Path(folder, f"{name}-{number}.pftrace") for number in itertools.count())
        unused = next(path for path in paths if not path.exists())
        convert(profile, output=unused, debug_info=debug_info, source_text=source_text)

    return write
