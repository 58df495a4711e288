"""Reads a team's standing choices from the table [tool.et-perfetto] of its pyproject.toml."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import arguments
from ..errors import InputError
from ..sources.opening.inputs import blamed_on

_FILE, _TOOL = "pyproject.toml", "et-perfetto"
_MENTION = re.compile(rb"et[-_]perfetto")
_BUDGETS = "budgets"
_KEYS = ("target", "app", "assume", "arena_names", _BUDGETS)
_BUDGET_KEYS = {"graph-breaks": "graph_breaks", "fast-scratch": "fast_scratch"}


class Project(NamedTuple):
    """The table's values, spelled as the file has them."""

    # From the working folder, since it is shown to people.
    name: str
    # Keywords of `load`.
    settings: Mapping[str, Any]
    budgets: Mapping[str, Any]

    def note(self, used: Mapping[str, Any]) -> list[str]:
        """Says which of its values took effect, if any did."""
        spelled = [f"{key} {_spelled(value)}" for key, value in used.items() if value]
        return [f"From {self.name}: {'; '.join(spelled)}."] if spelled else []


def not_given(usual: Mapping[Any, Any], given: Iterable[object]) -> dict[Any, Any]:
    """Those of a table's entries that no given key overrides."""
    overridden = set(map(_plain, given))
    return {key: value for key, value in usual.items() if _plain(key) not in overridden}


def _plain(key: object) -> str:
    """Other tools' keys have hyphens, and Python's keywords have underscores."""
    return str(key).strip().lower().replace("-", "_")


def _spelled(value: object) -> str:
    return " ".join(f"{key}={each}" for key, each in value.items()) if isinstance(value, Mapping) else str(value)


def find() -> Project | None:
    """The nearest pyproject.toml with our table, from the working folder up to the top of its repository."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        path = folder / _FILE
        # Most are about other tools, and a fault in those is none of our business.
        with blamed_on(os.path.relpath(path)):
            names_us = path.is_file() and _MENTION.search(path.read_bytes())
        if names_us and (project := _read(path, os.path.relpath(path))):
            return project
        if (folder / ".git").exists():
            break
    return None


def read(path: str | os.PathLike[str]) -> Project:
    """A file that was named must have the table."""
    if project := _read(Path(path), os.fspath(path)):
        return project
    raise InputError(f"{os.fspath(path)}: it has no table [tool.{_TOOL}]. Add one, or name another file.")


def _read(path: Path, name: str) -> Project | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        with blamed_on(name):
            tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {})
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name}: it is not valid TOML ({error}). Correct it, or give --no-config.") from None
    table = tools.get(_TOOL, tools.get(_TOOL.replace("-", "_"))) if isinstance(tools, dict) else None
    if table is None:
        return None
    try:
        given = {_plain(key): value for key, value in arguments.mapping(_TOOL, table, '{ app = "ios" }').items()}
        arguments.require_keywords(given, _KEYS)
        budgets = arguments.mapping(_BUDGETS, given.pop(_BUDGETS, None), '{ ram = "64MiB" }')
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return Project(name, given, {_BUDGET_KEYS.get(key, key): size for key, size in budgets.items()})
