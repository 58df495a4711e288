"""Reads the thresholds of `diff`, and holds one figure's growth against one."""

from collections.abc import Callable
from typing import NamedTuple

from ..errors import InputError
from ..quantities import parse_percent, parse_size
from .readings import Reading
from .status import FAIL, OK, UNKNOWN, Status

# Given the old figure and the growth, whether that is too much.
Limit = Callable[[float, float], bool]


class Thresholds(NamedTuple):
    """What makes a diff a gate."""

    size: Limit | None
    time: Limit | None
    allow_unknown: bool


def parse(size: str | int | None, time: str | None, allow_unknown: bool) -> Thresholds:
    """Each is like `5%`, and the first may be like `4KiB`."""
    return Thresholds(_parse_limit(size, sizes=True), _parse_limit(time, sizes=False), allow_unknown)


def _parse_limit(text: str | int | None, *, sizes: bool) -> Limit | None:
    if text is None:
        return None
    if (fraction := parse_percent(str(text))) is not None:
        return lambda old, growth: growth > old * fraction
    if not sizes:
        raise InputError(f"{text!r} is not a time threshold. Write it like 10%.")
    most = parse_size(text)
    return lambda old, growth: growth > most


class Judgement(NamedTuple):
    """How a figure stands against its threshold."""

    status: Status
    # A sentence, for figures that cannot simply be subtracted.
    reason: str


def judge(old: Reading, new: Reading, too_much: Limit) -> Judgement:
    """It fails if the least possible growth is too much, and is ok if the greatest is not."""
    if old.most is not None and too_much(old.most, new.least - old.most):
        return Judgement(FAIL, f"It grew by at least {new.least - old.most:,}, past the threshold.")
    if new.most is not None and not too_much(old.least, new.most - old.least):
        return Judgement(OK, "It is within the threshold in any case.")
    # Two lower bounds that lack the same thing count the same parts, so growth of those parts is real.
    lack_the_same = old.most is None and new.most is None and old.cause == new.cause
    if lack_the_same and too_much(old.least, new.least - old.least):
        return Judgement(FAIL, f"The known part grew by {new.least - old.least:,}, past the threshold.")
    return Judgement(UNKNOWN, "Cannot tell whether it grew past the threshold.")
