"""Finds what launched each piece of a device's work.

A kernel has two links. Its external id is that of the innermost operator that was running, which is what
PyTorch's own tables go by. Its correlation id is that of the runtime call, such as `cudaLaunchKernel`;
all the kernels of a CUDA graph share one.
"""

from bisect import bisect_right
from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple, TypeVar

from ...model.capture import Activity, Method
from ...model.devices import DeviceEvent, DeviceWork, Launcher
from ...model.profile import NO_LINK

_TWO_CLOCKS = (
    "An operator's time is the CPU's, spent launching work or waiting for it. What that work took on the GPU is "
    "its device time."
)
_NOT_RECORDED = (
    "The profile has memory on a device, but none of that device's work, so its times are only the CPU's. "
    "Record with the device among the activities, such as ProfilerActivity.CUDA."
)
_start = attrgetter("start")


class _LaunchingCall(NamedTuple):
    start: int
    end: int
    # The top-level operator that it is, or is inside.
    launcher: Launcher


class _RuntimeCall(NamedTuple):
    start: int
    launcher: Launcher
    in_operator: bool


_Span = TypeVar("_Span", _LaunchingCall, _RuntimeCall)


class Launches:
    """Is told of the spans that have links, and keeps those that some device work refers to."""

    def __init__(self, events: list[DeviceEvent]) -> None:
        self._events = events
        self._external_ids = {event.external_id for event in events if event.kind} - {NO_LINK}
        self._correlations = {event.correlation for event in events if event.kind} - {NO_LINK}
        # Lists, since ids repeat in a trace that was joined from several.
        self._operators: dict[int, list[_LaunchingCall]] = defaultdict(list)
        self._calls: dict[int, list[_RuntimeCall]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._external_ids or self._correlations)

    def add_operator(self, external_id: int, start: int, end: int, top_level: Launcher) -> None:
        if external_id in self._external_ids:
            self._operators[external_id].append(_LaunchingCall(start, end, top_level))

    def add_call(self, correlation: int, start: int, launcher: Launcher, *, in_operator: bool) -> None:
        if correlation in self._correlations:
            self._calls[correlation].append(_RuntimeCall(start, launcher, in_operator))

    def work(self) -> list[DeviceWork]:
        """Every device event, in order of start and then outermost first."""
        for operators in self._operators.values():
            operators.sort(key=_start)
        for calls in self._calls.values():
            calls.sort(key=_start)
        in_order = sorted(self._events, key=lambda event: (event.start, -event.end))
        return [DeviceWork(event, self._launcher(event) if event.kind else None) for event in in_order]

    def _launcher(self, event: DeviceEvent) -> Launcher | None:
        operator = _last_before(self._operators.get(event.external_id), event.start)
        call = _last_before(self._calls.get(event.correlation), event.start)
        if operator and (event.external_id != event.correlation or _is_plausible(operator, call, event)):
            return operator.launcher
        return call.launcher if call else None


def _last_before(spans: list[_Span] | None, time: int) -> _Span | None:
    """Or else the first, since a device's clock can run a little behind the host's."""
    return spans[max(0, bisect_right(spans, time, key=_start) - 1)] if spans else None


def _is_plausible(operator: _LaunchingCall, call: _RuntimeCall | None, event: DeviceEvent) -> bool:
    """Some releases wrote the correlation id in place of the external id, where it names any operator or none."""
    if call:
        return not call.in_operator and operator.start <= call.start < operator.end
    return operator.start <= event.start


def notes(activity: Activity, method: Method) -> list[str]:
    """What a reader of times must know, if a device was in use."""
    work = [each for each in activity.device_work if each.event.kind]
    if not work:
        uses_device = any(arena.device != "cpu" for arena in method.arenas)
        return [_NOT_RECORDED] if uses_device and method.instructions else []
    found = [_TWO_CLOCKS]
    if outside := sum(activity.step_of(each.launcher) is None for each in work):
        found.append(
            f"No recorded operator launched {outside:,} of the {len(work):,} kernels and copies, as with a CUDA graph "
            "or a custom kernel. They are missing from op_time and slowest, and the device_time report has them."
        )
    return found
