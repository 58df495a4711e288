"""Why a backend did not take some work."""

from typing import NamedTuple


class Refusal(NamedTuple):
    """`reason` is a clause, like `XNNPACK takes no int64`, and `remedy` a sentence without its full stop."""

    reason: str | None
    remedy: str | None = None
