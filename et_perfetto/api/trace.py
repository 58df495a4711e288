"""A trace that is open in a trace processor.

What only some methods need is imported on use, to keep every command's start-up short.
"""

import contextlib
import html
import io
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import arguments
from ..errors import InputError
from ..model.planning import Problems
from ..model.run_selection import RunSelection
from ..model.trace_parts import WHOLE, TraceParts
from ..pipeline import assemble, conversion, older_traces, outputs, project
from ..pipeline.options import Options, Standing
from ..present.rows import Row, Rows, Verdict
from ..query import budgets as budget_reader
from ..query import coverage, package, ram, reporting, run_selection
from ..query.reports import find_report
from ..query.session import Session
from ..query.status import CheckRow, Policy
from ..query.summary import Summary
from ..query.table import table_of
from ..resources import HOSTED_UI
from ..sources.opening.identity import Identity
from ..sources.opening.inputs import Derived
from ..trace import envelope

FilePath = str | os.PathLike[str]


class _PictureText(str):
    """An SVG, which a notebook shows as it is."""

    def _repr_html_(self) -> str:
        return str(self)


class PageText(str):
    """A page, which a notebook shows in a frame."""

    def _repr_html_(self) -> str:
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self)}"></iframe>'


@dataclass(frozen=True)
class _Provenance:
    """The bytes that the trace processor was given, and how they came about."""

    data: bytes
    # The system trace that follows `data`. For one alone, `data` is empty.
    system: bytes
    files: tuple[Identity, ...]
    has_named_input: bool
    default_output: Path
    # The method that was asked for.
    method: str | None
    # Whether `data` holds other methods too, which only the SQL package hides.
    hides_methods: bool
    # The runs that were asked for. `data` holds them all, and the trace processor got a copy that hides the others.
    runs: RunSelection | None
    config: Standing | None
    local_notes: list[str]


def _policy(allow_unknown: bool, strict: bool) -> Policy:
    return Policy(arguments.flag("allow_unknown", allow_unknown), arguments.flag("strict", strict))


def usual_budgets(config: Standing | None, given: Iterable[object]) -> dict[Any, Any]:
    """Those of the project's pyproject.toml that no given budget overrides."""
    return project.not_given(config.project.budgets, given) if config else {}


