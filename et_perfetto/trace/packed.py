"""Writes a plan's kernels and live bytes as a few facts that hold many rows, for a trace that answers one report.

The trace processor takes far longer over an event than over a row of JSON. No trace that is saved has these.
"""

import json
from collections import defaultdict
from collections.abc import Sequence

from ..model.capture import Arena, Instruction
from ..model.origin import Origin
from .arena_tracks import ArenaTracks
from .arguments import Fields
from .envelope import FACTS_TRACK


def write_instructions(tracks: ArenaTracks, instructions: Sequence[Instruction]) -> None:
    """One row for all the steps that differ in nothing else, in the order that instruction_rows.sql reads."""
    method, arguments = tracks.method, tracks.arguments
    steps_like: dict[tuple[str, str, Origin, int | None], list[int]] = defaultdict(list)
    for each in instructions:
        steps_like[each.operator, each.kind, each.origin, each.jump_to].append(each.step)
    rows = [
        (
            operator,
            kind,
            origin.node,
            origin.module,
            origin.source,
            origin.source_lines,
            arguments.stack_id(origin),
            jump_to,
            steps,
        )
        for (operator, kind, origin, jump_to), steps in steps_like.items()
    ]
    _write(
        tracks,
        et_packed_operators={"rows": _json(rows), "method": method.name, "first_id": arguments.operator_id(method, 0)},
    )


def write_live_bytes(tracks: ArenaTracks, arena: Arena) -> None:
    """One row for each step of the method, in the order that arena_peaks.sql reads."""
    method, arguments = tracks.method, tracks.arguments
    rows = []
    for sample in arena.samples:
        operator_id = arguments.operator_id(method, sample.instruction)
        rows.append(f"{sample.live_bytes},{_or_null(sample.highest_byte)},{_or_null(operator_id)}")
    _write(
        tracks,
        et_packed_samples={
            "rows": _json(rows),
            "arena_id": arguments.arena_id(method, arena),
            "first_step": method.first_step,
        },
    )


def _or_null(number: int | None) -> int | str:
    return "null" if number is None else number


def _json(rows: Sequence[object]) -> str:
    return json.dumps(rows, separators=(",", ":"))


def _write(tracks: ArenaTracks, **argument: Fields) -> None:
    tracks.writer.mark(FACTS_TRACK, tracks.time_of(tracks.method.first_step), "rows", **argument)
