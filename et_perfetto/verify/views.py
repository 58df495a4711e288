"""Finds the data that each static view stands for. A static view has a place in the arena, but no instruction."""

from bisect import bisect_left
from collections import defaultdict

from ..model.accesses import Access, Effect
from ..model.program import StoredMethod
from .faults import Fault, FaultKind
from .memory import Contents
from .roles import Roles, slot_of
from .state import State

# Values in arms that this path does not take are passed over, up to this many.
_MOST_CANDIDATES = 64


class Views:
    """A live program names each view's base. In a file, it is the nearest earlier value in the same slot."""

    def __init__(self, method: StoredMethod, roles: Roles, state: State) -> None:
        self._method, self._roles, self._state = method, roles, state
        # By view, the base that was found for it.
        self.bases: dict[int, int] = {}
        # What a finished loop made for its own use. The graph outside cannot name it.
        self.out_of_scope: set[int] = set()
        # By size and dtype, the views whose base only the file's layout suggests.
        self._inferred: dict[tuple[int, str], list[int]] = defaultdict(list)

    def base_of(self, view: int) -> int | None:
        """The value that the view was made from, if one is to be found on the paths to here."""
        if (declared := self._method.view_bases.get(view)) is not None:
            return declared if declared in self._state.bindings else None
        same_slot = self._roles.by_slot.get(slot_of(self._state.tensors[view]), [])
        lower = bisect_left(same_slot, view)
        in_one_arm = None
        for candidate in reversed(same_slot[max(0, lower - _MOST_CANDIDATES) : lower]):
            if self._state.is_defined(candidate):
                return None if candidate in self.out_of_scope else candidate
            # The graph cannot name what a finished arm made, but it can name a cond's result in the same slot.
            if in_one_arm is None and self._state.bindings_here(candidate):
                in_one_arm = candidate
        return None if in_one_arm in self.out_of_scope else in_one_arm

    def make(self, view: int) -> None:
        """Binds a view at the step where the graph makes it. One without a base waits for its first read."""
        state, base = self._state, self.base_of(view)
        if base is None:
            return
        self.bases[view] = base
        tensor = state.tensors[view]
        is_declared = view in self._method.view_bases
        if not is_declared:
            self._inferred[tensor.size, tensor.dtype].append(view)
        bindings = state.bindings_here(base) if state.condition else state.bindings[base]
        is_elsewhere = any(
            (each.contents.mem_id, each.contents.start) != (tensor.mem_id, tensor.offset) for each in bindings
        )
        changed = any(loss.kind is FaultKind.CHANGED for each in bindings for loss in each.losses(state.condition))
        if is_elsewhere or not bindings:
            state.mark_used(base)
            self._report(FaultKind.MISPLACED, view, certain=True, other=base)
        elif changed and not is_declared:
            # It shows the changed data, and the file does not say whether that was meant.
            self._report(FaultKind.CHANGED, view, certain=False)
        else:
            state.alias(view, base)

    def read_without_base(self, view: int) -> None:
        """Judges a read of bytes that no earlier value has for its slot."""
        state = self._state
        wanted = state.planned_contents(view)
        if wanted is None:
            return
        # A backend's planner can put a slice inside its base with no instruction to say so.
        may_be_slice = any(each.overlap(wanted) == wanted.end - wanted.start for each in state.memory.under(wanted))
        self._report(FaultKind.UNWRITTEN, view, certain=view in self._method.view_bases or not may_be_slice)

    def _report(self, kind: FaultKind, view: int, *, certain: bool, other: int | None = None) -> None:
        state = self._state
        read_step = self._roles.first_reads.get(view)
        if read_step is not None:
            state.report(Fault(kind, state.step, view, state.tensors[view].size, certain, other, read_step))
        state.assume_written(view)

    def doubt_inferred(self, accesses: list[Access], results: list[Contents]) -> None:
        """Warns of a view that may belong to one of these results, and not to the base in its slot.

        Export removes what is never read, so an unread result had a reader that now looks elsewhere. And
        when an in-place kernel changes state, an input or an output, ExecuTorch 1.5 misplaces later views of it.
        """
        state = self._state
        outlasting = {*self._roles.state, *self._roles.inputs, *self._method.expand(self._method.outputs)}
        for contents in results if self._inferred else ():
            was_read = contents.read_step is not None
            was_changed = accesses[contents.step].effect is Effect.CHANGE
            if was_read and not (was_changed and contents.value in outlasting):
                continue
            meant = state.tensors[contents.value]
            newest = max(self._method.instructions[contents.step].args)
            views = self._inferred.get((meant.size, meant.dtype), [])
            later = views[bisect_left(views, newest) :][:_MOST_CANDIDATES]
            for view in later:
                is_elsewhere = slot_of(state.tensors[view]) != slot_of(meant)
                if (is_elsewhere or not was_read) and view in self._roles.first_reads:
                    read_step = self._roles.first_reads[view]
                    state.report(
                        Fault(FaultKind.MISPLACED, read_step, view, meant.size, False, contents.value, read_step)
                    )
                    break
