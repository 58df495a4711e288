"""Records an ETDump on this machine."""

import contextlib
import os
import platform
from collections.abc import Sequence
from typing import BinaryIO

from .. import progress
from ..errors import InputError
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
from . import generated_inputs, given_inputs, programs, runtime
from .runtime import HostProgram


def record(
    model: Sequence[object],
    output: str | os.PathLike[str],
    *,
    force: bool,
    method: str | None,
    count: int,
    given: Sequence[object] | None,
) -> list[str]:
    """Runs each method `count` times, or only `method`, and writes the dump. Returns notes on it."""
    target = Output(output, force, _is_host_dump)
    runtime.require_runtime()
    with contextlib.ExitStack() as stack:
        sources = target.without_own(inputs.open_all(model, stack))
        program = programs.read(sources)
        methods = _methods_to_run(program, method)
        order = [each.name for each in methods for _ in range(count)]
        known, origin = _known_inputs(programs.find(sources), methods, given)

        # Opened first, so that a wrong name is refused before the program runs.
        arrays = [identity.of_path(each) for each in given or () if isinstance(each, str | os.PathLike)]
        with target.opened([*inputs.files_of(sources), *arrays]) as sink:
            progress.report("Running", 0, 0)
            with blamed_on(program.name):
                if known:
                    calls = [MethodCall(name, known[name]) for name in order]
                    dump = runtime.execute(program, calls, record_dump=True).dump
                else:
                    dump = runtime.execute_generated(program, order, record_dump=True).dump
            sink.write(host_mark.add(dump, platform.machine()))

        names = ", ".join(each.name for each in methods)
        notes = [
            f"These are host times, from this {platform.machine()} machine. A device's times and their shares differ.",
            f"Ran {names} {count_of(count, 'time')}{' each' if len(methods) > 1 else ''}, with {origin}.",
        ]
        if len(_runnable(program)) > 1 and not _tells_runs_apart(programs.find(sources), dump, order):
            # The last name stands for all later runs.
            shortest = ",".join(order[: len(order) - count + 1])
            notes.append(f"The dump does not show which method ran. Read it with --run-methods {shortest}")
        return notes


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
