"""Says what each flame graph holds: a program's whole RAM, and each buffer at its peak."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from ..model.capture import Arena, Capture, Method, Sample, Tensor
from ..model.layers import Layer
from ..model.origin import NO_ORIGIN, Origin
from ..model.ram import Need, Prediction, RamPart
from ..sources import stacks
from .arguments import arena_label, short_tensor_name
from .heap_profiles import FlameGraph, StackBytes
from .nesting import module_label
from .ram_tracks import HeldArena, held_buffers, is_lower_bound
from .workspace_tracks import CallWorkspace, SharedWorkspace, layer_name

# These three are spelled as in the reports.
_UNKNOWN, _TOP_LEVEL, _INSERTED = "(unknown)", "(top level)", "(inserted by the backend)"
_UNUSED, _NO_LAYER = "(unused at the peak)", "(no layer)"
# Each is up to four rows in the UI.
_MOST_PEAKS = 50

_Frames = tuple[str, ...]
# Where the marker goes for a step, or for one layer of it.
_TimeOf = Callable[[Method, int, int | None], int]


class _Share(NamedTuple):
    """Some bytes, and what they are for."""

    # The frames below those of its module or its stack.
    names: _Frames
    size: int
    origin: Origin = NO_ORIGIN
    # A label that stands in place of the origin.
    heading: str | None = None

    def of_part(self, part: str) -> "_Share":
        return self._replace(names=(*self.names, part.replace("_", " ")))


class _DividedPeak(NamedTuple):
    title: str
    time: int
    shares: list[_Share]

    @property
    def size(self) -> int:
        return sum(each.size for each in self.shares)


def of_capture(
    capture: Capture, workspaces: Mapping[str, list[SharedWorkspace]], start: int, time_of: _TimeOf
) -> list[FlameGraph]:
    """The UI selects the earliest graph as it opens, so the RAM's is by `start`."""
    subjects = heapq.nlargest(_MOST_PEAKS, _peaks(capture, workspaces, time_of), key=attrgetter("size"))
    if capture.prediction:
        time = max(0, min([start, *(each.time - 1 for each in subjects)]))
        title = "RAM (at least)" if is_lower_bound(capture, capture.prediction) else "RAM"
        subjects.insert(0, _DividedPeak(title, time, list(_whole_ram(capture, capture.prediction, workspaces))))
    graphs = []
    for title, time, shares in subjects:
        shares = [each for each in shares if each.size]
        if shares:
            graphs.append(FlameGraph(f"{title} by module", time, _stacks(shares, _module_frames)))
        if any(each.origin.source for each in shares):
            graphs.append(FlameGraph(f"{title} by source", time + 1, _stacks(shares, _source_frames)))
    return graphs


def _stacks(shares: list[_Share], frames_of: Callable[[Origin], _Frames]) -> Iterator[StackBytes]:
    for each in shares:
        yield StackBytes(((each.heading,) if each.heading else frames_of(each.origin)) + each.names, each.size)


def _module_frames(origin: Origin) -> _Frames:
    if not origin.module:
        return (_UNKNOWN if origin.module is None else _TOP_LEVEL,)
    path = origin.module.split(".")
    return tuple(module_label(path[:depth]) for depth in range(1, len(path) + 1))


def _source_frames(origin: Origin) -> _Frames:
    return _user_frames(origin.stack or "", origin.source) if origin.source else (_UNKNOWN,)


@lru_cache(maxsize=4096)
def _user_frames(stack: str, source: str) -> _Frames:
    """The calls outside torch that lead to the line that the reports name."""
    frames = [each for each in stacks.frames_in(stack) if stacks.is_user_file(each.file)]
    while frames and f"{frames[-1].file}:{frames[-1].line}" != source:
        frames.pop()
    return tuple(f"{each.file}:{each.line} {each.function}".rstrip() for each in frames) or (source,)


def _peaks(
    capture: Capture, workspaces: Mapping[str, list[SharedWorkspace]], time_of: _TimeOf
) -> Iterator[_DividedPeak]:
    """The buffers of `et_buffers`."""
    has_several = sum(any(arena.samples for arena in method.arenas) for method in capture.methods) > 1
    is_shared = capture.prediction is None or capture.prediction.assumptions.shared_workspace
    for method in capture.methods:
        prefix = f"{method.name}: " if has_several else ""
        for arena, tensors in method.arenas_with_tensors():
            if arena.samples:
                peak = arena.peak
                shares = list(_at_peak(arena, peak, tensors, may_overlap=capture.activity is None))
                yield _DividedPeak(f"{prefix}{arena_label(arena)} peak", time_of(method, peak.step, None), shares)
        for workspace in workspaces.get(method.name, []):
            for step, call in _fullest_calls(workspace, is_shared=is_shared).items():
                title = "Workspace" if is_shared else f"Step {step} workspace"
                shares = list(_in_workspace(method, step, call))
                yield _DividedPeak(f"{prefix}{title} peak", time_of(method, step, call.peak_layer), shares)


