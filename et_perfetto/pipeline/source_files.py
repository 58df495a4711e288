"""Leaves in a capture only what may be mailed of the user's source files: short paths, and their text if asked.

It runs once all inputs are read, since readers need whole paths to tell the user's frames from a library's, and a
project's folder shows only in all of its files together.
"""

from collections.abc import Iterator

from .. import paths
from ..model.capture import Activity, Capture
from ..model.origin import Origin


def shorten(capture: Capture, source_text: bool) -> None:
    """Changes every origin, and the names of a profile's Python calls."""
    origins = set(_origins(capture))
    sources = {origin.source for origin in origins if origin.source}
    tracebacks = {origin.stack for origin in origins if origin.stack}
    span_names = capture.activity.names if capture.activity else []
    if not (sources or tracebacks or span_names):
        return
    # Imported here, to keep the start-up short for a plain .pte.
    from ..sources import stacks

    calls = {at: call for at, call in enumerate(map(stacks.PYTHON_CALL.match, span_names)) if call}
    files = {file for stack in tracebacks for file in stacks.files_in(stack)}
    files.update(source.rpartition(":")[0] for source in sources)
    files.update(call["file"] for call in calls.values())
    names = paths.short_names(files)

    for at, call in calls.items():
        span_names[at] = names[call["file"]] + call.string[call.end("file") :]
    new_sources = {source: _renamed_source(source, names) for source in sources}
    new_stacks = {stack: stacks.renamed(stack, names, source_text) or None for stack in tracebacks}
    shortened = {}
    for origin in origins:
        node, module, source, stack, lines = origin
        shortened[origin] = Origin(node, module, source and new_sources[source], stack and new_stacks[stack], lines)
    _replace_origins(capture, shortened)


def _renamed_source(source: str, names: dict[str, str]) -> str:
    """A backward function stands in for a source too, and has no file."""
    file, colon, line = source.rpartition(":")
    return names[file] + colon + line


def _origins(capture: Capture) -> Iterator[Origin]:
    for method in capture.methods:
        yield from (tensor.origin for tensor in method.tensors)
        for instruction in method.instructions:
            yield instruction.origin
            if instruction.delegate:
                # With all its nodes, the names are the same whether or not a dump's events were read.
                yield from (node.origin for node in instruction.nodes)
                yield from (layer.origin for layer in instruction.layers)
    if capture.timeline:
        yield from capture.timeline.backend_origins.values()
    if capture.activity:
        yield from (event.origin for event in capture.activity.out_of_memory)
        yield from (work.launcher.origin for work in capture.activity.device_work if work.launcher)


def _replace_origins(capture: Capture, new: dict[Origin, Origin]) -> None:
    for method in capture.methods:
        for tensor in method.tensors:
            tensor.origin = new[tensor.origin]
        for instruction in method.instructions:
            instruction.origin = new[instruction.origin]
            if instruction.layers:
                instruction.layers = [layer._replace(origin=new[layer.origin]) for layer in instruction.layers]
    if timeline := capture.timeline:
        timeline.backend_origins = {key: new[origin] for key, origin in timeline.backend_origins.items()}
    if capture.activity:
        _replace_in_activity(capture.activity, new)


def _replace_in_activity(activity: Activity, new: dict[Origin, Origin]) -> None:
    activity.out_of_memory = [event._replace(origin=new[event.origin]) for event in activity.out_of_memory]
    for at, work in enumerate(activity.device_work):
        if work.launcher and (origin := new[work.launcher.origin]) != work.launcher.origin:
            activity.device_work[at] = work._replace(launcher=work.launcher._replace(origin=origin))
