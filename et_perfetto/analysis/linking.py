"""The kernels that a method needs the runtime to link, as ExecuTorch's gen_oplist finds them."""

from collections import Counter, defaultdict

from ..model.program import ListKind, StoredMethod
from ..model.weights import Kernel


def kernels_of(method: StoredMethod) -> list[Kernel]:
    """Primitive operators are among them, and so is one that the method lists but never calls."""
    calls = Counter(dict.fromkeys(method.operators, 0))
    arguments: dict[str, set[int]] = defaultdict(set)
    for instruction in method.instructions:
        if instruction.kind == "kernel":
            calls[instruction.operator] += 1
            arguments[instruction.operator].update(instruction.args)
    return [Kernel(operator, count, _dtypes(method, arguments[operator])) for operator, count in calls.items()]


def _dtypes(method: StoredMethod, arguments: set[int]) -> tuple[str, ...]:
    """A list of tensors counts as its first."""
    tensors = arguments & method.tensors.keys()
    for index in arguments & method.lists.keys():
        if method.lists[index].kind is not ListKind.INT:
            tensors.update(method.tensors_among([index])[:1])
    return tuple(sorted({method.tensors[index].dtype for index in tensors}))
