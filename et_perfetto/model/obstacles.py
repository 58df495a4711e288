"""What keeps a program from loading or running, though its plan is sound."""

from enum import Enum
from typing import NamedTuple

# Major and minor.
Release = tuple[int, int]


class ObstacleKind(Enum):
    """The value is the name of its row in `check`."""

    MISSING_KERNEL = "kernel"
    DTYPE = "dtype"
    DIM_ORDER = "dim order"
    NEWER_RUNTIME = "version"
    RELEASE_FAULT = "known fault"
    SHARED_STATE = "state"
    STATED_LENGTH = "length"


class Obstacle(NamedTuple):
    """Its phrases have no final stops."""

    kind: ObstacleKind
    problem: str
    effect: str
    # What the runtime logs. None where it goes wrong in silence.
    error: str | None
    remedy: str
    # The first instruction that meets it, and how many do. Whoever finds it in a call may leave these out.
    step: int | None = None
    calls: int = 1


def spelled(release: Release) -> str:
    """Like `1.6`."""
    return "{}.{}".format(*release)


def needs_release(what: str, since: Release, assumed: Release, effect: str, error: str | None) -> Obstacle:
    """For something in the program that the assumed runtime does not have yet."""
    problem = f"{what} needs ExecuTorch {spelled(since)}, and {spelled(assumed)} is assumed"
    remedy = f"Upgrade the app's runtime to {spelled(since)}, or export with {spelled(assumed)}"
    return Obstacle(ObstacleKind.NEWER_RUNTIME, problem, effect, error, remedy)


DOES_NOT_LOAD = "The method does not load"
