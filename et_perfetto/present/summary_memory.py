"""The lines of the summary that say whether a model will fit: the RAM, the flash, and each buffer."""

from collections.abc import Iterator

from ..query.summary import BufferUsage, PeakDetail, RamAmount, RunnerFigure, Summary
from ..text import in_brackets, short_source
from ..units import count_of, format_exact_size, format_size
from . import phrases
from .canvas import Canvas, shortened
from .phrases import at_least

_RAM_BAR_CELLS = 24
_FLASH_PARTS = 3
_LISTED_BUFFERS = 12
_LISTED_PLACES = 4
_CONSTANTS = 12


def lines(summary: Summary, canvas: Canvas) -> Iterator[str]:
    """The totals, the buffers with the largest first, and what a firmware or a language model adds."""
    yield from _ram(summary, canvas)
    yield from _flash(summary, canvas)
    for buffer in summary.buffers:
        if buffer.detail:
            yield from _buffer(buffer, buffer.detail, canvas)
    yield from _other_buffers(summary, canvas)
    yield from ("", *_firmware(summary, canvas), "")
    yield from _language_model(summary, canvas)


def _ram(summary: Summary, canvas: Canvas) -> Iterator[str]:
    ram = summary.ram
    if ram.total_bytes is None:
        return
    size = format_exact_size(ram.total_bytes)
    whole = f"RAM: at least {size}" if ram.is_lower_bound else f"RAM: {size} predicted"
    yield from canvas.heading(", ".join([whole, *phrases.other_totals(ram)]))
    rows = [_part_cells(part, ram.total_bytes, canvas) for part in ram.parts]
    yield from canvas.columns(("Size", "Part", "Share", "Basis"), rows, "  ")
    for note in phrases.ram_notes(summary):
        yield from canvas.wrap(note, "  ")


def _part_cells(part: RamAmount, total: int, canvas: Canvas) -> list[str]:
    if part.size_bytes is None:
        return ["unknown", phrases.part_label(part), "", ""]
    share = canvas.share(part.size_bytes, total, _RAM_BAR_CELLS)
    return [format_size(part.size_bytes), phrases.part_label(part), share, part.basis]


def _flash(summary: Summary, canvas: Canvas) -> Iterator[str]:
    flash = summary.flash
    if flash.total_bytes is None:
        return
    size = at_least(flash.is_lower_bound) + format_exact_size(flash.total_bytes)
    largest = flash.parts[:_FLASH_PARTS]
    parts = ", ".join(f"{phrases.part_label(part)} {format_size(part.size_bytes)}" for part in largest)
    yield from canvas.heading(f"Flash: {size}: {parts}" + (f"; {flash.cause}" if flash.cause else ""))
    yield ""


def _size(buffer: BufferUsage) -> str | None:
    """Like `592 B planned`. A device has none."""
    if buffer.size_bytes is None:
        return None
    size = format_exact_size(buffer.size_bytes)
    if buffer.buffer != "workspace":
        return f"{size} planned"
    shared = f", the fullest of {buffer.calls:,} calls that share it" if buffer.calls and buffer.calls > 1 else ""
    return f"{at_least(buffer.basis == 'at least')}{size} of workspace{shared}"


def _peak(buffer: BufferUsage) -> str:
    return at_least(buffer.peak_is_lower_bound) + format_exact_size(buffer.peak_live_bytes or 0)


def _peak_place(buffer: BufferUsage) -> str:
    """Like `step 7, aten::cat.out (decoder, unet.py:31)`, with as much as is known."""
    moment = f"step {buffer.peak_step:,}" if buffer.peak_layer is None else f"layer {buffer.peak_layer:,}"
    operator = f", {buffer.peak_operator}" if buffer.peak_operator else ""
    return moment + operator + in_brackets(buffer.peak_module, buffer.peak_source)


def _buffer(buffer: BufferUsage, detail: PeakDetail, canvas: Canvas) -> Iterator[str]:
    is_device, peak = buffer.buffer == "device", buffer.peak_live_bytes or 0
    # Only a device has the longest label.
    label_width = len("reserved" if is_device else "peak ")
    cells = min(60, canvas.width - label_width - 10)

    def lead(label: str) -> str:
        return f"  {label:<{label_width}}  "

    yield from canvas.heading(": ".join(filter(None, (buffer.title, _size(buffer)))))
    yield from canvas.wrap(f"{_peak(buffer)} {'live ' if is_device else ''}at {_peak_place(buffer)}", lead("peak"))
    if buffer.reserved_bytes:
        reserved = format_exact_size(buffer.reserved_bytes)
        yield from canvas.wrap(f"{reserved} at most, with the allocator's cache", lead("reserved"))
    if buffer.size_bytes:
        used = f"{canvas.bar(peak, buffer.size_bytes, cells)} {100 * peak // buffer.size_bytes}%"
        yield from canvas.verbatim(used, lead("used"))
    yield from canvas.verbatim(canvas.curve(detail.curve, cells), lead("live"))
    yield from canvas.columns(("Size", "Tensor", "Source", "Type", "Module"), _tensor_rows(detail, peak), "    ")
    yield from _by_category(detail, peak, canvas)
    yield from _by_place(detail, peak, canvas)
    yield ""


