"""Runs a program and its rewrite on this machine, and compares the bits of their outputs."""

from collections.abc import Collection, Sequence

from .. import progress
from ..errors import RewriteError
from ..host import generated_inputs, programs, runtime
from ..host.runtime import Execution, HostProgram, MethodFailed
from ..model.method_call import MethodCall
from ..sources.opening.inputs import Input, blamed_on
from ..units import count_of

# State that one run leaves wrong shows in the next.
_ROUNDS = 4


def require_same_outputs(old: Input, new: Input, data_files: Sequence[Input], repaired: Collection[str]) -> list[str]:
    """Raises if the outputs differ, or if either program cannot run here. Returns notes."""
    runtime.require_runtime()
    before, after = (programs.read([each, *data_files]) for each in (old, new))
    progress.report("Running both programs", 0, 0)
    with blamed_on(old.name):
        expected = _execute_varied(before)
        actual = runtime.execute(after, expected.calls, keep_outputs=True)
        differing = _differing_methods(expected, actual).difference(repaired)
        # A method that draws random numbers differs from itself.
        random = (
            _differing_methods(expected, runtime.execute(before, expected.calls, keep_outputs=True))
            if differing
            else set()
        )
    if wrong := differing - random:
        raise RewriteError(
            f"{old.name}: {min(wrong)} gave other outputs after the rewrite, so nothing was written. "
            "Try --no-reorder or --no-in-place, and report this as a fault of et_perfetto."
        )
    reasons = {
        **dict.fromkeys(sorted(differing), "the original's own outputs vary from run to run"),
        **dict.fromkeys(repaired, "it was repaired, and so may rightly differ"),
    }
    notes = [f"The outputs of {method} were not compared, since {reason}." for method, reason in reasons.items()]
    if compared := sum(call.method not in reasons for call in expected.calls):
        notes.append(f"On this machine's runtime, the outputs of {count_of(compared, 'run')} are bit-identical.")
    return notes


def _execute_varied(program: HostProgram) -> Execution:
    """The methods take turns, with new inputs in each round. If those fail, the same plain ones serve throughout."""
    methods = program.stored.methods
    calls = [
        MethodCall(each.name, generated_inputs.generate(each, seed)) for seed in range(_ROUNDS) for each in methods
    ]
    try:
        return runtime.execute(program, calls, keep_outputs=True)
    except MethodFailed:
        return runtime.execute_generated(program, [call.method for call in calls], keep_outputs=True)


def _differing_methods(one: Execution, other: Execution) -> set[str]:
    return {
        call.method for call, ours, theirs in zip(one.calls, one.outputs, other.outputs, strict=True) if ours != theirs
    }
