"""Follows the parts that `optimize` placed inside a whole. No instruction copies data between the two."""

from collections import Counter, defaultdict

from ..model.program import StoredMethod
from .memory import Binding, Contents
from .paths import ALWAYS
from .state import State


class Parts:
    """A part that nothing writes stands for its bytes of the whole, and such a whole for the parts that fill it.

    The file's list says only which values belong together. What they hold is judged from their bytes.
    """

    def __init__(self, method: StoredMethod, state: State) -> None:
        self._wholes, self._state = method.wholes, state
        # By whole, what its parts were given so far, and how many bytes that is.
        self._written: dict[int, list[Contents]] = defaultdict(list)
        self._written_bytes: Counter[int] = Counter()

    def note_write(self, value: int) -> None:
        """The part that closes the last gap gives its whole contents."""
        state, whole = self._state, self._wholes.get(value)
        if whole is None or whole in state.bindings:
            return
        self._written[whole] += (each.contents for each in state.bindings[value])
        self._written_bytes[whole] += state.tensors[value].size
        if self._written_bytes[whole] >= state.tensors[whole].size:
            self._assemble(whole, self._written[whole])

    def make(self, part: int) -> None:
        """Binds a part that is read, unless some of its bytes have not been written."""
        whole = self._wholes[part]
        bindings = self._state.bindings.get(whole)
        self._assemble(part, self._written[whole] if bindings is None else [each.contents for each in bindings])

    def _assemble(self, value: int, sources: list[Contents]) -> None:
        state = self._state
        if (wanted := state.planned_contents(value)) is None:
            return
        sources = sorted((each for each in sources if each.overlap(wanted)), key=lambda each: each.start)
        if not _cover(sources, wanted):
            return
        for source in sources:
            state.mark_used(source.value)
        if [(each.start, each.end) for each in sources] == [(wanted.start, wanted.end)]:
            state.bind(value, [Binding(sources[0], ALWAYS)])
            return
        wanted.losses = tuple(loss for source in sources for loss in state.memory.losses_within(source, wanted))
        state.memory.share(wanted, wanted.start, wanted.end)
        state.bind(value, [Binding(wanted, ALWAYS)])


def _cover(sources: list[Contents], wanted: Contents) -> bool:
    reached = wanted.start
    for source in sources:
        if source.start <= reached:
            reached = max(reached, source.end)
    return reached >= wanted.end
