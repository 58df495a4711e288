"""Checks what a Python caller passed. Each takes the argument's name, and raises an InputError that gives it."""

import operator
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .errors import InputError


def refusal(name: str, value: object, wanted: str) -> InputError:
    """The error for an argument that is not what is `wanted`."""
    return InputError(f"{name} cannot be {reprlib.repr(value)}. Give {wanted}.")


def require_keywords(given: Iterable[str], known: Sequence[str]) -> None:
    """Refuses a keyword that is not `known`, and suggests the nearest."""
    for name in given:
        if name not in known:
            import difflib

            close = difflib.get_close_matches(name, known, n=1)
            remedy = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(sorted(known))}."
            raise InputError(f"There is no keyword {name!r}. {remedy}")


def text(name: str, value: object) -> str:
    """A string."""
    if not isinstance(value, str):
        raise refusal(name, value, "a string")
    return value


def path(name: str, value: object) -> str | os.PathLike[str]:
    """A string or a path that could name a file."""
    if not isinstance(value, str | os.PathLike) or not isinstance(spelled := os.fspath(value), str) or "\0" in spelled:
        raise refusal(name, value, "a path")
    return value


def flag(name: str, value: object) -> bool:
    """A truth value. Text is refused, since "false" would be true."""
    if isinstance(value, Sequence):
        raise refusal(name, value, "True or False")
    return bool(value)


def as_whole_number(value: Any) -> int | None:
    """An integer from 0, also from numpy or spelled as on the command line. None for anything else."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    try:
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        return None
    return number if number >= 0 and not isinstance(value, bool) else None


def whole_number(name: str, value: object) -> int:
    """An integer from 0."""
    if (number := as_whole_number(value)) is None:
        raise refusal(name, value, "a whole number")
    return number


def seconds(name: str, value: Any) -> float:
    """A duration from 0."""
    try:
        if (duration := float(value)) >= 0:
            return duration
    except (TypeError, ValueError):
        pass
    raise refusal(name, value, "a number of seconds")


def mapping(name: str, value: object, example: str) -> Mapping[Any, Any]:
    """A mapping, which is empty for None."""
    if isinstance(value, Mapping):
        return value
    if value is None or (isinstance(value, list | tuple) and not value):
        return {}
    raise refusal(name, value, f"a dict like {example}")
