"""Makes right and wrong rewrites of a program, and holds the proof against the real runtime on random ones."""

import copy
import io
import random
from collections import Counter

import differential
import random_models
from executorch.exir._serialize import _program
from stored import read, written

from et_perfetto.errors import FormatError
from et_perfetto.model.edits import MethodEdit
from et_perfetto.rewrite import planner, proof
from et_perfetto.verify import equivalence
from et_perfetto.verify.equivalence.difference import DifferenceError


def edited(data, *, order=None, values=None, offsets=None, sizes=None, method=0):
    """What is not given stays as it is. The edit need not be right."""
    stored = read(data).methods[method]
    edit = MethodEdit(
        order or range(len(stored.instructions)),
        values or range(stored.value_count),
        offsets or {},
        stored.arena_sizes | (sizes or {}),
    )
    return written(data, {stored.name: edit})


def reserialized(data, change, **options):
    """`change` gets the program as ExecuTorch's own deserializer gives it."""
    file = _program.deserialize_pte_binary(data)
    change(file.program)
    return bytes(_program.serialize_pte_binary(file, extract_delegate_segments=True, **options))


def objection(old, new, order=None, repaired=False, **options):
    orders = {"forward": order} if order else {}
    return _first_objection(old, new, orders, repaired=["forward"] * repaired, **options)


def _first_objection(old, new, orders, **options):
    return next(map(str, proof.objections(io.BytesIO(old), io.BytesIO(new), orders, **options)), None)


def first_difference(old, new, order, as_meant=False, stock_kernels=False):
    try:
        equivalence.prove(old, new, order, stock_kernels=stock_kernels, as_meant=as_meant)
    except DifferenceError as error:
        return str(error)
    return None


def difference(old, new, order=None, **options):
    """Of the first method, without the help of the verifier."""
    before, after = read(old).methods[0], read(new).methods[0]
    return first_difference(before, after, order or range(len(before.instructions)), **options)


def optimized(data):
    """What `optimize --repair` would write, and what the proof says of it."""
    plan = planner.make(planner.analyse(read(data), repair=True), planner.Choices(repair=True), unproven={})
    new, orders = written(data, plan.edits), {name: edit.order for name, edit in plan.edits.items()}
    return new, _first_objection(data, new, orders, repaired=plan.repaired)


def mutated(data, chance):
    """A random edit, and its order. A tensor moves alone or with all in its slot, often onto another's offset."""
    method = read(data).methods[0]
    order, size = list(range(len(method.instructions))), method.arena_sizes[1]
    planned = {value: tensor for value, tensor in method.tensors.items() if tensor.mem_id}
    offsets = {}
    if all(each.kind in ("kernel", "delegate") for each in method.instructions) and chance.random() < 0.6:
        for _ in range(chance.randint(1, 2)):
            step = chance.randrange(len(order))
            order.insert(max(0, step + chance.choice([-3, -2, -1, 1, 2, 3])), order.pop(step))
    for _ in range(chance.randint(order == sorted(order), 2)):
        value, tensor = chance.choice(list(planned.items()))
        target = differential.another_offset(chance, tensor.size, [each.offset for each in planned.values()], 2 * size)
        slot = [other for other, each in planned.items() if (each.offset, each.size) == (tensor.offset, tensor.size)]
        offsets |= dict.fromkeys(chance.choice([[value], slot, slot[slot.index(value) :][:2]]), target)
    return edited(data, order=order, offsets=offsets, sizes={1: 2 * size + 64}), order


def judge(seed, mutations):
    """Counts what happened. Raises where the proof accepts a program that computes differently, or refuses ours."""
    trial, chance, counts = random_models.trial(seed), random.Random(seed), Counter()

    def outputs_of(data):
        return differential.run(data, trial.runs, len(trial.model.outputs))

    try:
        stock = differential.export(trial).buffer
    except Exception:  # ExecuTorch cannot export every such model, and raises many types of error.
        return Counter({"not exported": 1})
    model = copy.deepcopy(trial.model)
    eager = [each for inputs in trial.runs for each in model(*differential.fresh(inputs))]
    actual = outputs_of(stock)
    if actual is None:
        return Counter({"not run": 1})
    is_right = differential.close(actual, eager)
    try:
        smaller, objected = optimized(stock)
    except FormatError:
        return Counter({"not repairable": 1})
    if is_right:
        differential.require(objected is None, seed, "optimize was refused", objected)
        differential.require(differential.same_bits(outputs_of(smaller), actual), seed, "optimize changed the outputs")
    elif objected:
        return Counter({"repair refused": 1})
    elif not differential.same_bits(outputs_of(smaller), actual):
        differential.require(differential.close(outputs_of(smaller), eager), seed, "the repair is wrong")
        counts["repaired"] += 1
    for original in [stock, smaller] if is_right else [smaller]:
        wanted = outputs_of(original)
        for number in range(mutations):
            new, order = mutated(original, chance)
            # A refused program can crash the runtime, so it is not run.
            is_accepted = difference(original, new, order, stock_kernels=True) is None
            is_same = is_accepted and differential.same_bits(outputs_of(new), wanted)
            differential.require(is_same == is_accepted, seed, "accepted a wrong mutation", number)
            counts["accepted" if is_accepted else "refused"] += 1
    return counts
