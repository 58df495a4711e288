"""Recognises the shapes in a method's graph that findings are about. The SQL weighs and ranks them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..model.capture import Instruction, Method, Pattern, Tensor
from ..model.weights import Weight

_PERMUTE = "aten::permute_copy.out"
# No backend is expected to take a lookup or a write to state.
_NEVER_DELEGATED = re.compile(r"^(executorch_prim::|llama::|aten::index_put|aten::copy_$)|::embedding")


def recognise(methods: Sequence[Method], weights: Iterable[Weight], accelerates: Callable[[str], bool]) -> None:
    """Sets each method's patterns. `accelerates` says whether a kernel does a model's work as a delegate would."""
    flows = {method.name: _CallChains(method) for method in methods}
    # Folding a weight that something else reads as it is stored would store it twice.
    transposing: dict[str, set[int]] = defaultdict(set)
    for weight in weights:
        if all(flows[use.method].by_step[use.step].operator == _PERMUTE for use in weight.uses):
            for use in weight.uses:
                transposing[use.method].add(use.step)
    for method in methods:
        flow = flows[method.name]
        explained = [*_attention(flow), *_prepared_weights(flow, transposing[method.name])]
        taken = {each.step for pattern in explained for each in pattern.instructions}
        found = [*explained, _float_io(flow), _state_copies(flow), *_fallbacks(flow, taken, accelerates)]
        _give_each_tensor_one_pattern(found)
        method.patterns = [
            each for each in (*found, _lookups(flow), *_images(flow)) if each.instructions or each.tensors
        ]


class _CallChains:
    """A method's instructions, joined by their first computed argument and first result."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.by_step = method.instructions_by_step()
        self._calls: dict[str, list[Instruction]] = defaultdict(list)
        for instruction in method.instructions:
            self._calls[instruction.operator].append(instruction)

    def calls(self, name: str) -> list[Instruction]:
        """Those of the operators that have `name` in theirs."""
        return [call for operator, calls in self._calls.items() if name in operator for call in calls]

    def previous(self, call: Instruction | None, operator: str | None = None) -> Instruction | None:
        """What made its argument, if that is `operator` or none is asked for."""
        step = call.reads[0].producer if call and call.reads else None
        maker = None if step is None else self.by_step.get(step)
        return maker if maker and operator in (None, maker.operator) else None


def _results(calls: Iterable[Instruction]) -> list[Tensor]:
    return [call.writes[0] for call in calls if call.writes]


def _last_reads(calls: Iterable[Instruction], kind: str) -> list[Tensor]:
    """The arguments of this kind that die in these calls."""
    read = [(call.reads[0], call.step) for call in calls if call.reads]
    return [tensor for tensor, step in read if tensor.kind == kind and tensor.last_step == step]


def _give_each_tensor_one_pattern(patterns: Sequence[Pattern]) -> None:
    """The first that wants it gets it, so that no two findings give different advice on it."""
    taken: set[Tensor] = set()
    for pattern in patterns:
        pattern.tensors = [
            each for each in dict.fromkeys(pattern.tensors) if each.mem_id is not None and each not in taken
        ]
        taken.update(pattern.tensors)


def _attention(flow: _CallChains) -> Iterator[Pattern]:
    """scaled_dot_product_attention is exported with a guard against rows that are masked whole:

    where(logical_not(any(logical_not(eq(scores, -inf)))), full_like(softmax), softmax)
    """
    kernels: list[Instruction] = []
    tests: list[Instruction] = []
    where_steps: set[int] = set()
    for outer_not in flow.calls("aten::logical_not.out"):
        reduction = flow.previous(outer_not, "aten::any.out")
        inner_not = flow.previous(reduction, "aten::logical_not.out")
        test = flow.previous(inner_not, "aten::eq.Scalar_out")
        if (
            reduction
            and inner_not
            and test
            and test.writes
            and outer_not.writes
            and outer_not.writes[0].last_step in flow.by_step
        ):
            where = flow.by_step[outer_not.writes[0].last_step]
            kernels += test, inner_not, reduction, outer_not, where
            tests.append(test)
            where_steps.add(where.step)
    if not tests:
        return
    zeros = flow.calls("aten::full_like.out")
    kernels += (call for call in zeros if call.writes and call.writes[0].last_step in where_steps)
    # Its two matmuls come with scalings, and with copies that expand nothing.
    for copy in flow.calls("aten::expand_copy.out"):
        previous = flow.previous(copy)
        is_beside = previous and (previous.operator == "aten::mul.Scalar_out" or previous.step in where_steps)
        if previous and is_beside and copy.reads[0].size == _written(copy):
            kernels += copy, previous
    # Scores are flags, or floats of either width. Their views differ only before the last two dimensions.
    scores = {(_matrix(flags), flags.size * width) for flags in _results(tests) for width in (1, 2, 4)}
    largest = max(tests, key=lambda test: test.writes[0].size)
    yield Pattern(
        "decomposed_attention",
        list({each.step: each for each in kernels}.values()),
        [each for each in flow.method.tensors if each.kind == "intermediate" and (_matrix(each), each.size) in scores],
        largest=largest,
        score_shape=largest.writes[0].shape,
        score_sizes=sorted({size for _, size in scores}),
    )


