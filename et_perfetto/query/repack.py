"""Repacks each arena of a trace on demand, so that no other report waits for it."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from .. import progress
from ..analysis.plan.packing import Block, pack

TABLE = "_et_repacked"


class ArenaBlock(NamedTuple):
    """A row of sql/queries/blocks_to_repack.sql."""

    arena_id: int
    aligned_bytes: int
    first_step: int
    last_step: int


def table_sql(blocks: Iterable[ArenaBlock]) -> str:
    """A statement that creates the table of packed sizes. The blocks come arena by arena."""
    # VALUES cannot be empty, so it starts with a row that no arena joins.
    values = ["(-1, 0)"]
    for arena_id, own in groupby(blocks, lambda block: block.arena_id):
        progress.report("Repacking", 0, 0)
        packing = pack([Block(block.aligned_bytes, block.first_step, block.last_step) for block in own])
        values.append(f"({arena_id}, {packing.size})")
    return (
        f"CREATE OR REPLACE PERFETTO TABLE {TABLE} AS\n"
        f"SELECT column1 AS arena_id, column2 AS packed_bytes FROM (VALUES {', '.join(values)});\n\n"
    )
