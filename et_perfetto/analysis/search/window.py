"""A run of consecutive steps, cut out of an order so that it can be reordered alone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .graph import StepGraph


class WindowStep(NamedTuple):
    """Sets of steps are bit masks over their window. Equal layers of a model give equal windows."""

    # The steps that it waits for directly, and all that it waits for.
    earlier: int
    ancestors: int
    produced: int
    lasting: int
    # (users, bytes): it frees the bytes if it is the last of those users.
    frees: tuple[tuple[int, int], ...]
    # It needs `saving` bytes less if it is the last of one of these sets of users.
    overwrites: tuple[int, ...]
    saving: int

    def effect(self, done: int) -> tuple[int, int]:
        """The bytes that it adds while it runs, and for good. `done` includes this step."""
        while_running, for_good = self.produced, self.lasting
        for users, size in self.frees:
            if done & users == users:
                for_good -= size
        for users in self.overwrites:
            if done & users == users:
                return while_running - self.saving, for_good
        return while_running, for_good


Window = tuple[WindowStep, ...]


def members(mask: int) -> Iterator[int]:
    """The steps of a set, lowest first."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def cut_out(graph: StepGraph, steps: Sequence[int], in_place: bool, lasts: Sequence[int], end: int) -> Window:
    """The window of these steps, whose last runs at time `end`. `lasts` says until when each buffer is live."""
    bits = {step: 1 << index for index, step in enumerate(steps)}
    users: defaultdict[int, int] = defaultdict(int)
    earlier = []
    ancestors: dict[int, int] = {}
    # By buffer, the users that some other user waits for, and so cannot be last.
    outrun: defaultdict[int, int] = defaultdict(int)
    for step, bit in bits.items():
        direct = indirect = 0
        for other in graph.earlier[step]:
            if other in bits:
                direct |= bits[other]
                indirect |= ancestors[other]
        earlier.append(direct)
        ancestors[step] = direct | indirect
        for operand in graph.operands[step]:
            if lasts[operand] <= end:
                users[operand] |= bit
                outrun[operand] |= ancestors[step]
    window = []
    for (step, bit), direct in zip(bits.items(), earlier, strict=True):
        frees: Counter[int] = Counter()
        for operand in graph.operands[step]:
            if operand in users and not outrun[operand] & bit:
                frees[users[operand]] += graph.sizes[operand]
        hosts = [operand for operand in graph.overwritable(step) if operand in users] if in_place else []
        window.append(
            WindowStep(
                direct,
                ancestors[step],
                graph.produced[step],
                graph.lasting[step],
                tuple(frees.items()),
                tuple(users[operand] for operand in hosts),
                graph.sizes[hosts[0]] if hosts else 0,
            )
        )
    return tuple(window)


def loads(window: Window, order: Iterable[int]) -> list[int]:
    """The live bytes at each step of this order and then after the last, counted from those before the first."""
    result = []
    done = live = 0
    for index in order:
        done |= 1 << index
        while_running, for_good = window[index].effect(done)
        result.append(live + while_running)
        live += for_good
    return [*result, live]
