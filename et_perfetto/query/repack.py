"""Repacks each arena of a trace on demand, so that no other report waits for it."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from .. import progress
from ..analysis.plan.packing import Block, pack

TABLE = "_et_repacked"
BLOCKS = "SELECT arena_id, aligned_bytes, first_step, last_step FROM _et_blocks ORDER BY arena_id, id"


def table_sql(blocks: Iterable[tuple[Any, ...]]) -> str:
    """A statement that creates the table of packed sizes, from the rows of `BLOCKS`."""
    values = ["(-1, 0)"]
    for arena_id, rows in groupby(blocks, lambda row: row[0]):
        progress.report("Repacking", 0, 0)
        values.append(f"({arena_id}, {pack([Block(*row[1:]) for row in rows]).size})")
    return (
        f"CREATE OR REPLACE PERFETTO TABLE {TABLE} AS\n"
        f"SELECT column1 AS arena_id, column2 AS packed_bytes FROM (VALUES {', '.join(values)});\n\n"
    )
