"""One trace in one trace processor: queries and reports as plain rows."""

import http.client
import itertools
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from perfetto.common.exceptions import PerfettoException

from ..errors import EngineError, QueryError
from . import package, repack
from . import reports as catalogue

Record = TypeVar("Record")

_POSITION = re.compile(r'File "stdin" line (\d+) col (\d+)')
_IMPORT_ERRORS = """
    SELECT name, value FROM stats
    WHERE value > 0 AND (severity IN ('error', 'data_loss') OR name IN
      ('track_event_parser_errors', 'track_event_tokenizer_errors', 'tokenizer_skipped_packets'))"""


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    totals: tuple[str, ...] = ()

    def dicts(self) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]


class Session:
    def __init__(self, trace: bytes, engine: str | os.PathLike[str] | None, method: str | None = None) -> None:
        # Imported here, since converting needs no engine.
        from .engine import processors

        self.processor = processors.start(trace, engine)
        # Set for a trace that was written with more methods than the user wants to see.
        self.method = method
        self._repacked: str | None = None
        try:
            if errors := self.query(_IMPORT_ERRORS).rows:
                listed = ", ".join(f"{name}={value}" for name, value in errors)
                raise EngineError(f"The trace processor lost data on import ({listed}). Convert the inputs again.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.processor.close()

    def _execute(self, sql: str) -> Table:
        try:
            result = self.processor.query(sql)
        except PerfettoException as error:
            raise _explain(str(error), sql) from None
        except (OSError, http.client.HTTPException) as error:
            raise EngineError(f"The trace processor stopped answering ({error}). Load the trace again.") from None
        cells, width = list(result.cells), result.column_count
        rows = [tuple(cells[at : at + width]) for at in range(0, len(cells), width or 1)]
        return Table(_distinct(result.column_names), rows)

    def query(self, sql: str) -> Table:
        # Sent apart, so that the position of an error is a position in the user's own text.
        if includes := package.includes_for(sql):
            self._execute(includes)
        return self._execute(sql)

    def select(self, sql: str) -> Table:
        """A query whose rows are limited to the chosen method."""
        table = self.query(sql)
        if self.method is None or "method" not in table.columns:
            return table
        column = table.columns.index("method")
        return table._replace(rows=[row for row in table.rows if row[column] in (None, self.method)])

    def records(self, record: Callable[..., Record], name: str, /, **arguments: package.Value) -> list[Record]:
        """Runs `sql/queries/NAME.sql`, and makes a record of each row. Its columns are the record's fields."""
        table = self.select(package.bind(package.private_query(name), arguments))
        return [record(**cells) for cells in table.dicts()]

    def values(self, name: str, /, **arguments: package.Value) -> list[Any]:
        """Runs `sql/queries/NAME.sql`, which has one column."""
        return [value for (value,) in self.select(package.bind(package.private_query(name), arguments)).rows]

    def value(self, name: str, /, **arguments: package.Value) -> Any:
        """Runs `sql/queries/NAME.sql`, which has one column and one row."""
        [value] = self.values(name, **arguments)
        return value

    def prelude(self, report: catalogue.Report) -> str:
        """SQL that must run first. Repacking is a search, so its results are handed to the SQL as a table."""
        if repack.TABLE not in report.text:
            return ""
        if self._repacked is None:
            self._repacked = repack.table_sql(self.query(repack.BLOCKS).rows)
        return self._repacked

    def report(self, name: str, arguments: Mapping[str, str | int | None] | None = None) -> Table:
        report = catalogue.find(name)
        return self.select(self.prelude(report) + report.sql(arguments or {}))._replace(totals=report.totals)


def _distinct(columns: list[str]) -> tuple[str, ...]:
    """A join can repeat a name, and a row as an object would then lose a value."""
    names: dict[str, None] = {}
    for column in columns:
        candidates = itertools.chain([column], (f"{column}_{number}" for number in itertools.count(2)))
        names[next(name for name in candidates if name not in names)] = None
    return tuple(names)


def _explain(message: str, sql: str) -> Exception:
    """The engine's error is a stack of positions and then the cause. This keeps the user's position."""
    cause = message.strip().splitlines()[-1].strip() if message.strip() else "unknown error"
    if "out of memory" in cause:
        from .engine.wasm_host import OUT_OF_MEMORY

        return EngineError(OUT_OF_MEMORY)
    position, lines = _POSITION.search(message), sql.split("\n")
    if not position or int(position[1]) > len(lines):
        return QueryError(f"SQL error: {cause}")
    line, column = int(position[1]), int(position[2])
    start = max(0, column - 60)
    excerpt = lines[line - 1].expandtabs(1)[start : start + 100].rstrip()
    return QueryError(
        f"SQL error at line {line}, column {column}: {cause}\n  {excerpt}\n  {' ' * (column - 1 - start)}^"
    )
