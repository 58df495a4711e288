"""Refuses a threshold of `diff` that would pass for want of something to compare."""

from typing import NamedTuple

from ..errors import InputError
from .session import Session


class InputFacts(NamedTuple):
    """What kind of input a trace came from."""

    is_profile: bool
    has_program: bool
    has_plan: bool
    # Whether the release that wrote the trace had the verifier.
    is_verified: bool


class _Runs(NamedTuple):
    method: str
    longest_time: int | None
    has_finished_runs: bool
    first_unfinished_run: int | None


def input_facts(session: Session) -> InputFacts:
    """Of one side of a diff, or of the input of a check."""
    [facts] = session.records(InputFacts, "input_facts")
    return facts


def require_sizes(old: InputFacts, new: InputFacts, *, share_a_size: bool, share_a_peak: bool) -> None:
    """A size threshold needs two inputs of one kind. A program and its memory trace have their peaks in common."""
    if old.is_profile != new.is_profile or (old.has_program != new.has_program and not share_a_peak):
        side, facts = ("old", old) if old.is_profile or not (new.is_profile or new.has_program) else ("new", new)
        raise InputError(
            f"The size threshold has nothing to compare: only the {side} side is a "
            f"{'profile' if facts.is_profile else 'program'}. Pass two programs or two profiles."
        )
    if not share_a_size:
        raise InputError(
            "The size threshold has nothing to compare: the two sides have no arena, device or file in common. "
            "Pass each side's .pte, or two profiles of one device's memory. For times, give --time-threshold."
        )


def require_times(old_side: Session, new_side: Session) -> None:
    """A time threshold needs whole runs of the same methods, on a clock that moved."""
    old, new = ({each.method: each for each in side.records(_Runs, "run_coverage")} for side in (old_side, new_side))
    common = sorted(old.keys() & new.keys())
    if not common:
        raise InputError(
            f"No method ran on both sides: the old ran {', '.join(old)}, and the new {', '.join(new)}. "
            "A time threshold needs dumps of the same method, each with its program."
        )
    if (gone := sorted(old.keys() - new.keys())) and (added := sorted(new.keys() - old.keys())):
        raise InputError(
            f"The time threshold cannot compare every method: only the old side ran {', '.join(gone)}, and only the "
            f"new {', '.join(added)}. Choose one that both ran with --method."
        )
    for method in common:
        for side, timed in (("old", old[method]), ("new", new[method])):
            if not timed.longest_time:
                raise InputError(
                    f"The time threshold has nothing to compare: every run of {method} took no time on the {side} "
                    "side. Record it again with a clock that runs."
                )
        # Where no run on either side has an end, they were at least measured alike.
        unfinished = new[method].first_unfinished_run
        if unfinished is not None and (old[method].has_finished_runs or new[method].has_finished_runs):
            raise InputError(
                f"The time threshold cannot compare {method}: run {unfinished} has no end on the new side, so it "
                "would count as fast. Record it again, or leave it out with --runs."
            )
