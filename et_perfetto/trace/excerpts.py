"""Chooses the instructions, tensors and samples of a method that some parts of a trace call for."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..model.capture import Arena, Capture, Instruction, Method, Sample, Tensor
from ..model.trace_parts import ANY_TENSORS, WHOLE, TraceParts
from ..units import align


class Excerpt(NamedTuple):
    """Each in the method's own order. They are written exactly as in a whole trace."""

    instructions: list[Instruction]
    tensors: list[Tensor]
    # By mem_id.
    samples: dict[int, Sequence[Sample]]


def of_capture(capture: Capture, parts: TraceParts) -> dict[str, Excerpt]:
    """By method."""
    if not capture.prediction:
        parts = WHOLE
    if capture.timeline:
        parts |= TraceParts.INSTRUCTIONS
    steps_with_weights: dict[str, set[int]] = defaultdict(set)
    for weight in capture.weights if TraceParts.PATTERNS in parts else ():
        for use in weight.uses:
            steps_with_weights[use.method].add(use.step)
    return {method.name: _of_method(method, parts, steps_with_weights[method.name]) for method in capture.methods}


def _of_method(method: Method, parts: TraceParts, steps: set[int]) -> Excerpt:
    """What `parts` says, with the instructions at `steps`, and those that the chosen tensors and peaks refer to."""
    peaks = {arena.mem_id: arena.peak for arena in method.arenas if arena.samples}
    if TraceParts.GRAPH_BREAKS in parts and any(each.kind == "delegate" for each in method.instructions):
        parts |= TraceParts.INSTRUCTIONS | TraceParts.TENSORS
    if TraceParts.TENSORS in parts:
        tensors = method.tensors
    else:
        notable = set(_notable_tensors(method)) if parts & ANY_TENSORS else set()
        tensors = [each for each in method.tensors if each in notable]
    if TraceParts.INSTRUCTIONS in parts:
        instructions = method.instructions
    else:
        named = {*steps, *(each.producer for each in tensors), *(each.instruction for each in peaks.values())}
        named.update(
            each.step for pattern in method.patterns for each in (*pattern.instructions, pattern.largest) if each
        )
        instructions = [
            each for each in method.instructions if each.step in named or each.work or each.kind != "kernel"
        ]
    samples = {
        arena.mem_id: arena.samples if TraceParts.LIVE_BYTES in parts else [peaks[arena.mem_id]]
        for arena in method.arenas
        if arena.samples
    }
    return Excerpt(instructions, tensors, samples)


def _notable_tensors(method: Method) -> Iterator[Tensor]:
    yield from (each for each in method.tensors if each.kind != "intermediate" or each.mem_id is None)
    for pattern in method.patterns:
        yield from pattern.tensors
    for arena, tensors in method.arenas_with_tensors():
        yield from (each for conflict in arena.conflicts for each in (conflict.tensor, conflict.other) if each)
        if tensors:
            peak, aligned_step = arena.peak, _step_of_aligned_peak(arena, tensors)
            yield from (
                each
                for each in tensors
                if each.first_step <= peak.step <= each.last_step
                or each.first_step <= aligned_step <= each.last_step
                or 5 * each.size > peak.live_bytes
            )


def _step_of_aligned_peak(arena: Arena, tensors: list[Tensor]) -> int:
    """Where `et_aligned_peaks` finds its figure."""
    changes: Counter[int] = Counter()
    for each in tensors:
        size = align(each.size, arena.alignment or 1)
        last_step = each.last_step if each.branch_last_step is None else min(each.last_step, each.branch_last_step)
        changes[each.first_step] += size
        changes[last_step + 1] -= size
    steps = sorted(changes)
    _, step = max(zip(accumulate(changes[step] for step in steps), steps, strict=True))
    return step
