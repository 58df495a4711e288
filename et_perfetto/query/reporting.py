"""Runs a bundled report on a trace."""

import re
from collections.abc import Mapping
from functools import cache

from . import package, searches
from .reports import Report, find_report
from .session import Session
from .table import ResultTable

_DECLARED_BOOLEAN = re.compile(r"^  (\w+) BOOL\b", re.MULTILINE)
# Reports work these out themselves, so no table declares their type.
_DERIVED_BOOLEANS = ("at_peak",)


@cache
def _boolean_columns() -> frozenset[str]:
    return frozenset([*_DECLARED_BOOLEAN.findall("\n".join(package.modules().values())), *_DERIVED_BOOLEANS])


def prelude(session: Session, report: Report) -> str:
    """SQL that must run first. A search is no work for SQL, so its results are handed over as a table."""
    for table in report.searched_tables:
        if table not in session.searched:
            session.searched[table] = searches.table_sql(table, searches.SEARCHES[table](session))
    return "".join(session.searched[table] for table in report.searched_tables)


def run(session: Session, name: str, arguments: Mapping[str, package.Value] | None = None) -> ResultTable:
    """Runs `sql/reports/NAME.sql`."""
    report = find_report(name)
    session.require(report.needs, name)
    sql = report.sql(arguments or {})
    table = session.query(prelude(session, report) + sql).with_booleans(_boolean_columns())
    return table._replace(
        totals=report.totals, spells_times=True, shown=report.view.columns, shown_by=report.view.order
    )


def has_workspaces(table: ResultTable) -> bool:
    """Whether some row is about a workspace, whose figures are predicted in any report."""
    if "buffer" not in table.columns:
        return False
    place = table.columns.index("buffer")
    return any(row[place] == "workspace" for row in table.rows)
