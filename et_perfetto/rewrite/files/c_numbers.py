"""Finds the whole numbers in C text, however they are spelled."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

_DIGITS = rb"0[xX][0-9a-fA-F](?:'?[0-9a-fA-F]){0,23}|0[bB][01](?:'?[01]){0,79}|\d(?:'?\d){0,23}"
INTEGER = rb"(?P<digits>%s)[uUlLzZ]{0,3}(?![\w'])" % _DIGITS
# With any suffix, which in a comment may be a unit.
_ANY = re.compile(rb"(?<![\w.])(?P<digits>%s)\w*" % _DIGITS)
# As a comment may group them.
_THOUSANDS = re.compile(rb"(?<![\w.,])[1-9]\d{0,2}(?:[,_]\d{3}){1,4}(?![\d_]|,\d)")
_TERM = rb"(?:%s)[uUlLzZ]{0,3}" % _DIGITS
_OPERATION = rb"[\s)]{0,20}(?:[-+*/|]|<<)[\s(]{0,20}"
_CALCULATION = re.compile(rb"(?<![\w.])%s(?:%s%s){1,8}" % (_TERM, _OPERATION, _TERM))
_LONGEST_SHIFT = 64
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.BitOr: operator.or_,
    ast.LShift: lambda value, bits: value << min(bits, _LONGEST_SHIFT),
}


class Number(NamedTuple):
    """Where its digits are, and its value."""

    span: range
    value: int


def find(text: bytes) -> Iterator[Number]:
    """Every number, in comments and strings too, and the result of every calculation on numbers alone."""
    for found in _ANY.finditer(text):
        yield Number(range(*found.span("digits")), value_of(found["digits"]))
    for found in _THOUSANDS.finditer(text):
        yield Number(range(*found.span()), int(found[0].translate(None, b",_")))
    for found in _CALCULATION.finditer(text):
        if (value := _result(found[0])) is not None:
            yield Number(range(*found.span()), value)


def value_of(digits: bytes) -> int:
    """Of the group `digits` in `INTEGER`."""
    digits = digits.replace(b"'", b"")
    return int(digits, _base(digits))


def spelled_like(digits: bytes, value: int) -> bytes:
    """In the same base, and if that is not ten, with as many leading zeros."""
    digits = digits.replace(b"'", b"")
    base = _base(digits)
    if base in (8, 10):
        return (b"0%o" if base == 8 else b"%d") % value
    code = "b" if base == 2 else "X" if digits[2:].isupper() else "x"
    return digits[:2] + format(value, f"0{len(digits) - 2}{code}").encode()


def _base(digits: bytes) -> int:
    is_octal = digits.startswith(b"0") and not digits.strip(b"01234567")
    return 8 if is_octal else {b"0x": 16, b"0b": 2}.get(digits[:2].lower(), 10)


def _result(calculation: bytes) -> int | None:
    decimal = b"".join(_ANY.sub(lambda found: b"%d" % value_of(found["digits"]), calculation).split())
    # It starts and ends with a number, so its outermost parentheses are missing.
    opened = b"(" * decimal.count(b")") + decimal + b")" * decimal.count(b"(")
    try:
        return _evaluated(ast.parse(opened, mode="eval").body)
    except (SyntaxError, ZeroDivisionError, ValueError):
        return None


def _evaluated(node: ast.expr) -> int:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_evaluated(node.left), _evaluated(node.right))
    return int(ast.literal_eval(node))
