"""Adds an ETDump and an ETRecord to a capture, refusing those that do not belong to it."""

from ..analysis.runs import clocks, matching, record, timeline
from ..model.capture import Capture, Method
from ..model.dump import Dump
from ..model.timeline import Run, Timeline
from ..sources.executorch import etdump
from ..sources.live import devtools
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind
from . import record_files
from .options import Options
from .record_files import Graphs

_UNIT_ASSUMED = (
    "An ETDump stores no unit, so nanoseconds are assumed. For another clock, give --time-unit or --tick-rate."
)


def add(capture: Capture, program: str | None, dump: Input | None, recorded: Input | None, options: Options) -> None:
    """`program` names the input that the capture's methods came from, if there was one."""
    recorded = recorded or record_files.record_inside(dump)
    graphs = record_files.read_record(recorded, options.debug_info) if recorded else None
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
                record_files.require_same_export(capture.methods, graphs, program)
            record_files.annotate(capture, graphs)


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
