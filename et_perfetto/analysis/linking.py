"""What a method needs linked: kernels, as ExecuTorch's gen_oplist finds them, their libraries, and backends."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..model import stock_kernels
from ..model.obstacles import Release
from ..model.program import ListKind, StoredMethod
from ..model.weights import Kernel, Link

_PORTABLE, _OPTIMIZED = Link("library", stock_kernels.PORTABLE), Link("library", stock_kernels.OPTIMIZED)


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


def links_of(methods: Sequence[StoredMethod], release: Release) -> dict[str, list[Link]]:
    """By method: what must be linked beside the runtime itself."""
    found = {method.name: _links(method, release) for method in methods}
    # The optimized library has the portable kernels too, and a kernel cannot be registered twice.
    if any(_OPTIMIZED in links for links in found.values()):
        found = {name: {_OPTIMIZED if each == _PORTABLE else each for each in own} for name, own in found.items()}
    return {name: sorted(links) for name, links in found.items()}


def _links(method: StoredMethod, release: Release) -> set[Link]:
    links = {Link("backend", each.delegate.backend) for each in method.instructions if each.delegate}
    for operator in {each.operator for each in method.instructions if each.kind == "kernel"}:
        later = (each for each in stock_kernels.history(operator) if each.since > release)
        kernel = stock_kernels.kernel_in(operator, release) or next(later, None)
        if not (kernel and kernel.library):
            links.add(Link("kernel", operator))
        elif kernel.library != stock_kernels.BUILT_IN:
            links.add(Link("library", kernel.library))
    return links
