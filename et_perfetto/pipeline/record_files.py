"""Adds an ETRecord to a capture, refusing one that does not belong to it."""

from collections.abc import Iterator

from ..analysis.runs import record, renumbering
from ..backends import registry
from ..errors import FormatError
from ..model.capture import Capture, Method
from ..model.record import RecordGraph
from ..model.timeline import BackendEventKey, Timeline
from ..sources.executorch import etrecord
from ..sources.live import devtools
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind
from ..units import count_of

# A record's graphs, by the name of their method.
Graphs = dict[str, RecordGraph]


def read_record(source: Input, debug_info: bool) -> Graphs | None:
    """None without `debug_info`, though a file that is no record is still refused."""
    with blamed_on(source.name):
        if source.kind == Kind.RECORD:
            return etrecord.read(source.content, debug_info)
        return devtools.read_record(source.content) if debug_info else None


def record_inside(dump: Input | None) -> Input | None:
    """The record that an Inspector was given, if the dump is one."""
    if dump and dump.kind == Kind.INSPECTOR and (parsed := devtools.record_of(dump.content)):
        return Input(f"the ETRecord of {dump.name}", Kind.LIVE_RECORD, parsed)
    return None


def require_same_export(methods: list[Method], graphs: Graphs, program: str) -> None:
    """Raises FormatError unless the record describes these methods."""
    if difference := next(_differences(methods, _in_program_order(methods, graphs)), None):
        raise FormatError(f"it does not match {program}: {difference}", "Pass files from the same export")


def _in_program_order(methods: list[Method], graphs: Graphs) -> Graphs:
    """An export's record goes by the steps that instructions had when they were exported."""
    return graphs | {
        each.name: renumbering.for_method(graphs[each.name], each) for each in methods if each.name in graphs
    }


def _differences(methods: list[Method], graphs: Graphs) -> Iterator[str]:
    """The plainest first."""
    for name in sorted(graphs.keys() - {method.name for method in methods}):
        yield f"only the record has a method {name}"
    for method in methods:
        if method.instructions and method.name not in graphs:
            yield f"the record has no method {method.name}"
        if method.name in graphs and record.is_for_another_order(graphs[method.name], method):
            yield f"optimize wrote the record for a program that runs {method.name} in another order or in other pieces"
    for method in methods:
        if method.name in graphs and (found := record.first_disagreement(graphs[method.name], method)):
            yield found.reason


def annotate(capture: Capture, graphs: Graphs) -> None:
    """Gives instructions and backend events their modules and lines."""
    changed = []
    graphs = _in_program_order(capture.methods, graphs)
    for method in capture.methods:
        if graph := graphs.get(method.name):
            changed += record.annotate(graph, method)
            if capture.timeline:
                _add_backend_origins(capture.timeline, method, graph)
    recorded = (each.name for each in capture.methods if each.name in graphs and graphs[each.name].handles)
    if bare := [name for name in recorded if not (graphs[name].nodes or graphs[name].input_names)]:
        capture.notes.append(
            f"The ETRecord has no graph for {', '.join(bare)}, so it gives no source lines there. "
            "Before ExecuTorch 1.2, a record holds only forward."
        )
    if changed:
        capture.notes.append(
            f"The ETRecord differs at {count_of(len(changed), 'operator')}, such as {min(changed)}, left without a "
            "source line. Either a pass ran after the record was taken, or it is from a similar model."
        )


def _add_backend_origins(measured: Timeline, method: Method, graph: RecordGraph) -> None:
    for step, by_identifier in graph.backend_handles.items():
        if not registry.maps_events_to_nodes(graph.backends[step]):
            continue
        for identifier, handles in by_identifier.items():
            measured.backend_origins[BackendEventKey(method.name, step, identifier)] = graph.merged_origin(handles)
