"""Reads a target, an app and assumptions as the command line and Python spell them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import arguments
from ..errors import InputError
from ..model.assumptions import App, Assumptions, Loader, MethodAllocator, Target, TempAllocator

_MOST_THREADS = 1_024
_ON_OR_OFF = {"on": True, "off": False, "true": True, "false": False}
_SHARED_OR_SEPARATE = {"shared": True, "separate": False}
# By key: the field of Assumptions, and its value for each spelling.
_CHOICES: dict[str, tuple[str, Mapping[str, object]]] = {
    "loader": ("loader", {each.value: each for each in Loader}),
    "weight_cache": ("weight_cache", _ON_OR_OFF),
    "packed_file": ("packed_file", _ON_OR_OFF),
    "workspace": ("shared_workspace", _SHARED_OR_SEPARATE),
    "arenas": ("shared_arenas", _SHARED_OR_SEPARATE),
    "method_allocator": ("method_allocator", {each.value: each for each in MethodAllocator}),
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


def app(given: object) -> App:
    """One of the apps, in any case."""
    try:
        return App(str(given).strip().lower().replace("_", "-"))
    except ValueError:
        names = ", ".join(each.value for each in App)
        raise InputError(f"{given!r} is not an app. Choose one of {names}.") from None


def combined(app: App, target: Target, chosen: Mapping[str, Any]) -> Assumptions:
    """The app's settings, under the fields that the user set."""
    if target is Target.CORTEX_M and not app.is_firmware:
        raise InputError(f"The app {app.value} does not run on cortex-m. Choose arm-runner, zephyr or another target.")
    return replace(Assumptions.of(app, target), **chosen)


def are_stated(stated: Mapping[str, str], cpu: Target | None, named: App | None, chosen: Mapping[str, Any]) -> bool:
    """Whether a finished trace's assumptions are all that was asked for. One from before the apps names none."""
    if not stated:
        return False
    settings = {key: value for key, value in stated.items() if key in _KEYS}
    stated_target = target(stated.get("target"))
    stated_app = app(stated["app"]) if "app" in stated else stated_target.usual_app
    was = combined(stated_app, stated_target, fields(settings))
    if named:
        return "app" in stated and combined(named, cpu or was.target, chosen) == was
    return replace(was, target=cpu or was.target, **chosen) == was


def fields(given: object) -> dict[str, Any]:
    """The fields of Assumptions that the user set, and those that follow from them."""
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
    # Whoever has a temp pool, or no temp allocator, is not using Module's allocators.
    if chosen.get("temp_allocator") in (TempAllocator.POOL, TempAllocator.NONE):
        chosen.setdefault("method_allocator", MethodAllocator.POOL)
    if chosen.get("packed_file") and not chosen.setdefault("weight_cache", True):
        raise InputError("packed_file=on is a setting of the weight cache. Leave weight_cache=off out.")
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
