"""Weighs what a record's nodes say against a program's operators, layers and shapes.

A record holds the graph from before the last passes, so a few operators may differ even in the same export.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from math import prod
from typing import NamedTuple

from ...model.capture import Instruction, Method
from ...model.layers import Layer
from ...model.operators import short_name
from ...model.program import StoredMethod
from ...model.record import EdgeNode, RecordGraph, Shape, is_quantization, sizes_agree
from .matching import UNNAMED_KERNEL, Disagreement

# Passes after the record is taken swap these for one another.
_SAME = {
    "et_view": "view_copy",
    "to_dim_order_copy": "to_copy",
    "clone_dim_order": "clone",
    "empty_dim_order": "empty",
}
# They also add these, under the handle of the node that they serve.
_INSERTED = {"copy", "h2d_copy", "d2h_copy", "local_scalar_dense"}
# XNNPACK's layers with a filter, and words in the names of the nodes that it makes them of.
_FILTER_LAYERS = {"fully_connected", "convolution", "depthwise_convolution", "deconvolution"}
_FILTER_WORDS = ("conv", "linear", "mm", "batch_norm")
# The nodes that always become such a layer.
_FILTER_NODES = {"convolution", "linear"}
# The share of its nodes that may have another operator, or other shapes, in a record of the same export.
_MOST_REPLACED, _MOST_RESHAPED = 0.5, 0.25


class Fit(IntEnum):
    """How well an instruction or a layer fits the nodes under its handle, best first."""

    SAME = 0
    # Another operator, but with a like name or with the same weights.
    RELATED = 1
    REPLACED = 2
    RESHAPED = 3


class StepEvidence(NamedTuple):
    """One instruction, or one of its layers, beside the record."""

    step: int
    layer: int | None
    handles: tuple[int, ...]
    fit: Fit
    difference: str = ""
    has_its_operator: bool = True


def candidates(graph: RecordGraph, instruction: Instruction) -> list[EdgeNode]:
    """The nodes under the instruction's handles that have its operator."""
    operator = _canonical(short_name(instruction.operator))
    return [node for node in graph.nodes_at(instruction.step) if _canonical(node.operator) == operator]


def _canonical(operator: str) -> str:
    return _SAME.get(operator, operator)


def may_be_rewritten(instruction: Instruction) -> bool:
    """A backend's passes replace ATen nodes with its own operators, and keep their handles."""
    namespace, separator, _ = instruction.operator.partition("::")
    own_namespace = bool(separator) and namespace not in ("aten", "dim_order_ops")
    return own_namespace or short_name(instruction.operator) in _INSERTED or instruction.operator == UNNAMED_KERNEL


def compare(graph: RecordGraph, method: Method) -> Iterator[StepEvidence]:
    """Each instruction and layer of which the record's nodes say anything."""
    for instruction in method.instructions:
        if instruction.step not in graph.handles or instruction.step in graph.added:
            continue
        if instruction.delegate:
            yield from _compare_layers(graph, instruction)
        elif graph.nodes_at(instruction.step) and not may_be_rewritten(instruction):
            fit, difference = _compare_kernel(graph, instruction, method.stored)
            handles = tuple(graph.handles[instruction.step])
            yield StepEvidence(instruction.step, None, handles, fit, difference, bool(candidates(graph, instruction)))


