"""Proves that a rewritten method computes what its original does. See "Proving a rewrite" in docs/verifier.md."""

from collections.abc import Sequence

from ...model import accesses
from ...model.accesses import Access
from ...model.program import StoredMethod
from ..roles import Roles
from ..sizes import ShapeSources
from . import arenas, feedback, ordering, places, reads
from .correspondence import Rewrite, match
from .difference import DifferenceError
from .machine import Machine
from .steps import steps_of
from .terms import Terms


def prove(
    old: StoredMethod, new: StoredMethod, order: Sequence[int], *, stock_kernels: bool, as_meant: bool
) -> Rewrite:
    """Says how the two correspond, or raises a DifferenceError if `new` may compute something else than `old`.

    `order` claims the old step of each new step. With `as_meant`, the reference is `old` as it would run if no
    tensors shared bytes by mistake. Messages give steps and values their old numbers.
    """
    old_accesses = accesses.of_method(old)
    roles = Roles(old, old_accesses)
    rewrite = match(old, new, list(order), roles.state)
    _require_same_behaviour(rewrite, old_accesses, roles, as_meant, stock_kernels)
    return rewrite


def _require_same_behaviour(
    rewrite: Rewrite, old_accesses: list[Access], roles: Roles, as_meant: bool, stock_kernels: bool
) -> None:
    old, new, order, state, _ = rewrite
    moved = rewrite.moved_tensors()
    old_order = list(range(len(order)))
    is_unmoved = all(tensor.offset == old.tensors[value].offset for value, tensor in moved.items())
    if is_unmoved and order == old_order and old.arena_sizes == new.arena_sizes and not as_meant:
        arenas.require_inside(new, unless_in=old)
        return
    arenas.require_kept(old, new, moved)
    steps = steps_of(old, old_accesses, roles)
    if order != old_order:
        ordering.require_kept(old, steps, order)
    reference = places.as_meant(old, old_accesses, state) if as_meant else places.as_planned(old.tensors)
    loaded = [value for value, tensor in moved.items() if tensor.has_data and tensor.mem_id is not None]
    terms = Terms(len(steps))
    try:
        expected = Machine(old, steps, reference, terms).run(old_order, state, loaded)
        found = Machine(old, steps, places.as_planned(moved), terms).run(order, state, loaded)
        reads.require_same(old, steps, expected, found, terms, ShapeSources(old, old_accesses), stock_kernels)
    except RecursionError:
        raise DifferenceError("its conds depend on each other too deeply to be followed") from None
    if not as_meant:
        feedback.require_kept(old, moved, steps)
