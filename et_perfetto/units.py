"""Sizes, rates and durations as people type and read them."""

import re
from fractions import Fraction
from functools import lru_cache

from .errors import InputError

TIME_UNITS = ("ns", "us", "ms", "s", "cycles", "ticks")
# The budgets that are counts, where all others are sizes.
COUNTED_BUDGETS = ("partitions", "graph_breaks")

_NUMBER = r"(?P<digits>\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?P<exponent>e\d{1,2})?"
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def _number(match: re.Match[str]) -> Fraction:
    return Fraction(re.sub("[,_]", "", match["digits"]) + (match["exponent"] or ""))


def parse_size(size: str | int) -> int:
    """KB is 1,000 bytes. KiB is 1,024, and so is a bare K, as in a linker script."""
    text = str(size).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+(_[0-9a-f]+)*", text):
        return int(text, 16)
    match = re.fullmatch(_NUMBER + r"\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?(?P<bytes>b|bytes?)?", text)
    if not match:
        raise InputError(f"{size!r} is not a size. Write it like 524288, 512KiB, 1.5MB or 0x80000.")
    base = 1000 if match["bytes"] and not match["binary"] else 1024
    return int(_number(match) * base ** _POWERS[match["prefix"] or ""])


def parse_rate(rate: str | float) -> Fraction:
    """Ticks per second."""
    text = f"{rate:f}" if isinstance(rate, float) else str(rate).strip().lower()
    match = re.fullmatch(_NUMBER + r"\s*(?P<prefix>[kmg]?)(hz)?", text)
    if not match or not _number(match):
        raise InputError(f"{rate!r} is not a tick rate. Write it like 400MHz or 32768.")
    return _number(match) * int(1000 ** _POWERS[match["prefix"]])


def parse_percent(text: str) -> Fraction | None:
    """`5%` is 1/20. None for text that is no percentage."""
    match = re.fullmatch(_NUMBER + r"\s*%", text.strip())
    return _number(match) / 100 if match else None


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


def align(size: int, alignment: int) -> int:
    """Rounds up to a multiple of `alignment`."""
    return divide_up(size, alignment) * alignment
