"""The public functions that take several models."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .. import arguments
from ..errors import InputError
from ..paths import is_home
from ..pipeline import outputs
from ..pipeline.options import Keywords, Options, parse
from ..present import tables
from ..present.rows import Row, Rows
from ..query.table import ResultTable
from ..sources.opening.identity import Identity
from ..text import storable
from .functions import load
from .trace import FilePath, PageText, Trace

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from ..query.comparison import SideBySide

_INPUT_COLUMN = "input"
_MOST_NAME_PARTS = 3


class Comparison(Rows[Row]):
    """What `compare` returns: a row for each figure, and a column for each variant."""

    def __init__(self, compared: SideBySide, files: Sequence[Identity]) -> None:
        from ..present import comparison

        super().__init__(comparison.as_table(compared), Row, compared.notes)
        self._compared, self._files = compared, tuple(files)

    def format(self, format: str = "table", *, limit: int | None = None, width: int | None = None) -> str:
        """As `Rows.format`. A table and Markdown spell times, and mark a lower bound with `>=`."""
        from ..present import comparison

        form = tables.parse_format(format)
        limit = None if limit is None else arguments.whole_number("limit", limit)
        width = None if width is None else arguments.whole_number("width", width)
        if form == "table":
            return comparison.to_text(self._compared, limit, width)
        return comparison.to_markdown(self._compared, limit) if form == "markdown" else super().format(form)

    def html(self, output: FilePath | None = None, *, title: str | None = None, force: bool = False) -> str:
        """A self-contained page. A notebook displays it."""
        from ..present import comparison, formats

        if isinstance(output, str | os.PathLike) and Path(output).suffix.lower() == ".svg":
            raise InputError(f"{output}: a comparison has no picture. End the name in .html.")
        formats.require_fitting_name(output, is_svg=False)
        heading = arguments.text("title", title or " · ".join(self._compared.columns[:-1]))
        text = comparison.to_page(self._compared, heading)
        if output is not None:
            with outputs.Output(output, force, formats.is_page_or_picture).opened(self._files) as sink:
                sink.write(text.encode())
        return PageText(text)

    def _repr_html_(self) -> str:
        return PageText(self.html())._repr_html_()


def compare(*variants: object, **options: Unpack[Keywords]) -> Comparison:
    """RAM by part, flash, multiply-accumulates, partitions and time, with a column for each variant.

    Each is a `Trace`, an input or a list of inputs. To name them, give one dict of them instead.
    The last column, `together`, is an app that loads them all. The options of `load` apply to each.
    """
    from ..present.comparison import FIXED_COLUMNS
    from ..query import comparison

    named = _by_name(variants, reserved=(*FIXED_COLUMNS, comparison.TOGETHER))
    if len(named) < 2:
        raise InputError("A comparison needs two variants or more. Give each as a file, a trace or a folder.")
    read = {}
    files: list[Identity] = []
    for name, variant in named.items():
        with _opened(variant, options, reports_only=True) as trace:
            read[name] = comparison.read(trace._session, trace.notes)
            files += trace._loaded.files
        if not read[name].figures:
            raise InputError(f"{name}: it has no figures to compare. Pass a model, a dump or a profile.")
    return Comparison(comparison.line_up(read), files)


def query_all(sql: str, /, *inputs: object, reports_only: bool = False, **options: Unpack[Keywords]) -> Rows[Row]:
    """Runs one query on each input, and returns one table whose first column, `input`, says which.

    The inputs are as the variants of `compare`, and are loaded one at a time with the options of `load`.
    """
    arguments.text("sql", sql)
    named = _by_name(inputs, reserved=())
    if not named:
        raise InputError("There is no input. Pass models, dumps, profiles or traces.")
    columns: tuple[str, ...] = ()
    rows: list[tuple[object, ...]] = []
    notes: list[str] = []
    for name, each in named.items():
        with _opened(each, options, reports_only=reports_only) as trace:
            answer = trace.query(sql)
        columns = columns or answer.columns
        rows += ((name, *row.values()) for row in answer)
        notes += (f"{name}: {note}" for note in answer.notes)
    own = [_unused(column, columns) if column == _INPUT_COLUMN else column for column in columns]
    return Rows(ResultTable((_INPUT_COLUMN, *own), rows), Row, notes)


@contextlib.contextmanager
def _opened(variant: object, options: Keywords, *, reports_only: bool) -> Iterator[Trace]:
    """A caller's own trace stays open."""
    if isinstance(variant, Trace) and parse(options) == Options():
        yield variant
    else:
        with load(variant, reports_only=reports_only, **options) as trace:
            yield trace


def _by_name(given: Sequence[object], reserved: Collection[str]) -> dict[str, object]:
    if len(given) == 1 and isinstance(given[0], Mapping):
        names, given = [arguments.text("a name", name) for name in given[0]], list(given[0].values())
    else:
        names = _names_of(given)
    named: dict[str, object] = {}
    for name, each in zip(names, given, strict=True):
        named[_unused(storable(name), [*reserved, *named])] = each
    return named


def _unused(name: str, taken: Collection[str]) -> str:
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(each for each in candidates if each not in taken)


def _names_of(given: Sequence[object]) -> list[str]:
    """The shortest ends of their paths that tell different files apart."""
    paths = [_parts_of(each) or (f"input_{number}",) for number, each in enumerate(given, 1)]
    names = []
    for own in paths:
        lengths = range(1, _MOST_NAME_PARTS + 1)
        clear = (
            length for length in lengths if all(other == own or other[-length:] != own[-length:] for other in paths)
        )
        names.append("/".join(own[-next(clear, 1) :]))
    return names


def _parts_of(given: object) -> tuple[str, ...]:
    """Of its path below any home folder, without a file's suffix. Empty for what has no path."""
    if isinstance(given, list | tuple):
        return next(filter(None, map(_parts_of, given)), ())
    if isinstance(given, Trace):
        return _parts_of(given.default_path()) if given._loaded.has_named_input else ()
    if not isinstance(given, str | os.PathLike) or given == "-":
        return ()
    path = Path(os.path.abspath(os.fsdecode(given)))
    folders = itertools.takewhile(lambda folder: folder.name and not is_home(str(folder)), path.parents)
    return (*reversed([folder.name for folder in folders]), path.name if os.path.isdir(path) else path.stem)
