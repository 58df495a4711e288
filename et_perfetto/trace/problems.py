"""Spells a planning problem as text. Only the search reads it, so its numbers need not be arguments for the SQL.

Released traces hold this text, so a new field of these records goes last and has a default.
"""

import base64
import json
import zlib

from .. import limits
from ..model.planning import ArenaLimits, Buffer, Feedback, Overwritable, Problem


def encode(problem: Problem | None) -> str:
    """The same problem gives the same text."""
    fields = problem and [
        problem.after,
        problem.step_count,
        problem.buffers,
        list(problem.overwritable.items()),
        list(problem.arenas.items()),
        problem.feedback,
    ]
    return base64.b64encode(zlib.compress(json.dumps(fields, separators=(",", ":")).encode(), 1)).decode()


def decode(text: str) -> Problem | None:
    """The inverse of `encode`. The trace's checksum has vouched for the text."""
    fields = json.loads(zlib.decompressobj().decompress(base64.b64decode(text), limits.RECORD_MEMBER_BYTES))
    if fields is None:
        return None
    after, step_count, buffers, overwritable, arenas, *later = fields
    inputs, outputs = later[0] if later else Feedback()
    return Problem(
        after=None if after is None else list(map(tuple, after)),
        step_count=step_count,
        buffers=[
            Buffer(mem_id, size, producer, tuple(users), *rest) for mem_id, size, producer, users, *rest in buffers
        ],
        overwritable={step: Overwritable(result, tuple(operands)) for step, (result, operands) in overwritable},
        arenas={
            mem_id: ArenaLimits(size, padding, tuple(map(tuple, ranges))) for mem_id, (size, padding, ranges) in arenas
        },
        feedback=Feedback(inputs, [(buffer, position) for buffer, position in outputs]),
    )
