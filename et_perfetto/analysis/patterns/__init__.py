"""Recognises the shapes in a method's graph that findings are about. The SQL weighs and ranks them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...model.assumptions import Target
from ...model.capture import Method, Pattern, Tensor
from ...model.weights import Weight
from ..ram import context
from . import attention, delegation, kernels, language
from .chains import CallChains


def recognise(
    methods: Sequence[Method], weights: Sequence[Weight], backends: delegation.BackendFacts, target: Target
) -> None:
    """Sets each method's patterns."""
    flows = {method.name: CallChains(method) for method in methods}
    stated = dict(context.constant_methods(method.stored for method in methods if method.stored))
    context_length = next((stated[name] for name in context.LENGTH_METHODS if name in stated), None)
    tables = _tables(flows, weights)
    vocabularies = _row_counts(tables)
    if isinstance(words := stated.get("get_vocab_size"), int):
        vocabularies.add(words)
    transposing = _transposing_steps(flows, weights)
    for method in methods:
        flow = flows[method.name]
        explained = [*attention.decomposed(flow), *kernels.prepared_weights(flow, transposing[method.name])]
        taken = {each.step for pattern in explained for each in pattern.instructions}
        # In a delegate, a product with a lookup's table would store that twice.
        taken.update(use.step for table in tables for use in table.uses if use.method == method.name)
        found = [
            *explained,
            language.full_logits(flow, vocabularies),
            language.float_cache(flow, context_length),
            kernels.float_io(flow),
            kernels.state_copies(flow),
            *delegation.fallbacks(flow, taken, backends),
            *kernels.unused_indices(flow),
            *delegation.no_delegate(flow, backends, target),
            *delegation.cpu_delegates(flow, backends),
            *language.lookups(flow),
        ]
        _give_each_tensor_one_pattern(found)
        method.patterns = [each for each in found if each.instructions or each.tensors]


def _transposing_steps(flows: Mapping[str, CallChains], weights: Sequence[Weight]) -> dict[str, set[int]]:
    """By method. Folding a weight that something else reads as it is stored would store it twice."""
    steps: dict[str, set[int]] = defaultdict(set)
    for weight in weights:
        if all(flows[use.method].by_step[use.step].operator == kernels.PERMUTE for use in weight.uses):
            for use in weight.uses:
                steps[use.method].add(use.step)
    return steps


def _tables(flows: Mapping[str, CallChains], weights: Sequence[Weight]) -> list[Weight]:
    """The weights that lookups take."""
    steps = {
        (name, call.step) for name, flow in flows.items() for call in language.of_computed_rows(flow, "::embedding")
    }
    return [each for each in weights if any((use.method, use.step) in steps for use in each.uses)]


def _row_counts(tables: Sequence[Weight]) -> set[int]:
    """Where one is also a width, an output of that size may be hidden states, and not scores."""
    shapes = [each.shape for each in tables if each.shape and len(each.shape) == 2]
    return {rows for rows, _ in shapes} - {width for _, width in shapes}


def _give_each_tensor_one_pattern(patterns: Sequence[Pattern]) -> None:
    """The first that wants it gets it, so that no two findings give different advice on it."""
    taken: set[Tensor] = set()
    for pattern in patterns:
        pattern.tensors = [
            each for each in dict.fromkeys(pattern.tensors) if each.mem_id is not None and each not in taken
        ]
        taken.update(pattern.tensors)
