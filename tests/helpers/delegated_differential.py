"""Holds restructured programs against their originals on the real runtime, bit for bit."""

import io
import random
import tempfile
from collections import Counter
from pathlib import Path

import forced_rewrites
import probe_calls
import random_delegated
from differential import Disagreement, require
from support import verdict

import et_perfetto
from et_perfetto.rewrite import same_results

UNPROVEN = "could not be proven"


def judge_exported(seed, rewrites, cpus=("host",)):
    """Counts what happened. Raises a Disagreement where a promise is broken."""
    try:
        program = random_delegated.exported(seed)
    except Exception:  # ExecuTorch cannot export every such model, and raises many types of error.
        return Counter({"delegated: not exported": 1})
    return judge(seed, program, rewrites, cpus)


def judge_written(seed, rewrites, cpus=("host",)):
    """The same for a graph that is written node by node."""
    return judge(seed, random_delegated.written(seed), rewrites, cpus)


def judge(seed, program, rewrites, cpus):
    chance = random.Random(seed)
    how = {"cpu": chance.choice(cpus), "threads": chance.choice([1, 3]), "weight_cache": chance.random() < 0.5}
    # Only this loader keeps the constants that lie in a blob.
    how["loader"] = "buffer" if "written" in program.traits else "file"
    try:
        trial = _Trial(seed, program, how)
    except RuntimeError:
        return Counter({"delegated: not run": 1})
    if trial.verdict == "FAIL":
        return Counter({"delegated: unsound": 1})
    counts = Counter(["programs", *(f"programs: {trait}" for trait in program.traits)])
    restructurer = forced_rewrites.Restructurer(program.data)
    for number in range(rewrites):
        if forced := restructurer.restructured(chance):
            trial.judge_forced(f"rewrite {number}", forced.data, stock_kernels=chance.random() < 0.5)
            counts += forced.counts + Counter(["forced rewrites with the same bits"])
    for split in (False, True):
        counts.update(f"searched rewrites with {step}" for step in trial.judge_search(split))
    return Counter({f"delegated: {name}": count for name, count in counts.items()})


class _Trial:
    def __init__(self, seed, program, how):
        self._about, self._program, self._how = (seed, program.traits, how), program, how
        self._expected = self._outputs(program.data)
        self.verdict = verdict(program.data)

    def judge_forced(self, name, data, stock_kernels):
        objections = same_results.objections(io.BytesIO(self._program.data), io.BytesIO(data))
        small, notes = forced_rewrites.replanned(data, stock_kernels)
        self._require_same(name, small, objections)
        require(not objections and not any(UNPROVEN in note for note in notes), *self._about, name, objections, notes)

    def judge_search(self, split):
        """Returns the steps that it took."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "small.pte")
            rows = et_perfetto.optimize(self._program.data, output=path, split=split, assume={"weight_cache": False})
            self._require_same(f"split={split}", path.read_bytes(), rows.notes)
        require(not any(UNPROVEN in note for note in rows.notes), *self._about, f"split={split}", rows.notes)
        return [row.item.removeprefix("step: ") for row in rows if row.item.startswith("step: ")]

    def _require_same(self, name, data, remarks):
        try:
            outputs = self._outputs(data)
        except RuntimeError as error:
            raise Disagreement(*self._about, name, "it does not run", remarks, error) from None
        require(outputs == self._expected, *self._about, name, "other bits", remarks)
        require(verdict(data) in ("ok", self.verdict), *self._about, name, "check")

    def _outputs(self, data):
        return [each.with_one_nan() for each in probe_calls.run(data, self._program.calls, **self._how)]
