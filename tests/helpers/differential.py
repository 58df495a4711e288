"""Holds `check`, `optimize` and `tight_planner` against the real runtime and eager PyTorch, on random models."""

import copy
import functools
import random
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import exports
import random_apps
import random_models
import torch
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime, Verification
from support import verdict

import et_perfetto

ALIGNMENT = 16


class Disagreement(AssertionError):
    pass


def require(holds, *about):
    if not holds:
        raise Disagreement(*about)


def fresh(inputs):
    return tuple(each.clone() for each in inputs)


def run(data, runs, output_count):
    """The last `output_count` outputs of every run. None if the runtime stops."""
    try:
        program = Runtime.get().load_program(data, verification=Verification.InternalConsistency)
        forward = program.load_method("forward")
        return [each.clone() for inputs in runs for each in forward.execute(fresh(inputs))[-output_count:]]
    except RuntimeError:
        return None


def run_in_turns(data, calls, one_buffer):
    """The outputs of all `calls`, which are (method, inputs), on one loaded program. None if the runtime stops."""
    if one_buffer:
        program = Runtime.get().load_program(data, verification=Verification.InternalConsistency)
        load = functools.cache(program.load_method)
    else:
        module = portable_lib._load_for_executorch_from_buffer(data)
    try:
        return [
            each.clone()
            for name, inputs in calls
            for each in (load(name).execute(fresh(inputs)) if one_buffer else module.run_method(name, fresh(inputs)))
        ]
    except RuntimeError:
        return None


def same_bits(ours, theirs):
    return ours is not None and all(
        a.numpy().tobytes() == b.numpy().tobytes() for a, b in zip(ours, theirs, strict=True)
    )


def assert_same_bits(before, after, calls, ways=(False, True)):
    """On arenas of their own, and on one buffer."""
    for one_buffer in ways:
        assert same_bits(run_in_turns(after, calls, one_buffer), run_in_turns(before, calls, one_buffer)), one_buffer


def close(ours, theirs):
    return ours is not None and all(torch.allclose(a, b, atol=1e-4) for a, b in zip(ours, theirs, strict=True))


def export(trial, planning=None, **config):
    exported = torch.export.export(copy.deepcopy(trial.model), fresh(trial.runs[0]))
    return exports.lower(
        exported,
        xnnpack=trial.xnnpack,
        run_reinplace_pass=trial.reinplace,
        passes=[InitializedMutableBufferPass(["total"])],
        memory_planning_pass=planning or MemoryPlanningPass(),
        **config,
    )


def another_offset(chance, size, offsets, arena_size):
    """Mostly the offset of some other tensor, since an exact fit is the hardest fault to see."""
    last = max(0, arena_size - size)
    return min(last, chance.choice(offsets)) if chance.random() < 0.7 else chance.randrange(0, last + 1, ALIGNMENT)


class MovedInThePlanner(MemoryPlanningPass):
    """A faulty planner: one spec moves, and its views follow it."""

    def __init__(self, chance):
        super().__init__()
        self.chance = chance

    def run(self, graph_module, graph_signature=None):
        result = super().run(graph_module, graph_signature)
        specs = [node.meta["spec"] for node in graph_module.graph.nodes if node.name.startswith("alloc")]
        if specs := [spec for spec in specs if getattr(spec, "mem_offset", None) is not None]:
            spec, arena_size = self.chance.choice(specs), graph_module.meta["non_const_buffer_sizes"][1]
            spec.mem_offset = another_offset(self.chance, spec.nbytes(), [s.mem_offset for s in specs], arena_size)
        return result


