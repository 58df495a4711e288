"""Reads sizes, times, rates and percentages as people type them. A number with two readings is refused."""

import re
from fractions import Fraction
from typing import NamedTuple

from .errors import InputError

_NUMBER = r"(?P<digits>\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?P<exponent>e\d{1,2})?"
_SIZE = re.compile(_NUMBER + r"\s*(?:(?P<prefix>[kmgt])(?P<binary>i?))?(?P<bytes>b|bytes?)?")
_RATE = re.compile(_NUMBER + r"\s*(?P<prefix>[kmg]?)(hz)?")
_PERCENT = re.compile(_NUMBER + r"\s*%")
_DURATION = re.compile(_NUMBER + r"\s*(?P<unit>[nuµμm]?s|cycles|ticks)")
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
# This mark separates thousands in some countries, and decimals in others.
_LONE_MARK = re.compile(r"(?P<before>\d{1,3})(?P<mark>[,.])(?P<after>\d{3})")
_MOST_CHARACTERS = 64


def parse_size(size: str | int) -> int:
    """KB is 1,000 bytes. KiB is 1,024, and so is a bare K, as in a linker script."""
    text = _tidied(size)
    if re.fullmatch(r"0x[0-9a-f]+(_[0-9a-f]+)*", text):
        return int(text, 16)
    match = _SIZE.fullmatch(text)
    if not match:
        raise InputError(f"{size!r} is not a size. Write it like 524288, 512KiB, 1.5MB or 0x80000.")
    base = 1000 if match["bytes"] and not match["binary"] else 1024
    amount: Fraction = _number(size, match, counts_whole=not match["prefix"]) * base ** _POWERS[match["prefix"] or ""]
    # A script may pass a share of a large size, but 0.05 or 1.5 has lost its unit.
    if not match["prefix"] and amount < 100 and amount.denominator > 1:
        raise InputError(f"{size!r} is not a whole number of bytes. Give its unit, like 1.5MB, or 5% for a threshold.")
    return int(amount)


class Duration(NamedTuple):
    """A time in one of a trace's units: `ns`, `cycles` or `ticks`."""

    amount: int
    unit: str


def parse_duration(time: str | int) -> Duration:
    """A bare number is refused, since it could be in any unit."""
    if not (match := _DURATION.fullmatch(_tidied(time))):
        raise InputError(f"{time!r} is not a time. Write it with its unit, like 20ms, 1.5s or 400000cycles.")
    unit = match["unit"]
    number = _number(time, match, counts_whole=unit in ("ns", "cycles", "ticks"))
    return Duration(int(number * _NANOSECONDS[unit]), "ns") if unit in _NANOSECONDS else Duration(int(number), unit)


def parse_rate(rate: str | float) -> Fraction:
    """Ticks per second."""
    match = _RATE.fullmatch(f"{rate:f}" if isinstance(rate, float) else _tidied(rate))
    if not match or not (number := _number(rate, match, counts_whole=not match["prefix"])):
        raise InputError(f"{rate!r} is not a tick rate. Write it like 400MHz or 32768.")
    return number * int(1000 ** _POWERS[match["prefix"]])


def parse_percent(text: str) -> Fraction | None:
    """`5%` is 1/20. None for text that is no percentage."""
    match = _PERCENT.fullmatch(_tidied(text))
    return _number(text, match, counts_whole=False) / 100 if match else None


def _tidied(given: object) -> str:
    text = str(given).strip().lower()
    return text if len(text) <= _MOST_CHARACTERS else ""


def _number(given: object, match: re.Match[str], *, counts_whole: bool) -> Fraction:
    """Bytes and hertz are counted whole, so 32,768 has one reading and 32.768 has two. Before MB it is the reverse."""
    digits, exponent = match["digits"], match["exponent"] or ""
    if isinstance(given, str) and (lone := _LONE_MARK.fullmatch(digits)):
        is_whole = counts_whole and not exponent and not digits.startswith("0")
        if lone["mark"] == ("." if is_whole else ","):
            unit = given.strip()[len(digits) :]
            decimal = f"{lone['before']}.{lone['after']}".rstrip("0").removesuffix(".")
            grouped = int(lone["before"] + lone["after"])
            remedy = f"Write {grouped}{unit}, or use a larger unit" if is_whole else "Write the one that you mean"
            raise InputError(f"{given!r} is ambiguous: it can mean {decimal}{unit} or {grouped}{unit}. {remedy}.")
    return Fraction(re.sub("[,_]", "", digits) + exponent)
