"""Draws the workspaces of a method's delegates like an arena. A call's layers share the width of its step."""

from collections import Counter, defaultdict
from typing import NamedTuple

from ..analysis.plan import occupancy
from ..model.capture import Tensor
from ..model.delegate_memory import DelegateMemory
from ..model.operators import short_name
from ..model.ram import DelegateCall
from ..units import format_size
from . import packets
from .arena_tracks import ArenaTracks
from .arguments import tensor_label
from .layout import address_rows


class _Layer(NamedTuple):
    """One layer of one call."""

    call: DelegateCall
    number: int
    start: int
    end: int


def draw(tracks: ArenaTracks, calls: list[DelegateCall]) -> None:
    """One set of tracks for each backend whose plan for its workspace is known."""
    by_backend = defaultdict(list)
    for call in calls:
        if call.memory.layers and call.memory.can_share_workspace:
            by_backend[call.backend].append(call)
    for backend, own in by_backend.items():
        _Workspace(tracks, f"{short_name(f'delegate:{backend}').upper()} workspace", own).draw()


def _tensors(memory: DelegateMemory, first_position: int) -> list[Tensor]:
    """Named after their layers. Their steps are positions among all the layers of the method."""
    taken: Counter[str] = Counter()
    tensors = []
    for each in memory.workspace_tensors:
        is_scratch = each.shape is None
        name = f"{memory.layers[each.first_layer].operator}_{each.first_layer}" + (".scratch" if is_scratch else "")
        taken[name] += 1
        tensors.append(
            Tensor(
                "scratch" if is_scratch else "intermediate",
                None,
                each.offset,
                each.size,
                first_position + each.first_layer,
                first_position + each.last_layer,
                name if taken[name] == 1 else f"{name}#{taken[name]}",
                each.shape,
                each.dtype,
            )
        )
    return tensors


class _Workspace:
    def __init__(self, tracks: ArenaTracks, label: str, calls: list[DelegateCall]) -> None:
        self.tracks, self.writer, self.label = tracks, tracks.writer, label
        self.size = max(call.memory.workspace.size or 0 for call in calls)
        self.layers: list[_Layer] = []
        self.tensors: list[Tensor] = []
        for call in calls:
            self.tensors += _tensors(call.memory, len(self.layers))
            times = tracks.layer_times(call.step, len(call.memory.layers))
            self.layers += [_Layer(call, number, start, end) for number, (start, end) in enumerate(times)]

    def draw(self) -> None:
        peak = self._live_bytes()
        if self.tensors:
            self._lifetimes(*peak)

    def _operator_id(self, layer: _Layer) -> int | None:
        return self.tracks.arguments.operator_id(self.tracks.method, layer.call.step)

    def _live_bytes(self) -> tuple[_Layer, int]:
        """Returns the peak's layer and size."""
        track = self.writer.byte_counter(f"{self.label}: live bytes", self.tracks.group)
        samples = occupancy.sweep(self.tensors, range(len(self.layers)))
        for layer, following, sample in zip(self.layers, [*self.layers[1:], None], samples, strict=True):
            operator = layer.call.memory.layers[layer.number].operator
            fields = {"operator_id": self._operator_id(layer), "layer": layer.number, "operator": operator}
            self.writer.add(layer.start, packets.counter(track, sample.live_bytes, et_workspace_sample=fields))
            if following is None or following.start > layer.end:
                self.writer.add(layer.end, packets.counter(track, 0))
        peak = max(samples, key=lambda sample: sample.live_bytes)
        return self.layers[peak.step], peak.live_bytes

    def _lifetimes(self, peak_layer: _Layer, peak_bytes: int) -> None:
        group = self.writer.track(f"{self.label}: tensors ({format_size(self.size)})", self.tracks.group)
        self.writer.mark(group, peak_layer.start, f"Peak: {peak_bytes:,} bytes", category="et_workspace_peak")
        for row in address_rows(self.tensors):
            track = self.writer.track(row.name, group)
            for tensor in row.tensors:
                first, last = self.layers[tensor.first_step], self.layers[tensor.last_step]
                fields = {
                    "operator_id": self._operator_id(first),
                    "name": tensor.name,
                    "kind": tensor.kind,
                    "offset": tensor.offset,
                    "size_bytes": tensor.size,
                    "shape": None if tensor.shape is None else str(list(tensor.shape)),
                    "dtype": tensor.dtype,
                    "first_layer": first.number,
                    "last_layer": last.number,
                }
                event = packets.begin(track, tensor_label(tensor), et_workspace_tensor=fields)
                self.writer.slice(track, first.start, last.end, event)
