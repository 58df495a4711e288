"""What reports and queries return."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, overload

from .. import arguments
from ..errors import CheckError, Error
from ..query.session import Table
from ..query.status import FAIL
from ..units import count_of
from . import tables

_SHOWN = 50
_FAILED_BUT_TRUE = (
    "This verdict FAILED, but as a condition it is true, like any sequence that has rows. "
    "Test verdict.passed, or call verdict.raise_if_failed()."
)


class Row(Mapping[str, Any]):
    """One row. Read a column as `row.name` or `row["name"]`."""

    __slots__ = ("_cells",)

    def __init__(self, cells: dict[str, Any]) -> None:
        self._cells = cells

    def __getitem__(self, column: str) -> Any:
        return self._cells[column]

    def __getattr__(self, column: str) -> Any:
        if column.startswith("_") or column not in self._cells:
            raise AttributeError(f"The row has no column {column!r}.")
        return self._cells[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{column}={value!r}' for column, value in self._cells.items())})"


class Rows(Sequence[Row]):
    """A sequence of rows that prints as a table. It stays usable after its trace is closed."""

    FORMATS: ClassVar[tuple[str, ...]] = tables.FORMATS

    def __init__(self, table: Table, notes: Sequence[str] = ()) -> None:
        self._table = table
        # What a reader of these rows should know, such as the target that they were predicted for.
        self.notes = list(notes)

    @property
    def columns(self) -> tuple[str, ...]:
        """The column names, in order."""
        return self._table.columns

    def __len__(self) -> int:
        return len(self._table.rows)

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows": ...
    def __getitem__(self, index: int | slice) -> "Row | Rows":
        if isinstance(index, slice):
            return Rows(self._table._replace(rows=self._table.rows[index]))
        return Row(dict(zip(self.columns, self._table.rows[index], strict=True)))

    def format(self, format: str = "table", *, limit: int | None = None, width: int | None = None) -> str:
        """As `table`, `csv`, `json` or `markdown`. `limit` shortens the first and the last; `width` wraps a table."""
        return tables.render(
            self._table,
            tables.parse_format(format),
            limit=None if limit is None else arguments.whole_number("limit", limit),
            width=None if width is None else arguments.whole_number("width", width),
        )

    def to_pandas(self) -> Any:
        """A DataFrame. Integer columns stay exact, also where some values are missing."""
        try:
            import pandas
        except ImportError:
            raise Error("to_pandas() needs pandas. Run `pip install pandas`.") from None
        columns = {}
        for index, column in enumerate(self.columns):
            values = [row[index] for row in self._table.rows]
            columns[column] = pandas.array(values, "Int64") if set(map(type, values)) == {int, type(None)} else values
        return pandas.DataFrame(columns)

    def __repr__(self) -> str:
        return self.format(limit=_SHOWN).rstrip("\n")

    def _repr_html_(self) -> str:
        return tables.to_html(self._table, _SHOWN)


class Verdict(Rows):
    """The rows of a check or a diff. Test `passed`: like any sequence, it is true whenever it has rows."""

    @property
    def failures(self) -> Rows:
        """The rows that have the status FAIL."""
        status = self.columns.index("status")
        return Rows(self._table._replace(rows=[row for row in self._table.rows if row[status] == FAIL]))

    @property
    def passed(self) -> bool:
        """Whether no row has the status FAIL."""
        return not self.failures

    def raise_if_failed(self) -> None:
        """Raises a `CheckError` that lists every failure. Warnings pass."""
        __tracebackhide__ = True  # Has pytest show the caller's line.
        if failures := self.failures:
            raise CheckError(f"{count_of(len(failures), 'failure')}:\n{failures.format().rstrip()}")

    def __bool__(self) -> bool:
        if not self.passed:
            warnings.warn(_FAILED_BUT_TRUE, stacklevel=2)
        return len(self) > 0