def _at_peak(arena: Arena, peak: Sample, tensors: list[Tensor], *, may_overlap: bool) -> Iterator[_Share]:
    """As `et_peak_tensors` counts them: bytes that two tensors cover go to the lower."""
    step, unexplained = peak.step, peak.live_bytes
    live = [each for each in tensors if each.first_step <= step <= each.last_step]
    covered_to = 0
    for tensor in sorted(live, key=lambda each: each.offset or 0):
        size = tensor.size
        if may_overlap and tensor.offset is not None:
            start, end = tensor.byte_range
            size, covered_to = max(0, end - max(start, covered_to)), max(covered_to, end)
        unexplained -= size
        yield _Share((short_tensor_name(tensor),), size, tensor.origin)
    if not live and arena.categories:
        # A saved memory timeline has no tensors.
        for category, series in arena.categories.items():
            size = next(size for changed, size in reversed(series) if changed <= step)
            yield _Share((), max(0, size), heading=category.replace("_", " "))
    elif unexplained > 0:
        yield _Share((), unexplained, heading=_UNKNOWN)


def _fullest_calls(workspace: SharedWorkspace, *, is_shared: bool) -> dict[int, CallWorkspace]:
    """By step, one call for each buffer."""
    calls = workspace.calls
    if not is_shared:
        return calls
    step = max(calls, key=lambda step: (max(calls[step].live_bytes), calls[step].memory.workspace.size or 0))
    return {step: calls[step]}


def _in_workspace(method: Method, step: int, call: CallWorkspace) -> Iterator[_Share]:
    layers = method.instructions[step].layers
    peak = call.position + call.peak_layer
    for tensor in call.tensors:
        if tensor.first_step <= peak <= tensor.last_step:
            number = tensor.first_step - call.position
            yield _of_layer(layers[number], number, tensor.size)


def _of_layer(layer: Layer, number: int, size: int) -> _Share:
    return _Share((layer_name(layer, number),), size, layer.origin, _INSERTED if layer.inserted else None)


def _whole_ram(
    capture: Capture, prediction: Prediction, workspaces: Mapping[str, list[SharedWorkspace]]
) -> Iterator[_Share]:
    """Each ends in its part. A buffer is divided as at its peak."""
    methods = {method.name: method for method in capture.methods}
    by_layer = {
        RamPart.PACKED_WEIGHTS: list(_packed_weights(methods, prediction)),
        RamPart.DELEGATE_TABLES: list(_tables(methods, prediction)),
    }
    totals: Counter[RamPart] = Counter()
    for part, size, owner in held_buffers(capture, prediction):
        if isinstance(owner, HeldArena):
            arena, tensors = owner
            live = list(_at_peak(arena, arena.peak, tensors, may_overlap=True)) if arena.samples else []
            yield from _filling(part, size, live, _UNUSED)
        elif isinstance(owner, Tensor):
            yield _Share((short_tensor_name(owner),), size, owner.origin).of_part(part)
        elif owner.part in by_layer:
            totals[owner.part] += size
        elif live := list(_in_held_workspace(owner, methods, workspaces)):
            yield from _filling(part, size, live, _UNUSED)
        else:
            yield _Share((owner.name,), size, heading=_NO_LAYER).of_part(part)
    for ram_part, size in totals.items():
        yield from _filling(ram_part.value, size, by_layer[ram_part], _NO_LAYER)


def _filling(part: str, size: int, shares: list[_Share], rest_heading: str) -> Iterator[_Share]:
    """They add up to `size`, whatever the shares do: a damaged plan can have more live bytes than its arena."""
    for share in shares:
        counted = min(share.size, size)
        size -= counted
        yield share._replace(size=counted).of_part(part)
    yield _Share((), size, heading=rest_heading).of_part(part)


def _in_held_workspace(
    need: Need, methods: Mapping[str, Method], workspaces: Mapping[str, list[SharedWorkspace]]
) -> Iterator[_Share]:
    if need.part is not RamPart.DELEGATE_WORKSPACE or need.method is None:
        return
    for workspace in workspaces.get(need.method, []):
        if workspace.backend == need.name:
            for step, call in _fullest_calls(workspace, is_shared=need.shared_as is not None).items():
                yield from _in_workspace(methods[need.method], step, call)


def _packed_weights(methods: Mapping[str, Method], prediction: Prediction) -> Iterator[_Share]:
    """What the weight cache holds goes to the first layer that uses it. Mapped from a file, it is not in the RAM."""
    seen: set[str | None] = set()
    for method in prediction.methods:
        for call in method.delegate_calls:
            layers = methods[method.name].instructions[call.step].layers
            numbers = [number for number, layer in enumerate(layers) if layer.packed_bytes]
            for number, weights in zip(numbers, call.memory.packed_weights, strict=False):
                is_mapped = weights.entry_bytes and prediction.assumptions.packed_file
                if not is_mapped and (weights.cache_key is None or weights.cache_key not in seen):
                    yield _of_layer(layers[number], number, weights.size)
                seen.add(weights.cache_key)


def _tables(methods: Mapping[str, Method], prediction: Prediction) -> Iterator[_Share]:
    for method in prediction.methods:
        for call in method.delegate_calls:
            for number, layer in enumerate(methods[method.name].instructions[call.step].layers):
                yield _of_layer(layer, number, layer.table_bytes or 0)
