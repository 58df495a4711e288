"""What reports and queries return."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, overload

from .. import arguments
from ..errors import CheckError, Error
from ..query.status import FAIL, UNKNOWN, Status
from ..query.table import ResultTable
from ..units import count_of
from . import tables

_SHOWN = 50
# By the types in a column, the type of pandas that holds them as they are.
_NULLABLE = {frozenset({int, type(None)}): "Int64", frozenset({bool, type(None)}): "boolean"}
AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any], covariant=True)


class Row(Mapping[str, Any]):
    """One row. Read a column as `row.name` or `row["name"]`."""

    __slots__ = ("_cells",)

    def __init__(self, /, **cells: Any) -> None:
        self._cells = cells

    def __getitem__(self, column: str) -> Any:
        return self._cells[column]

    def __getattr__(self, column: str) -> Any:
        if column.startswith("_") or column not in self._cells:
            raise AttributeError(f"The row has no column {column!r}.")
        return self._cells[column]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._cells]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    def __len__(self) -> int:
        return len(self._cells)

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{column}={value!r}' for column, value in self._cells.items())})"


class Rows(Sequence[AnyRow]):
    """A sequence of rows that prints as a table. It stays usable after its trace is closed."""

    FORMATS: ClassVar[tuple[str, ...]] = tables.FORMATS

    def __init__(self, table: ResultTable, row_type: Callable[..., AnyRow], notes: Sequence[str] = ()) -> None:
        self._table = table
        self._row_type = row_type
        # What a reader of these rows should know, such as the target that they were predicted for.
        self.notes = list(notes)

    @property
    def columns(self) -> tuple[str, ...]:
        """The column names, in order."""
        return self._table.columns

    def __len__(self) -> int:
        return len(self._table.rows)

    @overload
    def __getitem__(self, index: int) -> AnyRow: ...
    @overload
    def __getitem__(self, index: slice) -> "Rows[AnyRow]": ...
    def __getitem__(self, index: int | slice) -> "AnyRow | Rows[AnyRow]":
        if isinstance(index, slice):
            return self._only(self._table.rows[index])
        return self._row_type(**dict(zip(self.columns, self._table.rows[index], strict=True)))

    def _only(self, rows: list[tuple[Any, ...]]) -> "Rows[AnyRow]":
        return Rows(self._table._replace(rows=rows), self._row_type, self.notes)

    def format(self, format: str = "table", *, limit: int | None = None, width: int | None = None) -> str:
        """As `table`, `csv`, `json` or `markdown`. `limit` shortens the first and the last; `width` wraps a table."""
        return tables.render(
            self._table,
            tables.parse_format(format),
            limit=None if limit is None else arguments.whole_number("limit", limit),
            width=None if width is None else arguments.whole_number("width", width),
        )

    def to_pandas(self) -> Any:
        """A DataFrame. Integers and booleans keep their type, also where some values are missing."""
        try:
            import pandas
        except ImportError:
            raise Error("to_pandas() needs pandas. Run `pip install pandas`.") from None
        columns = {}
        for index, column in enumerate(self.columns):
            values = [row[index] for row in self._table.rows]
            nullable = _NULLABLE.get(frozenset(map(type, values)))
            columns[column] = pandas.array(values, nullable) if nullable else values
        return pandas.DataFrame(columns)

    def __repr__(self) -> str:
        return self.format(limit=_SHOWN).rstrip("\n")

    def _repr_html_(self) -> str:
        return tables.to_html(self._table, _SHOWN)


class Verdict(Rows[AnyRow]):
    """The rows of a check or a diff. It is true exactly when it passed, whether or not it has rows."""

    def _with_status(self, status: Status) -> Rows[AnyRow]:
        column = self.columns.index("status")
        return self._only([row for row in self._table.rows if row[column] == status])

    @property
    def failures(self) -> Rows[AnyRow]:
        """The rows that have the status FAIL."""
        return self._with_status(FAIL)

    @property
    def unknowns(self) -> Rows[AnyRow]:
        """The rows of which the gate cannot tell, unless `allow_unknown` accepted them."""
        return self._with_status(UNKNOWN)

    @property
    def passed(self) -> bool:
        """Whether nothing failed, and nothing is unknown."""
        return not self.failures and not self.unknowns

    def raise_if_failed(self) -> None:
        """Unless it passed, raises a `CheckError` that lists every failure and every unknown."""
        __tracebackhide__ = True  # Has pytest show the caller's line.
        lists = []
        if failures := self.failures:
            lists.append(f"{count_of(len(failures), 'failure')}:\n{failures.format()}")
        if unknowns := self.unknowns:
            counted = count_of(len(unknowns), "unknown")
            lists.append(f"{counted}, which allow_unknown=True would accept:\n{unknowns.format()}")
        if lists:
            raise CheckError("".join(lists).rstrip())

    def __bool__(self) -> bool:
        return self.passed
