"""Recognises attention that the exporter took apart."""

from collections.abc import Iterator

from ...model.capture import Instruction, Pattern, Tensor
from .chains import CallChains, results, written


def decomposed(flow: CallChains) -> Iterator[Pattern]:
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
        if previous and is_beside and copy.reads[0].size == written(copy):
            kernels += copy, previous
    # Scores are flags, or floats of either width. Their views differ only before the last two dimensions.
    scores = {(_matrix(flags), flags.size * width) for flags in results(tests) for width in (1, 2, 4)}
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
