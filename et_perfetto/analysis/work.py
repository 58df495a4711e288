"""Works out what each kernel call and delegate call of a method computes and moves."""

from collections.abc import Callable, Sequence
from functools import cache

from ..model import operators, work
from ..model.accesses import Access, Effect
from ..model.capture import Method
from ..model.program import StoredInstruction, StoredMethod, TensorValue
from ..model.work import Operands, Rule, Work


def attach(
    stored: StoredMethod,
    accesses: Sequence[Access],
    method: Method,
    backend_rule: Callable[[str], Rule | None],
    *,
    only_macs: bool,
) -> None:
    """With `only_macs`, a kernel that is known to have none is left without its work, which is far quicker."""

    @cache
    def rule_of(operator: str) -> Rule | None:
        name = operators.without_overload(operator)
        return work.RULES.get(name) or backend_rule(name) or (work.none if name.startswith(work.WITHOUT_MACS) else None)

    for call, access, instruction in zip(stored.instructions, accesses, method.instructions, strict=True):
        if call.kind == "delegate":
            instruction.work = _of_call(stored, call, access, None)
        elif call.kind == "kernel" and not (only_macs and rule_of(call.operator) is work.none):
            instruction.work = _of_call(stored, call, access, rule_of(call.operator))


def _of_call(stored: StoredMethod, call: StoredInstruction, access: Access, rule: Rule | None) -> Work:
    name = operators.without_overload(call.operator)
    read, written = _tensors(stored, access.reads), _tensors(stored, access.writes)
    if access.effect is Effect.VIEW or call.placements:
        moved = 0
    else:
        moved = work.moved_bytes(name, [each.size for each in read], sum(each.size for each in written))
    macs: int | None = 0
    if rule is not work.none:
        macs = work.count(rule, _operands(stored, call, written[0].shape if written else ())) if rule else None
    is_dynamic = name in work.ATTENTION or any(each.dynamic for each in (*read, *written))
    return Work(macs, moved, is_dynamic)


def _tensors(stored: StoredMethod, values: list[int]) -> list[TensorValue]:
    return [stored.tensors[value] for value in dict.fromkeys(values) if value in stored.tensors]


def _operands(stored: StoredMethod, call: StoredInstruction, result: tuple[int, ...]) -> Operands:
    shapes = [stored.tensors[value].shape if value in stored.tensors else () for value in call.args]
    return Operands(shapes, [_numbers(stored, value) for value in call.args], result)


def _numbers(stored: StoredMethod, value: int) -> tuple[int, ...]:
    literal = stored.literals.get(value)
    return tuple(each for each in (literal if isinstance(literal, tuple) else [literal]) if isinstance(each, int))
