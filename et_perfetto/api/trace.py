"""A trace that is open in a trace processor."""

import contextlib
import html
import io
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..pipeline import assemble, conversion
from ..pipeline.options import Options
from ..present import page, summary, svg
from ..present.rows import Rows, Verdict
from ..query import budgets as budget_reader
from ..query import check, overview, package
from ..query import reports as catalogue
from ..query.session import Session
from ..resources import HOSTED_UI

FilePath = str | os.PathLike[str]


class Markup(str):
    """Text that a notebook shows as the picture or page that it is."""

    def _repr_html_(self) -> str:
        if self.startswith("<svg"):
            return str(self)
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self)}"></iframe>'


class Trace:
    """What `load` returns. Close it, or use it in a `with` block, to free the trace processor."""

    def __init__(self, data: bytes, session: Session, inputs: Sequence[Path], default_output: Path) -> None:
        self._data = data
        self._session = session
        self._inputs = inputs
        self._default_output = default_output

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
        return self._session.processor

    @property
    def notes(self) -> list[str]:
        """Assumptions and gaps that a reader of the figures should know about."""
        return overview.notes(self._session)

    def report(self, name: str, /, **parameters: str | int) -> Rows:
        """Runs a bundled report, such as `peak_usage`."""
        return Rows(self._session.report(name, parameters))

    def report_sql(self, name: str, /, **parameters: str | int) -> str:
        """A report's SQL with our modules written out, ready to paste into the Perfetto UI."""
        report = catalogue.find(name)
        return self._session.prelude(report) + package.flatten(report.sql(parameters))

    def query(self, sql: str) -> Rows:
        """Runs PerfettoSQL. The `et_` tables that it names need no INCLUDE."""
        return Rows(self._session.select(sql))

    def summary(self, format: str = "table", *, width: int = 100, unicode: bool = True) -> str:
        """What a person wants to know first, as `table`, `csv`, `json` or `markdown`."""
        return summary.render(self._session, format, width, unicode)

    def check(self, budgets: budget_reader.Given | None = None) -> Verdict:
        """Verifies the plan, and budgets like `{1: "512KiB", "scratch": "1MB", "file": 2_000_000}`."""
        return Verdict(check.run(self._session, budget_reader.resolve(self._session, budgets)))

    def html(
        self,
        output: FilePath | None = None,
        *,
        budgets: budget_reader.Given | None = None,
        title: str | None = None,
    ) -> str:
        """The self-contained page with the memory map. A notebook displays it."""
        arenas = budget_reader.resolve(self._session, budgets).arenas
        return self._keep(page.render(self._session, arenas, title or self._default_output.stem), output)

    def svg(
        self,
        output: FilePath | None = None,
        *,
        budgets: budget_reader.Given | None = None,
        colour_by: str = "kind",
    ) -> str:
        """The memory map as a static picture, coloured by `kind`, `module` or `operator`. A notebook displays it."""
        arenas = budget_reader.resolve(self._session, budgets).arenas
        return self._keep(svg.render(self._session, arenas, colour_by), output)

    def _keep(self, text: str, output: FilePath | None) -> str:
        if output is not None:
            with conversion.output_file(output, self._inputs) as sink:
                sink.write(text.encode())
        return Markup(text)

    def save(self, output: FilePath) -> None:
        """Writes the `.pftrace`."""
        if self._session.method is not None:
            raise InputError(
                "A method cannot be cut out of a finished trace. Convert the original inputs with that method."
            )
        with conversion.output_file(output, self._inputs) as sink:
            sink.write(self._data)

    def open(
        self,
        *,
        offline: bool = False,
        browser: bool = True,
        port: int | None = None,
        ui_url: str = HOSTED_UI,
        timeout: float = 600,
    ) -> None:
        """Opens the trace in the Perfetto UI, and returns once the browser has it."""
        from ..present import ui_server
        from ..query.engine import wasm_module

        methods = self._session.query("SELECT DISTINCT method FROM et_arenas").rows
        commands = ui_server.startup_commands("peak_usage" if methods else "op_time", len(methods))
        root = wasm_module.web_root() if offline else None
        server = ui_server.UiServer(self._data, commands, port=port, ui_url=ui_url, ui_root=root)
        ui_server.serve(server, browser, timeout, lambda line: print(line, file=sys.stdout, flush=True))

    def _repr_html_(self) -> str:
        return Markup(self.html())._repr_html_()


def open_trace(
    inputs: Iterable[object], options: Options, engine: FilePath | None, *, reports_only: bool = False
) -> Trace:
    """With `reports_only` it opens sooner, but must not be saved, shown or given a user's SQL."""
    method, arena_names = options.method, options.arena_names
    sink = io.BytesIO()
    with conversion.prepare(inputs, options) as job:
        job.write(sink, reports_only=reports_only)
        finished = job.existing_trace is not None
    data = sink.getvalue()
    session = Session(data, engine, method if finished else None)
    with contextlib.ExitStack() as on_error:
        on_error.callback(session.close)
        if finished and method is not None:
            assemble.require_method(method, [name for (name,) in session.query("SELECT method FROM et_methods").rows])
        if finished and arena_names:
            assemble.require_arenas(arena_names, {row[0] for row in session.query("SELECT mem_id FROM et_arenas").rows})
        on_error.pop_all()
    return Trace(data, session, job.paths, job.default_output(".pftrace"))
