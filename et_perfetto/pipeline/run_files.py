"""Adds an ETDump and an ETRecord to a capture, refusing those that do not belong to it."""

from ..analysis.runs import clocks, matching, record, timeline
from ..errors import FormatError
from ..model.capture import Capture, Method
from ..model.record import RecordGraph
from ..sources.executorch import etdump, etrecord
from ..sources.live import devtools
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind
from .options import Options

_UNIT_ASSUMED = (
    "An ETDump stores no unit, so nanoseconds are assumed. For another clock, give --time-unit or --tick-rate."
)


def add(capture: Capture, program: str | None, dump: Input | None, recorded: Input | None, options: Options) -> None:
    """`program` names the input that the capture's methods came from, if there was one."""
    if not recorded and dump and dump.kind == Kind.INSPECTOR and (own := devtools.record_of(dump.content)):
        recorded = Input(f"the ETRecord of {dump.name}", Kind.LIVE_RECORD, own)
    records = read_record(recorded, options.debug_info) if recorded else None
    if dump:
        with blamed_on(dump.name):
            events = etdump.read(dump.data()) if dump.kind == Kind.DUMP else devtools.read_inspector(dump.content)
            stated = options.time_unit is not None or options.tick_rate is not None
            clock = clocks.choose(options.time_unit if stated else events.unit, options.tick_rate)
            capture.timeline, notes = timeline.build(events, clock)
            capture.notes += [*([] if stated or events.unit else [_UNIT_ASSUMED]), *events.notes, *notes]
            runs = capture.timeline.runs
            if program:
                matching.match_runs(runs, capture.methods, options.method, events.may_skip_steps, program)
            else:
                against = recorded.name if recorded else ""
                capture.methods = matching.infer_methods(
                    runs, lambda method, number: _name_of(method, number, records, options.method, against)
                )
            matching.keep_loads_on_first_runs(runs)
            matching.choose_drawn_runs(runs, options.tensor_runs)
    if recorded and records:
        with blamed_on(recorded.name):
            _add_record(capture, records, program)


def read_record(source: Input, debug_info: bool) -> dict[str, RecordGraph] | None:
    with blamed_on(source.name):
        if source.kind == Kind.RECORD:
            return etrecord.read(source.content, debug_info)
        return devtools.read_record(source.content) if debug_info else None


def _name_of(
    method: Method, number: int, records: dict[str, RecordGraph] | None, selected: str | None, against: str
) -> str:
    if not records:
        return (selected or "(unknown)") if number == 0 else f"(unknown {number + 1})"
    verdicts = {name: record.first_disagreement(each, method, partial=True) for name, each in records.items()}
    return matching.choose_method("a run", verdicts, selected, against)


def _add_record(capture: Capture, records: dict[str, RecordGraph], program: str | None) -> None:
    if program:
        names = [method.name for method in capture.methods]
        extra = sorted(records.keys() - set(names))
        lacking = [method.name for method in capture.methods if method.instructions and method.name not in records]
        differences = [f"only the record has a method {name}" for name in extra]
        differences += [f"the record has no method {name}" for name in lacking]
        for method in capture.methods:
            if method.name in records and (found := record.first_disagreement(records[method.name], method)):
                differences.append(found[1])
        if differences:
            raise FormatError(f"it does not match {program}: {differences[0]}", "Pass files from the same export")
    for method in capture.methods:
        if recorded := records.get(method.name):
            record.annotate(recorded, method)
            if capture.timeline:
                for step, by_identifier in recorded.backend_handles.items():
                    for identifier, handles in by_identifier.items():
                        capture.timeline.backend_origins[method.name, step, identifier] = recorded.merged(handles)
