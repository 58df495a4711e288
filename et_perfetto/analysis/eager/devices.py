"""Keeps the running totals of one device of a profile, as the samples of an arena."""

from array import array
from collections.abc import Sequence
from typing import Any

from ... import limits
from ...model.capture import Arena, Sample, Tensor
from ...model.profile import CATEGORIES

_NUMBERS_PER_SAMPLE = 3
_NO_INSTRUCTION = -1


class _Samples(Sequence[Sample]):
    """A step, live bytes and an instruction each, as bare numbers, since a long profile has millions."""

    def __init__(self) -> None:
        self._numbers = array("q", (0, 0, _NO_INSTRUCTION))
        self._last_step = 0

    def set(self, step: int, live_bytes: int, instruction: int | None) -> None:
        """A later sample of one step replaces the earlier."""
        if step == self._last_step:
            del self._numbers[-_NUMBERS_PER_SAMPLE:]
        self._last_step = step
        self._numbers.extend((step, live_bytes, _NO_INSTRUCTION if instruction is None else instruction))

    @property
    def peak(self) -> int:
        return max(self._numbers[1::_NUMBERS_PER_SAMPLE])

    def __len__(self) -> int:
        return len(self._numbers) // _NUMBERS_PER_SAMPLE

    def __getitem__(self, index: Any) -> Any:
        # A range resolves slices and negative indexes, and checks the bounds.
        chosen = range(len(self))[index]
        return [self._sample(each) for each in chosen] if isinstance(index, slice) else self._sample(chosen)

    def _sample(self, index: int) -> Sample:
        start = _NUMBERS_PER_SAMPLE * index
        step, live_bytes, instruction = self._numbers[start : start + _NUMBERS_PER_SAMPLE]
        return Sample(step, live_bytes, None, None if instruction == _NO_INSTRUCTION else instruction)


class Device:
    """Fills its arena's series from changes, which must come in order of step."""

    def __init__(self, arena: Arena, categorised: bool) -> None:
        self.arena = arena
        # By the key of the event that allocated them.
        self.live: dict[int | None, Tensor] = {}
        self._total = 0
        self._reserved: int | None = None
        self._by_category = dict.fromkeys(CATEGORIES if categorised else (), 0)
        self._samples = arena.samples = _Samples()
        arena.categories = {category: [(0, 0)] for category in self._by_category}

    def change(self, step: int, size: int, category: str | None, instruction: int | None) -> None:
        """Adds to the live bytes and to a category. A free has a negative size."""
        self._total += size
        limits.require_at_most("live bytes", self._total, limits.BYTES)
        self._samples.set(step, self._total, instruction)
        self.change_category(step, size, category)

    def change_category(self, step: int, size: int, category: str | None) -> None:
        """Leaves the live bytes alone. Does nothing in a profile without categories."""
        if not self._by_category:
            return
        category = category or "unknown"
        self._by_category[category] += size
        series = self.arena.categories[category]
        last_step, _ = series[-1]
        if last_step == step:
            series.pop()
        series.append((step, self._by_category[category]))

    def reserve(self, step: int, total: int) -> None:
        """Records what the allocator holds, in use or not, if that has changed."""
        if total != self._reserved:
            self._reserved = total
            self.arena.reserved.append((step, total))

    @property
    def reserves_too_little(self) -> bool:
        """Whether more was live than was ever reserved, which no allocator can do."""
        return bool(self.arena.reserved) and max(total for _, total in self.arena.reserved) < self._samples.peak
