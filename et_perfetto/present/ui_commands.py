"""What the Perfetto UI does once it has loaded a trace: expands tracks, makes our tables and shows one."""

import json
from typing import NamedTuple
from urllib.parse import quote

from ..query import package
from ..query.reports import find_report
from ..query.session import Session
from ..units import format_size

# How the names start of groups that stay closed: the RAM's parts, which the first table lists, bands of addresses,
# and a profile's threads and its many tensors.
_CLOSED = ["RAM: ", "@ ", "Thread ", r".*tensors \(peak"]
_PLAN_GROUP = "Plan of "
_METHOD_GROUP = r".*planned\)$"
_MOST_OPEN_METHODS = 3
_AFTER_RELOAD = (
    "SELECT 'A reload drops the et_ tables. To get them back, run et-perfetto open again, "
    "or paste the output of et-perfetto report NAME --show-sql.' AS note"
)

_Command = dict[str, object]


class Commands(NamedTuple):
    """Parameters for the UI's address, each set as a query string."""

    opening: str
    # What follows `opening`, for this trace only.
    zoom: str
    # For a UI that we do not serve. It reaches that UI's host, so it is short and holds nothing of the trace.
    after_reload: str


class _Facts(NamedTuple):
    methods_with_arenas: int
    has_program: bool
    has_times: bool
    zoom_start: int | None
    zoom_end: int | None
    has_system_trace: bool
    pid: int | None


def for_trace(session: Session) -> Commands:
    """The UI cannot be given a package, so the modules are written out."""
    [facts] = session.records(_Facts, "opening_facts")
    includes = "".join(f"INCLUDE PERFETTO MODULE {name};\n" for name in package.modules())
    make_tables = _command("RunQuery", package.flatten(includes) + "SELECT 1;")
    if facts.has_system_trace:
        # It has hundreds of other processes, which stay closed. A process's group ends in its pid.
        expand = _command("ExpandTracksByRegex", f"^Measured time$| {facts.pid}$", "name")
        return Commands(
            opening=_quoted(expand, make_tables, _show("Scheduling", "SELECT * FROM et_scheduling")),
            zoom=_zoom(facts),
            after_reload=_quoted(_show("Note", _AFTER_RELOAD)),
        )
    return Commands(
        opening=_quoted(_expand_all_but(_closed_groups(facts)), make_tables, _opening_table(session, facts)),
        zoom=_zoom(facts),
        after_reload=_quoted(_expand_all_but([*_CLOSED, _PLAN_GROUP]), _show("Note", _AFTER_RELOAD)),
    )


def _closed_groups(facts: _Facts) -> list[str]:
    if facts.methods_with_arenas > _MOST_OPEN_METHODS:
        return [*_CLOSED, _PLAN_GROUP, _METHOD_GROUP]
    # A dump whose clock stood still shows nothing, so then the plan must.
    return [*_CLOSED, _PLAN_GROUP] if facts.has_times else _CLOSED


def ram_table_sql(session: Session) -> str:
    """The query of the RAM by part, with its sizes spelled as everywhere else."""
    rows = session.table("opening_ram", size_texts="{}").dicts()
    texts = {row["size_bytes"]: format_size(row["size_bytes"]) for row in rows if row["size_bytes"] is not None}
    return package.bind(package.private_query("opening_ram"), {"size_texts": json.dumps(texts)})


def _opening_table(session: Session, facts: _Facts) -> _Command:
    if facts.has_program:
        return _show("RAM", ram_table_sql(session))
    if facts.methods_with_arenas:
        return _show("Peaks", package.private_query("opening_peaks"))
    lines = find_report("op_time").text.splitlines()
    return _show("Time", "\n".join(line for line in lines if not line.startswith("INCLUDE")))


def _zoom(facts: _Facts) -> str:
    """Onto the runs that are drawn in full. Beside loading and the other runs, one is too narrow to read."""
    return "" if facts.zoom_start is None else f"&visStart={facts.zoom_start}&visEnd={facts.zoom_end}"


def _command(name: str, *arguments: str) -> _Command:
    return {"id": f"dev.perfetto.{name}", "args": arguments}


def _show(title: str, sql: str) -> _Command:
    return _command("RunQueryAndShowTab", sql.strip(), title)


def _expand_all_but(closed: list[str]) -> _Command:
    return _command("ExpandTracksByRegex", f"^(?!{'|'.join(closed)})", "name")


def _quoted(*commands: _Command) -> str:
    return "startupCommands=" + quote(json.dumps(commands, separators=(",", ":")), safe="")
