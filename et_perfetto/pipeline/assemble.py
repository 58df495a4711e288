"""Reads a set of inputs, checks that they belong together, and joins them into one capture.

Readers that a plain .pte does not need are imported on use, to keep its start-up short.
"""

from collections.abc import Mapping, Sequence

from ..analysis import linking, naming, patterns, signature, work
from ..analysis.weights import inventory, ties
from ..analysis.weights.names import name_weights
from ..backends import registry
from ..errors import InputError
from ..model.assumptions import Target
from ..model.capture import Capture
from ..model.firmware import RunnerLog
from ..model.trace_parts import ANY_TENSORS, TraceParts
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import PROGRAMS, Kind
from ..text import storable
from . import external_data, layers, programs, ram, restructuring, source_files
from .options import Options
from .programs import PreparedMethod

_DUMPS = (Kind.DUMP, Kind.INSPECTOR)
_QUICKLY_READ_DUMP_BYTES = 1 << 20
_RECORDS = (Kind.RECORD, Kind.LIVE_RECORD)
_STANDALONE = (Kind.TRACE, Kind.JSON, Kind.SNAPSHOT, Kind.LIVE_PROFILE)


def _same(one: Input, other: Input) -> bool:
    if one.content is other.content:
        return True
    files = all(hasattr(each.content, "seek") for each in (one, other))
    return files and memoryview(one.data()) == memoryview(other.data())


def _at_most_one(inputs: Sequence[Input], kinds: Sequence[Kind], what: str) -> Input | None:
    found = [each for each in inputs if each.kind in kinds]
    for other in found[1:]:
        if not _same(found[0], other):
            raise InputError(f"{found[0].name} and {other.name} are two {what}. Pass one, or compare them with diff.")
    # A C array says that a program is firmware, so which copy counts must not depend on their order.
    return min(found, key=lambda each: each.c_source is not None, default=None)


def standalone(inputs: Sequence[Input]) -> Input | None:
    """The input that is a whole trace or profile, if there is one."""
    if not inputs:
        raise InputError("There is no input. Pass a model, a dump, a profile or a trace.")
    alone = _at_most_one(inputs, _STANDALONE, "traces or profiles")
    other = next((each for each in inputs if each.kind not in _STANDALONE), None)
    if alone and other:
        raise InputError(f"{alone.name}: a {alone.kind.value} cannot be joined with {other.name}. Pass one of them.")
    return alone


def system_trace(inputs: Sequence[Input]) -> Input | None:
    """The input that is a system trace, if there is one. One that is named comes before a folder's."""
    named = [each for each in inputs if not each.came_by_folder]
    kinds = [Kind.SYSTEM_TRACE]
    return _at_most_one(named, kinds, "system traces") or _at_most_one(inputs, kinds, "system traces")


def system_trace_alone(name: str) -> InputError:
    """For any question but a query."""
    return InputError(
        f"{name}: it is a system trace, which et_perfetto did not write, and holds no model. "
        "Pass the ETDump that was recorded with it too, or ask it with `et-perfetto query`."
    )


def assemble(inputs: Sequence[Input], options: Options) -> Capture:
    """Everything that the trace of these inputs will hold."""
    if alone := standalone(inputs):
        from . import profiles

        with blamed_on(alone.name):
            capture = profiles.capture_of(alone, options.debug_info)
    else:
        capture = _join(inputs, options)
    if options.clock_offset is not None and not system_trace(inputs):
        raise InputError("A clock offset is for joining a dump to a system trace. Pass that trace too.")
    if options.debug_info:
        source_files.shorten(capture, options.source_text)
    if options.shapes_prediction and not capture.prediction:
        raise InputError("A target, an app and assumptions are for predicting a program's RAM. Pass its .pte too.")
    require_arenas(options.arena_names, {arena.mem_id for method in capture.methods for arena in method.arenas})
    for method in capture.methods:
        for arena in method.arenas:
            arena.name = storable({**options.usual_arena_names, **options.arena_names}.get(arena.mem_id, "")) or None
    if not capture.activity and TraceParts.PATTERNS in options.parts:
        target = capture.prediction.assumptions.target if capture.prediction else Target.ARM64
        patterns.recognise(capture.methods, capture.weights, registry, target)
    if options.method is not None:
        _select(capture, options.method)
    return capture


def require_method(name: str, methods: Sequence[str]) -> None:
    """Raises unless `name` is one of the methods."""
    if name not in methods:
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(methods) or 'none'}.")


def require_arenas(names: Mapping[int, str], mem_ids: set[int]) -> None:
    """Raises if a name is for an arena that does not exist."""
    for mem_id, name in names.items():
        if mem_id not in mem_ids:
            known = ", ".join(map(str, sorted(mem_ids))) or "none"
            raise InputError(f"There is no arena {mem_id} to name {name!r}. The mem_ids are: {known}.")