def moved_in_the_file(data, chance):
    """The same file with one tensor elsewhere, and whether that put a tensor in the very slot of a static view."""
    file = _program.deserialize_pte_binary(data)
    [plan] = file.program.execution_plan
    values = {index: value.val for index, value in enumerate(plan.values)}
    planned = {index: v for index, v in values.items() if isinstance(v, schema.Tensor) and v.allocation_info}
    # Wrong indices and predicates only stop the runtime or change the path.
    moved = chance.choice([each for each in planned.values() if each.scalar_type.name == "FLOAT"])
    offsets = [each.allocation_info.memory_offset_low for each in planned.values()]
    size = 4 * torch.Size(moved.sizes).numel()
    before = moved.allocation_info.memory_offset_low
    after = another_offset(chance, size, offsets, plan.non_const_buffer_sizes[1])
    moved.allocation_info.memory_offset_low = after
    views = [planned[index] for index in static_views(plan, planned)]
    changes_a_base = any(
        view.allocation_info.memory_offset_low in (before, after) and 4 * torch.Size(view.sizes).numel() == size
        for view in views
    )
    return bytes(_program.serialize_pte_binary(file, extract_delegate_segments=True)), changes_a_base


def static_views(plan, planned):
    written = set(plan.inputs)
    for call in (each.instr_args for each in plan.chains[0].instructions):
        if isinstance(call, schema.KernelCall | schema.DelegateCall):
            written.update(getattr(plan.values[call.args[-1]].val, "items", call.args[-1:]))
        elif isinstance(call, schema.MoveCall):
            written.add(call.move_to)
    return [index for index in planned if index not in written and index > min(plan.inputs)]


def judge(seed, moves):
    """Counts what happened. Raises a Disagreement where a promise is broken."""
    trial, chance, counts = random_models.trial(seed), random.Random(seed), Counter()
    try:
        stock = export(trial)
    except Exception:  # ExecuTorch cannot export every such model, and raises many types of error.
        return Counter({"not exported": 1})
    # An input that the model changes is returned too, before the model's own outputs.
    output_count = len(stock.executorch_program.execution_plan[0].outputs)
    model, expected = copy.deepcopy(trial.model), []
    for inputs in map(fresh, trial.runs):
        expected += (inputs[0], *model(*inputs))[-output_count:]

    def outputs_of(data):
        return run(data, trial.runs, output_count)

    actual = outputs_of(stock.buffer)
    if actual is None:
        return Counter({"not run": 1})
    is_right, from_file, from_live = close(actual, expected), verdict(stock.buffer), verdict(stock)
    counts[f"stock export, {'right' if is_right else 'wrong'}: file {from_file}, live {from_live}"] += 1
    unwanted = "FAIL" if is_right else "ok"
    require(unwanted not in (from_file, from_live), seed, "stock export", is_right, from_file, from_live)

    counts[_judge_optimize(seed, stock.buffer, from_file, outputs_of, actual, expected)] += 1
    if not any(step.name in random_models.CONTROL_FLOW for step in trial.model.steps):
        counts[_judge_tight_planner(seed, trial, stock, outputs_of, actual if is_right else None, expected)] += 1
    if not is_right or not moves:
        return counts

    faulty = export(trial, MovedInThePlanner(chance))
    is_unharmed, from_live = same_bits(outputs_of(faulty.buffer), actual), verdict(faulty)
    counts[f"moved in the planner, {'right' if is_unharmed else 'wrong'}: live {from_live}"] += 1
    require(is_unharmed or from_live != "ok", seed, "moved in the planner")
    for move in range(moves):
        data, changes_a_base = moved_in_the_file(stock.buffer, chance)
        is_unharmed, from_file = same_bits(outputs_of(data), actual), verdict(data)
        if not is_unharmed and from_file == "ok":
            # The file is then a sound plan of another model, whose view is of another tensor. No reader can tell.
            require(changes_a_base, seed, "moved in the file", move)
            from_file = "ok, as another model"
        counts[f"moved in the file, {'right' if is_unharmed else 'wrong'}: file {from_file}"] += 1
    return counts


