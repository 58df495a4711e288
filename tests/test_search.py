"""The search for orders, in-place choices and offsets, judged by brute force."""

import random
from itertools import combinations, product

import pytest

from et_perfetto.analysis.search.solver import solve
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


@pytest.mark.parametrize("mem_ids", [(1,), (1, 2, 5)])
@pytest.mark.parametrize("reserves", [False, True])
def test_every_answer_is_sound(mem_ids, reserves):
    for seed in range(12):
        problem = random_problem(seed, seed, mem_ids, reserves)
        check(problem, solve(problem))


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


@pytest.mark.parametrize("in_place", [False, True])
def test_small_graphs_reach_the_lowest_peak_and_prove_it(in_place):
    for seed in range(80):
        problem = random_problem(seed, 7)
        lowest = min(order_peak(problem, order, in_place) for order in allowed_orders(problem))
        answer = solve(problem, in_place=in_place)
        check(problem, answer)
        assert answer.arenas[1].lower_bound == lowest
        assert answer.arenas[1].size == lowest
