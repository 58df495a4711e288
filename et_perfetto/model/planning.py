"""A method's memory as a problem to solve, and the answers to it. Nothing here knows of values or operators."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Buffer(NamedTuple):
    """Bytes that must lie together in one arena, from its producer to the last of its users that runs."""

    mem_id: int
    # Already aligned.
    size: int
    # A step. None if it is there on entry.
    producer: int | None
    # Every other step that needs it, each once. The producer comes before them all in any allowed order.
    users: tuple[int, ...]
    # Whether it is still needed after the last step, as an output or state is.
    is_kept: bool = False
    # The end of `size` that only keeps the next buffer aligned, and that the topmost one can do without.
    spare: int = 0


class Overwritable(NamedTuple):
    """A step may put its `result` on one of these `operands`, if that is not kept and the step is its last user.

    They are indexes of buffers of one arena and size, and the step is the result's producer.
    """

    result: int
    operands: tuple[int, ...]


class Feedback(NamedTuple):
    """The outputs that a caller may pass straight back as inputs.

    Each must lie apart from the inputs before its own. It may lie exactly on that one, but not on a part of it.
    """

    # By position, each input's buffer, if it has one.
    inputs: Sequence[int | None] = ()
    # Each output's buffer, and the position of its own input.
    outputs: Sequence[tuple[int, int]] = ()


class ArenaLimits(NamedTuple):
    """What holds of one arena whatever the plan."""

    # Its size today, without padding. No answer needs more, unless the present plan is unsound.
    size: int
    # What follows the last buffer.
    padding: int = 0
    # (start, end) of the aligned ranges that no buffer may take, and that the arena must still hold.
    reserved: tuple[tuple[int, int], ...] = ()


class Problem(NamedTuple):
    """Steps are numbered in their present order, which is always an allowed one."""

    # By step: earlier steps that it must stay behind. None if no step may move.
    after: Sequence[tuple[int, ...]] | None
    step_count: int
    buffers: Sequence[Buffer]
    # By step.
    overwritable: Mapping[int, Overwritable]
    # By mem_id. Only these arenas have buffers. The offsets of any other stay, whatever the order.
    arenas: Mapping[int, ArenaLimits]
    # If so, the present offsets cannot be kept, and an arena may have to grow.
    is_unsound: bool = False
    feedback: Feedback = Feedback()


class ArenaAnswer(NamedTuple):
    """One arena's size after each step of the search, without padding. A step that did not help repeats the last."""

    repacked: int
    reordered: int
    # With results in place too. This is the size of the answer.
    size: int
    # No allowed order and placement needs less.
    lower_bound: int


class Answer(NamedTuple):
    """A better plan."""

    # The steps, in their new order.
    order: Sequence[int]
    # By buffer. An arena that is not in `moved` keeps the offsets that it has.
    offsets: Sequence[int]
    moved: frozenset[int]
    arenas: Mapping[int, ArenaAnswer]
    # By step, the operand that its result now lies on.
    overwritten: Mapping[int, int]


# By method. One that must stay as it is has None, and an unsound one is left out.
Problems = Mapping[str, Problem | None]