def _judge_tight_planner(seed, trial, stock, outputs_of, stock_outputs, expected):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tight = export(trial, MemoryPlanningPass(et_perfetto.tight_planner))
    said = " ".join(str(each.message) for each in caught if "tight_planner" in str(each.message))
    actual = outputs_of(tight.buffer)
    if stock_outputs is None:
        is_repaired = close(actual, expected)
        require(is_repaired or "unsound" in said or verdict(tight) != "ok", seed, "tight_planner is silent")
        return f"tight_planner on a wrong default: {'repaired' if is_repaired else 'still wrong, and says so'}"
    require(same_bits(actual, stock_outputs) and verdict(tight) != "FAIL", seed, "tight_planner", said)
    with et_perfetto.load(stock.buffer, reports_only=True) as trace:
        [promise] = trace.report("headroom")
    delivered = exports.planned_sizes(stock)[1] - exports.planned_sizes(tight)[1]
    promised = max(0, promise.planned_bytes - promise.tight_planner_bytes)
    require(delivered >= promised, seed, "headroom", promised, delivered)
    return f"tight_planner: bit-identical, {'smaller' if delivered else 'as large'}"


def _judge_optimize(seed, stock, from_file, outputs_of, stock_outputs, expected):
    with tempfile.TemporaryDirectory() as folder:
        try:
            rows = et_perfetto.optimize(stock, output=Path(folder, "small.pte"), repair=from_file == "FAIL")
        except et_perfetto.Error as error:
            require(from_file == "FAIL" and "repair" in str(error), seed, "optimize", error)
            return "optimize on an unsound plan: cannot repair it, and says so"
        small = Path(folder, "small.pte").read_bytes()
    _program.deserialize_pte_binary(small)
    require(not _was_unproven(rows), seed, "optimize", rows.notes)
    if from_file == "FAIL":
        require(close(outputs_of(small), expected) and verdict(small) == "ok", seed, "optimize --repair")
        return "optimize on an unsound plan: repaired"
    require(same_bits(outputs_of(small), stock_outputs) and verdict(small) in ("ok", from_file), seed, "optimize")
    return f"optimize: bit-identical, {'smaller' if rows[0].after_bytes < rows[0].before_bytes else 'as large'}"


def _was_unproven(rows):
    """Safe for the user, but it shows that the rewriter and the proof disagree."""
    return any("could not be proven" in note for note in rows.notes)


def judge_app(seed):
    """Counts what happened. Raises a Disagreement if a way of running that was right gives other bits afterwards."""
    try:
        app = random_apps.app(seed)
    except Exception:  # ExecuTorch cannot export every such model, and raises many types of error.
        return Counter({"app: not exported": 1})
    calls = [call for call in app.calls if run_in_turns(app.data, [call], one_buffer=False)]
    if not calls or verdict(app.data) == "FAIL":
        return Counter({"app: not run, or unsound": 1})
    counts = Counter(["app: compared", *(f"app: with {trait}" for trait in app.traits)])
    separate, shared = (run_in_turns(app.data, calls, one_buffer) for one_buffer in (False, True))
    # Each method has one output. One that loses its state on one buffer was never right there.
    losing = {name for (name, _), *both in zip(calls, separate, shared, strict=True) if not torch.equal(*both)}
    right = [at for at, (name, _) in enumerate(calls) if "shared state" in app.traits or name not in losing]
    counts["app: with a method that loses its state on one buffer"] += len(right) < len(calls)
    for stock_kernels in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            rows = et_perfetto.optimize(app.data, output=Path(folder, "small.pte"), stock_kernels=stock_kernels)
            small = Path(folder, "small.pte").read_bytes()
        require(not _was_unproven(rows), seed, app.traits, rows.notes)
        require(verdict(small) in ("ok", verdict(app.data)), seed, app.traits, "check")
        require(same_bits(run_in_turns(small, calls, one_buffer=False), separate), seed, app.traits, "separate")
        actual = run_in_turns(small, calls, one_buffer=True)
        require(same_bits([actual[at] for at in right], [shared[at] for at in right]), seed, app.traits, "one buffer")
        counts["app: calls with the same bits"] += len(calls) + len(right)
    counts["app: smaller"] += any(row.after_bytes < row.before_bytes for row in rows[:-1])
    counts["app: with results in place"] += any(row.in_place_bytes for row in rows[:-1])
    return counts
