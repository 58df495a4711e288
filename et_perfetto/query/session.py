"""One trace in one trace processor: queries as plain rows."""

import itertools
import re
from collections.abc import Callable
from typing import Any

from perfetto.common.exceptions import PerfettoException

from ..errors import EngineError, QueryError
from ..model.planning import Problems
from ..model.trace_parts import TraceParts
from . import package
from .table import Record, ResultTable

_POSITION = re.compile(r'File "stdin" line (\d+) col (\d+)')


class Session:
    """A trace in a running trace processor, until `close`. Refuses a trace that did not load whole.

    A system trace often has import errors of its own, so with one they are only a note.
    """

    def __init__(
        self,
        processor: Any,
        parts: TraceParts,
        find_problems: Callable[[], Problems] | None,
        *,
        has_system_trace: bool = False,
        no_model: Exception | None = None,
    ) -> None:
        """`no_model` is what to raise at any question of ours, for a system trace alone."""
        self._no_model = no_model
        self.processor = processor
        self.parts = parts
        # For a trace that was written without its planning problems.
        self.find_problems = find_problems
        # The SQL that creates the table of each search that has run.
        self.searched: dict[str, str] = {}
        self._answers: dict[str, ResultTable] = {}
        try:
            if not has_system_trace and (errors := self.value("import_errors")):
                raise EngineError(f"The trace processor lost data on import ({errors}). Convert the inputs again.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Frees the trace processor."""
        self.processor.close()

    def require(self, needs: TraceParts, question: str) -> None:
        """A part that is missing would give a wrong figure, and not an error."""
        if self._no_model and question != "notes":
            raise self._no_model
        if needs not in self.parts:
            raise AssertionError(f"{question} needs {needs & ~self.parts}, which this command did not load")

    def _execute(self, sql: str) -> ResultTable:
        # Imported here, since converting needs no engine.
        import http.client

        try:
            result = self.processor.query(sql)
        except PerfettoException as error:
            raise _explain(str(error), sql) from None
        except (OSError, http.client.HTTPException) as error:
            raise EngineError(f"The trace processor stopped answering ({error}). Load the trace again.") from None
        cells, width = list(result.cells), result.column_count
        rows = [tuple(cells[at : at + width]) for at in range(0, len(cells), width or 1)]
        return ResultTable(_distinct(result.column_names), rows)

    def query(self, sql: str) -> ResultTable:
        """Runs PerfettoSQL, after including the modules whose tables it names."""
        try:
            sql.encode()
        except UnicodeEncodeError as error:
            raise QueryError(f"The SQL is not UTF-8 at character {error.start + 1}. Save it as UTF-8.") from None
        # Sent apart, so that the position of an error is a position in the user's own text.
        if includes := package.includes_for(sql):
            self._execute(includes)
        return self._execute(sql)

    def table(self, name: str, /, **arguments: package.Value) -> ResultTable:
        """Runs `sql/queries/NAME.sql`."""
        self.require(package.private_needs(name), name)
        if arguments:
            return self.query(package.bind(package.private_query(name), arguments))
        # A trace does not change, and several parts of one answer ask the same questions.
        if name not in self._answers:
            self._answers[name] = self.query(package.private_query(name))
        return self._answers[name]

    def records(self, record: type[Record], name: str, /, **arguments: package.Value) -> list[Record]:
        """Runs `sql/queries/NAME.sql`, and makes a record of each row. Its columns are the record's fields."""
        return self.table(name, **arguments).records(record)

    def record(self, record: type[Record], name: str, /, **arguments: package.Value) -> Record | None:
        """The same, for a query that has at most one row."""
        return next(iter(self.records(record, name, **arguments)), None)

    def values(self, name: str, /, **arguments: package.Value) -> list[Any]:
        """Runs `sql/queries/NAME.sql`, which has one column."""
        return [value for (value,) in self.table(name, **arguments).rows]

    def value(self, name: str, /, **arguments: package.Value) -> Any:
        """Runs `sql/queries/NAME.sql`, which has one column and one row."""
        [value] = self.values(name, **arguments)
        return value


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