def _tensor_rows(detail: PeakDetail, peak: int) -> list[list[str]]:
    rows = [
        [
            format_size(tensor.counted_bytes),
            shortened(tensor.name),
            short_source(tensor.source),
            (tensor.dtype or "") + (tensor.shape or ""),
            tensor.module or "",
        ]
        for tensor in detail.largest
    ]
    if unlisted := (detail.tensors or 0) - len(detail.largest):
        rest = peak - sum(tensor.counted_bytes for tensor in detail.largest)
        rows.append([format_size(rest), f"({unlisted:,} more)", "", "", ""])
    return rows


def _by_category(detail: PeakDetail, peak: int, canvas: Canvas) -> Iterator[str]:
    if detail.categories:
        yield from canvas.wrap("By category", "  ")
        rows = [
            [format_size(size), name.replace("_", " "), canvas.share(size, peak)] for name, size in detail.categories
        ]
        yield from canvas.columns(("Size", "Category", "Share"), rows, "    ")


def _by_place(detail: PeakDetail, peak: int, canvas: Canvas) -> Iterator[str]:
    if not detail.places:
        return
    has_lines = any(each.is_source for each in detail.places)
    yield from canvas.wrap("By source line" if has_lines else "By origin, with no source lines", "  ")
    rows = [
        [
            format_size(each.size_bytes),
            shortened(short_source(each.place) if each.is_source else each.place),
            canvas.share(each.size_bytes, peak),
            count_of(each.tensors, "allocation"),
            each.operator or "",
        ]
        for each in detail.places[:_LISTED_PLACES]
    ]
    if rest := detail.places[_LISTED_PLACES:]:
        rows.append([format_size(sum(each.size_bytes for each in rest)), f"({len(rest):,} more)", "", "", ""])
    yield from canvas.columns(("Size", "Place", "Share", "Count", "Operator"), rows, "    ")


def _other_buffers(summary: Summary, canvas: Canvas) -> Iterator[str]:
    """A workspace whose contents are unknown gets no line, since the RAM has said so."""
    others = [each for each in summary.buffers if not each.detail and each.peak_live_bytes is not None]
    for buffer in others[:_LISTED_BUFFERS]:
        yield from canvas.wrap(f"{buffer.title}: " + ", ".join(filter(None, (_size(buffer), f"peak {_peak(buffer)}"))))
    if unlisted := len(others[_LISTED_BUFFERS:]):
        yield from canvas.wrap(f"({unlisted:,} more in the peak_usage and workspaces reports)")
    if summary.constant_methods:
        yield from canvas.wrap(f"{count_of(summary.constant_methods, 'constant method')}, with no arena")


def _firmware(summary: Summary, canvas: Canvas) -> Iterator[str]:
    for sentence in phrases.accelerators(summary):
        yield from canvas.wrap(sentence)
    if summary.firmware.pools:
        yield from canvas.heading("Pools of the firmware")
    for definition in summary.firmware.pools:
        yield from canvas.verbatim(definition, "  ")
    if summary.firmware.log:
        yield from canvas.heading("Its log, beside the prediction")
        rows = [[f"{line.measured_bytes:,} B", line.name, _agreement(line)] for line in summary.firmware.log]
        yield from canvas.columns(("Measured", "Name", "Prediction"), rows, "  ")


def _agreement(line: RunnerFigure) -> str:
    if line.predicted_bytes is None:
        return "not predicted"
    return "as predicted" if line.predicted_bytes == line.measured_bytes else f"predicted {line.predicted_bytes:,} B"


def _language_model(summary: Summary, canvas: Canvas) -> Iterator[str]:
    if constants := summary.constants:
        listed = [f"{each.method}={each.value}" for each in constants[:_CONSTANTS]]
        more = f", and {len(constants) - _CONSTANTS:,} more" if len(constants) > _CONSTANTS else ""
        yield from canvas.wrap(f"It states {', '.join(listed)}{more}")
    if context := summary.context:
        state, whole = format_exact_size(context.state_bytes_per_token), format_size(context.bytes_per_token)
        yield from canvas.wrap(
            f"Context: {context.context_length:,} tokens, with {state} of state each. As an estimate, each further "
            f"token takes {whole} of RAM. `check --budget ram=SIZE` gives the longest context that fits."
        )
