"""The summary's times: of each method, or of a profile's devices."""

from collections import defaultdict
from typing import NamedTuple

from .session import Session
from .summary import DeviceUsage, GpuTime, MethodTime, OperatorShare, OperatorTime, SlowLine, SlowWork, UnmatchedEvent

DETAILED_METHODS = 3
_SLOWEST = 3
_EVENTS = 4


class TimedMethod(NamedTuple):
    """A method that ran."""

    method: str
    has_later_runs: bool
    # It keeps state, takes several shapes or belongs to a language model, so its first run is more than a warm-up.
    first_run_differs: bool


def timed_methods(session: Session) -> dict[str, TimedMethod]:
    """Each method that ran, by name."""
    return {each.method: each for each in session.records(TimedMethod, "timed_methods")}


def of_methods(session: Session) -> tuple[MethodTime, ...]:
    """Each method that ran, in the order of their first runs."""
    methods = {each.method: each for each in session.records(MethodTime, "run_times")}
    for name, operators in _operators(session, first_run=False).items():
        ran = methods.get(name, MethodTime(name))
        methods[name] = ran._replace(operator_time=sum(each.time for each in operators), operators=tuple(operators))
    for method in slowest_first(tuple(methods.values()))[:DETAILED_METHODS]:
        methods[method.method] = _with_detail(session, method)
    return tuple(methods.values())


def slowest_first(methods: tuple[MethodTime, ...]) -> list[MethodTime]:
    """Those whose operators were timed."""
    return sorted((each for each in methods if each.operators), key=lambda each: -(each.operator_time or 0))


def _operators(session: Session, *, first_run: bool) -> dict[str, list[OperatorTime]]:
    by_method = defaultdict(list)
    for method, operator, time, calls in session.table("operator_times", first_run=first_run).rows:
        by_method[method].append(OperatorTime(operator, time, calls))
    return by_method


def _with_detail(session: Session, timed: MethodTime) -> MethodTime:
    name = timed.method
    first_is_apart = timed.first_time is not None and timed.median_time is not None
    may_prefill = first_is_apart and timed_methods(session)[name].first_run_differs
    return timed._replace(
        slowest=tuple(session.records(SlowWork, "slowest_work", method=name, count=_SLOWEST)),
        slowest_line=session.record(SlowLine, "slowest_line", method=name),
        backend_events=tuple(session.records(UnmatchedEvent, "unmatched_events", method=name, count=_EVENTS)),
        first_run_operators=tuple(_operators(session, first_run=True)[name]) if may_prefill else (),
    )


def of_gpu(session: Session) -> GpuTime | None:
    """None unless a device did some work."""
    devices = session.records(DeviceUsage, "devices")
    if not devices:
        return None
    return GpuTime(
        devices=tuple(devices),
        on_device=tuple(session.records(OperatorShare, "device_times")),
        slowest_line=session.record(SlowLine, "slowest_device_line"),
        on_cpu=tuple(session.records(OperatorShare, "cpu_only_times")),
    )
