"""Sizes, rates and durations as people type and read them."""

import re
from fractions import Fraction

from .errors import InputError

TIME_UNITS = ("ns", "us", "ms", "s", "cycles", "ticks")

_NUMBER = r"(\d{1,3}(?:,\d{3})+|\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(e\d{1,2})?"
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def _number(match: re.Match[str]) -> Fraction:
    return Fraction(re.sub("[,_]", "", match[1]) + (match[2] or ""))


def parse_size(size: str | int) -> int:
    """KB is 1,000 bytes. KiB is 1,024, and so is a bare K, as in a linker script."""
    text = str(size).strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+(_[0-9a-f]+)*", text):
        return int(text, 16)
    match = re.fullmatch(_NUMBER + r"\s*(?:([kmgt])(i?))?(b|bytes?)?", text)
    if not match:
        raise InputError(f"{size!r} is not a size. Write it like 524288, 512KiB, 1.5MB or 0x80000.")
    base = 1000 if match[5] and not match[4] else 1024
    return int(_number(match) * base ** _POWERS[match[3] or ""])


def parse_rate(rate: str | float) -> Fraction:
    """Ticks per second."""
    text = f"{rate:f}" if isinstance(rate, float) else str(rate).strip().lower()
    match = re.fullmatch(_NUMBER + r"\s*([kmg]?)(hz)?", text)
    if not match or not _number(match):
        raise InputError(f"{rate!r} is not a tick rate. Write it like 400MHz or 32768.")
    return _number(match) * int(1000 ** _POWERS[match[3]])


def parse_percent(text: str) -> Fraction | None:
    match = re.fullmatch(_NUMBER + r"\s*%", text.strip())
    return _number(match) / 100 if match else None


def format_size(size: int) -> str:
    amount = float(abs(size))
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if amount < 1024 or unit == "TiB":
            break
        amount /= 1024
    digits = 0 if unit == "B" or amount >= 100 else 1 if amount >= 10 else 2
    return f"{'-' if size < 0 else ''}{amount:.{digits}f} {unit}"


def format_exact_size(size: int) -> str:
    return f"{size:,} B" + (f" ({format_size(size)})" if abs(size) >= 1024 else "")


def format_duration(duration: float, unit: str) -> str:
    if unit == "ns":
        for name, scale in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
            if abs(duration) >= scale:
                return f"{duration / scale:.2f} {name}"
    return f"{duration:,.0f} {unit}"


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def align(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
