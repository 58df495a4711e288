"""The budgets that are counts, where all others are sizes."""

from . import arguments
from .errors import InputError

BUDGET_KEYS = ("partitions", "graph_breaks")


def parse_count(key: str, given: object) -> int:
    """The budget for one of `BUDGET_KEYS`."""
    if (count := arguments.as_whole_number(given)) is None:
        raise InputError(f"{given!r} is not a count. Write it like {key}=2.")
    return count
