"""Whether a program will load and run, for `check`, and how it is called, for the summary."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ..units import count_of
from .session import Session
from .status import OK, WARNING, CheckRow
from .summary import MethodSignature, SignatureEntry

_MOST_OF_A_KIND = 5
_MOST_OWN_KERNELS = 3


class _ObstacleRow(NamedTuple):
    method: str
    kind: str
    step: int | None
    calls: int
    problem: str
    effect: str
    error: str | None
    remedy: str


class _LinkRow(NamedTuple):
    kind: str
    name: str


class _ParameterRow(NamedTuple):
    method: str
    direction: str
    name: str
    dtype: str
    shape: str | None
    dynamic: bool | None
    dim_order: str | None


def signatures(session: Session) -> tuple[MethodSignature, ...]:
    """In the file's order."""
    entries: dict[str, dict[str, list[SignatureEntry]]] = defaultdict(lambda: defaultdict(list))
    for row in session.records(_ParameterRow, "signatures"):
        entry = SignatureEntry(row.name, row.dtype, row.shape, row.dynamic, row.dim_order)
        entries[row.method][row.direction].append(entry)
    return tuple(MethodSignature(method, tuple(own["input"]), tuple(own["output"])) for method, own in entries.items())


def warnings(session: Session) -> Iterator[CheckRow]:
    """One for each obstacle. The file does not show the app, so none of them fails."""
    seen: Counter[str] = Counter()
    for obstacle in session.records(_ObstacleRow, "obstacles"):
        seen[obstacle.kind] += 1
        if seen[obstacle.kind] <= _MOST_OF_A_KIND:
            yield CheckRow(WARNING, obstacle.kind, obstacle.method, detail=_described(obstacle))
    for kind, count in seen.items():
        if count > _MOST_OF_A_KIND:
            more = count_of(count - _MOST_OF_A_KIND, "more warning")
            yield CheckRow(WARNING, kind, detail=f"{more} of this kind; query the table et_obstacles.")


def to_link(session: Session) -> Iterator[CheckRow]:
    """One row, unless the program needs nothing but the runtime."""
    if links := session.records(_LinkRow, "links"):
        yield CheckRow(OK, "link", detail=f"The app must link {_listed(links)}.")


def _described(obstacle: _ObstacleRow) -> str:
    where = "" if obstacle.step is None else f"At step {obstacle.step}"
    if obstacle.calls > 1:
        where += f" and {obstacle.calls - 1:,} more"
    problem = f"{where}, {obstacle.problem}" if where else obstacle.problem[0].upper() + obstacle.problem[1:]
    error = f'the runtime logs "{obstacle.error}"' if obstacle.error else "nothing is logged"
    return f"{problem}. {obstacle.effect}, and {error}. {obstacle.remedy}."


def _listed(links: list[_LinkRow]) -> str:
    names = [each.name for each in links if each.kind != "kernel"]
    if own := [each.name for each in links if each.kind == "kernel"]:
        few = len(own) <= _MOST_OWN_KERNELS
        names.append(f"your own kernels for {', '.join(own) if few else count_of(len(own), 'operator')}")
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