class Trace:
    """What `load` returns. Close it, or use it in a `with` block, to free the trace processor."""

    def __init__(self, loaded: _Provenance, session: Session) -> None:
        self._loaded = loaded
        self._session = session

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the trace processor. Rows that were already returned stay usable."""
        self._session.close()

    @property
    def processor(self) -> Any:
        """The `perfetto.trace_processor.TraceProcessor`, with the `executorch` package registered."""
        from ..query.engine import processors

        return processors.stock_client(self._session.processor)

    @property
    def notes(self) -> list[str]:
        """Assumptions and gaps that a reader of the figures should know about."""
        return self._loaded.local_notes + self._session.values("notes")

    def default_path(self, suffix: str = ".pftrace") -> Path:
        """Where an output with this suffix goes when none is named: beside the model, or else the first input."""
        return self._loaded.default_output.with_name(
            self._loaded.default_output.stem + arguments.text("suffix", suffix)
        )

    def report(self, name: str, /, **parameters: str | int) -> Rows[Row]:
        """Runs a bundled report, such as `peak_usage`."""
        table = reporting.run(self._session, name, parameters)
        is_predicted = (bool(table.rows) and find_report(name).is_predicted) or reporting.has_workspaces(table)
        return Rows(table, Row, self._notes(is_predicted=is_predicted, has_totals=name == "provision"))

    def _notes(self, *, is_predicted: bool, has_totals: bool) -> list[str]:
        return [*self.notes, *ram.notes(self._session, has_totals=has_totals)] if is_predicted else self.notes

    def report_sql(self, name: str, /, **parameters: str | int) -> str:
        """A report's SQL with our modules written out, ready to paste into the Perfetto UI."""
        report = find_report(name)
        sql = package.flatten(report.sql(parameters), self._loaded.method, self._loaded.runs)
        return reporting.prelude(self._session, report) + sql

    def query(self, sql: str) -> Rows[Row]:
        """Runs PerfettoSQL. The `et_` tables that it names need no INCLUDE."""
        return Rows(self._session.query(arguments.text("sql", sql)), Row, self.notes)

    def overview(self) -> Summary:
        """What a person wants to know first, as figures: `overview().ram.peak_bytes` and so on."""
        from ..query import overview

        return overview.build(self._session)

    def summary(self, format: str = "table", *, width: int = 100, unicode: bool = True) -> str:
        """The overview as `table`, `csv`, `json` or `markdown`."""
        from ..present import summary, tables

        form, width = tables.parse_format(format), arguments.whole_number("width", width)
        overview = self.overview()
        if form == "json":
            names = summary.reports_in_json(is_profile=coverage.input_facts(self._session).is_profile)
            return summary.to_json(overview, {name: reporting.run(self._session, name) for name in names})
        if form == "csv":
            return summary.to_csv(overview)
        if form == "markdown":
            return summary.to_markdown(overview, unicode)
        return summary.to_text(overview, width, unicode)

    def check(
        self, budgets: budget_reader.Given | None = None, *, allow_unknown: bool = False, strict: bool = False
    ) -> Verdict[CheckRow]:
        """Verifies the plan, and budgets like `{"ram": "64MiB", "flash": 2_000_000, 1: "512KiB", "partitions": 1}`.

        A budget of which it cannot tell does not pass, unless `allow_unknown`. With `strict`, a warning fails.
        """
        from ..query import check

        limits = self._limits(budgets)
        rows = check.run(self._session, limits, _policy(allow_unknown, strict)).rows
        if not rows:
            raise InputError("There is nothing to check: the input has no memory plan. Pass a .pte, or give a budget.")
        is_predicted = limits.ram is not None or limits.workspace is not None
        config = self._loaded.config
        notes = config.project.note({"budgets": usual_budgets(config, budgets or {})}) if config else []
        notes += self._notes(is_predicted=is_predicted, has_totals=limits.ram is not None)
        return Verdict(table_of(CheckRow, rows), CheckRow, notes)

    def _limits(self, budgets: budget_reader.Given | None) -> budget_reader.Budgets:
        given = arguments.mapping("budgets", budgets, budget_reader.EXAMPLE)
        return budget_reader.resolve(self._session, {**usual_budgets(self._loaded.config, given), **given})

    def html(
        self,
        output: FilePath | None = None,
        *,
        budgets: budget_reader.Given | None = None,
        allow_unknown: bool = False,
        strict: bool = False,
        title: str | None = None,
        force: bool = False,
    ) -> str:
        """The self-contained page with the memory map. A notebook displays it."""
        from ..present import formats, page, paths

        formats.require_fitting_name(output, is_svg=False)
        limits = self._limits(budgets)
        named = paths.title_for(self._loaded.default_output) if self._loaded.has_named_input else "model"
        heading = arguments.text("title", title or named)
        text = page.render(self._session, limits, _policy(allow_unknown, strict), heading)
        self._write(text, output, force)
        return PageText(text)

    def svg(
        self,
        output: FilePath | None = None,
        *,
        budgets: budget_reader.Given | None = None,
        allow_unknown: bool = False,
        strict: bool = False,
        colour_by: str = "kind",
        force: bool = False,
    ) -> str:
        """The memory map as a static picture, coloured by `kind`, `module` or `operator`. A notebook displays it."""
        from ..present import formats, svg

        formats.require_fitting_name(output, is_svg=True)
        limits = self._limits(budgets)
        text = svg.render(self._session, limits, _policy(allow_unknown, strict), colour_by)
        self._write(text, output, force)
        return _PictureText(text)

    def _write(self, text: str, output: FilePath | None, force: bool) -> None:
        from ..present import formats

        if output is not None:
            with outputs.Output(output, force, formats.is_page_or_picture).opened(self._loaded.files) as sink:
                sink.write(text.encode())

    def _whole_data(self) -> bytes:
        """The trace for other eyes, which must see in it what our reports do."""
        self._session.require(TraceParts.NOTHING, "a trace")
        if self._loaded.hides_methods:
            raise InputError(conversion.CANNOT_CUT)
        if self._loaded.runs is not None:
            raise InputError(conversion.CANNOT_CUT_RUNS)
        if self._session.parts != WHOLE:
            raise InputError(conversion.ONLY_FOR_REPORTS)
        return self._loaded.data

    def save(self, output: FilePath, *, force: bool = False) -> None:
        """Writes the `.pftrace`. It replaces an earlier trace, and with `force` any file but an input."""
        data = self._whole_data()
        is_own = partial(outputs.is_trace, kept=io.BytesIO(self._loaded.system))
        with outputs.Output(output, force, is_own).opened(self._loaded.files) as sink:
            sink.write(data)
            sink.write(self._loaded.system)

    def open(
        self,
        *,
        offline: bool = False,
        browser: bool = True,
        port: int | None = None,
        ui_url: str | None = None,
        timeout: float = 600,
        keep_serving: bool = False,
    ) -> None:
        """Opens the trace in the Perfetto UI. Returns once the browser has it, or with `keep_serving` on Ctrl-C."""
        from ..present import ui_commands, ui_server
        from ..query.engine import wasm_module

        data, timeout = older_traces.completed(self._whole_data()), arguments.seconds("timeout", timeout)
        data = envelope.with_trace_id(data) + self._loaded.system
        server = ui_server.UiServer(
            ui_server.Handover(data, self._tab_name(), ui_commands.for_trace(self._session)),
            port=None if port is None else arguments.whole_number("port", port),
            ui_url=HOSTED_UI if ui_url is None else arguments.text("ui_url", ui_url),
            ui_root=wasm_module.web_root() if offline else None,
        )
        ui_server.serve(server, partial(print, flush=True), browser=browser, timeout=timeout, keep_serving=keep_serving)

    def _tab_name(self) -> str:
        """Many exports are called model.pte, and only their folders tell them apart."""
        path = self._loaded.default_output
        folder = path.absolute().parent.name if path.stem == "model" and self._loaded.has_named_input else ""
        return f"{folder}-{path.stem}" if folder else path.stem

    def _repr_html_(self) -> str:
        return PageText(self.html())._repr_html_()


