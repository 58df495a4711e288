"""What Ethos-U's events mean. It times its copies and the NPU with the runtime's own scopes."""

from collections.abc import Sequence

from ...model.dump import BackendLabel, EventMeaning, RawEvent
from ..backend import EventDialect

# The scope around all the others, whose names are `+`, this, and the part that they time.
_WHOLE_CALLS = ("EthosUBackend::execute()", "ArmBackend::execute()")


class EthosUEvents(EventDialect):
    """The outer scope is left out: it would count every part twice, and hide the time that no part explains."""

    delegate_names = ("EthosUBackend", "ArmBackend")

    def recognises(self, label: BackendLabel) -> bool:
        return label.identifier in _WHOLE_CALLS

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        return [EventMeaning(event.label.identifier, repeats_call=self.recognises(event.label)) for event in events]
