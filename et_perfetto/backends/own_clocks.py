"""Backends that time all their events with a clock of their own. Nothing in their labels gives them away."""

from collections.abc import Sequence

from ..model.dump import EventMeaning, RawEvent
from .backend import EventDialect


class CoreMlEvents(EventDialect):
    """Core ML shares a prediction's time out by its estimate of each operation's cost, in nanoseconds since boot."""

    delegate_names = ("CoreMLBackend",)

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        return [EventMeaning(event.label.identifier, own_clock=True, unit="ns") for event in events]


class NeutronEvents(EventDialect):
    """NXP's NPU has a 32-bit timer, whose readings may fall inside the call by chance."""

    delegate_names = ("NeutronBackend",)

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        return [EventMeaning(event.label.identifier, own_clock=True) for event in events]
