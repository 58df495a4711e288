"""Gives each delegate call its layers, and matches a dump's backend events to them."""

from operator import attrgetter

from ..analysis import layer_origins, pieces
from ..backends import registry
from ..errors import FormatError
from ..model.capture import Capture
from ..model.delegate_memory import DelegateMemories
from ..units import count_of
from .programs import PreparedMethod


def attach(analysed: list[PreparedMethod], memories: DelegateMemories) -> None:
    """A live program also tells where the layers came from. For a file, its record does later."""
    for each in analysed:
        for step, memory in memories[each.method.name].items():
            call = each.method.instructions[step]
            call.layers = memory.layers
            layer_origins.locate([call], each.stored.instructions[step].partition)
        pieces.mark(each.stored, each.accesses, each.method)


def match_events(capture: Capture, program: str) -> None:
    """Sets each call's `event_layers`. Raises FormatError if a run's events contradict the blob."""
    calls = {
        (method.name, call.step): call for method in capture.methods for call in method.instructions if call.layers
    }
    if not (calls and capture.timeline):
        return
    seen = set()
    unmatched = 0
    for run in capture.timeline.runs:
        for recorded in run.backend_calls:
            events, step = recorded.events, recorded.events[0].step
            call = calls.get((run.method, step))
            signature = run.method, step, tuple(map(attrgetter("identifier"), events))
            # The events of a call that was not recorded may have been cut short.
            if not (call and call.delegate) or recorded.position is None or signature in seen:
                continue
            seen.add(signature)
            try:
                matched = registry.match_events(call.delegate, events, call.layers)
            except FormatError as error:
                cause = f"run {run.index} does not match {run.method} in {program}: at instruction {step} {error.cause}"
                raise FormatError(cause, error.remedy) from None
            call.event_layers = {**(call.event_layers or {}), **matched}
            unmatched += sum(layer is None for layer in matched.values())
    if unmatched:
        capture.notes.append(
            f"No layer was found for {count_of(unmatched, 'backend event')}. The dump may be from another kind of CPU "
            "than --target, or from another release of ExecuTorch."
        )
