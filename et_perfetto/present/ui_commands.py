"""What the Perfetto UI does once it has loaded a trace: expands tracks, makes our tables and shows some."""

import json
from typing import NamedTuple
from urllib.parse import quote

from ..query import package
from ..query.reports import find_report
from ..query.session import Session

# The starts of the names of groups that stay closed: the RAM's parts, which the first table lists, a plan beside
# measured time, bands of addresses, and a profile's threads and its many tensors.
_CLOSED = ["RAM: ", "Plan of ", "@ ", "Thread ", r".*tensors \(peak"]
_METHOD_GROUP = r".*planned\)$"
_MOST_OPEN_METHODS = 3
_AFTER_RELOAD = (
    "SELECT 'A reload drops the et_ tables. To get them back, run et-perfetto open again, "
    "or paste the output of et-perfetto report NAME --show-sql.' AS note"
)

_Command = dict[str, object]


class Commands(NamedTuple):
    """Values of the UI's `startupCommands` parameter, quoted for an address."""

    opening: str
    # For a UI that we do not serve. It reaches that UI's host, so it is short and holds nothing of the trace.
    after_reload: str


class _Facts(NamedTuple):
    methods_with_arenas: int
    has_program: bool
    has_runs: bool


def for_trace(session: Session) -> Commands:
    """The UI cannot be given a package, so the modules are written out."""
    [facts] = session.records(_Facts, "opening_facts")
    closed = [*_CLOSED, _METHOD_GROUP] if facts.methods_with_arenas > _MOST_OPEN_METHODS else _CLOSED
    includes = "".join(f"INCLUDE PERFETTO MODULE {name};\n" for name in package.modules())
    make_tables = _command("RunQuery", package.flatten(includes) + "SELECT 1;")
    return Commands(
        opening=_quoted(_expand_all_but(closed), make_tables, *_opening_tables(facts)),
        after_reload=_quoted(_expand_all_but(_CLOSED), _show("Note", _AFTER_RELOAD)),
    )


def _opening_tables(facts: _Facts) -> list[_Command]:
    """The last is in front."""
    tables = []
    if facts.has_runs or not (facts.has_program or facts.methods_with_arenas):
        lines = find_report("op_time").text.splitlines()
        tables.append(_show("Time", "\n".join(line for line in lines if not line.startswith("INCLUDE"))))
    if facts.has_program:
        tables.append(_show("RAM", package.private_query("opening_ram")))
    elif facts.methods_with_arenas:
        tables.append(_show("Peaks", package.private_query("opening_peaks")))
    return tables


def _command(name: str, *arguments: str) -> _Command:
    return {"id": f"dev.perfetto.{name}", "args": arguments}


def _show(title: str, sql: str) -> _Command:
    return _command("RunQueryAndShowTab", sql.strip(), title)


def _expand_all_but(closed: list[str]) -> _Command:
    return _command("ExpandTracksByRegex", f"^(?!{'|'.join(closed)})", "name")


def _quoted(*commands: _Command) -> str:
    return quote(json.dumps(commands, separators=(",", ":")), safe="")