class PlainInputs(NamedTuple):
    """Inputs in which each `Trace` is its bytes, and what those traces pass on."""

    inputs: list[object]
    options: Options
    find_problems: Callable[[], Problems] | None


def _flattened(inputs: Iterable[object]) -> Iterator[object]:
    for each in inputs:
        if isinstance(each, list | tuple):
            yield from _flattened(each)
        else:
            yield each


def unwrap(inputs: Iterable[object], options: Options) -> PlainInputs:
    """Makes each `Trace` an input like any other. One that shows a single method, or some runs, goes on doing so."""
    plain: list[object] = []
    find_problems = None
    for each in _flattened(inputs):
        if not isinstance(each, Trace):
            plain.append(each)
            continue
        loaded = each._loaded
        plain.append(Derived(loaded.data + loaded.system, loaded.files))
        options = replace(options, parts=options.parts & each._session.parts)
        find_problems = each._session.find_problems
        if loaded.method is not None:
            if options.method is not None:
                assemble.require_method(options.method, [loaded.method])
            options = replace(options, method=loaded.method)
        if loaded.runs is not None:
            if options.runs not in (None, loaded.runs):
                raise InputError(
                    f"The trace was loaded with runs {loaded.runs}. Load its inputs again to choose others."
                )
            options = replace(options, runs=loaded.runs)
    return PlainInputs(plain, options, find_problems)


def open_trace(given: PlainInputs) -> Trace:
    """Converts in memory, and hands the result to a trace processor."""
    # Imported here, since converting needs no engine.
    from ..query.engine import processors

    options = given.options
    with contextlib.ExitStack() as on_error:
        with conversion.prepare(given.inputs, options) as job:
            launch = processors.Launch(options.trace_processor)
            on_error.callback(launch.abandon)
            sink = io.BytesIO()
            no_model = None
            if (alone := job.lone_system_trace) and options.parts == WHOLE:
                no_model = assemble.system_trace_alone(alone.name)
                job.take_system_trace_alone(alone, for_embedded_engine=launch.is_embedded)
            else:
                job.write_ours(sink)
            was_finished = job.existing_trace is not None
            loaded = _Provenance(
                data=sink.getvalue(),
                system=job.system_trace(),
                files=job.files,
                has_named_input=any(each.path for each in job.sources),
                default_output=job.default_output(".pftrace"),
                method=options.method,
                hides_methods=job.selection is not None,
                runs=options.runs,
                config=options.config,
                local_notes=job.local_notes,
            )
        shown = older_traces.completed(loaded.data) if was_finished else loaded.data
        if options.runs is not None:
            shown = envelope.with_runs_selected(shown, options.runs)
        session = Session(
            launch.load(shown, loaded.system),
            options.parts,
            given.find_problems or job.find_problems,
            has_system_trace=bool(loaded.system),
            no_model=no_model,
        )
        on_error.callback(session.close)
        if was_finished and options.arena_names:
            assemble.require_arenas(options.arena_names, set(session.values("all_mem_ids")))
        if options.runs is not None:
            run_selection.require_runs(session, options.runs, options.method)
        on_error.pop_all()
    return Trace(loaded, session)
