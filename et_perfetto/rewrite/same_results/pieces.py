"""Which boxes of its operands an operator needs for a box of its result, and whether it may be narrowed so."""

from math import prod

from ...model import splits
from ...model.splits import Along
from ...verify.equivalence.difference import DifferenceError
from . import boxes
from .boxes import Bounds, Box
from .geometry import Axis, Geometry, Slide
from .terms import Computation


def operand_boxes(new: Computation, old: Computation, box: Box) -> list[Box]:
    """The boxes of the old operands that the new ones must be, if the new result is `box` of the old one.

    The two have equal signatures, and both have a geometry.
    """
    assert new.geometry and old.geometry
    result = old.results[0].bounds
    needed = [list(boxes.whole(each.bounds.sizes)) for each in old.operands]
    narrowed: set[Along] = set()
    for dim, (axis, old_axis) in enumerate(zip(new.geometry.axes, old.geometry.axes, strict=True)):
        is_whole = box[dim] == (0, result.sizes[dim])
        if new.geometry.has_size_list and not axis.is_fixed and (old_axis.is_fixed or not is_whole):
            raise DifferenceError(f"{new.where} leaves open a size that has to be fixed")
        if is_whole and not _window_differs(new, old, axis, old_axis):
            continue
        if old_axis.along is None:
            raise DifferenceError(f"{new.where} is narrowed in dimension {dim}, along which it cannot be split")
        sources = [(old.operands[each].bounds, source) for each, source in old_axis.sources]
        if dim in result.varying or any(source in bounds.varying for bounds, source in sources):
            raise DifferenceError(f"{new.where} is narrowed in dimension {dim}, whose size may vary")
        narrowed.add(old_axis.along)
        for each, source in old_axis.sources:
            needed[each][source] = box[dim]
            if axis.slide and old_axis.slide:
                sizes = (computation.operands[each].bounds.sizes[source] for computation in (new, old))
                needed[each][source] = under_windows(new.where, box[dim], axis.slide, old_axis.slide, *sizes)
    if narrowed and old.geometry.is_reshape:
        needed[0] = list(before_reshape(new.where, result, box, old.operands[0].bounds))
    for along in narrowed:
        _require_listed(new, old, along)
    return list(map(tuple, needed))


def _window_differs(new: Computation, old: Computation, axis: Axis, old_axis: Axis) -> bool:
    """All of a result can come from fewer rows, where a stride left the last ones unread."""
    if not old_axis.slide:
        return False
    [(each, source)] = old_axis.sources
    size, old_size = (computation.operands[each].bounds.sizes[source] for computation in (new, old))
    return axis.slide != old_axis.slide or size != old_size


def under_windows(
    where: str, taken: tuple[int, int], slide: Slide, old_slide: Slide, size: int, old_size: int
) -> tuple[int, int]:
    """Where the new operand, of `size`, lies in the old one, so that each window covers what it did."""
    first, count = taken
    start = first * slide.stride - old_slide.before + slide.before
    beyond = (count - 1) * slide.stride + slide.reach - slide.before - size
    if (slide.before and start > 0) or (beyond > 0 and start + size < old_size):
        raise DifferenceError(f"{where} pads where the original has pixels")
    if start < 0 or start + size > old_size or not beyond <= slide.after <= old_slide.after:
        raise DifferenceError(f"{where} does not pad where the original does")
    return start, size


def before_reshape(where: str, result: Bounds, box: Box, source: Bounds) -> Box:
    """The same elements of the source, at every size."""
    found = None
    if not result.varying or not source.varying:
        # Neither can then be smaller than the other.
        found = boxes.reshaped(result.sizes, box, source.sizes)
    else:
        # Only the fixed dimensions at both ends are known. If the box is the same for one length of what lies between
        # them, at which every boundary of either shape can fall, it is the same for all.
        (low, high), (source_low, source_high) = _varying_span(result), _varying_span(source)
        ends = (*result.sizes[:low], *result.sizes[high:])
        source_ends = (*source.sizes[:source_low], *source.sizes[source_high:])
        middle, source_middle = 2 * prod(source_ends), 2 * prod(ends)
        mapped = boxes.reshaped(
            (*ends[:low], middle, *ends[low:]),
            (*box[:low], (0, middle), *box[high:]),
            (*source_ends[:source_low], source_middle, *source_ends[source_low:]),
        )
        if mapped and mapped[source_low] == (0, source_middle) and box[low:high] == boxes.whole(result.sizes[low:high]):
            found = (
                *mapped[:source_low],
                *boxes.whole(source.sizes[source_low:source_high]),
                *mapped[source_low + 1 :],
            )
    if found is None:
        raise DifferenceError(f"{where} reshapes a piece that is not known to be a box on both sides")
    return found


def _varying_span(bounds: Bounds) -> tuple[int, int]:
    return min(bounds.varying), max(bounds.varying) + 1


def _require_listed(new: Computation, old: Computation, along: Along) -> None:
    operator = old.site.blob.facts.names[old.site.position] if old.site else old.operator
    least = splits.least_piece(operator, along, old.dtypes, alpha=old.alpha)
    if old.site and old.site.position in old.site.blob.facts.indivisible:
        raise DifferenceError(f"{new.where} is split, although XNNPACK's kernel for it then gives other bits")
    if least is None:
        dtypes = ", ".join(sorted(set(old.dtypes)))
        raise DifferenceError(f"{new.where} is split by {along.value}, which is not known to keep its bits in {dtypes}")
    assert new.geometry
    if along in (Along.ROWS, Along.PIXELS) and (count := _fewest(new.geometry)) < least:
        raise DifferenceError(f"{new.where} has a piece of {count} {along.value}, and keeps its bits only from {least}")


def _fewest(found: Geometry) -> int:
    return prod(found.axes[dim].size for dim in found.counted if found.axes[dim].is_fixed)
