"""Runs a program and its rewrite on this machine, and compares the bits of their outputs."""

import io
from collections.abc import Collection, Sequence

from .. import progress
from ..errors import RewriteError
from ..host import generated_inputs, programs, runtime, small_inputs
from ..host.runtime import Execution, HostProgram, MethodFailed
from ..model.method_call import MethodCall
from ..pipeline import programs as analysis
from ..sources.opening.inputs import Input, blamed_on
from ..units import count_of
from . import planner
from .files import writer

# State that one run leaves wrong shows in the next.
_ROUNDS = 4


def require_same_outputs(old: Input, new: Input, data_files: Sequence[Input], repaired: Collection[str]) -> list[str]:
    """Raises if the outputs differ, or if either program cannot run here. Returns notes."""
    runtime.require_runtime()
    before, after = (programs.read([each, *data_files]) for each in (old, new))
    progress.report("Running both programs", 0, 0)
    with blamed_on(old.name):
        comparison = _OutputCheck(before, after, repaired)
        calls = comparison.at_bounds()
        calls += comparison.at_small_sizes(calls)
        if sum(any(method.arena_sizes.values()) for method in before.stored.methods) > 1:
            comparison.on_one_buffer(calls)
    return comparison.notes(calls)


class _OutputCheck:
    """Each step raises if the outputs differ, unless the original's own are shown to be a matter of chance."""

    def __init__(self, before: HostProgram, after: HostProgram, repaired: Collection[str]) -> None:
        self._before, self._after = before, after
        # By method, why it is not compared.
        self._excused = dict.fromkeys(repaired, "it was repaired, and so may rightly differ")
        self._gaps: list[str] = []
        self._conditions: list[str] = []

    def at_bounds(self) -> list[MethodCall]:
        """The methods take turns, with new inputs in each round. If those fail, plain ones serve throughout."""
        methods = self._before.stored.methods
        calls = [
            MethodCall(each.name, generated_inputs.generate(each, seed)) for seed in range(_ROUNDS) for each in methods
        ]
        try:
            expected = _execute(self._before, calls)
        except MethodFailed:
            expected = runtime.execute_generated(self._before, [call.method for call in calls], keep_outputs=True)
        if differing := self._differing(expected, self._after):
            random = self._differing(expected, self._before)
            self._require_none(differing - random, "")
            self._excused |= dict.fromkeys(sorted(random), "the original's own outputs vary from run to run")
        return list(expected.calls)

    def at_small_sizes(self, at_bounds: list[MethodCall]) -> list[MethodCall]:
        """Returns the calls that were compared. The last ones are at the bounds again, to show any harm to state."""
        full = [call for call in {call.method: call for call in at_bounds}.values() if call.method not in self._excused]
        small = small_inputs.find(self._before, full)
        if not small:
            return []
        try:
            expected = _execute(self._before, [*small, *full])
        except MethodFailed as failure:
            self._gaps.append(f"Small sizes were not compared, since the original fails with them in {failure.method}.")
            return []
        if self._differing(expected, self._after):
            # The runtime also takes some sizes that the model was not exported for, and then leaves results unwritten.
            spread = _execute(_spread(self._before), expected.calls)
            valid = [
                call for call, one, other in zip(small, expected.outputs, spread.outputs, strict=False) if one == other
            ]
            expected = _execute(self._before, [*valid, *full])
            self._require_none(self._differing(expected, self._after), " at small sizes")
            small = valid
        if small:
            self._conditions.append(f"{len(small)} of them with small sizes or masks")
        return list(expected.calls)

    def on_one_buffer(self, calls: list[MethodCall]) -> None:
        """As Python's `Runtime` and `share_memory_arenas` give arenas."""
        where = " with all methods on one buffer"
        try:
            expected = _execute(self._before, calls, share_arenas=True)
        except MethodFailed as failure:
            self._gaps.append(f"Nothing was compared{where}, since the original then fails in {failure.method}.")
            return
        if differing := self._differing(expected, self._after, share_arenas=True):
            lost = self._differing(expected, self._before) & _losing_state(self._before)
            self._require_none(differing - lost, where)
            self._gaps += (
                f"{each} was not compared{where}: the original then loses its state." for each in sorted(lost)
            )
        self._conditions.append("on separate buffers and on one")

    def notes(self, calls: list[MethodCall]) -> list[str]:
        """What was compared, and what was not."""
        notes = [f"The outputs of {method} were not compared, since {why}." for method, why in self._excused.items()]
        notes += self._gaps
        if compared := sum(call.method not in self._excused for call in calls):
            same = f"On this machine's runtime, the outputs of {count_of(compared, 'run')} are bit-identical"
            notes.append(", ".join([same, *self._conditions]) + ".")
        return notes

    def _differing(self, expected: Execution, program: HostProgram, *, share_arenas: bool = False) -> set[str]:
        actual = _execute(program, expected.calls, share_arenas=share_arenas)
        compared = zip(expected.calls, expected.outputs, actual.outputs, strict=True)
        return {call.method for call, ours, theirs in compared if ours != theirs}.difference(self._excused)

    def _require_none(self, wrong: set[str], where: str) -> None:
        if wrong:
            raise RewriteError(
                f"{self._before.name}: {min(wrong)} gave other outputs after the rewrite{where}, so nothing was "
                "written. Try --no-reorder or --no-in-place, and report this as a fault of et_perfetto."
            )


def _execute(program: HostProgram, calls: Sequence[MethodCall], *, share_arenas: bool = False) -> Execution:
    return runtime.execute(program, calls, keep_outputs=True, share_arenas=share_arenas)


def _spread(program: HostProgram) -> HostProgram:
    """The same program with no bytes used twice."""
    edits = planner.spread(planner.analyse(program.stored, repair=True))
    writer.write(io.BytesIO(program.data), edits, sink := io.BytesIO())
    return program._replace(data=sink.getvalue())


def _losing_state(program: HostProgram) -> set[str]:
    """The methods with state on which another method has any tensor but the same state."""
    methods = [each.method for each in analysis.analyse(program.stored)]
    return {
        owner.name
        for owner in methods
        for state in owner.tensors
        if state.kind == "state"
        and any(
            state.shares_bytes(tensor)
            and (tensor.kind, tensor.offset, tensor.size) != ("state", state.offset, state.size)
            for other in methods
            if other is not owner
            for tensor in other.tensors
        )
    }
