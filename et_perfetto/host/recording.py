"""Records an ETDump on this machine."""

import contextlib
import os
import platform
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from .. import progress
from ..atomic import FilePath
from ..errors import InputError, OutputError
from ..model.dump import TokenStep
from ..model.method_call import MethodCall, Value
from ..model.program import StoredMethod
from ..pipeline import assemble
from ..pipeline.options import Options
from ..pipeline.outputs import Output
from ..sources.executorch import bundled_inputs, host_mark
from ..sources.opening import identity, inputs, sniff, unwrapping
from ..sources.opening.inputs import Input, blamed_on
from ..sources.opening.sniff import Kind
from ..units import count_of
from . import generated_inputs, generation, given_inputs, programs, runtime, system_trace, thread_counts
from .generation import Generation, Lengths
from .runtime import Execution, HostProgram, MethodFailed
from .thread_counts import RunName

_DEFAULT_COUNT = 5


class Workload(NamedTuple):
    """What to run. None stands for the default."""

    method: str | None
    runs: int | None
    given: Sequence[object] | None
    lengths: Lengths
    # Each is timed, and the fastest is kept. Without any, the runtime chooses.
    threads: tuple[int, ...]


class _Recorded(NamedTuple):
    execution: Execution
    # One for each call.
    steps: list[TokenStep | None]
    notes: list[str]


def record(
    model: Sequence[object], output: FilePath, workload: Workload, *, force: bool, trace_output: FilePath | None
) -> list[str]:
    """Runs the methods, or plays a generation, and writes the dump and any system trace. Returns notes on them."""
    target = Output(output, force, _is_host_dump)
    trace_target = None if trace_output is None else Output(trace_output, force, system_trace.is_own)
    if trace_output is not None and os.path.realpath(trace_output) == os.path.realpath(output):
        raise OutputError(f"{os.fspath(output)}: it is named for both the dump and the system trace. Give two names.")
    runtime.require_runtime()
    with contextlib.ExitStack() as stack:
        sources = target.without_own(inputs.open_all(model, stack))
        sources = trace_target.without_own(sources) if trace_target else sources
        program, source = programs.read(sources), programs.find(sources)
        methods = _methods_to_run(program, workload.method)
        known, origin = _known_inputs(source, methods, workload.given)
        played = _generation(program, methods, workload, has_inputs=bool(known))

        # Opened first, so that a wrong name is refused before the program runs.
        arrays = [identity.of_path(each) for each in workload.given or () if isinstance(each, str | os.PathLike)]
        read = [*inputs.files_of(sources), *arrays]
        trace_opened = trace_target.opened(read) if trace_target else contextlib.nullcontext()
        with trace_opened as trace_sink, target.opened(read) as sink:
            progress.report("Running", 0, 0)
            with blamed_on(program.name):
                first = _first_recording(program, methods, workload, played, known, origin)
                (_, _, dump, watched), compared = _fastest(program, first, workload.threads)
            sink.write(host_mark.add(dump, platform.machine(), first.steps))
            if trace_sink and watched:
                trace_sink.write(system_trace.encode(watched))

        notes = [
            f"These are host times, from this {platform.machine()} machine. A device's times and their shares differ.",
            *first.notes,
            *compared,
        ]
        order = [call.method for call in first.execution.calls]
        if len(_runnable(program)) > 1 and not _tells_runs_apart(source, dump, order):
            # The last name stands for all later runs.
            shortest = ",".join(order[: order.index(order[-1]) + 1])
            notes.append(f"The dump does not show which method ran. Read it with --run-methods {shortest}")
        return notes


def _generation(
    program: HostProgram, methods: list[StoredMethod], workload: Workload, *, has_inputs: bool
) -> Generation | None:
    is_default = not has_inputs and workload.runs is None and generation.is_default_for(program.stored, methods)
    if is_default or workload.lengths != Lengths():
        return generation.plan(program.stored, methods, workload.lengths, program.name)
    return None


