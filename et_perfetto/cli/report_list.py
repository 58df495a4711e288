"""The `reports` command: the list by question, and the description of one report."""

import itertools
import textwrap
from collections.abc import Mapping

import click

from .. import api
from . import options, terminal

_WIDTH_OFF_A_TERMINAL = 120
_NARROWEST_TEXT = 24


@click.command()
@click.argument("name", required=False)
@options.form
def reports(name: str | None, form: str) -> None:
    """List the reports, or describe one."""
    rows = api.reports(name)
    if form != "table":
        terminal.print_rows(rows, form, limit=0)
    elif name is None:
        _list(rows)
    else:
        _describe(rows)


def _list(rows: api.Rows[api.Row]) -> None:
    name_width = max(len(row.name) for row in rows)
    in_order = sorted(rows, key=lambda row: row.position)
    for question, group in itertools.groupby(in_order, key=lambda row: row.question):
        print(question)
        _print_terms({row.name: row.description for row in group}, name_width)
        print()
    print("`et-perfetto reports NAME` describes one, and `et-perfetto report NAME INPUT` runs it.")


def _describe(rows: api.Rows[api.Row]) -> None:
    [report] = rows
    print(report.help)
    for parameter, description in report.parameters.items():
        print(f"--param {parameter}=...  {description}")
    print("\nColumns")
    _print_terms(report["columns"], max(map(len, report["columns"])))


def _print_terms(meanings: Mapping[str, str], term_width: int) -> None:
    indent = " " * (term_width + 4)
    width = max(terminal.width() or _WIDTH_OFF_A_TERMINAL, len(indent) + _NARROWEST_TEXT)
    for term, meaning in meanings.items():
        print(textwrap.fill(meaning, width, initial_indent=f"  {term:<{term_width}}  ", subsequent_indent=indent))
