"""What Qualcomm's events mean. Each is a value, logged as a span from 0."""

import re
from collections.abc import Sequence
from itertools import groupby

from ...model.dump import BackendLabel, EventMeaning, RawEvent
from ..backend import EventDialect

_UNIT = re.compile(r"\((us|ms|ns|bytes|count|cycles)\)\s*$")
_TIME_UNITS = ("us", "ms", "ns")


class QualcommEvents(EventDialect):
    """An event's name ends in its unit, unless that is cycles.

    Nodes follow the event of their graph, and get no such ending. They are in its unit, which on the GPU is
    microseconds. A value above the graph's own cannot be a part of it, so it and its neighbours are cycles.
    """

    delegate_names = ("QnnBackend",)

    def recognises(self, label: BackendLabel) -> bool:
        return _named_unit(label) is not None

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        meanings: list[EventMeaning] = []
        graph: RawEvent | None = None
        for unit, grouped in groupby(events, lambda event: _named_unit(event.label)):
            group = list(grouped)
            if unit is None and graph and all(event.end <= graph.end for event in group):
                unit = _named_unit(graph.label)
            meanings += [EventMeaning(event.label.identifier, unit=None if event.start else unit) for event in group]
            graph = group[-1] if unit in _TIME_UNITS else None
        return meanings


def _named_unit(label: BackendLabel) -> str | None:
    found = _UNIT.search(str(label.identifier))
    return found[1] if found else None
