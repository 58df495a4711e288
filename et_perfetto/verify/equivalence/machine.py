"""Runs a method without data, and notes which write each read finds in each byte.

All paths run at once. A step runs under the condition that leads to it, and leaves other paths' bytes as they were.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...model.program import ENTRY_STEP, StoredMethod
from ...model.ranges import RangeMap
from .difference import DifferenceError, describe_step
from .loops import Loop, innermost_loops
from .places import Places, Region
from .steps import StepValues
from .terms import Conditional, Term, Terms

# Bytes that nothing in this run has written.
UNDEFINED = "undefined"
# What a read finds on the paths that do not come to it.
NOT_READ = "not read"
# Where a name points that the present turn of a loop has yet to set.
_STALE = "stale"


class Moment(NamedTuple):
    """A step, and how often it has run before."""

    step: int
    repeat: int = 0


class Written(NamedTuple):
    """What was written to `value` at some moment, with its first byte at `origin`."""

    moment: Moment
    value: int
    origin: int


# From the first byte of a tensor on: where each run of bytes ends, and the term that it holds.
Contents = tuple[tuple[int, Term], ...]


class Sharing(NamedTuple):
    """A tensor that an instruction writes starts `shift` bytes after another of its tensors, and overlaps it."""

    written: int
    other: int
    shift: int
    # If either is a cond's result: the two tensors that they then stand for.
    arms: tuple[int, int] | None


class Observation(NamedTuple):
    """What one instruction meets."""

    reads: list[tuple[int, Contents]]
    sharing: set[Sharing]


class _Case(NamedTuple):
    """On the paths that meet `condition`, a name stands for the bytes of `owner`."""

    owner: int
    place: Region
    condition: Term


class Machine:
    """One run of the method's steps, with its tensors at `places`."""

    def __init__(self, method: StoredMethod, steps: list[StepValues], places: Places, terms: Terms) -> None:
        self._method, self._steps, self._places, self._terms = method, steps, places, terms
        self._memory: dict[int, RangeMap[Term]] = defaultdict(lambda: RangeMap(UNDEFINED))
        # By name, a term for the value whose bytes it has been pointed at.
        self._owners: dict[int, Term] = {}
        self._condition: Term = True
        self._moment = Moment(ENTRY_STEP)
        self._variables = {value for step in steps for value in step.sets}.union(method.expand(method.inputs))
        self._set_at: dict[int, Moment] = {}
        self._observations: dict[Moment, Observation] = {}

    def run(self, order: Sequence[int], state: list[int], loaded: list[int]) -> dict[Moment, Observation]:
        """`loaded` are the tensors that get initial data. The end of the run reads the outputs and the state."""
        method = self._method
        given = [*state, *method.tensors_among(method.inputs)]
        self._observations[self._moment] = Observation([], self._sharing([], [*given, *loaded]))
        for value in given:
            self._write(value)
        if any(instruction.jump_to is not None for instruction in method.instructions):
            self._follow_jumps()
        else:
            for step in order:
                self._execute(Moment(step), keeps_rows=True)
        self._moment = Moment(len(self._steps))
        outlasting = [(value, self._read(value)) for value in method.tensors_among(method.outputs)]
        # The next run finds state at its planned place, wherever its name points.
        self._owners.clear()
        outlasting += [(value, self._read(value)) for value in state]
        self._observations[self._moment] = Observation(outlasting, set())
        return self._observations

    # Control flow

    def _follow_jumps(self) -> None:
        """A loop runs once or twice. A third turn finds what the second left just as the second finds the first's."""
        terms, loops = self._terms, innermost_loops(self._method)
        repeats: Counter[int] = Counter()
        # By step, the condition on which forward jumps arrive there.
        arriving: dict[int, Term] = {}
        # By loop in its second turn, the condition on which the first was its last.
        left_early: dict[Loop, Term] = {}
        step = 0
        while True:
            self._condition = terms.select(arriving.pop(step, False), True, self._condition)
            if step == len(self._steps):
                return
            terms.spend()
            loop, target = loops[step], self._method.instructions[step].jump_to
            if loop and step == loop.first:
                self._start_turn(loop)
            self._execute(Moment(step, repeats[step]), keeps_rows=loop is None or loop in left_early)
            repeats[step] += 1
            if target is None:
                step += 1
            elif target > step:
                jumping, self._condition = self._fork()
                arriving[target] = terms.select(jumping, True, arriving.get(target, False))
                step += 1
            elif (loop := Loop(target, step)) not in left_early:
                self._condition, left_early[loop] = self._fork()
                step = target
            else:
                self._condition = terms.select(left_early.pop(loop), True, self._condition)
                step += 1

    def _start_turn(self, loop: Loop) -> None:
        """Two turns stand for any number only if no turn hands an address on to the next."""
        for step in self._steps[loop.first : loop.last]:
            if step.renames:
                self._point(step.renames[0], _STALE)

    def _fork(self) -> tuple[Term, Term]:
        """The conditions on which the present jump is taken, and on which it is not."""
        method, terms = self._method, self._terms
        [predicate] = method.instructions[self._moment.step].args
        holds: Term
        if predicate in method.tensors:
            # Predicates with the same contents are one. Of the caller's memory nothing is known.
            [(_, contents)] = self._observations[self._moment].reads
            is_planned = predicate in self._places.of_value and predicate not in self._owners
            holds = terms.holds(contents if is_planned else self._moment)
        elif predicate in self._variables:
            holds = terms.holds((predicate, self._set_at.get(predicate)))
        else:
            holds = bool(method.literals.get(predicate))
        return terms.select(holds, False, self._condition), terms.select(holds, self._condition, False)

    # Instructions

    def _execute(self, moment: Moment, *, keeps_rows: bool) -> None:
        self._moment = moment
        step = self._steps[moment.step]
        reads = step.reads + step.writes if step.stacks and keeps_rows else step.reads
        found = [(value, self._read(value)) for value in reads]
        self._observations[moment] = Observation(found, self._sharing(step.reads, step.writes))
        for value in step.writes:
            self._write(value)
        for value in step.sets:
            self._set_at[value] = moment
        if step.renames:
            name, source = step.renames
            self._point(name, self._owner(source))

    def _owner(self, name: int) -> Term:
        name = self._places.bases.get(name, name)
        return self._owners.get(name, name)

    def _point(self, name: int, owner: Term) -> None:
        self._owners[name] = self._terms.select(self._condition, owner, self._owners.get(name, name))

    def _cases(self, name: int) -> list[_Case]:
        """The planned bytes that a name can stand for on the paths to here."""
        owner, places = self._owner(name), self._places.of_value
        if isinstance(owner, int):
            return [_Case(owner, places[owner], self._condition)] if owner in places else []
        owners = self._terms.cases(self._terms.select(self._condition, owner, NOT_READ))
        if _STALE in owners:
            where = describe_step(self._method, self._moment.step)
            raise DifferenceError(f"{where} uses value {name} as an earlier turn of a loop left it")
        return [_Case(each, places[each], condition) for each, condition in owners.items() if each in places]

    def _write(self, name: int) -> None:
        for _, (storage, start, end), condition in self._cases(name):
            self._put(self._memory[storage], start, end, Written(self._moment, name, start), condition)

    def _put(self, memory: RangeMap[Term], start: int, end: int, term: Term, condition: Term) -> None:
        if condition is True:
            memory.assign(start, end, term)
            return
        for index in memory.pieces(start, end):
            memory.items[index] = self._terms.select(condition, term, memory.items[index])

    def _read(self, name: int) -> Contents:
        cases = self._cases(name)
        if len(cases) == 1:
            return _joined(self._contents(cases[0]))
        merged: RangeMap[Term] = RangeMap(NOT_READ)
        for case in cases:
            start = 0
            for end, term in self._contents(case):
                self._put(merged, start, end, term, case.condition)
                start = end
        return _joined(zip(merged.edges[2:], merged.items[1:], strict=False))

    def _contents(self, case: _Case) -> list[tuple[int, Term]]:
        storage, start, end = case.place
        memory, terms = self._memory[storage], self._terms

        def from_start(leaf: Written | str) -> Written | str:
            return leaf if isinstance(leaf, str) else Written(leaf.moment, leaf.value, leaf.origin - start)

        runs = []
        for index in memory.pieces(start, end):
            found = terms.select(case.condition, memory.items[index], NOT_READ)
            runs.append((memory.edges[index + 1] - start, terms.map(found, from_start)))
        return runs

    def _sharing(self, reads: list[int], writes: list[int]) -> set[Sharing]:
        """Every overlap between two of these tensors, of which one is written."""
        found: set[Sharing] = set()
        placed = [(case.place, name, case.owner) for name in {*reads, *writes} for case in self._cases(name)]
        written = set(writes)
        reaching: list[tuple[Region, int, int]] = []
        for later in sorted(placed) if writes else ():
            storage, start, _ = later[0]
            reaching = [each for each in reaching if each[0].storage == storage and each[0].end > start]
            for earlier in reaching:
                for (place, name, owner), (under, other, other_owner) in ((later, earlier), (earlier, later)):
                    if name in written and name != other:
                        depends = isinstance(self._owner(name), Conditional) or isinstance(
                            self._owner(other), Conditional
                        )
                        arms = (owner, other_owner) if depends else None
                        found.add(Sharing(name, other, place.start - under.start, arms))
            reaching.append(later)
        return found


def _joined(runs: Iterable[tuple[int, Term]]) -> Contents:
    """Neighbours that hold the same term become one run."""
    joined: list[tuple[int, Term]] = []
    for run in runs:
        if joined and joined[-1][1] == run[1]:
            joined.pop()
        joined.append(run)
    return tuple(joined)
