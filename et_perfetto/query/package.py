"""The `executorch` PerfettoSQL package, and the private queries in sql/queries that read it."""

import re
from collections.abc import Mapping
from functools import cache

from .. import resources

Value = str | int | None

NAME = "executorch"
_INCLUDE = re.compile(rf"^INCLUDE PERFETTO MODULE ({NAME}\.\w+);\n*", re.MULTILINE)
_DEFINITION = re.compile(r"^CREATE PERFETTO (?:TABLE|VIEW|FUNCTION|MACRO) (\w+)", re.MULTILINE)
_COMMENT_LINE = re.compile(r"^\s*--.*\n", re.MULTILINE)


@cache
def modules() -> dict[str, str]:
    """The text of each module, by the name that includes it."""
    return {f"{NAME}.{path.stem}": path.read_text("utf-8") for path in sorted(resources.SQL_PACKAGE.glob("*.sql"))}


@cache
def private_query(name: str) -> str:
    """The text of `sql/queries/NAME.sql`, without the comments, whose words could name tables or parameters."""
    return _COMMENT_LINE.sub("", (resources.SQL_QUERIES / f"{name}.sql").read_text("utf-8"))


def includes_for(sql: str) -> str:
    """INCLUDE statements for the modules whose tables a query names. Building the others would only cost time."""
    words = set(re.findall(r"\w+", sql.lower()))
    needed = [name for name, text in modules().items() if words.intersection(_DEFINITION.findall(text))]
    return "".join(f"INCLUDE PERFETTO MODULE {name};\n" for name in needed)


def flatten(sql: str) -> str:
    """`sql` with the modules that it includes written out, for the Perfetto UI, which has no package of ours."""
    seen: set[str] = set()

    def expand(include: re.Match[str]) -> str:
        if include[1] in seen:
            return ""
        seen.add(include[1])
        text = _COMMENT_LINE.sub("", modules()[include[1]]).replace("CREATE PERFETTO", "CREATE OR REPLACE PERFETTO")
        return _INCLUDE.sub(expand, text).strip() + "\n\n"

    return _INCLUDE.sub(expand, sql)


def bind(sql: str, arguments: Mapping[str, Value]) -> str:
    """`sql` with each `$name` replaced by its argument, or by NULL where there is none."""
    return re.sub(r"\$(\w+)", lambda match: _literal(arguments.get(match[1])), sql)


def _literal(value: Value) -> str:
    if isinstance(value, str):
        # Hexadecimal leaves no character for the SQL tokenizer or the macro preprocessor to act on.
        plain = re.fullmatch(r"[\w .:#\[\]-]*", value, re.ASCII)
        return f"'{value}'" if plain else f"CAST(x'{value.encode('utf-8', 'replace').hex()}' AS TEXT)"
    return "NULL" if value is None else str(int(value))