def _first_recording(
    program: HostProgram,
    methods: list[StoredMethod],
    workload: Workload,
    played: Generation | None,
    known: dict[str, list[Value]],
    origin: str,
) -> _Recorded:
    """On the first number of threads. The methods that take no part in a generation run after it."""
    count, threads = workload.runs or _DEFAULT_COUNT, next(iter(workload.threads), None)
    leading, steps = played or Generation([], [])
    speakers = dict.fromkeys(call.method for call in leading)
    others = [each.name for each in methods if each.name not in speakers]
    order = [name for name in others for _ in range(count)]
    try:
        if known:
            calls = [*leading, *(MethodCall(name, known[name]) for name in order)]
            execution = runtime.execute(program, calls, record_dump=True, threads=threads)
        else:
            execution = runtime.execute_generated(program, order, record_dump=True, threads=threads, after=leading)
    except MethodFailed as failure:
        if failure.method not in speakers or workload.lengths != Lengths():
            raise
        plain = _first_recording(program, methods, workload, None, known, origin)
        return plain._replace(
            notes=[f"A generation failed in {failure.method}. Give --prompt to see why.", *plain.notes]
        )
    notes = [f"Ran {', '.join(speakers)} on {played.description}. The tokens are random."] if played else []
    if others:
        notes.append(f"Ran {', '.join(others)} {count_of(count, 'time')}{' each' * (len(others) > 1)}, with {origin}.")
    return _Recorded(execution, [*steps, *[None] * len(order)], notes)


def _fastest(program: HostProgram, first: _Recorded, counts: tuple[int, ...]) -> tuple[Execution, list[str]]:
    """Makes the same calls on each other number of threads."""
    calls = first.execution.calls
    if len(counts) < 2:
        return first.execution, [f"It ran on {count_of(threads, 'thread')}." for threads in counts]
    executions = {counts[0]: first.execution}
    for threads in counts[1:]:
        executions[threads] = runtime.execute(program, calls, record_dump=True, threads=threads)
    names = [RunName(call.method, step.phase if step else None) for call, step in zip(calls, first.steps, strict=True)]
    best, notes = thread_counts.fastest({count: each.dump for count, each in executions.items()}, names)
    return executions[best], notes


def _runnable(program: HostProgram) -> list[StoredMethod]:
    return [method for method in program.stored.methods if method.instructions]


def _methods_to_run(program: HostProgram, name: str | None) -> list[StoredMethod]:
    if name is not None:
        assemble.require_method(name, [method.name for method in program.stored.methods])
    if methods := [method for method in _runnable(program) if name in (None, method.name)]:
        return methods
    raise InputError(f"{program.name}: {name or 'it'} has no instructions to time. Choose one that computes something.")


def _known_inputs(
    source: Input, methods: list[StoredMethod], given: Sequence[object] | None
) -> tuple[dict[str, list[Value]], str]:
    """Inputs for every method or for none, and where they come from."""
    if given is not None:
        if len(methods) > 1:
            names = ", ".join(method.name for method in methods)
            raise InputError(f"Inputs are for one method. Choose it with --method, from: {names}.")
        with blamed_on(source.name):
            return {methods[0].name: given_inputs.fit(methods[0], given_inputs.read(given))}, "the inputs given"
    if source.kind == Kind.BUNDLE:
        with blamed_on(source.name):
            cases = bundled_inputs.first_cases(source.data())
            untested = {each.name: generated_inputs.generate(each) for each in methods if each.name not in cases}
        if len(untested) < len(methods):
            rest = f", and generated inputs for {', '.join(untested)}" if untested else ""
            return {**cases, **untested}, f"the bundle's first test case{rest}"
    is_dynamic = any(each.tensors[index].dynamic for each in methods for index in each.tensors_among(each.inputs))
    return {}, "generated inputs" + (" at their largest shapes" if is_dynamic else "")


def _is_host_dump(existing: BinaryIO) -> bool:
    is_dump = sniff.recognise(unwrapping.head_of(existing)) is Kind.DUMP
    return is_dump and host_mark.machine_of(unwrapping.contents(existing)) is not None


def _tells_runs_apart(program: Input, dump: bytes, order: list[str]) -> bool:
    """Whether reading the dump back credits every run to the method that made it."""
    with contextlib.ExitStack() as stack:
        try:
            timeline = assemble.assemble([program, *inputs.open_all([dump], stack)], Options()).timeline
        except InputError:
            return False
    return timeline is not None and [run.method for run in timeline.runs] == order