def moved_operator(graph: RecordGraph, method: Method) -> Disagreement | None:
    """An operator that ran where the record lacks it, and did not run where the record has it.

    Passes replace operators but do not move them, so the run is of a reordered program. Its other steps may have
    the record's operator by chance, and would get wrong lines.
    """
    ran: dict[tuple[int, ...], set[str]] = defaultdict(set)
    strays = []
    for instruction in (each for each in method.instructions if each.step not in graph.added):
        if instruction.step in graph.handles and instruction.step not in graph.backends:
            ran[tuple(graph.handles[instruction.step])].add(_canonical(short_name(instruction.operator)))
        if instruction.kind == "kernel" and not may_be_rewritten(instruction):
            is_recorded = instruction.step in graph.handles and instruction.step not in graph.backends
            if not (is_recorded and candidates(graph, instruction)):
                strays.append(instruction)
    missing = {
        _canonical(node.operator)
        for handles, operators in ran.items()
        for handle in handles
        for node in graph.nodes.get(handle, ())
        if _canonical(node.operator) not in operators
    }
    for stray in strays:
        if _canonical(short_name(stray.operator)) in missing:
            reason = f"instruction {stray.step} is {stray.operator}, which the record has at another step"
            return Disagreement(stray.step, f"{reason} (a run of an optimized program needs that program too)")
    return None


def too_different(comparisons: Sequence[StepEvidence], *, strict: bool) -> Disagreement | None:
    """Counts by handle, so an operator that a pass split in ten is one change. `strict` allows only related ones."""
    fits = defaultdict(list)
    for each in comparisons:
        fits[each.handles].append(each.fit)
    counts = Counter(map(min, fits.values()))
    if strict:
        refused = any(each.fit >= Fit.REPLACED for each in comparisons)
    else:
        changed = counts[Fit.REPLACED] + counts[Fit.RESHAPED]
        refused = changed > _MOST_REPLACED * len(fits) or counts[Fit.RESHAPED] > _MOST_RESHAPED * len(fits)
    if not refused:
        return None
    # Another operator is a plainer reason than another shape.
    first = min((each for each in comparisons if each.fit >= Fit.REPLACED), key=lambda each: each.has_its_operator)
    return Disagreement(first.step, first.difference)


def _compare_kernel(graph: RecordGraph, instruction: Instruction, stored: StoredMethod | None) -> tuple[Fit, str]:
    """A method that is known only from a dump has no shapes, and a piece has not those of its node."""
    step, nodes, same = instruction.step, graph.nodes_at(instruction.step), candidates(graph, instruction)
    arguments = stored.instructions[step].args if stored and instruction.first_piece is None else []
    results, tensors = _shapes(stored, arguments[-1:]), _shapes(stored, arguments[:-1])
    if same:
        if not results or any(_could_make(node, results) and _has_filters(node, tensors) for node in same):
            return Fit.SAME, ""
        return Fit.RESHAPED, f"instruction {step} is {instruction.operator}, but in the record it has other shapes"
    difference = f"instruction {step} is {instruction.operator}, but in the record it is {nodes[0].operator}"
    if results and not any(_could_make(node, results) for node in nodes):
        return Fit.RESHAPED, difference
    words = f"_{short_name(instruction.operator)}_"
    is_related = any(
        f"_{node.operator}_" in words or (_filters(node) and _has_filters(node, tensors)) for node in nodes
    )
    return Fit.RELATED if is_related else Fit.REPLACED, difference


def _shapes(stored: StoredMethod | None, values: list[int]) -> list[tuple[int, ...]]:
    return [stored.tensors[value].shape for value in stored.tensors_among(values)] if stored else []


def _could_make(node: EdgeNode, results: Sequence[Shape | None]) -> bool:
    return any(sizes_agree(node.shape, shape) for shape in results)


def _filters(node: EdgeNode) -> list[Shape]:
    """The shapes of its parameters that are more than vectors."""
    return [each.shape for each in node.arguments if each.parameter and each.shape and len(each.shape) > 1]


def _has_filters(node: EdgeNode, shapes: Sequence[Shape]) -> bool:
    return all(any(sizes_agree(own, shape) for shape in shapes) for own in _filters(node))


