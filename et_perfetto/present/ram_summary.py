"""The part of the summary that says whether a program will fit: its whole RAM, and its flash."""

from collections.abc import Iterator

from ..query import overview, ram
from ..query.ram import Amount, RunnerFigure
from ..query.session import Session
from ..text import in_brackets
from ..units import format_exact_size, format_size
from .canvas import Canvas

_BAR_CELLS = 24
_FILE_PARTS = 3
_CONSTANTS = 12
UNPREDICTED = "This trace is from a release that predicted no RAM outside the arenas. Pass the .pte itself."


def opening(session: Session, canvas: Canvas) -> Iterator[str]:
    """The RAM with a bar for each part, then the flash. Nothing for an input without a program."""
    totals = ram.totals(session)
    if total := totals.get(ram.RAM_TOTAL):
        yield from canvas.wrap(_ram_headline(totals))
        parts = ram.parts(session)
        yield from canvas.columns([_part_cells(part, total.size_bytes or 0, canvas) for part in parts], "  ")
        if causes := dict.fromkeys(part.cause for part in parts if part.is_lower_bound and part.cause):
            yield from canvas.wrap(f"A lower bound: {'; '.join(causes)}.", "  ")
        yield from canvas.wrap(ram.assumptions(session) or UNPREDICTED, "  ")
    if flash := _flash_line(session, totals):
        yield from canvas.wrap(flash)
        yield ""


def details(session: Session, canvas: Canvas) -> Iterator[str]:
    """What follows the arenas: the largest workspace, a firmware's pools, and what a language model states."""
    yield ""
    yield from _workspace(session, canvas)
    yield from _firmware(session, canvas)
    yield from _language_model(session, canvas)


def _firmware(session: Session, canvas: Canvas) -> Iterator[str]:
    for accelerator in session.values("accelerators"):
        yield from canvas.wrap(f"Compiled for {accelerator}")
    if definitions := session.values("first_pools"):
        # Never wrapped, since they are for pasting.
        yield from ("Pools of Arm's runner", *(f"  {definition}" for definition in definitions))
    if lines := ram.measured(session):
        yield "Its log, beside the prediction"
        yield from canvas.columns([[f"{line.measured_bytes:,} B", line.name, _agreement(line)] for line in lines], "  ")
    yield ""


def _agreement(line: RunnerFigure) -> str:
    if line.predicted_bytes is None:
        return "not predicted"
    return "as predicted" if line.predicted_bytes == line.measured_bytes else f"predicted {line.predicted_bytes:,} B"


def _language_model(session: Session, canvas: Canvas) -> Iterator[str]:
    constants = ram.constants(session)
    if not constants:
        return
    listed = [f"{each.method}={each.value}" for each in constants[:_CONSTANTS]]
    more = f", and {len(constants) - _CONSTANTS:,} more" if len(constants) > _CONSTANTS else ""
    yield from canvas.wrap(f"It states {', '.join(listed)}{more}")
    if context := ram.context(session):
        state, whole = format_exact_size(context.state_bytes_per_token), format_size(context.bytes_per_token)
        yield from canvas.wrap(
            f"Context: {context.context_length:,} tokens, with {state} of state each. As an estimate, each further "
            f"token takes {whole} of RAM. `check --budget ram=SIZE` gives the longest context that fits."
        )


def _workspace(session: Session, canvas: Canvas) -> Iterator[str]:
    if workspace := ram.largest_workspace(session):
        among = f", the largest of {workspace.calls:,}" if workspace.calls > 1 else ""
        size = format_exact_size(workspace.workspace_bytes)
        yield from canvas.wrap(
            f"{workspace.method}, {workspace.backend} at step {workspace.step:,}: {size} of workspace{among}"
        )
        peak = format_exact_size(workspace.peak_live_bytes)
        where = in_brackets(workspace.peak_module, workspace.peak_source)
        yield from canvas.wrap(
            f"{peak} at layer {workspace.peak_layer:,}, {workspace.peak_operator}{where}", "  peak   "
        )
        cells = min(60, canvas.width - 15)
        yield f"  live   {canvas.curve(ram.workspace_curve(session, workspace, cells), cells)}"
        yield ""


def part_label(part: Amount) -> str:
    """Like `delegate workspace`."""
    return {"arena": "arenas", "caller": "your buffers"}.get(part.part, part.part.replace("_", " "))


def _exact_amount(total: Amount) -> str:
    return ("at least " if total.is_lower_bound else "") + format_exact_size(total.size_bytes or 0)


def _ram_headline(totals: dict[str, Amount]) -> str:
    total = totals[ram.RAM_TOTAL]
    whole = f"RAM: {_exact_amount(total)}" + ("" if total.is_lower_bound else " predicted")
    return ", ".join([whole, *other_totals(totals)])


def other_totals(totals: dict[str, Amount]) -> Iterator[str]:
    """Like `196 MiB while loading`, for each that differs from the whole RAM."""
    total = totals[ram.RAM_TOTAL]
    for part, when in ((ram.RAM_LOAD_PEAK, "while loading"), (ram.RAM_ONE_METHOD, "with one method at a time")):
        size = totals[part].size_bytes if part in totals else None
        if size and format_size(size) != format_size(total.size_bytes or 0):
            yield f"{format_size(size)} {when}"


def _part_cells(part: Amount, total: int, canvas: Canvas) -> list[str]:
    if not part.size_bytes:
        return ["unknown", part_label(part), "", ""]
    share = f"{canvas.bar(part.size_bytes, total, _BAR_CELLS)} {100 * part.size_bytes / total:3.0f}%"
    return [format_size(part.size_bytes), part_label(part), share, part.basis]


def flash_parts(parts: list[overview.FilePart]) -> dict[str, int]:
    """By name, largest first, without those of no bytes."""
    sizes = {part.part.replace("_", " "): part.size_bytes for part in parts}
    sizes[".ptd files"] = sum(part.external_bytes or 0 for part in parts)
    return {name: size for name, size in sorted(sizes.items(), key=lambda item: -item[1]) if size}


def _flash_line(session: Session, totals: dict[str, Amount]) -> str | None:
    parts = overview.file_parts(session)
    if not parts:
        return None
    sizes = flash_parts(parts)
    listed = ", ".join(f"{name} {format_size(sizes[name])}" for name in list(sizes)[:_FILE_PARTS])
    total = totals.get(ram.FLASH_TOTAL)
    amount = _exact_amount(total) if total else format_exact_size(sum(sizes.values()))
    return f"Flash: {amount}: {listed}" + (f"; {total.cause}" if total and total.cause else "")
