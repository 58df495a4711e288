"""What the Perfetto UI does once it has loaded a trace: expands tracks, makes our tables and shows one."""

import json
from typing import NamedTuple
from urllib.parse import quote

from ..query import package
from ..query.reports import find_report
from ..query.session import Session

# The groups that are opened: the roots, a program's tensors, and the flame graphs. The RAM's parts, bands of addresses,
# a profile's threads and many tensors, and a system trace's other processes stay closed.
_OPEN = [
    "^Measured time|^PyTorch profile",
    r"\(1 [nu]s = 1 .*, not time\)$",
    r": tensors(?! \(peak)",
    r" by (module|source) \d+$",
]
_PLAN_GROUP = "^Plan of "
_METHOD_GROUP = r" planned\)$"
_REPORTS_IN_OVERVIEW = ("category_peak", "op_time")
_MOST_OPEN_METHODS = 3
_AFTER_RELOAD = (
    "SELECT 'A reload drops the et_ tables. To get them back, run et-perfetto open again, "
    "or paste the output of et-perfetto report NAME --show-sql.' AS note"
)

Command = dict[str, object]


class Commands(NamedTuple):
    """Parameters for the UI's address, each set as a query string."""

    opening: str
    # What follows `opening`, for this trace only.
    zoom: str
    # For a UI that we do not serve. It reaches that UI's host, so it is short and holds nothing of the trace.
    after_reload: str


class _Facts(NamedTuple):
    methods_with_arenas: int
    clock_stood_still: bool
    zoom_start: int | None
    zoom_end: int | None
    pid: int | None


def for_trace(session: Session) -> Commands:
    """The UI cannot be given a package, so the modules are written out.

    It repeats the commands for each further trace that is opened in its tab, so they suit any trace.
    """
    [facts] = session.records(_Facts, "opening_facts")
    make_tables = command("RunQuery", package.flatten(tables_sql()))
    # The UI is still selecting the first flame graph, whose tab would cover ours. Any query waits for that.
    wait = command("RunQuery", "SELECT 1")
    return Commands(
        opening=_quoted(_expand(_open_groups(facts)), make_tables, show_overview()),
        zoom=_zoom(facts),
        after_reload=_quoted(_expand(_OPEN), wait, _show("Note", _AFTER_RELOAD)),
    )


def tables_sql() -> str:
    """Makes every table of the package, and the view that `show_overview` reads."""
    statements = [f"INCLUDE PERFETTO MODULE {name};" for name in package.modules()]
    for name in _REPORTS_IN_OVERVIEW:
        lines = (line for line in find_report(name).text.splitlines() if not line.startswith("INCLUDE"))
        statements += f"CREATE OR REPLACE PERFETTO VIEW _et_report_{name} AS", *lines
    return "\n".join([*statements, package.private_query("opening_table"), "SELECT 1;"])


def show_overview() -> Command:
    """Opens the table of what matters most in the trace, whatever its kind."""
    return _show("Overview", "SELECT * FROM _et_overview")


def _open_groups(facts: _Facts) -> list[str]:
    groups = list(_OPEN)
    if facts.methods_with_arenas <= _MOST_OPEN_METHODS:
        # Runs of no length show nothing, so then the plan must.
        groups += [_METHOD_GROUP, _PLAN_GROUP] if facts.clock_stood_still else [_METHOD_GROUP]
    # A process's group ends in its pid.
    return groups if facts.pid is None else [*groups, f" {facts.pid}$"]


def _zoom(facts: _Facts) -> str:
    """Onto the runs that are drawn in full. Beside loading and the other runs, one is too narrow to read."""
    return "" if facts.zoom_start is None else f"&visStart={facts.zoom_start}&visEnd={facts.zoom_end}"


def command(name: str, *arguments: str) -> Command:
    """One of the UI's own, as its address and its macros spell it."""
    return {"id": f"dev.perfetto.{name}", "args": arguments}


def _show(title: str, sql: str) -> Command:
    return command("RunQueryAndShowTab", sql, title)


def _expand(groups: list[str]) -> Command:
    return command("ExpandTracksByRegex", "|".join(groups), "name")


def _quoted(*commands: Command) -> str:
    return "startupCommands=" + quote(json.dumps(commands, separators=(",", ":")), safe="")
