"""Compares what the instructions met in two runs."""

from collections.abc import Iterator

from ...model import kernels
from ...model.program import ENTRY_STEP, StoredMethod
from ..sizes import ShapeSources
from .difference import DifferenceError, describe_step
from .machine import NOT_READ, UNDEFINED, Contents, Moment, Observation, Sharing, Written
from .steps import StepValues
from .terms import Term, Terms, leaves

Run = dict[Moment, Observation]


def require_same(
    method: StoredMethod,
    steps: list[StepValues],
    expected: Run,
    found: Run,
    terms: Terms,
    sizes: ShapeSources,
    stock_kernels: bool,
) -> None:
    """Raises unless every read finds the same writes, and every overlap that only one run has is harmless."""
    for moment, after in found.items():
        before, step = expected[moment], moment.step
        # An impure instruction is taken to read even those arguments that are only its outputs or its scratch.
        may_ignore = 0 <= step < len(steps) and not steps[step].pure
        for (value, wanted), (_, got) in zip(before.reads, after.reads, strict=True):
            if not may_ignore and any(UNDEFINED in leaves(term) for _, term in wanted):
                where = describe_step(method, step)
                raise DifferenceError(f"in the original, {where} reads bytes of value {value} that nothing wrote")
            if wanted != got:
                _require_covered(method, moment, value, _side_by_side(wanted, got), terms)
        # Tensors that the caller fills may be moved apart, as their readers then show.
        changed = after.sharing - before.sharing if step == ENTRY_STEP else after.sharing ^ before.sharing
        for sharing in sorted(changed, key=lambda each: (each.written, each.other)):
            # Undoing an overlap asks nothing of a kernel.
            is_new = sharing in after.sharing
            trusted = stock_kernels or not is_new
            if step == ENTRY_STEP or not _is_harmless(method, step, steps[step], sharing, sizes, trusted):
                tense = "now shares" if is_new else "no longer shares"
                raise DifferenceError(
                    f"at {describe_step(method, step)}, value {sharing.written} {tense} bytes with value "
                    f"{sharing.other}, which may change the result"
                )


def _side_by_side(wanted: Contents, got: Contents) -> Iterator[tuple[Term, Term]]:
    """The two terms for each run of bytes."""
    left, right = list(reversed(wanted)), list(reversed(got))
    while left or right:
        yield left[-1][1] if left else NOT_READ, right[-1][1] if right else NOT_READ
        end = min(side[-1][0] for side in (left, right) if side)
        for side in (left, right):
            if side and side[-1][0] == end:
                side.pop()


def _require_covered(
    method: StoredMethod, moment: Moment, value: int, runs: Iterator[tuple[Term, Term]], terms: Terms
) -> None:
    """Bytes that were undefined may hold anything."""
    for wanted, got in runs:
        for leaf, condition in terms.cases(wanted).items():
            others = [each for each in leaves(terms.select(condition, got, leaf)) if each != leaf]
            if others and leaf != UNDEFINED:
                turn = " in a later turn" if moment.repeat else ""
                raise DifferenceError(
                    f"in value {value}, {describe_step(method, moment.step)}{turn} finds "
                    f"{_describe(method, others[0], leaf)}, in place of {_describe(method, leaf)}"
                )


def _describe(method: StoredMethod, leaf: Written | str, wanted: Written | str = UNDEFINED) -> str:
    if isinstance(leaf, str):
        return "bytes that nothing wrote"
    if isinstance(wanted, Written) and (leaf.moment, leaf.value) == (wanted.moment, wanted.value):
        return "shifted bytes"
    return f"what {describe_step(method, leaf.moment.step)} left in value {leaf.value}"


def _is_harmless(
    method: StoredMethod, index: int, step: StepValues, sharing: Sharing, sizes: ShapeSources, stock_kernels: bool
) -> bool:
    """Whether the kernel computes the same with its first result on that operand as with the two apart."""
    instruction = method.instructions[index]
    if not step.pure or sharing.written != step.writes[0] or sharing.other in step.writes:
        return False
    operand = method.tensors[sharing.other]._replace(offset=0)
    result = method.tensors[sharing.written]._replace(offset=sharing.shift)
    arguments = method.arguments_of(instruction)
    return sizes.fills_result(index, sharing.other) and all(
        kernels.may_run_in_place(instruction, position, operand, result, arguments, stock_kernels=stock_kernels)
        for position, argument in enumerate(instruction.args)
        if sharing.other in method.expand([argument])
    )
