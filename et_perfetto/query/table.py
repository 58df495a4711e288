"""The result of a query, as plain cells."""

import dataclasses
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple, TypeVar

from ..typed_row import TypedRow

Record = TypeVar("Record", bound=NamedTuple)


class ResultTable(NamedTuple):
    """Columns and rows, with how to lay them out for people. CSV, JSON and Python get all of it as it is."""

    columns: tuple[str, ...]
    rows: list[tuple[Any, ...]]
    # The columns that it makes sense to add up.
    totals: tuple[str, ...] = ()
    # False for a user's own query, whose numbers are shown as they are.
    spells_times: bool = False
    # The columns to show where there are runs, and the one that then orders the rows, largest first.
    shown: tuple[str, ...] = ()
    shown_by: str | None = None

    def dicts(self) -> list[dict[str, Any]]:
        """Each row by column name, as JSON shows it."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def with_booleans(self, names: Collection[str]) -> "ResultTable":
        """The engine gives a truth value as 1 or 0. This makes those of the named columns True or False."""
        places = {place for place, column in enumerate(self.columns) if column in names}
        if not places:
            return self
        rows = [
            tuple(bool(cell) if place in places and cell is not None else cell for place, cell in enumerate(row))
            for row in self.rows
        ]
        return self._replace(rows=rows)

    def records(self, record: type[Record]) -> list[Record]:
        """Each row as a `record`, whose fields are filled from the columns of the same names."""
        table = self.with_booleans([name for name, kind in record.__annotations__.items() if kind is bool])
        if table.columns == record._fields:
            return list(map(record._make, table.rows))
        make: Any = record
        return [make(**{name: row[name] for name in record._fields if name in row}) for row in table.dicts()]


def table_of(row_type: Any, rows: Iterable[TypedRow]) -> ResultTable:
    """The columns are the fields of `row_type`, also where there are no rows."""
    columns = tuple(field.name for field in dataclasses.fields(row_type))
    return ResultTable(columns, [tuple(row.values()) for row in rows], spells_times=True)
