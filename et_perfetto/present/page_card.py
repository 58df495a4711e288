"""The cards that open the page."""

from collections.abc import Callable
from typing import NamedTuple

from ..query.status import CheckRow

_LISTED = 4


class Part(NamedTuple):
    """A row of a card."""

    name: str
    amount: str
    # Of the card's whole. None where the amount is unknown.
    share: float | None
    basis: str = ""


class Card(NamedTuple):
    """A whole, and what it is made of."""

    # Its element's id.
    key: str
    name: str
    figure: str
    # What follows the figure in small print.
    caption: str
    parts: list[Part]
    notes: list[str]
    # The row of `check` that holds the whole against a budget.
    verdict: CheckRow | None = None
    # The bytes of `figure`. The budget may hold more, such as what loading takes.
    size_bytes: int | None = None


def largest_parts(amounts: list[tuple[str, int]], whole: int, spell: Callable[[int], str]) -> list[Part]:
    """The first few of the named `amounts`, and then the others as one."""
    listed = amounts[:_LISTED]
    if rest := amounts[_LISTED:]:
        listed.append((f"({len(rest):,} more)", sum(amount for _, amount in rest)))
    return [Part(name, spell(amount), amount / (whole or 1)) for name, amount in listed]
