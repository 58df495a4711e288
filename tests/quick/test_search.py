"""The search for orders, in-place choices and offsets, judged by brute force."""

import random
from itertools import combinations, product

import pytest

from et_perfetto import progress
from et_perfetto.analysis.search import cuts
from et_perfetto.analysis.search.graph import Precedence, StepGraph
from et_perfetto.analysis.search.lifetimes import BufferArrays
from et_perfetto.analysis.search.ordering import Orderer
from et_perfetto.analysis.search.solver import estimate, solve
from et_perfetto.model.planning import ArenaLimits, Buffer, Overwritable, Problem

ROOMY = 1 << 50


def random_problem(seed, steps, mem_ids=(1,), reserves=False):
    rng = random.Random(seed)
    made = [(rng.choice(mem_ids), 16 * rng.randint(1, 6), None) for _ in range(rng.randint(0, 2))]
    users = [[] for _ in made]
    after, overwritable = [], {}
    for step in range(steps):
        recent = range(max(0, len(made) - 8), len(made))
        operands = rng.sample(recent, min(len(recent), rng.choice([0, 1, 1, 1, 2, 2, 3])))
        for operand in operands:
            users[operand].append(step)
        after.append((rng.randrange(step),) if step and rng.random() < 0.15 else ())
        if operands and rng.random() < 0.4:
            kind = made[operands[0]][:2]
            overwritable[step] = Overwritable(len(made), tuple(each for each in operands if made[each][:2] == kind))
            made.append((*kind, step))
        for _ in range(rng.choice([0, 0, 0, 1] if step in overwritable else [0, 1, 1, 1, 1, 1, 2])):
            made.append((rng.choice(mem_ids), 16 * rng.choice([0, 1, 1, 2, 3, 4, 5, 8, 13]), step))
        users += [[] for _ in range(len(made) - len(users))]
    buffers = [
        Buffer(*fields, tuple(own), rng.random() < (0.05 if own else 0.4))
        for fields, own in zip(made, users, strict=True)
    ]
    reserved = ((32, 64), (160, 176)) if reserves else ()
    arenas = {mem_id: ArenaLimits(ROOMY, reserved=reserved) for mem_id in mem_ids}
    return Problem(after, steps, buffers, overwritable, arenas)


def spans(problem, order):
    """By buffer, the first and last position at which it is live. Entry is -1."""
    position = {None: -1} | {step: index for index, step in enumerate(order)}
    return [
        (
            position[buffer.producer],
            len(order) if buffer.is_kept else max(position[step] for step in (buffer.producer, *buffer.users)),
        )
        for buffer in problem.buffers
    ]


def is_allowed(problem, order):
    position = {None: -1} | {step: index for index, step in enumerate(order)}
    if problem.after is None:
        return list(order) == list(range(problem.step_count))
    return (
        sorted(order) == list(range(problem.step_count))
        and all(position[other] < position[step] for step in order for other in problem.after[step])
        and all(position[buffer.producer] < position[user] for buffer in problem.buffers for user in buffer.users)
    )


def total(answer):
    return sum(arena.size for arena in answer.arenas.values())


def check(problem, answer):
    assert is_allowed(problem, answer.order)
    if list(answer.order) != sorted(answer.order) or problem.is_unsound:
        assert answer.moved == set(problem.arenas)
    lives = spans(problem, answer.order)
    shared = set()
    for step, operand in answer.overwritten.items():
        result, operands = problem.overwritable[step]
        assert operand in operands
        assert lives[operand][1] == lives[result][0]
        assert answer.offsets[operand] == answer.offsets[result]
        assert problem.buffers[result].mem_id in answer.moved
        shared.add((min(operand, result), max(operand, result)))
    for mem_id, limits in problem.arenas.items():
        arena = answer.arenas[mem_id]
        assert arena.lower_bound <= arena.size
        assert problem.is_unsound or arena.size <= limits.size
        if mem_id not in answer.moved:
            assert arena.size == limits.size
            continue
        ranges = {
            index: (answer.offsets[index], answer.offsets[index] + buffer.size)
            for index, buffer in enumerate(problem.buffers)
            if buffer.mem_id == mem_id
        }
        assert all(start >= 0 and start % 16 == 0 for start, _ in ranges.values())
        assert arena.size == max((end for _, end in (*ranges.values(), *limits.reserved)), default=0)
        assert not any(intersect(taken, reserved) for taken in ranges.values() for reserved in limits.reserved)
        for one, other in combinations(ranges, 2):
            if lives[one][0] <= lives[other][1] and lives[other][0] <= lives[one][1]:
                assert (one, other) in shared or not intersect(ranges[one], ranges[other])
    arenas = answer.arenas.values()
    assert sum(arena.repacked for arena in arenas) >= sum(arena.reordered for arena in arenas) >= total(answer)