def _compare_layers(graph: RecordGraph, call: Instruction) -> Iterator[StepEvidence]:
    """Only layers with a filter are compared, since a backend merges, moves and adds the others."""
    in_partition = _filter_nodes(graph.partition_at(call.step)) if call.layers else []
    for number, layer in enumerate(call.layers):
        if layer.handles and layer.operator in _FILTER_LAYERS:
            nodes = _filter_nodes(graph.nodes.get(layer.handles[0], ()))
            shapes = [weight.shape for weight in layer.weights if len(weight.shape) > 1]
        elif layer.weights and _FILTER_NODES.intersection(layer.edge_operators):
            # Vulkan keeps no handles, and pads some filters.
            nodes, shapes = in_partition, []
        else:
            continue
        if nodes:
            result = None if layer.first_piece else layer.output_shape
            fits = any(_could_make(node, [result]) and (not shapes or _has_filters(node, shapes)) for node in nodes)
            difference = f"{_describe(call, number)}, but in the record it has other shapes"
            handles = layer.handles[:1] or (call.step, number)
            yield StepEvidence(call.step, number, handles, Fit.SAME if fits else Fit.RESHAPED, difference)


def _filter_nodes(nodes: Sequence[EdgeNode]) -> list[EdgeNode]:
    return [node for node in nodes if any(word in node.operator for word in _FILTER_WORDS)]


def _describe(call: Instruction, number: int) -> str:
    return f"layer {number} of instruction {call.step} is {call.layers[number].operator}"


def contradiction(graph: RecordGraph, method: Method) -> Disagreement | None:
    """A difference that no pass explains: in the method's inputs or outputs, or in what a delegate was made of."""
    if stored := method.stored:
        for what, values, recorded in (
            ("input", stored.inputs, graph.input_shapes),
            ("output", stored.outputs, graph.output_shapes),
        ):
            pairs = zip(values, recorded, strict=True) if len(values) == len(recorded) else ()
            for position, (value, shape) in enumerate(pairs):
                if value in stored.tensors and not sizes_agree(shape, own := stored.tensors[value].shape):
                    reason = f"{what} {position} of {method.name} is {list(own)}, but in the record {list(shape or ())}"
                    return Disagreement(0, reason)
    steps_of_handle = Counter(handle for handles in graph.handles.values() for handle in set(handles))
    for call in method.instructions:
        if call.step in graph.handles and any(layer.handles for layer in call.layers):
            for reason in _partition_differences(graph, call, steps_of_handle):
                return Disagreement(call.step, reason)
    return None


def _partition_differences(graph: RecordGraph, call: Instruction, steps_of_handle: Counter[int]) -> Iterator[str]:
    partition = set(graph.handles[call.step])
    for number, layer in enumerate(call.layers):
        if not layer.handles or layer.operator not in (*_FILTER_LAYERS, "softmax"):
            continue
        nodes = graph.nodes.get(layer.handles[0], [])
        softmaxes = [node for node in nodes if "softmax" in node.operator]
        fitting = softmaxes if layer.operator == "softmax" else _filter_nodes(nodes)
        if layer.handles[0] not in partition:
            yield f"{_describe(call, number)}, which the record's partition lacks"
        elif nodes and not fitting:
            yield f"{_describe(call, number)}, but in the record it is {nodes[0].operator}"
        elif _is_quantized(layer) and fitting and all(map(_has_float_filter, fitting)):
            yield f"{_describe(call, number)} with {layer.weights[0].dtype} weights, but in the record they are float"
    # The nodes under one handle, such as a convolution and its dequantizations, can lie in several partitions.
    computing = (
        [node for node in graph.nodes.get(handle, ()) if not is_quantization(node.operator)]
        for handle in partition
        if steps_of_handle[handle] == 1
    )
    recorded = sum(len(nodes) == 1 and nodes[0].operator in _FILTER_NODES for nodes in computing)
    if recorded > (own := sum(layer.operator in _FILTER_LAYERS for layer in call.layers)):
        yield f"instruction {call.step} has {own} of the record's {recorded} convolutions and linear layers"


def _is_quantized(layer: Layer) -> bool:
    return any(weight.dtype.startswith("q") and prod(weight.shape) > 1 for weight in layer.weights[:1])


def _has_float_filter(node: EdgeNode) -> bool:
    return bool(_filters(node)) and not any(each.is_quantized for each in node.arguments)
