"""Gives each delegate call its layers, and matches a dump's backend events to them."""

from itertools import groupby
from operator import attrgetter

from ..analysis import layer_origins
from ..errors import FormatError
from ..model.capture import Capture
from ..units import count_of
from .programs import AnalysedMethod
from .ram import DelegateMemories


def attach(analysed: list[AnalysedMethod], memories: DelegateMemories) -> None:
    """A live program also tells where the layers came from. For a file, its record does later."""
    for each in analysed:
        for step, memory in memories[each.method.name].items():
            call = each.method.instructions[step]
            call.layers = memory.layers
            layer_origins.locate(call, each.stored.instructions[step].partition)


def match_events(capture: Capture, program: str) -> None:
    """Sets each call's `event_layers`. Raises FormatError if a run's events contradict the blob."""
    from ..backends.xnnpack import events

    assert capture.timeline
    methods = {method.name: method for method in capture.methods}
    seen = set()
    unmatched = 0
    for run in capture.timeline.runs:
        for (position, step), own in groupby(run.backend_events, attrgetter("call", "step")):
            names = tuple(map(attrgetter("identifier"), own))
            # A call that was not recorded may have been cut short.
            if position is None or (run.method, step, names) in seen:
                continue
            seen.add((run.method, step, names))
            call = methods[run.method].instructions[step]
            if not (call.layers and call.delegate and call.delegate.backend == "XnnpackBackend"):
                continue
            try:
                matched = events.match(list(map(str, names)), call.layers)
            except FormatError as error:
                raise FormatError(
                    f"run {run.index} does not match {program}: at instruction {step} {error.cause}", error.remedy
                ) from None
            call.event_layers = {name: layer for name, layer in zip(names, matched, strict=True) if layer is not None}
            unmatched += matched.count(None)
    if unmatched:
        capture.notes.append(
            f"{count_of(unmatched, 'backend event')} match no layer. The dump may be from another kind of CPU than "
            "--target, or from another release of ExecuTorch."
        )