def intersect(one, other):
    return max(one[0], other[0]) < min(one[1], other[1])


def allowed_orders(problem):
    needs = [set(after) for after in problem.after]
    for buffer in problem.buffers:
        for user in buffer.users:
            needs[user] |= {buffer.producer} - {None}
    orders = [()]
    for _ in needs:
        orders = [
            (*order, step)
            for order in orders
            for step in range(len(needs))
            if step not in order and needs[step].issubset(order)
        ]
    return orders


def block_sets(problem, order, in_place, mem_id=1):
    """For every in-place choice, an arena's blocks as (size, first, last)."""
    lives = spans(problem, order)
    options = []
    for step in order:
        if in_place and step in problem.overwritable:
            result, operands = problem.overwritable[step]
            options.append([None, *((result, each) for each in operands if lives[each][1] == lives[result][0])])
    for choices in product(*options):
        blocks = {
            index: (buffer.size, *lives[index])
            for index, buffer in enumerate(problem.buffers)
            if buffer.mem_id == mem_id and buffer.size
        }
        for result, operand in filter(None, choices):
            if result in blocks:
                blocks[result] = (*blocks.pop(operand)[:2], blocks[result][2])
        yield tuple(sorted(blocks.values()))


def peak(blocks):
    return max((sum(size for size, first, last in blocks if first <= time <= last) for _, time, _ in blocks), default=0)


def order_peak(problem, order, in_place, mem_id=1):
    return min(map(peak, block_sets(problem, order, in_place, mem_id)))


def fits(blocks, size, placed=()):
    """Any placement can be lowered until each block rests on another, and then be built from the bottom up."""
    for index, (height, first, last) in enumerate(blocks):
        start = max((end for _, end, born, dead in placed if born <= last and first <= dead), default=0)
        if start + height > size:
            return False
        rest = blocks[:index] + blocks[index + 1 :]
        if (not placed or start >= placed[-1][0]) and fits(rest, size, (*placed, (start, start + height, first, last))):
            return True
    return not blocks


def with_sizes(problem, sizes):
    return problem._replace(arenas={key: limits._replace(size=sizes[key]) for key, limits in problem.arenas.items()})


def sizes(answer):
    return {mem_id: arena.size for mem_id, arena in answer.arenas.items()}


def repacked(problem):
    """The problem of a method whose exporter packed it well."""
    return with_sizes(problem, sizes(solve(problem, reorder=False, in_place=False)))


def reordered(problem, answer):
    """The problem of the method that the answer gives."""
    new = {None: None} | {step: index for index, step in enumerate(answer.order)}
    return with_sizes(problem, sizes(answer))._replace(
        after=[tuple(new[other] for other in problem.after[step]) for step in answer.order],
        buffers=[
            buffer._replace(producer=new[buffer.producer], users=tuple(sorted(new[user] for user in buffer.users)))
            for buffer in problem.buffers
        ],
        overwritable={new[step]: choice for step, choice in problem.overwritable.items()},
    )


def of_steps(steps, overwriting=()):
    """Each step is (size of its result, steps whose results it reads). The last result is kept."""
    users = [[] for _ in steps]
    for step, (_, operands) in enumerate(steps):
        for operand in operands:
            users[operand].append(step)
    buffers = [
        Buffer(1, size, step, tuple(users[step]), step == len(steps) - 1) for step, (size, _) in enumerate(steps)
    ]
    overwritable = {step: Overwritable(step, tuple(steps[step][1])) for step in overwriting}
    return Problem([()] * len(steps), len(steps), buffers, overwritable, {1: ArenaLimits(ROOMY)})


