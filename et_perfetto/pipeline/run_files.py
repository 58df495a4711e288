"""Adds an ETDump and an ETRecord to a capture, refusing those that do not belong to it."""

from collections.abc import Iterator

from ..analysis.runs import clocks, matching, record, timeline
from ..errors import FormatError
from ..model.capture import Capture, Method
from ..model.dump import Dump
from ..model.record import RecordGraph
from ..model.timeline import BackendEventKey, Run, Timeline
from ..sources.executorch import etdump, etrecord
from ..sources.live import devtools
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind
from .options import Options

_UNIT_ASSUMED = (
    "An ETDump stores no unit, so nanoseconds are assumed. For another clock, give --time-unit or --tick-rate."
)

# A record's graphs, by the name of their method.
Graphs = dict[str, RecordGraph]


def add(capture: Capture, program: str | None, dump: Input | None, recorded: Input | None, options: Options) -> None:
    """`program` names the input that the capture's methods came from, if there was one."""
    recorded = recorded or _record_inside(dump)
    graphs = read_record(recorded, options.debug_info) if recorded else None
    if dump:
        with blamed_on(dump.name):
            events = etdump.read(dump.data()) if dump.kind == Kind.DUMP else devtools.read_inspector(dump.content)
            runs = _add_timeline(capture, events, options).runs
            if program:
                matching.match_runs(runs, capture.methods, options.method, events.may_skip_steps, program)
            elif recorded and graphs:
                capture.methods = _methods_named_by_record(runs, graphs, options.method, recorded.name)
            else:
                capture.methods = _unnamed_methods(runs, options.method)
            matching.keep_loads_on_first_runs(runs)
            matching.choose_drawn_runs(runs, options.tensor_runs)
    if recorded and graphs:
        with blamed_on(recorded.name):
            if program:
                _require_same_export(capture.methods, graphs, program)
            _annotate(capture, graphs)


def read_record(source: Input, debug_info: bool) -> Graphs | None:
    """None without `debug_info`, though a file that is no record is still refused."""
    with blamed_on(source.name):
        if source.kind == Kind.RECORD:
            return etrecord.read(source.content, debug_info)
        return devtools.read_record(source.content) if debug_info else None


def _record_inside(dump: Input | None) -> Input | None:
    if dump and dump.kind == Kind.INSPECTOR and (parsed := devtools.record_of(dump.content)):
        return Input(f"the ETRecord of {dump.name}", Kind.LIVE_RECORD, parsed)
    return None


def _add_timeline(capture: Capture, dump: Dump, options: Options) -> Timeline:
    user_gave_clock = options.time_unit is not None or options.tick_rate is not None
    clock = clocks.choose(options.time_unit if user_gave_clock else dump.unit, options.tick_rate)
    capture.timeline, notes = timeline.build(dump, clock)
    if not user_gave_clock and not dump.unit:
        capture.notes.append(_UNIT_ASSUMED)
    capture.notes += dump.notes + notes
    return capture.timeline


def _methods_named_by_record(runs: list[Run], graphs: Graphs, selected: str | None, record_name: str) -> list[Method]:
    def name_of(method: Method, number: int) -> str:
        disagreements = {name: record.first_disagreement(graph, method, partial=True) for name, graph in graphs.items()}
        return matching.choose_method("a run", disagreements, selected, record_name)

    return matching.infer_methods(runs, name_of)


def _unnamed_methods(runs: list[Run], selected: str | None) -> list[Method]:
    def name_of(method: Method, number: int) -> str:
        return (selected or "(unknown)") if number == 0 else f"(unknown {number + 1})"

    return matching.infer_methods(runs, name_of)


def _require_same_export(methods: list[Method], graphs: Graphs, program: str) -> None:
    if difference := next(_differences(methods, graphs), None):
        raise FormatError(f"it does not match {program}: {difference}", "Pass files from the same export")


def _differences(methods: list[Method], graphs: Graphs) -> Iterator[str]:
    """The plainest first."""
    for name in sorted(graphs.keys() - {method.name for method in methods}):
        yield f"only the record has a method {name}"
    for method in methods:
        if method.instructions and method.name not in graphs:
            yield f"the record has no method {method.name}"
    for method in methods:
        if method.name in graphs and (found := record.first_disagreement(graphs[method.name], method)):
            yield found.reason


def _annotate(capture: Capture, graphs: Graphs) -> None:
    for method in capture.methods:
        if graph := graphs.get(method.name):
            record.annotate(graph, method)
            if capture.timeline:
                _add_backend_origins(capture.timeline, method, graph)


def _add_backend_origins(measured: Timeline, method: Method, graph: RecordGraph) -> None:
    for step, by_identifier in graph.backend_handles.items():
        for identifier, handles in by_identifier.items():
            measured.backend_origins[BackendEventKey(method.name, step, identifier)] = graph.merged_origin(handles)
