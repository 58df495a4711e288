"""One screen: what a person wants to know first."""

import textwrap
from collections.abc import Iterator
from itertools import groupby

from ..query import overview
from ..query.overview import ArenaUsage, Finding, OperatorTime, PeakTensor
from ..query.session import Session
from ..text import printable
from ..units import count_of, format_duration, format_exact_size, format_size
from . import tables

_DETAILED_ARENAS = 3
_LISTED = 12
_LARGEST = 4
_FINDINGS = 4
_SECTIONS = ("peak_usage", "peak_by_kind", "provision", "runs", "op_time", "findings")


def render(session: Session, form: str, width: int, unicode: bool) -> str:
    """A screen of text, the peak_usage report as CSV, or the main reports as JSON or Markdown."""
    form = tables.parse_format(form)
    if form == "table":
        text = "\n".join(_Screen(session, max(30, width), unicode).lines())
        if not text:
            return "There are no arenas and no runs to show.\n"
        return text.replace("\n\n\n", "\n\n").strip("\n") + "\n"
    if form == "csv":
        return tables.render(session.report("peak_usage"), form)
    sections = {name: session.report(name) for name in _SECTIONS}
    if form == "json":
        reports = {name: table.dicts() for name, table in sections.items()}
        return tables.to_json({**reports, "notes": overview.notes(session)})
    return "\n".join(
        f"### {name}\n\n{tables.render(table, form, limit=20)}" for name, table in sections.items() if table.rows
    )


def arena_title(arena: ArenaUsage) -> str:
    """Like `forward, arena 1 DTCM`, or `cuda:0` in a profile."""
    if arena.planned_bytes is None and arena.name:
        return arena.name
    return f"{arena.method}, arena {arena.mem_id}" + (f" {arena.name}" if arena.name else "")


def short_source(source: str | None) -> str:
    """`file:line` without the folders."""
    return (source or "").replace("\\", "/").rpartition("/")[2]


def peak_place(arena: ArenaUsage) -> str:
    """Like `step 7, aten::cat.out (decoder, unet.py:31)`, with as much as is known."""
    operator = f", {arena.peak_operator}" if arena.peak_operator else ""
    where = ", ".join(filter(None, (arena.peak_module, short_source(arena.peak_source))))
    return f"step {arena.peak_step:,}{operator}" + (f" ({where})" if where else "")


def time_lines(session: Session) -> Iterator[str]:
    """A line for each method that ran."""
    for row in overview.run_times(session):
        times = (("median", row.median_time), ("first", row.first_time), ("load", row.load_time))
        listed = ", ".join(f"{label} {format_duration(time, row.unit)}" for label, time in times if time is not None)
        yield f"{row.method}, {count_of(row.runs, 'run')}: {listed}"


def other_memory_lines(session: Session) -> Iterator[str]:
    """A line for each method that needs memory outside its arenas, and one for the file."""
    for method, needs in groupby(overview.outside_arenas(session), lambda need: need.method):
        listed = ", ".join(f"{need.item} {_size_or_unknown(need.size_bytes)}" for need in needs)
        yield f"Outside the arenas of {method}: {listed}"
    if parts := overview.file_parts(session):
        largest = [part for part in parts[:3] if part.size_bytes]
        listed = ", ".join(f"{part.part.replace('_', ' ')} {format_size(part.size_bytes)}" for part in largest)
        external = sum(part.external_bytes or 0 for part in parts)
        beside = f"; {format_size(external)} more in .ptd files" if external else ""
        yield f"File: {format_exact_size(sum(part.size_bytes for part in parts))}: {listed}{beside}"


def finding_headline(finding: Finding, arena_count: int) -> str:
    """What was found, and where if there are several arenas to tell apart."""
    if finding.method is None or arena_count < 2:
        return finding.finding
    arena = "" if finding.mem_id is None else f", arena {finding.mem_id}"
    return f"{finding.method}{arena}: {finding.finding}"