def stacked(layer, count):
    """The layer's first step reads the result of the layer before."""
    steps = []
    for start in range(0, count * len(layer), len(layer)):
        steps += [(size, [start + operand for operand in operands]) for size, operands in layer]
        steps[start][1].extend([start - 1] if start else [])
    return of_steps(steps)


def tangle(seed, steps, span):
    rng = random.Random(seed)
    reads = [{rng.randrange(max(0, step - span), step)} if step else set() for step in range(steps)]
    for step in sorted(set(range(steps - 1)).difference(*reads)):
        reads[rng.randrange(step + 1, min(steps, step + span))].add(step)
    return [(16 * rng.choice([1, 2, 4, 8, 16, 24]), sorted(operands)) for operands in reads]


@pytest.mark.parametrize("after", [None, ()])
def test_an_empty_method_needs_nothing(after):
    problem = Problem(after, 0, [], {}, {1: ArenaLimits(64)})
    assert sizes(solve(problem)) == estimate(problem) == {1: 0}


def test_inputs_are_live_together_even_if_nothing_reads_them():
    buffers = [Buffer(1, 32, None, ()), Buffer(1, 16, None, (0,)), Buffer(1, 16, 0, ()), Buffer(1, 32, 1, ())]
    problem = Problem([(), ()], 2, buffers, {}, {1: ArenaLimits(ROOMY)})
    assert sizes(solve(problem)) == {1: 48}


@pytest.mark.parametrize("mem_ids", [(1,), (1, 2, 5)])
@pytest.mark.parametrize("reserves", [False, True])
def test_every_answer_is_sound(mem_ids, reserves):
    for steps in (*range(8), 12, 25):
        problem = random_problem(steps, steps, mem_ids, reserves)
        check(problem, solve(problem))
        problem = repacked(problem)
        check(problem, solve(problem))


def test_answers_from_windows_are_sound_and_always_the_same():
    for problem in (random_problem(0, 230), of_steps(tangle(0, 230, 12))):
        answer = solve(problem)
        check(problem, answer)
        assert answer == solve(problem)


@pytest.mark.parametrize("in_place", [False, True])
def test_small_graphs_get_the_best_order_and_placement(in_place):
    for seed in range(40):
        problem = random_problem(seed, 7)
        every_choice = {blocks for order in allowed_orders(problem) for blocks in block_sets(problem, order, in_place)}
        answer = solve(problem, in_place=in_place)
        check(problem, answer)
        assert answer.arenas[1].lower_bound == min(map(peak, every_choice))
        smaller = total(answer) - 16
        assert not any(peak(blocks) <= smaller and fits(blocks, smaller) for blocks in every_choice)


def test_several_arenas_get_the_least_total_that_lets_none_grow():
    for seed in range(40):
        problem = repacked(random_problem(seed, 7, (1, 2)))
        limits = [arena.size for arena in problem.arenas.values()]
        peaks = [[order_peak(problem, order, True, mem_id) for mem_id in (1, 2)] for order in allowed_orders(problem)]
        answer = solve(problem)
        check(problem, answer)
        assert total(answer) == min(sum(both) for both in peaks if both[0] <= limits[0] and both[1] <= limits[1])
        assert [arena.lower_bound for arena in answer.arenas.values()] == list(map(min, zip(*peaks, strict=True)))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("budget", [1, 10_000])
def test_cuts_never_bound_above_the_optimum(in_place, budget):
    for seed in range(40):
        problem = random_problem(seed, 6)
        graph = StepGraph(problem, BufferArrays(problem), Precedence(problem), [1])
        lowest = min(order_peak(problem, order, in_place) for order in allowed_orders(problem))
        assert cuts.lowest_peak(graph, range(6), in_place, budget) <= lowest
        assert is_allowed(problem, cuts.split_at_peak(graph, range(6), in_place, budget))