def _join(inputs: Sequence[Input], options: Options) -> Capture:
    program = _at_most_one(inputs, PROGRAMS, "models")
    dump = _at_most_one(inputs, _DUMPS, "ETDumps")
    recorded = _at_most_one(inputs, _RECORDS, "ETRecords")
    log = _at_most_one(inputs, [Kind.RUNNER_LOG], "logs")
    system = system_trace(inputs)
    if system and not (program or dump):
        raise system_trace_alone(system.name)
    if log and not (program or dump):
        raise InputError(f"{log.name}: it is a runner's log with no dump in it. Pass its .pte too.")
    if recorded and not (program or dump):
        # One that is damaged is refused for that.
        from . import record_files

        record_files.read_record(recorded, debug_info=False)
        raise InputError(
            f"{recorded.name}: an ETRecord holds no memory plan and no times. Pass its .pte or ETDump too."
        )

    capture = Capture()
    data_files = _distinct([each for each in inputs if each.kind == Kind.EXTERNAL_DATA])
    analysed = _add_program(capture, program, data_files, log, options, has_dump=bool(dump)) if program else []
    if not program:
        external_data.add_alone(capture, data_files)
    if program and options.method is not None:
        require_method(options.method, [method.name for method in capture.methods])
    if program and dump and _is_not_worth_reading(dump, options):
        capture.notes.append("The ETDump was not read, since only the program is needed.")
        dump = None
    if dump or recorded:
        from . import run_files

        run_files.add(capture, program.name if program else None, dump, recorded, options)
    if program and dump:
        with blamed_on(dump.name):
            layers.match_events(capture, program.name)
    if system and TraceParts.RUNS in options.parts:
        from . import system_files

        system_files.add(capture, system, options)
    elif system:
        capture.notes.append("The system trace was not read, since only the program is needed.")
    for method in capture.methods:
        if options.debug_info:
            naming.locate_state(method)
        if options.parts & ANY_TENSORS or not program:
            naming.name_tensors(method)
    if options.debug_info:
        name_weights(capture.weights, capture.methods)
    if TraceParts.CONFLICTS in options.parts:
        for each in analysed:
            programs.add_conflicts(each)
    else:
        capture.verified = False
    return capture


def _is_not_worth_reading(dump: Input, options: Options) -> bool:
    """A small dump is read even where it is not needed, since that is quick and refuses one of another model."""
    if TraceParts.RUNS in options.parts or dump.kind != Kind.DUMP:
        return False
    return len(dump.data()) > _QUICKLY_READ_DUMP_BYTES


def _add_program(
    capture: Capture, source: Input, data_files: list[Input], log: Input | None, options: Options, *, has_dump: bool
) -> list[PreparedMethod]:
    with blamed_on(source.name):
        program = programs.read(source, options.debug_info)
        analysed = programs.analyse(program)
    capture.methods, capture.file_parts = [each.method for each in analysed], program.parts
    capture.notes += program.notes
    if TraceParts.WORK in options.parts:
        only_macs = TraceParts.INSTRUCTIONS not in options.parts and not has_dump
        for each in analysed:
            work.attach(each.stored, each.accesses, each.method, registry.rule_for_macs, only_macs=only_macs)
    if TraceParts.KERNELS in options.parts:
        for each in analysed:
            each.method.kernels = linking.kernels_of(each.stored)
    if TraceParts.SIGNATURES in options.parts:
        for each in analysed:
            each.method.signature = signature.of_method(each.stored)
    capture.verified = True
    logged = _read_log(log) if log else None
    assumptions = ram.assumptions_for(program, options, logged, is_c_array=source.c_source is not None)
    setting = ram.setting_of(capture, program, data_files, assumptions)
    memories, prospects = setting.memories, restructuring.Prospects(setting, analysed)
    capture.find_problems, capture.find_outlook = prospects.problems, prospects.outlook
    layers.attach(analysed, memories)
    capture.weights = inventory.of_program(program.methods, memories, capture.file_parts)
    if TraceParts.PATTERNS in options.parts:
        ties.mark(program, capture.weights)
    capture.prediction = ram.predict(setting, analysed, options)
    if TraceParts.LOADING in options.parts:
        programs.add_loading(program, analysed, memories, assumptions)
    if logged and program.methods:
        capture.notes += ram.add_runner_log(capture.prediction, logged, program)
    return analysed


def _read_log(log: Input) -> RunnerLog:
    from ..sources.executorch import runner_log

    with blamed_on(log.name):
        return runner_log.parse(log.data())


def _distinct(sources: list[Input]) -> list[Input]:
    return [each for index, each in enumerate(sources) if not any(_same(each, other) for other in sources[:index])]


def _select(capture: Capture, name: str) -> None:
    require_method(name, [method.name for method in capture.methods])
    capture.methods = [method for method in capture.methods if method.name == name]
    if capture.prediction:
        capture.prediction.methods = [method for method in capture.prediction.methods if method.name == name]
    if capture.timeline:
        capture.timeline.runs = [run for run in capture.timeline.runs if run.method == name]
