"""The records behind the summary's times and partitions. Each comes from a file in sql/queries."""

from typing import NamedTuple

from .session import Session


class RunTimes(NamedTuple):
    """A method's runs. The median leaves out the first."""

    method: str
    runs: int
    first_time: int | None
    median_time: int | None
    load_time: int | None
    unit: str


class TimedMethod(NamedTuple):
    """A method that ran."""

    method: str
    has_later_runs: bool
    # It keeps state, takes several shapes or belongs to a language model, so its first run is more than a warm-up.
    first_run_differs: bool


class OperatorTime(NamedTuple):
    """The instructions or layers of one operator. Its figures are per run, or a profile's totals."""

    method: str
    operator: str
    calls: int
    time: int
    # What all of its method's operators take.
    method_time: int
    unit: str


class SlowWork(NamedTuple):
    """One instruction or layer, with its time as in `OperatorTime`."""

    method: str
    step: int
    layer: int | None
    operator: str
    module: str | None
    source: str | None
    time: int
    unit: str


class SlowLine(NamedTuple):
    """All the instructions and layers of one source line, per run."""

    source: str
    time: int


class UnmatchedEvent(NamedTuple):
    """What a backend recorded under one name, per run, where that is no known layer."""

    method: str
    name: str
    amount: int
    unit: str


class Partitions(NamedTuple):
    """How a method that calls delegates is split."""

    method: str
    backends: str
    partitions: int
    layers: int
    kernels: int
    graph_breaks: int


def run_times(session: Session) -> list[RunTimes]:
    """Each method that ran, in the order of their first runs."""
    return session.records(RunTimes, "run_times")


def timed_methods(session: Session) -> list[TimedMethod]:
    """Each method that ran."""
    return session.records(TimedMethod, "timed_methods")


def operator_times(session: Session, *, first_run: bool = False) -> list[OperatorTime]:
    """Slowest first. `first_run` gives those of the first runs that the others leave out."""
    return session.records(OperatorTime, "operator_times", first_run=first_run)


def slowest(session: Session, method: str, count: int) -> list[SlowWork]:
    """Slowest first. If none of them is a layer, the slowest layer follows."""
    return session.records(SlowWork, "slowest_work", method=method, count=count)


def slowest_line(session: Session, method: str) -> SlowLine | None:
    """None without source lines."""
    return next(iter(session.records(SlowLine, "slowest_line", method=method)), None)


def unmatched_events(session: Session, method: str, count: int) -> list[UnmatchedEvent]:
    """The largest in each unit of time."""
    return session.records(UnmatchedEvent, "unmatched_events", method=method, count=count)


def partitions(session: Session) -> list[Partitions]:
    """In the order of the methods."""
    return session.records(Partitions, "partitions")