def test_a_cut_finds_the_least_load_of_a_step():
    for seed in range(40):
        problem = of_steps(tangle(seed, 8, 6))
        graph = StepGraph(problem, BufferArrays(problem), Precedence(problem), [1])
        least = dict.fromkeys(range(8), ROOMY)
        for order in allowed_orders(problem):
            (blocks,) = block_sets(problem, order, in_place=False)
            for time, step in enumerate(order):
                least[step] = min(least[step], sum(size for size, first, last in blocks if first <= time <= last))
        assert cuts.lowest_peak(graph, range(8), False, 10_000) == max(least.values())


def test_only_what_helps_is_kept():
    for seed in range(40):
        problem = repacked(random_problem(seed, 9))
        answer = solve(problem)
        if total(answer) == problem.arenas[1].size:
            assert (list(answer.order), answer.moved, answer.overwritten) == (list(range(9)), set(), {})
        assert bool(answer.overwritten) == (total(answer) < total(solve(problem, in_place=False)))
        if list(answer.order) != list(range(9)):
            assert total(answer) < total(solve(problem, reorder=False, in_place=bool(answer.overwritten)))
        assert not solve(reordered(problem, answer)).moved


def test_a_result_goes_in_place_only_at_the_peak():
    problem = of_steps([(16, []), (16, [0]), (160, [1]), (160, [2]), (16, [3]), (16, [4])], overwriting=[1, 3, 5])
    answer = solve(problem)
    assert (answer.arenas[1], answer.overwritten) == ((320, 320, 176, 176), {3: 2})


def test_steps_far_from_the_peak_keep_their_order():
    small = [(16, []), (16, []), (16, [0]), (16, [1]), (16, [2, 3])]
    problem = of_steps([*small, (160, [4]), (160, [4]), (16, [5]), (16, [6]), (16, [7, 8])])
    answer = solve(problem)
    assert (total(answer), list(answer.order[:5])) == (192, [0, 1, 2, 3, 4])


def test_the_order_stays_if_it_must():
    problem = of_steps([(160, []), (160, []), (16, [0]), (16, [1]), (16, [2, 3])])
    assert total(solve(problem)) == 192
    for answer in (solve(problem, reorder=False), solve(problem._replace(after=None))):
        assert (list(answer.order), answer.arenas[1]) == ([0, 1, 2, 3, 4], (336, 336, 336, 336))


def test_only_an_unsound_plan_may_grow():
    problem = with_sizes(of_steps([(32, []), (32, [0])]), {1: 32})
    assert not solve(problem).moved
    unsound = problem._replace(is_unsound=True)
    check(unsound, solve(unsound))
    assert sizes(solve(unsound)) == {1: 64}


def test_every_layer_of_a_deep_model_improves():
    for seed in (0, 2, 5):
        layer = tangle(seed, 24, 10)
        two, deep = stacked(layer, 2), stacked(layer, 32)
        found = Orderer(deep, BufferArrays(deep)).candidates(in_place=False).orders
        graph = StepGraph(deep, BufferArrays(deep), Precedence(deep), [1])
        best = min(found, key=lambda order: graph.peak(order, in_place=False))
        assert is_allowed(deep, best)
        assert order_peak(deep, best, in_place=False) == solve(two).arenas[1].lower_bound < estimate(deep)[1]


def test_long_and_wide_graphs_need_no_recursion():
    count = 1500
    line = of_steps([(16, [step - 1] if step else []) for step in range(count)], overwriting=range(1, count))
    assert total(solve(line)) == 16
    chains = of_steps([*[(160, [])] * count, *((16, [step]) for step in range(count)), (16, range(count, 2 * count))])
    assert total(solve(chains)) == estimate(chains)[1] == 16 * count + 160


@pytest.mark.parametrize("reserves", [False, True])
def test_the_estimate_does_not_promise_too_much(reserves):
    for seed in range(25):
        problem = repacked(random_problem(seed, 15, reserves=reserves))
        assert total(solve(problem)) <= estimate(problem)[1] <= problem.arenas[1].size


def test_progress_is_reported():
    seen = []
    token = progress.listener.set(lambda stage, done, _: seen.append(done) if stage.startswith("Searching") else None)
    try:
        solve(of_steps([(16, []), (16, [0])], overwriting=[1]))
    finally:
        progress.listener.reset(token)
    assert seen == sorted(set(seen)) != []
