"""Gives weights the names of their parameters, through the graph nodes of the instructions and layers that use them.

A file's weights are never read, so a name is given only where the shapes leave one candidate.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from math import prod

from ...model.capture import Instruction, Method, Tensor
from ...model.layers import Layer, LayerWeight
from ...model.operators import short_name
from ...model.origin import Origin, merge
from ...model.program import TensorValue
from ...model.record import Argument, EdgeNode, is_quantization, shapes_agree
from ...model.weights import Weight, WeightUse

Stored = TensorValue | LayerWeight
# A weight is quantized and dequantized, at most, before the operator that it is for.
_MOST_CONVERSIONS = 2


def name_weights(weights: Sequence[Weight], methods: Sequence[Method]) -> None:
    """Sets each weight's name and module, where its users tell them."""
    namers = {method.name: _Namer(method) for method in methods}
    for weight in weights:
        names = list(dict.fromkeys(filter(None, (namers[use.method].name(use) for use in weight.uses))))
        if names:
            # The exporter stores equal tensors once.
            weight.name = names[0] + (f" (shared with {len(names) - 1} more)" if len(names) > 1 else "")
        weight.module = merge([origin for use in weight.uses for origin in namers[use.method].origins(use)]).module
        if weight.module is None:
            # The nodes in an arm of a cond have no module, but a parameter's name begins with its owner's path.
            weight.module = merge([Origin(module=name.rpartition(".")[0]) for name in names if "." in name]).module


class _Namer:
    def __init__(self, method: Method) -> None:
        self._method = method
        self._of_instruction = cache(self._name_arguments)

    def name(self, use: WeightUse) -> str | None:
        if use.layer is None:
            return None if use.value is None else self._of_instruction(use.step).get(use.value)
        argument = _layer_arguments(self._method.instructions[use.step].layers[use.layer])[use.position]
        return argument and (argument.scales if use.is_scales else argument.parameter)

    def origins(self, use: WeightUse) -> list[Origin]:
        """A quantizer's own nodes lie in no module, so the operators that take their result stand for them."""
        instruction = self._method.instructions[use.step]
        if use.layer is not None:
            origin = instruction.layers[use.layer].origin
            return [instruction.origin if origin.module is None else origin]
        users = [instruction]
        for _ in range(_MOST_CONVERSIONS):
            users = list({reader.step: reader for user in users for reader in self._past_conversion(user)}.values())
        return [user.origin for user in users]

    def _past_conversion(self, instruction: Instruction) -> list[Instruction]:
        if not instruction.nodes or not short_name(instruction.operator).startswith(("dequantize_", "quantize_")):
            return [instruction]
        readers = [reader for tensor in instruction.writes for reader in self._readers[tensor]]
        return readers or [instruction]

    @cached_property
    def _readers(self) -> dict[Tensor, list[Instruction]]:
        readers = defaultdict(list)
        for instruction in self._method.instructions:
            for tensor in instruction.reads:
                readers[tensor].append(instruction)
        return readers

    def _name_arguments(self, step: int) -> dict[int, str | None]:
        """By value."""
        instruction, stored = self._method.instructions[step], self._method.stored
        if not instruction.nodes or stored is None:
            return {}
        values = stored.tensors_among(stored.instructions[step].args)
        operator = short_name(instruction.operator)
        tensors = [stored.tensors[value] for value in values]
        takes = _takes_constants if stored.ancestry and stored.ancestry.is_restructured else _takes
        if same := [node for node in instruction.nodes if node.operator == operator and takes(node, tensors)]:
            # The nodes of a decomposed operator share a handle, and nothing says which of them this is.
            by_position = zip(*(node.arguments for node in same), strict=False)
            names = [{each.parameter for each in arguments} for arguments in by_position]
            return {value: own.pop() for value, own in zip(values, names, strict=False) if len(own) == 1}
        constants = {value: stored.tensors[value] for value in values if stored.tensors[value].has_data}
        packed = {
            each.parameter
            for layer in self._method.instructions[step].layers
            for each in _layer_arguments(layer)
            if each
        }
        arguments = [each for node in instruction.nodes for each in node.arguments if each.parameter not in packed]
        # A delegate call may also take a constant that a pass computed, in the shape of some parameter.
        candidates = [each for each in arguments if each.parameter or instruction.delegate]
        paired = _pair(list(constants.values()), candidates, _is_rearranged)
        return {value: argument.parameter for value, argument in zip(constants, paired, strict=True) if argument}


def _takes(node: EdgeNode, tensors: list[TensorValue]) -> bool:
    """A kernel's tensors are its node's, and then its results."""
    return len(node.arguments) <= len(tensors) and all(
        shapes_agree(argument.shape, tensor.shape) and argument.dtype in (None, tensor.dtype)
        for argument, tensor in zip(node.arguments, tensors, strict=False)
    )


def _takes_constants(node: EdgeNode, tensors: list[TensorValue]) -> bool:
    """Restructuring may have narrowed a constant's type, and the shapes of the other tensors."""
    return len(node.arguments) <= len(tensors) and all(
        shapes_agree(argument.shape, tensor.shape)
        for argument, tensor in zip(node.arguments, tensors, strict=False)
        if tensor.has_data
    )


def _layer_arguments(layer: Layer) -> list[Argument | None]:
    """The argument of the layer's node that each of its weights is."""
    computing = [node for node in layer.nodes if not is_quantization(node.operator)]
    candidates = [each for node in computing for each in node.arguments if each.parameter]
    in_order = len(computing) == 1 and len(candidates) == len(layer.weights)
    if in_order and all(map(_is_packed, layer.weights, candidates)) and all(map(_same_kind, layer.weights, candidates)):
        return list(candidates)
    # Passes make constants of scalars, and one scalar is like another.
    return _pair(layer.weights, [each for each in candidates if _dimensions(each.shape)], _is_packed)


def _pair(
    stored: Sequence[Stored], candidates: Sequence[Argument], could_be: Callable[[Stored, Argument], bool]
) -> list[Argument | None]:
    """For each stored tensor, the one parameter that it could be, if no other tensor could be that too."""
    options = [
        {each.parameter: each for each in candidates if could_be(own, each) and _same_kind(own, each)} for own in stored
    ]
    claimed = [name for own in options for name in own]
    return [
        next((each for name, each in own.items() if claimed.count(name) == 1), None) if len(own) == 1 else None
        for own in options
    ]


def _dimensions(shape: Sequence[int | None] | None) -> list[int]:
    """What stays of a shape when it is permuted or squeezed."""
    return sorted(size or 0 for size in shape or () if size != 1)


def _same_kind(stored: Stored, argument: Argument) -> bool:
    """Tells a filter with one input channel from its bias."""
    return (len(stored.shape) > 1) == (len(argument.shape or ()) > 1)


def _is_rearranged(stored: Stored, argument: Argument) -> bool:
    """For a kernel that a pass made. Its vectors of integers may be the pass's own sums, multipliers or shifts."""
    is_telling = len(_dimensions(stored.shape)) > 1 or ("float" in stored.dtype and prod(stored.shape) > 1)
    same_type = stored.dtype == argument.parameter_dtype or argument.parameter is None
    return is_telling and same_type and _dimensions(stored.shape) == _dimensions(argument.shape)


def _is_packed(stored: Stored, argument: Argument) -> bool:
    """A backend also converts types: it quantizes a float bias, but never turns a quantized weight into floats."""
    if argument.is_quantized and "float" in stored.dtype:
        return False
    return argument.shape is not None and _dimensions(stored.shape) == _dimensions(argument.shape)
