"""The records behind what is shown of the predicted RAM. Each comes from a file in sql/queries."""

from typing import NamedTuple

from . import reporting
from .session import Session

RAM_TOTAL, RAM_LOAD_PEAK, RAM_ONE_METHOD, FLASH_TOTAL = "ram_total", "ram_load_peak", "ram_one_method", "flash_total"


class Amount(NamedTuple):
    """A total, or one part of the RAM. A size of None is unknown."""

    part: str
    size_bytes: int | None
    basis: str
    is_lower_bound: bool
    cause: str | None


class Workspace(NamedTuple):
    """A delegate call's workspace."""

    instruction_id: int
    method: str
    step: int
    backend: str
    workspace_bytes: int
    peak_live_bytes: int
    peak_layer: int
    peak_operator: str
    peak_module: str | None
    peak_source: str | None
    # How many calls have one.
    calls: int


class Context(NamedTuple):
    """A row of the context report."""

    context_length: int
    state_bytes_per_token: int
    bytes_per_token: int
    # None without a budget.
    estimated_longest_context: int | None


class Constant(NamedTuple):
    """What a constant method returns, as JSON."""

    method: str
    value: str


class RunnerFigure(NamedTuple):
    """A row of the runner_log report."""

    name: str
    predicted_bytes: int | None
    measured_bytes: int | None


def assumptions(session: Session) -> str | None:
    """The target and the assumptions in one line. None if the trace has no prediction."""
    return next(iter(session.values("assumptions")), None)


def totals(session: Session) -> dict[str, Amount]:
    """By part. Empty without a program."""
    return {each.part: each for each in session.records(Amount, "ram_totals")}


def parts(session: Session) -> list[Amount]:
    """Largest first, then the unknown ones."""
    return session.records(Amount, "ram_parts")


def largest_workspace(session: Session) -> Workspace | None:
    """The one that sets the size of a shared workspace."""
    return next(iter(session.records(Workspace, "largest_workspace")), None)


def workspace_curve(session: Session, workspace: Workspace, most_points: int) -> list[int]:
    """The most live bytes in each of equal spans of layers, so that no peak is lost."""
    return session.values("workspace_curve", instruction_id=workspace.instruction_id, points=most_points)


def context(session: Session, budget: int | None = None) -> Context | None:
    """None unless the program is a language model that states its context."""
    return next(iter(reporting.run(session, "context", {"ram": budget}).records(Context)), None)


def constants(session: Session) -> list[Constant]:
    """In the order of the file."""
    return reporting.run(session, "constant_methods").records(Constant)


def measured(session: Session) -> list[RunnerFigure]:
    """The lines of a runner's log. Empty without one."""
    return [
        each for each in reporting.run(session, "runner_log").records(RunnerFigure) if each.measured_bytes is not None
    ]
