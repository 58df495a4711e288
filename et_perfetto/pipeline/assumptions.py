"""Reads a target and assumptions as the command line and Python spell them."""

import re
from collections.abc import Mapping
from typing import Any

from .. import arguments
from ..errors import InputError
from ..model.assumptions import Loader, Target, TempAllocator

_MOST_THREADS = 1_024
# By key: the field of Assumptions, and its value for each spelling.
_CHOICES: dict[str, tuple[str, Mapping[str, object]]] = {
    "loader": ("loader", {each.value: each for each in Loader}),
    "weight_cache": ("weight_cache", {"on": True, "off": False, "true": True, "false": False}),
    "workspace": ("shared_workspace", {"shared": True, "separate": False}),
    "temp_allocator": ("temp_allocator", {each.value: each for each in TempAllocator}),
}
_KEYS = (*_CHOICES, "threads", "executorch")


def target(given: object) -> Target:
    """One of the targets, in any case."""
    try:
        return Target(str(given).strip().lower().replace("_", "-"))
    except ValueError:
        names = ", ".join(each.value for each in Target)
        raise InputError(f"{given!r} is not a target. Choose one of {names}.") from None


def fields(given: object) -> dict[str, Any]:
    """The fields of Assumptions that the user set."""
    chosen: dict[str, Any] = {}
    for spelled_key, value in arguments.mapping("assume", given, '{"loader": "mmap"}').items():
        key, text = str(spelled_key).strip().lower().replace("-", "_"), str(value).strip().lower()
        if key == "threads":
            chosen[key] = _threads(value)
        elif key == "executorch":
            chosen[key] = _version(value)
        elif key not in _CHOICES:
            raise InputError(f"There is no assumption {spelled_key!r}. Choose from: {', '.join(_KEYS)}.")
        else:
            field, choices = _CHOICES[key]
            if text not in choices:
                names = ", ".join(name for name in choices if name not in ("true", "false"))
                raise InputError(f"{key} cannot be {value!r}. Choose one of {names}.")
            chosen[field] = choices[text]
    return chosen


def _threads(given: object) -> int:
    threads = arguments.as_whole_number(given)
    if threads is None or not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"threads cannot be {given!r}. Give a number from 1 to {_MOST_THREADS:,}.")
    return threads


def _version(given: object) -> tuple[int, int]:
    # As a float, 1.10 would be 1.1.
    match = (
        re.fullmatch(r"v?(\d{1,3})\.(\d{1,3})(?:[.+a-z][\w.+]*)?", given.strip()) if isinstance(given, str) else None
    )
    if not match:
        raise InputError(f"executorch cannot be {given!r}. Give a version as text, like 1.5 or 1.0.1.")
    return int(match[1]), int(match[2])
