"""One screen: what a person wants to know first."""

import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..query import overview
from ..query.session import Session, Table
from ..text import printable
from ..units import count_of, format_duration, format_exact_size, format_size
from . import tables

_DETAILED_ARENAS = 3
_LISTED = 12
_LARGEST = 4
_FINDINGS = 4
_SECTIONS = ("peak_usage", "peak_by_kind", "provision", "runs", "op_time", "findings")


def render(session: Session, form: str, width: int, unicode: bool) -> str:
    if form == "table":
        text = "\n".join(_Screen(session, max(30, width), unicode).lines())
        return (
            text.replace("\n\n\n", "\n\n").strip("\n") + "\n" if text else "There are no arenas and no runs to show.\n"
        )
    if form == "csv":
        return tables.render(session.report("peak_usage"), form)
    sections: dict[str, Table] = {name: session.report(name) for name in _SECTIONS}
    if form == "json":
        return tables.to_json(
            {**{name: table.dicts() for name, table in sections.items()}, "notes": overview.notes(session)}
        )
    return "\n".join(f"### {name}\n\n{tables.render(t, form, limit=20)}" for name, t in sections.items() if t.rows)


def arena_title(arena: dict[str, Any]) -> str:
    if arena["planned_bytes"] is None and arena["arena"]:
        return str(arena["arena"])
    return f"{arena['method']}, arena {arena['mem_id']}" + (f" {arena['arena']}" if arena["arena"] else "")


def short_source(source: str | None) -> str:
    return (source or "").replace("\\", "/").rpartition("/")[2]


def peak_place(arena: dict[str, Any]) -> str:
    where = ", ".join(filter(None, (arena["peak_module"], short_source(arena["peak_source"]))))
    return (
        f"step {arena['peak_step']:,}"
        + (f", {arena['peak_operator']}" if arena["peak_operator"] else "")
        + (f" ({where})" if where else "")
    )


def time_lines(session: Session) -> Iterator[str]:
    for row in overview.run_times(session):
        times = (("median", row["median_time"]), ("first", row["first_time"]), ("load", row["load_time"]))
        listed = ", ".join(f"{label} {format_duration(time, row['unit'])}" for label, time in times if time is not None)
        yield f"{row['method']}, {count_of(row['runs'], 'run')}: {listed}"


def other_memory_lines(session: Session) -> Iterator[str]:
    for method, rows in groupby(overview.outside_arenas(session), lambda row: row["method"]):
        sizes = (f"{r['item']} {'unknown' if r['size_bytes'] is None else format_size(r['size_bytes'])}" for r in rows)
        yield f"Outside the arenas of {method}: {', '.join(sizes)}"
    if parts := overview.file_parts(session):
        listed = ", ".join(
            f"{part['part'].replace('_', ' ')} {format_size(part['size_bytes'])}"
            for part in parts[:3]
            if part["size_bytes"]
        )
        external = sum(part["external_bytes"] or 0 for part in parts)
        beside = f"; {format_size(external)} more in .ptd files" if external else ""
        yield f"File: {format_exact_size(sum(part['size_bytes'] for part in parts))}: {listed}{beside}"


def finding_place(finding: dict[str, Any], arena_count: int) -> str:
    if finding["method"] is None or arena_count < 2:
        return ""
    return f"{finding['method']}" + ("" if finding["mem_id"] is None else f", arena {finding['mem_id']}") + ": "


