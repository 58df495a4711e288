"""The reports: one file each in sql/reports, whose header comment is its help text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import arguments, resources
from ..errors import InputError
from ..model.trace_parts import FOR_REPORTS, TraceParts
from ..quantities import parse_size
from . import package, searches

# What each group of reports answers, by the name that a report's @question gives.
QUESTIONS = {
    "fit": "Will it fit?",
    "peak": "What makes the peak?",
    "better": "What could be better, and is the plan sound?",
    "file": "What is in the file?",
    "slow": "What is slow?",
    "profile": "What holds memory in a PyTorch profile?",
}


class View(NamedTuple):
    """How a report of times is laid out for people. CSV, JSON and Python get all of it as it is."""

    # The columns to show where there are runs. Without any, all are shown.
    columns: tuple[str, ...] = ()
    # The column that then orders the rows, largest first.
    order: str | None = None


@dataclass(frozen=True)
class Report:
    """One file of sql/reports. `summary` is the first line of its `help`, and `text` is its SQL."""

    name: str
    summary: str
    help: str
    # A key of `QUESTIONS`, and its place among the reports that answer that one.
    question: str
    rank: int
    # The inputs and options of its example in the manual.
    example: str
    # The meaning of each column, in their order.
    columns: Mapping[str, str]
    # By name, with a description. Each stands in the SQL as `$name`, and is NULL unless given.
    parameters: Mapping[str, str]
    # What reads those of them that are numbers.
    readers: Mapping[str, Callable[[Any], int]]
    # The words that some others can be.
    choices: Mapping[str, list[str]]
    # The columns that it makes sense to add up.
    totals: tuple[str, ...]
    # What to tell a user who gets no rows.
    if_empty: str | None
    # Whether its figures depend on the target and the assumptions.
    is_predicted: bool
    view: View
    # What a trace must hold to answer it.
    needs: TraceParts
    text: str

    @property
    def searched_tables(self) -> list[str]:
        """The tables of sizes that a search must make before it runs."""
        return [table for table in searches.SEARCHES if table in self.text]

    @property
    def if_no_input(self) -> str | None:
        """What to tell a user who takes its SQL without an input."""
        if not self.searched_tables:
            return None
        remedy = f"For them, run: et-perfetto report {self.name} INPUT --show-sql"
        return f"Without its input, {self.name} lacks the savings that a search finds. {remedy}"

    def sql(self, given: Mapping[str, package.Value]) -> str:
        """The SQL with the `given` parameters filled in. Refuses one that the report lacks."""
        if unknown := given.keys() - self.parameters.keys():
            accepted = ", ".join(self.parameters) or "none"
            raise InputError(f"The report {self.name} has no parameter {min(unknown)}. It accepts: {accepted}.")
        for name, value in given.items():
            if not isinstance(value, str | int | None) and arguments.as_whole_number(value) is None:
                raise arguments.refusal(name, value, "a string or a whole number")
            if name in self.choices and value not in (None, *self.choices[name]):
                raise arguments.refusal(name, value, " or ".join(self.choices[name]))
        numbers = {name: read(given[name]) for name, read in self.readers.items() if given.get(name) is not None}
        return package.bind(self.text, {**given, **numbers})


def _lines_of(header: str) -> list[str]:
    return [comment.removeprefix("--").removeprefix(" ") for comment in header.splitlines()]


def _columns(lines: list[str], common: Mapping[str, str]) -> dict[str, str]:
    """`@column` explains one column, and `@columns` lists some that have their common meaning."""
    columns = {}
    for line in lines:
        tag, _, rest = line.partition(" ")
        if tag == "@column":
            name, _, meaning = rest.partition(" ")
            columns[name] = meaning
        elif tag == "@columns":
            columns.update((name, common[name]) for name in rest.split())
    return columns


def _parse(name: str, source: str, common_columns: Mapping[str, str]) -> Report:
    header, _, text = source.partition("\n\n")
    lines = _lines_of(header)
    prose = [line for line in lines if not line.startswith("@")]
    tags = [line.partition(" ") for line in lines if line.startswith("@")]

    def tagged(*names: str) -> list[str]:
        return [rest for tag, _, rest in tags if tag in names]

    question, rank = tagged("@question")[0].split()
    parameters = [line.partition(" ") for line in tagged("@param", "@size", "@count")]
    return Report(
        name=name,
        summary=prose[0],
        help="\n".join(prose).strip(),
        question=question,
        rank=int(rank),
        example=tagged("@example")[0],
        columns=_columns(lines, common_columns),
        parameters={parameter: description for parameter, _, description in parameters},
        readers={
            **{line.split()[0]: parse_size for line in tagged("@size")},
            **{line.split()[0]: partial(arguments.whole_number, line.split()[0]) for line in tagged("@count")},
        },
        choices={line.split()[0]: line.split()[1:] for line in tagged("@choices")},
        totals=tuple(tagged("@total")),
        if_empty=" ".join(tagged("@empty")) or None,
        is_predicted=bool(tagged("@predicted")),
        view=View(tuple(" ".join(tagged("@shown")).split()), " ".join(tagged("@shown_by")) or None),
        needs=package.needs_of(source) if tagged("@needs") else FOR_REPORTS,
        text=text,
    )


@cache
def _paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(resources.SQL_REPORTS.glob("*.sql"))}


@cache
def _common_columns() -> dict[str, str]:
    return _columns(_lines_of((resources.SQL_REPORTS / "common" / "columns.sql").read_text("utf-8")), {})


@cache
def _read(name: str) -> Report:
    return _parse(name, _paths()[name].read_text("utf-8"), _common_columns())


def all_reports() -> dict[str, Report]:
    """Every report, by name."""
    return {name: _read(name) for name in _paths()}


def by_question() -> dict[str, list[Report]]:
    """The reports under each question, with the most useful first."""
    ranked = sorted(all_reports().values(), key=lambda report: report.rank)
    return {asked: [each for each in ranked if each.question == key] for key, asked in QUESTIONS.items()}


def find_report(name: str) -> Report:
    """The report of that name, in any case and with - for _. Suggests the nearest if there is none."""
    spelled = arguments.text("A report's name", name).lower().replace("-", "_")
    if spelled in _paths():
        return _read(spelled)
    import difflib

    close = difflib.get_close_matches(name, _paths(), n=1)
    suggestion = f"Did you mean {close[0]}? " if close else ""
    raise InputError(f"There is no report {name!r}. {suggestion}`et-perfetto reports` lists them.")
