"""Checks numbers that come out of JSON and pickles, where a field can hold anything."""

from decimal import Decimal, InvalidOperation

from ... import limits
from ...errors import damaged

_LATEST_MICROSECOND = 2**62 // 1000
_LEAST_DECIMAL, _MOST_DECIMAL, _THOUSAND = map(Decimal, (-_LATEST_MICROSECOND, _LATEST_MICROSECOND, 1000))


def _number(value: object, what: str, bound: int) -> int | Decimal:
    if isinstance(value, str | float):
        try:
            value = Decimal(value)
        except InvalidOperation:
            value = None
    if (isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite())) and -bound < value < bound:
        return value
    raise damaged(f"{what} is missing or is not a plausible number")


def integer(value: object, what: str, bound: int = limits.BYTES) -> int:
    """A whole number strictly between -bound and bound. `what` names it in the error."""
    if type(value) is int and -bound < value < bound:
        return value
    number = _number(value, what, bound)
    if number != int(number):
        raise damaged(f"{what} is not a whole number")
    return int(number)


def size(value: object, what: str) -> int:
    """A whole number that is not negative."""
    if (number := integer(value, what)) < 0:
        raise damaged(f"{what} is negative")
    return number


def address(value: object) -> int:
    """Drops the top two of its 64 bits, so that adding a size cannot overflow."""
    return integer(value, "an address", 2**64) % 2**62


def nanoseconds(microseconds: object, what: str) -> int:
    """Exact for the decimals that JSON holds, and then rounded."""
    # What JSON gives, and so what a long trace has millions of.
    if type(microseconds) is Decimal and _LEAST_DECIMAL < microseconds < _MOST_DECIMAL:
        return round(microseconds * _THOUSAND)
    if type(microseconds) is int and -_LATEST_MICROSECOND < microseconds < _LATEST_MICROSECOND:
        return microseconds * 1000
    return round(_number(microseconds, what, _LATEST_MICROSECOND) * 1000)
