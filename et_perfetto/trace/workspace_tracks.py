"""Draws the workspaces of a method's delegates like an arena, layer by layer."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from ..analysis.plan import occupancy
from ..model.capture import Method, Tensor
from ..model.delegate_memory import DelegateMemory
from ..model.layers import Layer
from ..model.operators import short_name
from ..model.ram import DelegateCall
from . import packets
from .arguments import Arguments, Fields, tensor_label
from .counters import MeasuredCounter
from .layout import address_rows
from .packets import PacketWriter
from .step_axis import Interval


class CallWorkspace(NamedTuple):
    """What one delegate call keeps in the workspace."""

    memory: DelegateMemory
    # Of its first layer, among all the layers of the method.
    position: int
    tensors: list[Tensor]
    # One for each layer.
    live_bytes: list[int]

    @property
    def peak_layer(self) -> int:
        """The first of its fullest layers."""
        return self.live_bytes.index(max(self.live_bytes))


class SharedWorkspace:
    """The buffer that one backend's calls share. Its tensors' steps are positions among all their layers."""

    def __init__(self, backend: str, calls: list[DelegateCall]) -> None:
        self.backend = backend
        self.label = f"{short_name(f'delegate:{backend}').upper()} workspace"
        self.size = max(call.memory.workspace.size or 0 for call in calls)
        # By step.
        self.calls: dict[int, CallWorkspace] = {}
        position = 0
        for call in calls:
            count = len(call.memory.layers)
            tensors = _tensors(call.memory, position)
            samples = occupancy.sweep(tensors, range(position, position + count))
            self.calls[call.step] = CallWorkspace(call.memory, position, tensors, [each.live_bytes for each in samples])
            position += count


def workspaces_of(calls: list[DelegateCall]) -> list[SharedWorkspace]:
    """One for each backend whose plan for its workspace is known."""
    by_backend = defaultdict(list)
    for call in calls:
        if call.memory.layers and call.memory.can_share_workspace:
            by_backend[call.backend].append(call)
    return [SharedWorkspace(backend, own) for backend, own in by_backend.items()]


def layer_name(layer: Layer, number: int) -> str:
    """Like `convolution_3`, which is unique within a call."""
    return f"{layer.operator}_{number}"


def _tensors(memory: DelegateMemory, first_position: int) -> list[Tensor]:
    """Named after their layers."""
    taken: Counter[str] = Counter()
    tensors = []
    for each in memory.workspace_tensors:
        is_scratch = each.shape is None
        name = layer_name(memory.layers[each.first_layer], each.first_layer) + (".scratch" if is_scratch else "")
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
                dynamic=each.dynamic,
            )
        )
    return tensors


class TimedCall(NamedTuple):
    """A delegate call, and where each of its layers is drawn. One begins where the last ended."""

    step: int
    layers: list[Interval]


class WorkspaceTracks:
    """One workspace's tracks. The counter is made at once and the rows later, so that counters can come first."""

    def __init__(
        self,
        writer: PacketWriter,
        arguments: Arguments,
        method: Method,
        workspace: SharedWorkspace,
        counter: int | MeasuredCounter,
    ) -> None:
        """`counter` is the plan's track. A measured one makes this a second drawing, which no report counts."""
        self.workspace = workspace
        self._writer, self._arguments, self._method = writer, arguments, method
        self._counter, self._measured = counter, isinstance(counter, MeasuredCounter)
        self._group: int | None = None
        self._track_of: dict[Tensor, int] = {}

    def declare_rows(self, prefix: str, parent: int, description: str) -> None:
        """Makes a group of rows in address order, unless the workspace holds nothing."""
        if tensors := [tensor for call in self.workspace.calls.values() for tensor in call.tensors]:
            # The UI cuts the middle out of a long name, so what tells a workspace's tracks apart comes last.
            self._group = self._writer.track(
                f"{prefix}{self.workspace.label}: tensors", parent, description=description
            )
            for row in address_rows(tensors):
                self._track_of.update(dict.fromkeys(row.tensors, self._writer.track(row.name, self._group)))

    def draw(self, calls: list[TimedCall]) -> None:
        """One pass through the method. The calls are in order of time."""
        for call, following in zip(calls, [*calls[1:], None], strict=True):
            self._live_bytes(call, ends_empty=following is None or following.layers[0].start > call.layers[-1].end)
            self._lifetimes(call)
        self._peak(calls)

    def _live_bytes(self, timed: TimedCall, *, ends_empty: bool) -> None:
        call, end = self.workspace.calls[timed.step], timed.layers[-1].end
        if isinstance(self._counter, MeasuredCounter):
            times = [*(each.start for each in timed.layers), end]
            self._counter.extend(np.array(times), np.array([*call.live_bytes, 0]))
            return
        operator_id = self._arguments.operator_id(self._method, timed.step)
        for number, (interval, live_bytes) in enumerate(zip(timed.layers, call.live_bytes, strict=True)):
            fields = {"operator_id": operator_id, "layer": number, "operator": call.memory.layers[number].operator}
            self._writer.add(interval.start, packets.counter(self._counter, live_bytes, et_workspace_sample=fields))
        if ends_empty:
            self._writer.add(end, packets.counter(self._counter, 0))

    def _lifetimes(self, timed: TimedCall) -> None:
        call, layers = self.workspace.calls[timed.step], self._method.instructions[timed.step].layers
        category = "et_run_workspace_tensor" if self._measured else "et_workspace_tensor"
        for tensor in sorted(call.tensors, key=lambda each: each.first_step):
            first, last = tensor.first_step - call.position, tensor.last_step - call.position
            origin = layers[first].origin
            fields = {
                "operator_id": self._arguments.operator_id(self._method, timed.step),
                "name": tensor.name,
                "kind": tensor.kind,
                "offset": tensor.offset,
                "size_bytes": tensor.size,
                "shape": None if tensor.shape is None else str(list(tensor.shape)),
                "dtype": tensor.dtype,
                "first_layer": first,
                "last_layer": last,
                "dynamic": tensor.dynamic,
                "module": origin.module,
                "source": origin.source,
            }
            track = self._track_of[tensor]
            argument: Fields = {category: fields}
            event = packets.begin(track, tensor_label(tensor), **argument)
            self._writer.slice(track, timed.layers[first].start, timed.layers[last].end, event)

    def _peak(self, calls: list[TimedCall]) -> None:
        if self._group is None:
            return
        peak = max(calls, key=lambda each: max(self.workspace.calls[each.step].live_bytes))
        call = self.workspace.calls[peak.step]
        layer = call.peak_layer
        name = f"Peak: {call.live_bytes[layer]:,} bytes at step {peak.step}, layer {layer}"
        category = "et_run_workspace_peak" if self._measured else "et_workspace_peak"
        self._writer.mark(self._group, peak.layers[layer].middle, name, category=category)
