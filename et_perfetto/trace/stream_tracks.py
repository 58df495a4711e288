"""Draws what a profile's devices did, stream by stream."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .. import progress
from ..model.capture import Activity, Method
from ..model.devices import DeviceWork
from . import packets
from .arguments import Arguments, Fields
from .nesting import NestingTracks
from .packets import PacketWriter


class LaunchFlows:
    """A flow from a launcher to each piece of its work. The ids follow `last_id`."""

    def __init__(self, activity: Activity, last_id: int) -> None:
        # By thread, and then by the row of the span that they leave.
        self.outgoing: list[dict[int, list[int]]] = [{} for _ in activity.threads]
        # By the position of the work that they enter.
        self.incoming: dict[int, int] = {}
        for position, (event, launcher) in enumerate(activity.device_work):
            # Where a device's clock lags, a flow would end before it began, which is an error on import.
            if launcher and launcher.start <= event.start:
                flow_id = self.incoming[position] = last_id + 1 + position
                self.outgoing[launcher.thread].setdefault(launcher.row, []).append(flow_id)


class _Stream(NamedTuple):
    device: str
    stream: str
    # Annotations and waits have a track of their own, below the work.
    is_beside: bool

    @property
    def name(self) -> str:
        return f"{self.device} stream {self.stream}" + (": markers" if self.is_beside else "")


def _natural_order(stream: _Stream) -> list[str]:
    """Stream 7 before stream 20."""
    return [part.zfill(20) for part in re.split(r"(\d+)", stream.name)]


def _streams(activity: Activity) -> Iterator[tuple[_Stream, list[int]]]:
    """Each stream with the positions of its events."""
    positions = defaultdict(list)
    for position, (event, _) in enumerate(activity.device_work):
        positions[event.device, event.stream, event.kind is None].append(position)
    for stream in sorted(map(_Stream._make, positions), key=_natural_order):
        yield stream, positions[stream]


def draw(
    writer: PacketWriter, arguments: Arguments, method: Method, activity: Activity, flows: LaunchFlows, group: int
) -> None:
    """Call it after the threads are drawn, so that a flow of no length begins before it ends."""
    for stream, positions in _streams(activity):
        tracks = NestingTracks(writer, stream.name, group)
        for position in progress.track("Writing kernels", positions):
            work = activity.device_work[position]
            event = work.event
            track = tracks.place(event.start, event.end)
            if stream.is_beside:
                writer.add(event.start, packets.begin(track, event.name))
                continue
            flows_in = [flows.incoming[position]] if position in flows.incoming else None
            fields = _fields(arguments, method, activity, work)
            writer.add(event.start, packets.begin(track, event.name, flows_in=flows_in, et_device_work=fields))
        tracks.finish()


def _fields(arguments: Arguments, method: Method, activity: Activity, work: DeviceWork) -> Fields:
    event, launcher = work
    fields: Fields = {"device": event.device, "stream": event.stream, "kind": event.kind}
    if (step := activity.step_of(launcher)) is not None:
        fields["operator_id"] = arguments.operator_id(method, step)
    elif launcher:
        fields.update(runtime_call=launcher.name, module=launcher.origin.module, source=launcher.origin.source)
    return fields
