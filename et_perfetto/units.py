"""Sizes and durations as people read them."""

from functools import lru_cache

TIME_UNITS = ("ns", "us", "ms", "s", "cycles", "ticks")
# The budgets that are counts, where most are sizes.
COUNTED_BUDGETS = ("partitions", "graph_breaks")
# The budgets of a median run, each with the one phase that it holds, if any.
TIME_BUDGETS = {"time": None, "prefill_time": "prefill", "decode_time": "decode"}


# A trace labels every tensor, and a model has few distinct sizes.
@lru_cache(maxsize=4096)
def format_size(size: int) -> str:
    """In binary units, to about three digits: `1.50 KiB`."""
    amount = float(abs(size))
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if amount < 1024 or unit == "TiB":
            break
        amount /= 1024
    digits = 0 if unit == "B" or amount >= 100 else 1 if amount >= 10 else 2
    return f"{'-' if size < 0 else ''}{amount:.{digits}f} {unit}"


def format_exact_size(size: int) -> str:
    """Every byte, and from 1 KiB up the rounded size too: `1,536 B (1.50 KiB)`."""
    return f"{size:,} B" + (f" ({format_size(size)})" if abs(size) >= 1024 else "")


def format_duration(duration: float, unit: str) -> str:
    """Nanoseconds are scaled to the largest unit that fits; any other unit stays."""
    if unit == "ns":
        for name, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
            if abs(duration) >= scale:
                return f"{duration / scale:.2f} {name}"
    return f"{duration:,.0f} {unit}"


def count_of(count: int, noun: str) -> str:
    """`1 run`, `1,000 runs`. For nouns whose plural only adds an s."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def divide_up(number: int, divisor: int) -> int:
    """The quotient, rounded up."""
    return -(-number // divisor)


def doubled_capacity(count: int) -> int:
    """The room in a C++ vector that has grown to `count` items, one at a time."""
    return 1 << (count - 1).bit_length() if count else 0


def align(size: int, alignment: int) -> int:
    """Rounds up to a multiple of `alignment`."""
    return divide_up(size, alignment) * alignment