def _size_or_unknown(size: int | None) -> str:
    return "unknown" if size is None else format_size(size)


def _tensor_cells(tensor: PeakTensor) -> list[str]:
    return [
        format_size(tensor.counted_bytes),
        tensor.name if len(tensor.name) <= 40 else f"{tensor.name[:26]}...{tensor.name[-11:]}",
        short_source(tensor.source),
        (tensor.dtype or "") + (tensor.shape or ""),
        tensor.category or tensor.module or "",
    ]


class _Screen:
    def __init__(self, session: Session, width: int, unicode: bool) -> None:
        self.session, self.width = session, width
        self.levels, self.full, self.empty = (" ▁▂▃▄▅▆▇█", "█", "░") if unicode else (" _.,-=+*#", "#", ".")

    def lines(self) -> Iterator[str]:
        arenas = overview.arenas(self.session)
        used = [arena for arena in arenas if arena.peak_step is not None]
        detailed = sorted(used[:_DETAILED_ARENAS], key=lambda arena: arena.arena_id)
        for arena in detailed:
            yield from self._arena(arena, _LARGEST if len(used) == 1 else _LARGEST - 1)
        yield from self._other_arenas([arena for arena in arenas if arena not in detailed])
        for line in other_memory_lines(self.session):
            yield from self._wrap(line)
        yield from self._time()
        findings = overview.findings(self.session)
        if findings:
            yield from ("", "Findings")
        for finding in findings[:_FINDINGS]:
            headline = f"{format_size(finding.size_bytes)}: {finding_headline(finding, len(used))}."
            yield from self._wrap(headline, "  ! " if finding.is_fault else "  - ")
            yield from self._wrap(f"{finding.advice}.", "    ")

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

    def _arena(self, arena: ArenaUsage, count: int) -> Iterator[str]:
        planned, peak = arena.planned_bytes, arena.peak_live_bytes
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
        rows = [_tensor_cells(tensor) for tensor in tensors]
        if tensors and (unlisted := tensors[0].tensors_at_peak - len(tensors)):
            rest = peak - sum(tensor.counted_bytes for tensor in tensors)
            rows.append([format_size(rest), f"({unlisted:,} more)", "", "", ""])
        yield from self._columns(rows, "    ")
        yield ""

    def _other_arenas(self, arenas: list[ArenaUsage]) -> Iterator[str]:
        for arena in arenas[:_LISTED]:
            planned = "" if arena.planned_bytes is None else f"{format_exact_size(arena.planned_bytes)} planned, "
            yield from self._wrap(f"{arena_title(arena)}: {planned}peak {format_exact_size(arena.peak_live_bytes)}")
        if len(arenas) > _LISTED:
            yield from self._wrap(f"({len(arenas) - _LISTED:,} more arenas are in the peak_usage report)")
        if constant := self.session.value("constant_methods"):
            yield from self._wrap(f"{count_of(constant, 'constant method')}, with no arena")

    def _time(self) -> Iterator[str]:
        runs, operators = list(time_lines(self.session)), overview.operator_times(self.session)
        if runs or operators:
            yield from ("", "Time")
        for line in runs:
            yield from self._wrap(line, "  ")
        total = sum(row.total_time for row in operators)
        several_methods = len({row.method for row in operators}) > 1
        rows = [self._operator_cells(row, total, several_methods) for row in operators[:_LARGEST]]
        if rest := operators[_LARGEST:]:
            rest_time = format_duration(sum(row.total_time for row in rest), rest[0].unit)
            rows.append([rest_time, f"({len(rest):,} more)", "", ""])
        yield from self._columns(rows, "    ")

    def _operator_cells(self, row: OperatorTime, total: int, with_method: bool) -> list[str]:
        return [
            format_duration(row.total_time, row.unit),
            f"{row.method}: {row.operator}" if with_method else row.operator,
            f"{self._bar(row.total_time, total, 12)} {100 * row.total_time / (total or 1):.0f}%",
            count_of(row.calls, "call"),
        ]
