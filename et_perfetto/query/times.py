"""The summary's times: of each method, or of a profile's devices."""

from collections import defaultdict
from typing import NamedTuple

from . import pace, series
from .series import SeriesKey
from .session import Session
from .summary import (
    DeviceUsage,
    GpuTime,
    MethodTime,
    OperatorShare,
    OperatorTime,
    SlowBlock,
    SlowLine,
    SlowWork,
    UnmatchedEvent,
)

DETAILED_METHODS = 3
_SLOWEST = 3
_EVENTS = 4


class TimedMethod(NamedTuple):
    """A method that ran."""

    method: str
    # It keeps state, takes several shapes or belongs to a language model, so its first run is more than a warm-up.
    first_run_differs: bool
    has_phases: bool

    @property
    def first_run_may_be_prefill(self) -> bool:
        """Where runs have phases, a prefill is known for one."""
        return self.first_run_differs and not self.has_phases


def timed_methods(session: Session) -> dict[str, TimedMethod]:
    """Each method that ran, by name."""
    return {each.method: each for each in session.records(TimedMethod, "timed_methods")}


def of_methods(session: Session) -> tuple[MethodTime, ...]:
    """Each method that ran, or each of its phases, in the order of their first runs."""
    every, methods = series.read(session), {}
    for each in session.records(MethodTime, "run_times"):
        key = SeriesKey(each.method, each.phase)
        its_pace = pace.of_phase(key, every, session.value("time_unit")) if each.phase else None
        methods[key] = each._replace(unsteady=every[key].unsteady, pace=its_pace)
    for key, operators in _operators(session, first_run=False).items():
        ran = methods.get(key, MethodTime(key.method))
        methods[key] = ran._replace(operator_time=sum(each.time for each in operators), operators=tuple(operators))
    for method in slowest_first(tuple(methods.values()))[:DETAILED_METHODS]:
        methods[SeriesKey(method.method, method.phase)] = _with_detail(session, method)
    return tuple(methods.values())


def slowest_first(methods: tuple[MethodTime, ...]) -> list[MethodTime]:
    """Those whose operators were timed."""
    return sorted((each for each in methods if each.operators), key=lambda each: -(each.operator_time or 0))


def _operators(session: Session, *, first_run: bool) -> dict[SeriesKey, list[OperatorTime]]:
    by_series = defaultdict(list)
    for method, phase, operator, time, calls in session.table("operator_times", first_run=first_run).rows:
        by_series[SeriesKey(method, phase)].append(OperatorTime(operator, time, calls))
    return by_series


def _with_detail(session: Session, timed: MethodTime) -> MethodTime:
    key = SeriesKey(timed.method, timed.phase)
    whose = key._asdict()
    first_is_apart = timed.first_time is not None and timed.median_time is not None
    may_prefill = first_is_apart and timed_methods(session)[key.method].first_run_may_be_prefill
    blocks = session.records(SlowBlock, "slowest_blocks", **whose, count=_SLOWEST) if timed.is_language_model else ()
    return timed._replace(
        slowest=tuple(session.records(SlowWork, "slowest_work", **whose, count=_SLOWEST)),
        slowest_line=session.record(SlowLine, "slowest_line", **whose),
        backend_events=tuple(session.records(UnmatchedEvent, "unmatched_events", **whose, count=_EVENTS)),
        first_run_operators=tuple(_operators(session, first_run=True)[key]) if may_prefill else (),
        slowest_blocks=tuple(blocks),
        skipped_calls=session.value("skipped_work", **whose),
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
