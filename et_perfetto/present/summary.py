"""One screen: what a person wants to know first."""

import re
from collections.abc import Iterator

from ..query import overview, profiles, ram, reporting
from ..query.overview import ArenaUsage, PeakTensor
from ..query.session import Session
from ..text import in_brackets, short_source
from ..units import count_of, format_exact_size, format_size
from . import findings_summary, profile_summary, ram_summary, tables, time_summary
from .canvas import Canvas

_DETAILED_ARENAS = 3
_LISTED = 12
_LARGEST = 4
_SECTIONS = ("peak_usage", "peak_by_kind", "provision", "runs", "op_time", "findings", "graph_breaks", "layer_time")
_PROFILE_SECTIONS = ("reserved", "category_peak", "peak_by_source", "devices", "device_time")


def render(session: Session, form: str, width: int, unicode: bool) -> str:
    """A screen of text, the peak_usage report as CSV, or the main reports as JSON or Markdown."""
    form = tables.parse_format(form)
    if form == "table":
        text = "\n".join(_Screen(session, max(30, width), unicode).lines())
        if not text.strip():
            return "There are no arenas and no runs to show.\n"
        return re.sub("\n{3,}", "\n\n", text).strip("\n") + "\n"
    if form == "csv":
        return tables.render(reporting.run(session, "peak_usage"), form)
    names = _SECTIONS + (_PROFILE_SECTIONS if profiles.is_profile(session) else ())
    sections = {name: reporting.run(session, name) for name in names}
    if form == "json":
        reports = {name: table.dicts() for name, table in sections.items()}
        return tables.to_json({**reports, "assumptions": ram.assumptions(session), "notes": overview.notes(session)})
    assumed = ram.assumptions(session)
    return (f"RAM is predicted for {tables.markdown_text(assumed)}.\n\n" if assumed else "") + "\n".join(
        f"### {name}\n\n{tables.render(table, form, limit=20)}" for name, table in sections.items() if table.rows
    )


def arena_title(arena: ArenaUsage) -> str:
    """Like `forward, arena 1 DTCM`, or `cuda:0` in a profile."""
    if arena.planned_bytes is None and arena.name:
        return arena.name
    return f"{arena.method}, arena {arena.mem_id}" + (f" {arena.name}" if arena.name else "")


def peak_place(arena: ArenaUsage) -> str:
    """Like `step 7, aten::cat.out (decoder, unet.py:31)`, with as much as is known."""
    operator = f", {arena.peak_operator}" if arena.peak_operator else ""
    return f"step {arena.peak_step:,}{operator}{in_brackets(arena.peak_module, arena.peak_source)}"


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
        self.session, self.canvas = session, Canvas(width, unicode)

    def lines(self) -> Iterator[str]:
        yield from ram_summary.opening(self.session, self.canvas)
        arenas = overview.arenas(self.session)
        used = [arena for arena in arenas if arena.peak_step is not None]
        detailed = used[:_DETAILED_ARENAS]
        is_profile = profiles.is_profile(self.session)
        if is_profile:
            for arena in detailed:
                yield from self._device(arena)
        else:
            for arena in sorted(detailed, key=lambda arena: arena.arena_id):
                yield from self._arena(arena, _LARGEST if len(used) == 1 else _LARGEST - 1)
        yield from self._other_arenas([arena for arena in arenas if arena not in detailed])
        yield from ram_summary.details(self.session, self.canvas)
        for sentence in time_summary.partition_sentences(self.session):
            yield from self.canvas.wrap(sentence)
        device_time = list(profile_summary.device_time(self.session, self.canvas)) if is_profile else []
        yield from device_time or time_summary.lines(self.session, self.canvas)
        yield from findings_summary.lines(self.session, self.canvas, len(used))

    def _device(self, arena: ArenaUsage) -> Iterator[str]:
        yield from self.canvas.wrap(arena_title(arena))
        yield from profile_summary.memory(self.session, self.canvas, arena, peak_place(arena))
        yield ""

    def _arena(self, arena: ArenaUsage, count: int) -> Iterator[str]:
        planned, peak = arena.planned_bytes, arena.peak_live_bytes
        cells = min(60, self.canvas.width - 15)
        yield from self.canvas.wrap(
            arena_title(arena) + ("" if planned is None else f": {format_exact_size(planned)} planned")
        )
        yield from self.canvas.wrap(f"{format_exact_size(peak)} at {peak_place(arena)}", "  peak   ")
        if planned:
            yield f"  used   {self.canvas.bar(peak, planned, cells)} {100 * peak // planned}%"
        yield f"  live   {self.canvas.curve(overview.curve(self.session, arena, cells), cells)}".rstrip()
        tensors = overview.largest_at_peak(self.session, arena, count)
        rows = [_tensor_cells(tensor) for tensor in tensors]
        if tensors and (unlisted := tensors[0].tensors_at_peak - len(tensors)):
            rest = peak - sum(tensor.counted_bytes for tensor in tensors)
            rows.append([format_size(rest), f"({unlisted:,} more)", "", "", ""])
        yield from self.canvas.columns(rows, "    ")
        yield ""

    def _other_arenas(self, arenas: list[ArenaUsage]) -> Iterator[str]:
        for arena in arenas[:_LISTED]:
            planned = "" if arena.planned_bytes is None else f"{format_exact_size(arena.planned_bytes)} planned, "
            yield from self.canvas.wrap(
                f"{arena_title(arena)}: {planned}peak {format_exact_size(arena.peak_live_bytes)}"
            )
        if len(arenas) > _LISTED:
            yield from self.canvas.wrap(f"({len(arenas) - _LISTED:,} more arenas are in the peak_usage report)")
        if constant := self.session.value("constant_methods"):
            yield from self.canvas.wrap(f"{count_of(constant, 'constant method')}, with no arena")
