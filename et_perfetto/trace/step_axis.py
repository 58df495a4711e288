"""Where steps and layers are drawn when no clock says so.

A click on a counter selects the last sample before the nanosecond that was clicked. In a step that
is 1 ns wide, that is always the step before, so steps are drawn far wider.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

from ..model.capture import Method

# Of a kernel or a layer, in nanoseconds, in a trace that has no clock.
SLOT_WIDTH = 1000
# A dump with a coarse clock may span fewer ticks than its plan has steps.
_LEAST_SLOT_WIDTH = 20


class Interval(NamedTuple):
    """Two times. The end is not included."""

    start: int
    end: int

    @property
    def middle(self) -> int:
        """Where a marker goes, so that a click below it cannot hit a neighbour."""
        return (self.start + self.end) // 2

    def split(self, count: int) -> list["Interval"]:
        """Into equal parts."""
        edges = (self.start + (self.end - self.start) * number // count for number in range(count + 1))
        return [Interval(start, end) for start, end in pairwise(edges)]


class StepAxis:
    """A slot for each step of a method, except that a delegate call gets one for each of its layers."""

    def __init__(self, method: Method, measured: Interval | None) -> None:
        """Beside `measured` time, the steps are stretched over the same span, or they would be invisible."""
        self._first_step = method.first_step
        layer_counts = {each.step: len(each.layers) for each in method.instructions if each.layers}
        slots = [layer_counts.get(step, 1) for step in range(method.first_step, method.last_step + 1)]
        start, width = 0, SLOT_WIDTH
        if measured:
            start, width = measured.start, max(_LEAST_SLOT_WIDTH, (measured.end - measured.start) // sum(slots))
        self._times = [start + width * filled for filled in accumulate(slots, initial=0)]
        self.end = self._times[-1]

    def time_of(self, step: int) -> int:
        """When a step begins. It accepts one step past the last."""
        return self._times[step - self._first_step]
