"""Runs the searches that a report needs, on demand, and hands their sizes to its SQL as tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from .. import progress
from ..model.planning import Problem, Problems

if TYPE_CHECKING:
    from .session import Session


class ArenaSize(NamedTuple):
    """A row of a search's table."""

    arena_id: int
    size_bytes: int


class _ArenaBlock(NamedTuple):
    arena_id: int
    aligned_bytes: int
    first_step: int
    last_step: int


class _ArenaRow(NamedTuple):
    arena_id: int
    method: str
    mem_id: int
    planned_bytes: int


class _EncodedProblem(NamedTuple):
    method: str
    encoded: str


def _repacked(session: Session) -> Iterator[ArenaSize]:
    """What the packer makes of today's lifetimes, without padding."""
    from ..analysis.plan.packing import Block, pack

    for arena_id, own in groupby(session.records(_ArenaBlock, "blocks_to_repack"), lambda block: block.arena_id):
        progress.report("Repacking", 0, 0)
        yield ArenaSize(
            arena_id, pack([Block(each.aligned_bytes, each.first_step, each.last_step) for each in own]).size
        )


def _optimized(session: Session) -> Iterator[ArenaSize]:
    """What `optimize` reaches."""
    from ..analysis.search import solver

    def sizes(problem: Problem) -> dict[int, int]:
        return {mem_id: arena.size for mem_id, arena in solver.solve(problem).arenas.items()}

    return _searched(session, session.records(_ArenaRow, "planned_arenas"), sizes)


def _estimated(session: Session) -> Iterator[ArenaSize]:
    """About what it reaches, for the arenas that are large enough for a finding."""
    from ..analysis.search import solver

    return _searched(session, session.records(_ArenaRow, "notable_arenas"), solver.estimate)


def _searched(
    session: Session, arenas: list[_ArenaRow], search: Callable[[Problem], dict[int, int]]
) -> Iterator[ArenaSize]:
    """An arena of an unsound method, or of a trace that has no problems, gets no row."""
    problems = _problems(session) if arenas else {}
    for method, own in groupby(arenas, lambda arena: arena.method):
        if method not in problems:
            continue
        problem = problems[method]
        padded = (
            {mem_id: size + problem.arenas[mem_id].padding for mem_id, size in search(problem).items()}
            if problem
            else {}
        )
        yield from (ArenaSize(arena.arena_id, padded.get(arena.mem_id, arena.planned_bytes)) for arena in own)


def _problems(session: Session) -> Problems:
    from ..trace.problems import decode

    if session.find_problems:
        return session.find_problems()
    return {each.method: decode(each.encoded) for each in session.records(_EncodedProblem, "planning_problems")}


# By the name of the table that a report reads.
SEARCHES: dict[str, Callable[[Session], Iterable[ArenaSize]]] = {
    "repacked_sizes": _repacked,
    "optimized_sizes": _optimized,
    "estimated_sizes": _estimated,
}


def table_sql(table: str, sizes: Iterable[ArenaSize]) -> str:
    """A statement that creates a search's table."""
    # VALUES cannot be empty, so it starts with a row that no arena joins.
    values = ", ".join(f"({arena_id}, {size})" for arena_id, size in [ArenaSize(-1, 0), *sizes])
    return (
        f"CREATE OR REPLACE PERFETTO TABLE {table} AS\n"
        f"SELECT column1 AS arena_id, column2 AS size_bytes FROM (VALUES {values});\n\n"
    )
