"""Lists each stored weight once, with the instructions and layers that use it."""

from collections.abc import Mapping, Sequence

from ...model.delegate_memory import DelegateMemory
from ...model.layers import LayerWeight
from ...model.program import DataKey, FilePart, StoredInstruction, StoredMethod
from ...model.weights import Weight, WeightUse


def of_files(parts: Sequence[FilePart]) -> list[Weight]:
    """The weights that are parts of a file, with nothing known of their use."""
    return [
        Weight(part.part, part.name, part.external_bytes if part.part == "external" else part.size_bytes, part)
        for part in parts
        if part.keys
    ]


def of_program(
    methods: Sequence[StoredMethod], memories: Mapping[str, Mapping[int, DelegateMemory]], parts: Sequence[FilePart]
) -> list[Weight]:
    """`memories` is by method and step, and `parts` includes those of the .ptd files."""
    inventory = _Inventory(parts)
    for method in methods:
        inventory.add_values(method)
        for step, memory in memories[method.name].items():
            inventory.add_delegate(method.name, step, method.instructions[step], memory)
    delegates = [memory for by_step in memories.values() for memory in by_step.values()]
    # A backend whose blob we cannot read may load any key.
    inventory.mark_unused(knows_every_key=bool(delegates) and all(memory.layers for memory in delegates))
    return inventory.weights


class _Inventory:
    def __init__(self, parts: Sequence[FilePart]) -> None:
        self.weights = of_files(parts)
        self._by_key: dict[DataKey, Weight] = {}
        for weight in self.weights:
            for key in weight.file_part.keys if weight.file_part else ():
                self._by_key.setdefault(key, weight)
        self._in_blobs: dict[tuple[object, int, bool], Weight] = {}
        self._of_tensors: set[Weight] = set()
        self._seen_by_caller: set[Weight] = set()

    def add_values(self, method: StoredMethod) -> None:
        """A view of a constant has the constant's key, so a use of the view is a use of the constant."""
        weights: dict[int, Weight] = {}
        for index, tensor in sorted(each for each in method.tensors.items() if each[1].has_data):
            if weight := self._by_key.get(tensor.data_key):
                weights[index] = weight
                _describe(weight, tensor.dtype, tensor.shape)
                # Planned data is also reached by its address, through values that have no key.
                (self._of_tensors if tensor.is_constant else self._seen_by_caller).add(weight)
        if not weights:
            return
        for step, instruction in enumerate(method.instructions):
            for index in sorted(weights.keys() & method.expand(instruction.args)):
                weights[index].uses.append(WeightUse(method.name, step, index))
        self._seen_by_caller.update(
            weights[index] for index in method.expand(method.inputs + method.outputs) if index in weights
        )

    def add_delegate(self, method: str, step: int, call: StoredInstruction, memory: DelegateMemory) -> None:
        in_layers = set()
        for number, layer in enumerate(memory.layers):
            for position, own in enumerate(layer.weights):
                for is_scales in (False, True) if own.scales_size else (False,):
                    if weight := self._of_layer(call, own, is_scales):
                        weight.uses.append(WeightUse(method, step, None, number, position, is_scales))
                        in_layers.add(weight)
        for named in memory.named_weights:
            weight = self._by_key.get(("named_data", named.key))
            if weight and weight not in in_layers:
                weight.uses.append(WeightUse(method, step))
                in_layers.add(weight)

    def _of_layer(self, call: StoredInstruction, own: LayerWeight, is_scales: bool) -> Weight | None:
        key, size = (own.scales_key, own.scales_size) if is_scales else (own.key, own.size)
        dtype, shape = _scales_type(own) if is_scales else (own.dtype, own.shape)
        if key is not None:
            weight = self._by_key.get(("named_data", key))
        else:
            # Two weights of a blob can be alike in all that a layer tells of them, but for their place.
            place = (call.delegate and call.delegate.blob, id(own) if own.offset is None else own.offset, is_scales)
            weight = self._in_blobs.get(place)
            if weight is None:
                name = f"{call.operator.removeprefix('delegate:')} {dtype}{list(shape)}"
                weight = self._in_blobs[place] = Weight("delegate", name, size)
                self.weights.append(weight)
        if weight:
            _describe(weight, dtype, shape)
        return weight

    def mark_unused(self, knows_every_key: bool) -> None:
        """What a .ptd holds beyond this program's tensors may be for another program."""
        for weight in self.weights:
            if weight.uses or weight in self._seen_by_caller:
                continue
            if weight in self._of_tensors:
                weight.is_unused = True
            elif weight.part == "named_data":
                weight.is_unused = knows_every_key


def _describe(weight: Weight, dtype: str, shape: tuple[int, ...]) -> None:
    """Equal bytes are stored once. The first tensor that has them describes them."""
    if weight.dtype is None:
        weight.dtype, weight.shape = dtype, shape


def _scales_type(weight: LayerWeight) -> tuple[str, tuple[int, ...]]:
    """XNNPACK has a float for each channel, or a bfloat16 for each block."""
    dtype, width = ("bfloat16", 2) if weight.dtype.startswith("qb") else ("float32", 4)
    return dtype, (weight.scales_size // width,)
