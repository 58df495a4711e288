"""Adds an ETDump and an ETRecord to a capture, refusing those that do not belong to it."""

from ..analysis.runs import backend_events, clocks, first_runs, inference, matching, phases, record, timeline
from ..analysis.runs.backend_events import Explainer, Unplaced
from ..analysis.runs.clocks import Clock
from ..backends.events import dialect_of
from ..model.assumptions import Target
from ..model.capture import Capture, Method
from ..model.dump import BackendLabel, Dump
from ..model.timeline import Run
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
_UNIT_UNKNOWN = (
    "An ETDump stores no unit, and a microcontroller's clock seldom counts nanoseconds, so times are in its ticks. "
    "Give --tick-rate, like 400MHz, or --time-unit."
)


def add(capture: Capture, program: str | None, dump: Input | None, recorded: Input | None, options: Options) -> None:
    """`program` names the input that the capture's methods came from, if there was one."""
    recorded = recorded or record_files.record_inside(dump)
    graphs = record_files.read_record(recorded, options.debug_info) if recorded else None
    if dump:
        with blamed_on(dump.name):
            record_name = recorded.name if recorded else None
            _add_dump(capture, _read(dump), program, record_name, graphs or {}, options)
    if recorded and graphs:
        with blamed_on(recorded.name):
            if program:
                record_files.require_same_export(capture.methods, graphs, program)
            record_files.annotate(capture, graphs)


def _read(source: Input) -> Dump:
    if source.kind != Kind.DUMP:
        return devtools.read_inspector(source.content)
    dump = etdump.read(source.data())
    dump.unit = source.time_unit or dump.unit
    return dump


def _add_dump(
    capture: Capture, dump: Dump, program: str | None, record_name: str | None, graphs: Graphs, options: Options
) -> None:
    user_gave_clock = options.time_unit is not None or options.tick_rate is not None
    unit = options.time_unit if user_gave_clock else dump.unit
    if not user_gave_clock and not dump.unit:
        unit = "ticks" if capture.prediction and capture.prediction.assumptions.target is Target.CORTEX_M else "ns"
        capture.notes.append(_UNIT_UNKNOWN if unit == "ticks" else _UNIT_ASSUMED)
    clock = clocks.choose(unit, options.tick_rate)
    capture.timeline, unplaced, notes = timeline.build(dump, clock)
    runs = capture.timeline.runs

    if options.run_methods:
        known = [method.name for method in capture.methods] if program else list(graphs) or None
        matching.label_runs(runs, options.run_methods, known)
    loads = sum(span.name == timeline.LOAD for span in capture.timeline.spans)
    chooser = matching.Chooser(program or record_name or "", options.method, loads)
    if program:
        matching.match_runs(runs, capture.methods, dump.may_skip_steps, chooser)
    elif graphs:
        capture.methods = _methods_named_by_record(runs, graphs, chooser)
    else:
        capture.methods = _methods_of_dump_alone(runs, chooser)
    if unfinished := [run.index for run in runs if not run.complete]:
        notes.append(f"Run {unfinished[0]} has no end in the ETDump. It may have failed, or the buffer was full.")
    capture.notes += dump.notes + notes + chooser.notes

    _place_backend_events(unplaced, runs, clock, capture.methods, {} if program else graphs)
    phases.from_steps(runs, dump.token_steps)
    phases.from_outputs(runs, capture.methods)
    if options.prefill_runs is not None:
        phases.as_given(runs, options.prefill_runs)
    first_runs.keep_loads_on_first_runs(runs)
    first_runs.choose_drawn_runs(runs, options.tensor_runs)


def _methods_named_by_record(runs: list[Run], graphs: Graphs, chooser: matching.Chooser) -> list[Method]:
    def name_of(method: Method, its_runs: list[Run], number: int) -> str:
        disagreements = {name: record.first_disagreement(graph, method, partial=True) for name, graph in graphs.items()}
        return chooser.choose(its_runs, disagreements)

    return inference.infer_methods(runs, name_of)


def _methods_of_dump_alone(runs: list[Run], chooser: matching.Chooser) -> list[Method]:
    def name_of(method: Method, its_runs: list[Run], number: int) -> str:
        if label := its_runs[0].method:
            return label
        return (chooser.selected or "(unknown)") if number == 0 else f"(unknown {number + 1})"

    labelled = any(run.method for run in runs)
    methods = inference.infer_methods(runs, name_of)
    if not labelled and len(methods) < min(chooser.loads, len(runs)):
        chooser.notes.append(
            f"The ETDump loads {chooser.loads} methods, but runs that look alike are counted as one method's. "
            "If they are not, name each run's method with --run-methods."
        )
    return methods


def _place_backend_events(
    events: Unplaced, runs: list[Run], clock: Clock, methods: list[Method], graphs: Graphs
) -> None:
    backends = {
        (method.name, instruction.step): instruction.delegate.backend
        for method in methods
        for instruction in method.instructions
        if instruction.delegate
    }
    backends |= {(name, step): backend for name, graph in graphs.items() for step, backend in graph.backends.items()}

    def find_explainer(method: str, step: int, labels: tuple[BackendLabel, ...]) -> Explainer | None:
        dialect = dialect_of(backends.get((method, step)), labels)
        return dialect.explain if dialect else None

    backend_events.place(events, runs, clock, find_explainer)