class _Screen:
    def __init__(self, session: Session, width: int, unicode: bool) -> None:
        self.session, self.width = session, width
        self.levels, self.full, self.empty = (" ▁▂▃▄▅▆▇█", "█", "░") if unicode else (" _.,-=+*#", "#", ".")

    def lines(self) -> Iterator[str]:
        arenas = overview.arenas(self.session)
        used = [arena for arena in arenas if arena["peak_step"] is not None]
        detailed = sorted(used[:_DETAILED_ARENAS], key=lambda arena: arena["arena_id"])
        for arena in detailed:
            yield from self._arena(arena, _LARGEST if len(used) == 1 else _LARGEST - 1)
        yield from self._other_arenas([arena for arena in arenas if arena not in detailed])
        for line in other_memory_lines(self.session):
            yield from self._wrap(line)
        yield from self._time()
        findings = self.session.report("findings").dicts()
        if findings:
            yield from ("", "Findings")
        for finding in findings[:_FINDINGS]:
            headline = f"{format_size(finding['size_bytes'])}: {finding_place(finding, len(used))}{finding['finding']}."
            yield from self._wrap(headline, "  ! " if finding["is_fault"] else "  - ")
            yield from self._wrap(f"{finding['advice']}.", "    ")

    def _wrap(self, text: str, lead: str = "") -> list[str]:
        follow = " " * (len(lead) or 2)
        return textwrap.wrap(
            printable(text), self.width, initial_indent=lead, subsequent_indent=follow, break_on_hyphens=False
        )

    def _bar(self, part: int, whole: int, cells: int) -> str:
        filled = min(cells, cells * part // whole) if whole else 0
        return self.full * filled + self.empty * (cells - filled)

    def _columns(self, rows: list[list[str]], lead: str) -> Iterator[str]:
        """The first column is a figure. Columns that do not fit are dropped from the right."""
        rows = [list(map(printable, row)) for row in rows]
        widths = [max(len(row[index]) for row in rows) for index in range(len(rows[0]))] if rows else []
        while len(widths) > 2 and len(lead) + sum(width + 2 for width in widths if width) - 2 > self.width:
            widths.pop()
        for row in rows:
            cells = [row[0].rjust(widths[0])] + [
                cell.ljust(size) for cell, size in zip(row[1:], widths[1:], strict=False) if size
            ]
            line = (lead + "  ".join(cells)).rstrip()
            yield line if len(line) <= self.width else line[: self.width - 3] + "..."

    def _arena(self, arena: dict[str, Any], count: int) -> Iterator[str]:
        planned, peak = arena["planned_bytes"], arena["peak_live_bytes"]
        cells = min(60, self.width - 15)
        yield from self._wrap(
            arena_title(arena) + ("" if planned is None else f": {format_exact_size(planned)} planned")
        )
        yield from self._wrap(f"{format_exact_size(peak)} at {peak_place(arena)}", "  peak   ")
        if planned:
            yield f"  used   {self._bar(peak, planned, cells)} {100 * peak // planned}%"
        curve = overview.curve(self.session, arena, cells)
        heights = (-(-8 * curve[column * len(curve) // cells] // (peak or 1)) for column in range(cells))
        yield f"  live   {''.join(self.levels[max(0, height)] for height in heights)}".rstrip()
        tensors = overview.largest_at_peak(self.session, arena, count)
        rows = [
            [
                format_size(t["counted_bytes"]),
                t["name"] if len(t["name"]) <= 40 else f"{t['name'][:26]}...{t['name'][-11:]}",
                short_source(t["source"]),
                (t["dtype"] or "") + (t["shape"] or ""),
                t["category"] or t["module"] or "",
            ]
            for t in tensors
        ]
        if tensors and tensors[0]["live"] > len(tensors):
            rest = peak - sum(tensor["counted_bytes"] for tensor in tensors)
            rows.append([format_size(rest), f"({tensors[0]['live'] - len(tensors):,} more)", "", "", ""])
        yield from self._columns(rows, "    ")
        yield ""

    def _other_arenas(self, arenas: list[dict[str, Any]]) -> Iterator[str]:
        for arena in arenas[:_LISTED]:
            planned = "" if arena["planned_bytes"] is None else f"{format_exact_size(arena['planned_bytes'])} planned, "
            yield from self._wrap(f"{arena_title(arena)}: {planned}peak {format_exact_size(arena['peak_live_bytes'])}")
        if len(arenas) > _LISTED:
            yield from self._wrap(f"({len(arenas) - _LISTED:,} more arenas are in the peak_usage report)")
        bare = self.session.select(
            "SELECT method FROM et_methods WHERE last_step < 0 AND method NOT IN (SELECT method FROM et_arenas)"
        ).rows
        if bare and not self.session.query("SELECT 1 FROM et_runs LIMIT 1").rows:
            yield from self._wrap(f"{count_of(len(bare), 'constant method')}, with no arena")

    def _time(self) -> Iterator[str]:
        runs, operators = list(time_lines(self.session)), self.session.report("op_time").dicts()
        if runs or operators:
            yield from ("", "Time")
        for line in runs:
            yield from self._wrap(line, "  ")
        total = sum(row["total_time"] for row in operators)
        several = len({row["method"] for row in operators}) > 1
        rows = [
            [
                format_duration(row["total_time"], row["unit"]),
                (f"{row['method']}: " if several else "") + row["operator"],
                f"{self._bar(row['total_time'], total, 12)} {100 * row['total_time'] / (total or 1):.0f}%",
                count_of(row["calls"], "call"),
            ]
            for row in operators[:_LARGEST]
        ]
        if rest := operators[_LARGEST:]:
            rows.append(
                [
                    format_duration(sum(row["total_time"] for row in rest), rest[0]["unit"]),
                    f"({len(rest):,} more)",
                    "",
                    "",
                ]
            )
        yield from self._columns(rows, "    ")
