"""The reports: one file each in sql/reports, whose header comment is its help text."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from .. import resources
from ..errors import InputError
from . import package


@dataclass(frozen=True)
class Report:
    name: str
    summary: str
    help: str
    # By name, with a description. Each stands in the SQL as `$name`, and is NULL unless given.
    parameters: Mapping[str, str]
    # The columns that it makes sense to add up.
    totals: tuple[str, ...]
    # What to tell a user who gets no rows.
    if_empty: str | None
    text: str

    def sql(self, arguments: Mapping[str, str | int | None]) -> str:
        if unknown := arguments.keys() - self.parameters.keys():
            accepted = ", ".join(self.parameters) or "none"
            raise InputError(f"The report {self.name} has no parameter {min(unknown)}. It accepts: {accepted}.")
        return package.bind(self.text, arguments)


def _parse(name: str, source: str) -> Report:
    header, _, text = source.partition("\n\n")
    lines = [line.removeprefix("--").removeprefix(" ") for line in header.splitlines()]
    tags = [line.split(maxsplit=2) for line in lines if line.startswith("@")]
    return Report(
        name,
        lines[0],
        "\n".join(line for line in lines if not line.startswith("@")).strip(),
        {tag[1]: tag[2] for tag in tags if tag[0] == "@param"},
        tuple(tag[1] for tag in tags if tag[0] == "@total"),
        next((" ".join(tag[1:]) for tag in tags if tag[0] == "@empty"), None),
        text,
    )


@cache
def reports() -> dict[str, Report]:
    return {
        path.stem: _parse(path.stem, path.read_text("utf-8")) for path in sorted(resources.SQL_REPORTS.glob("*.sql"))
    }


def find(name: str) -> Report:
    if report := reports().get(name.lower().replace("-", "_")):
        return report
    close = difflib.get_close_matches(name, reports(), n=1)
    suggestion = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"There is no report {name!r}. {suggestion}`et-perfetto reports` lists them.")