def _matrix(tensor: Tensor) -> tuple[int, ...]:
    return (tensor.shape or ())[-2:]


def _prepared_weights(flow: _CallChains, transposing: set[int]) -> Iterator[Pattern]:
    """Kernels that dequantize or transpose a weight, and so give the same result in every run."""
    permutes = flow.calls(_PERMUTE)
    dequantized = [call for call in flow.calls("::dequantize_per_") if call.writes and not call.reads]
    steps = {call.step for call in dequantized}
    dequantized += (call for call in permutes if call.reads and call.reads[0].producer in steps)
    transposed = [call for call in permutes if not call.reads and call.step in transposing]
    yield Pattern("dequantized_weights", dequantized, _results(dequantized))
    yield Pattern("transposed_weights", transposed, _results(transposed))


def _float_io(flow: _CallChains) -> Pattern:
    inputs = _last_reads(flow.calls("::quantize_per_tensor.out"), "input")
    outputs = [each for each in _results(flow.calls("::dequantize_per_tensor.out")) if each.kind == "output"]
    return Pattern("float_io", tensors=inputs + outputs)


def _state_copies(flow: _CallChains) -> Pattern:
    """`index_put` makes a new value of state, which waits for a `copy_`."""
    copies = [call for call in flow.calls("aten::copy_") if call.writes and call.writes[0].kind == "state"]
    fresh = [call.reads[0] for call in copies if flow.previous(call, "aten::index_put.out")]
    return Pattern("state_copies", tensors=[each for each in fresh if each.kind == "intermediate"])


def _converts(call: Instruction) -> bool:
    return "quantize_per_" in call.operator


def _left_out(
    flow: _CallChains, taken: set[int], accelerates: Callable[[str], bool]
) -> dict[int | None, list[Instruction]]:
    """The kernels of an accelerated method that nothing else explains, by the step after which they break the graph.

    A float section after the last accelerated work is a break too. Kernels before or after all that are under None.
    """
    calls = flow.method.instructions
    accelerated = {call.step for call in calls if call.kind == "delegate" or accelerates(call.operator)}
    breaks: dict[int | None, list[Instruction]] = defaultdict(list)
    if not accelerated:
        return breaks
    last, after = max(accelerated | {call.step for call in flow.calls("::quantize_per_")}), None
    for call in (each for each in calls if each.serves is None):
        if call.step in accelerated:
            after = call.step
        elif call.kind == "kernel" and call.step not in taken and not _NEVER_DELEGATED.search(call.operator):
            breaks[after if call.step <= last else None].append(call)
    return breaks


def _written(call: Instruction) -> int:
    return call.writes[0].size if call.writes else -1


def _fallbacks(flow: _CallChains, taken: set[int], accelerates: Callable[[str], bool]) -> Iterator[Pattern]:
    """One for each operator. The conversions in a graph break are there for the largest other kernel in it."""
    # By operator: each call, the kernel that it is there for, and its break.
    blamed: dict[str, list[tuple[Instruction, Instruction, int | None]]] = defaultdict(list)
    in_float: set[int | None] = set()
    for after, calls in _left_out(flow, taken, accelerates).items():
        kernels = [call for call in calls if not _converts(call)]
        for call in kernels:
            blamed[call.operator].append((call, call, after))
        if after is not None and 0 < len(kernels) < len(calls):
            cause = min(kernels, key=lambda call: ("_copy." in call.operator, -_written(call)))
            blamed[cause.operator] += ((call, cause, after) for call in calls if _converts(call))
            in_float.add(after)
    breaking = {name: [call for call, _, after in own if after is not None] for name, own in blamed.items()}
    # A tensor between two of them counts for the one that makes it.
    made = {tensor for calls in breaking.values() for tensor in _results(calls)}
    for name, own in blamed.items():
        breaks = {after for _, _, after in own if after is not None}
        read = [tensor for tensor in _last_reads(breaking[name], "intermediate") if tensor not in made]
        _, largest, _ = min(own, key=lambda each: (-_written(each[0]), each[0].step))
        yield Pattern(
            "fallback_operator",
            [call for call, _, _ in own],
            _results(breaking[name]) + read,
            subject=name,
            largest=largest,
            graph_breaks=len(
                {after for call, _, after in own if after is not None and call.first_piece in (None, call.step)}
            ),
            in_float=bool(breaks & in_float),
        )


def _lookups(flow: _CallChains) -> Pattern:
    """Those of fixed rows are left out, since quantizing would fold them into a float constant again."""
    calls = [call for call in flow.calls("aten::embedding.out") if call.reads]
    return Pattern("embedding_lookup", [call for call in calls if not flow.previous(call, "aten::arange.start_out")])


def _images(flow: _CallChains) -> Iterator[Pattern]:
    """The delegate calls that take the method's image, and those of them that make its output."""
    calls = [call for call in flow.method.instructions if call.kind == "delegate" and call.reads and call.writes]
    calls = [call for call in calls if call.reads[0].kind == "input" and len(call.reads[0].shape or ()) >= 4]
    yield Pattern("image_input", calls)
    yield Pattern("image_output", [call for call in calls if call.writes[0].kind == "output"])
