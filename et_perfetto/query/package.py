"""The `executorch` PerfettoSQL package, and the private queries in sql/queries that read it."""

import json
import re
from collections.abc import Mapping
from functools import cache

from .. import resources
from ..model.run_selection import RunSelection
from ..model.trace_parts import TraceParts

Value = str | int | None

NAME = "executorch"
_SELECTION = f"{NAME}.selection"
_INCLUDE = re.compile(rf"^INCLUDE PERFETTO MODULE ({NAME}\.\w+);\n*", re.MULTILINE)
_DEFINITION = re.compile(r"^CREATE PERFETTO (?:TABLE|VIEW|FUNCTION|MACRO) (\w+)", re.MULTILINE)
_NEEDS = re.compile(r"^-- @needs (.*)", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^\s*--.*\n", re.MULTILINE)


@cache
def modules() -> dict[str, str]:
    """The text of each module, by the name that includes it."""
    return {f"{NAME}.{path.stem}": path.read_text("utf-8") for path in sorted(resources.SQL_PACKAGE.glob("*.sql"))}


@cache
def _definitions() -> dict[str, set[str]]:
    return {name: set(_DEFINITION.findall(text)) for name, text in modules().items()}


@cache
def _private_source(name: str) -> str:
    return (resources.SQL_QUERIES / f"{name}.sql").read_text("utf-8")


@cache
def private_query(name: str) -> str:
    """The text of `sql/queries/NAME.sql`, without the comments, whose words could name tables or parameters."""
    return _COMMENT_LINE.sub("", _private_source(name))


def private_needs(name: str) -> TraceParts:
    """What a trace must hold to answer that query."""
    return needs_of(includes_for(private_query(name)) + _private_source(name))


@cache
def needs_of(source: str) -> TraceParts:
    """The parts that some SQL declares in an `@needs` line, and those of the modules that it includes."""
    needs = TraceParts.NOTHING
    for part in " ".join(_NEEDS.findall(source)).split():
        needs |= TraceParts[part.upper()]
    for module in _INCLUDE.findall(source):
        needs |= needs_of(modules()[module])
    return needs


def includes_for(sql: str) -> str:
    """INCLUDE statements for the modules whose tables a query names. Building the others would only cost time."""
    words = set(re.findall(r"\w+", sql.lower()))
    needed = [name for name, defined in _definitions().items() if words & defined]
    return "".join(f"INCLUDE PERFETTO MODULE {name};\n" for name in needed)


def flatten(sql: str, method: str | None = None, runs: RunSelection | None = None) -> str:
    """`sql` with the modules that it includes written out, for the Perfetto UI, which has no package of ours.

    A saved trace carries no selection, so a `method` and `runs` are written into the text.
    """
    seen: set[str] = set()

    def expand(include: re.Match[str]) -> str:
        module = include[1]
        if module in seen:
            return ""
        seen.add(module)
        text = _COMMENT_LINE.sub("", modules()[module]).replace("CREATE PERFETTO", "CREATE OR REPLACE PERFETTO")
        text = _INCLUDE.sub(expand, text).strip() + "\n\n"
        if module == _SELECTION and method is not None:
            text += bind(private_query("select_method"), {"method": method}).strip() + "\n\n"
        if module == _SELECTION and runs is not None:
            text += bind(private_query("select_runs"), {"ranges": json.dumps(runs.ranges)}).strip() + "\n\n"
        return text

    return _INCLUDE.sub(expand, sql)


def bind(sql: str, arguments: Mapping[str, Value]) -> str:
    """`sql` with each `$name` replaced by its argument, or by NULL where there is none."""
    return re.sub(r"\$(\w+)", lambda match: _literal(arguments.get(match[1])), sql)


def _literal(value: Value) -> str:
    if isinstance(value, str):
        # Hexadecimal leaves no character for the SQL tokenizer or the macro preprocessor to act on.
        plain = re.fullmatch(r"[\w .,:#\[\]-]*", value, re.ASCII)
        return f"'{value}'" if plain else f"CAST(x'{value.encode('utf-8', 'replace').hex()}' AS TEXT)"
    return "NULL" if value is None else str(int(value))
