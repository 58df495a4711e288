"""Finds the instructions and layers of a restructured method that are pieces of one that was exported."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..model.accesses import Access, uses
from ..model.ancestry import ADDED_NODE, Ancestry
from ..model.capture import Instruction, Method
from ..model.layers import Layer, LayerPlace
from ..model.program import StoredMethod


def mark(stored: StoredMethod, accesses: list[Access], method: Method) -> None:
    """The method's calls must have their layers."""
    _mark_repeated_calls(stored, method)
    if not (stored.ancestry and stored.ancestry.is_restructured):
        return
    by_exported: dict[int, list[Instruction]] = defaultdict(list)
    for instruction, exported in zip(method.instructions, stored.ancestry.steps, strict=True):
        if instruction.step not in stored.ancestry.added:
            by_exported[exported].append(instruction)
    for instructions in by_exported.values():
        _renumber_nodes(instructions, stored, stored.ancestry)
        _mark_layers(instructions)
        _mark_alike(instructions, [_exported_nodes(each) for each in instructions])
    _mark_added(stored, accesses, method, {exported: own[0].step for exported, own in by_exported.items()})


def _mark_repeated_calls(stored: StoredMethod, method: Method) -> None:
    """A delegate packs its weights and builds its tables once, however many steps call it."""
    first_calls: dict[int, int] = {}
    for call, instruction in zip(stored.instructions, method.instructions, strict=True):
        if call.delegate_index is None:
            continue
        if (first := first_calls.setdefault(call.delegate_index, instruction.step)) != instruction.step:
            instruction.first_call = first
            instruction.layers = [
                each._replace(packed_bytes=each.packed_bytes and 0, table_bytes=each.table_bytes and 0)
                for each in instruction.layers
            ]


def _renumber_nodes(calls: Sequence[Instruction], stored: StoredMethod, ancestry: Ancestry) -> None:
    """Describes the layers of rebuilt blobs as those of the one exported blob."""
    has_handles = any(layer.handles for call in calls for layer in call.layers)
    for call in calls:
        index = stored.instructions[call.step].delegate_index
        if index is not None and (numbers := ancestry.nodes.get(index)):
            call.layers = [_as_exported(layer, numbers, has_handles) for layer in call.layers]


def _as_exported(layer: Layer, numbers: Sequence[int], has_handles: bool) -> Layer:
    nodes = tuple(numbers[node] for node in layer.blob_nodes if node < len(numbers) and numbers[node] != ADDED_NODE)
    is_inserted = has_handles and layer.changes_layout and not layer.handles
    return layer._replace(blob_nodes=nodes, is_added=not nodes, inserted=is_inserted and bool(nodes))


def _exported_nodes(call: Instruction) -> frozenset[int]:
    return frozenset(node for layer in call.layers for node in layer.blob_nodes)


def _mark_alike(instructions: Sequence[Instruction], keys: Sequence[Hashable]) -> None:
    counts = Counter(keys)
    firsts: dict[Hashable, int] = {}
    for instruction, key in zip(instructions, keys, strict=True):
        if counts[key] > 1:
            instruction.first_piece = firsts.setdefault(key, instruction.step)


def _mark_layers(calls: Sequence[Instruction]) -> None:
    keys = [list(_layer_keys(call.layers)) for call in calls]
    counts = Counter(key for own in keys for key in own)
    firsts: dict[Hashable, LayerPlace] = {}
    for call, own in zip(calls, keys, strict=True):
        call.layers = [
            layer._replace(first_piece=firsts.setdefault(key, LayerPlace(call.step, number)))
            if counts[key] > 1
            else layer
            for number, (layer, key) in enumerate(zip(call.layers, own, strict=True))
        ]


def _layer_keys(layers: Sequence[Layer]) -> Iterator[Hashable]:
    """A backend can make several layers of one node. One that was added goes by the first that reads it."""
    readers = {source: layer for layer in reversed(layers) for source in layer.reads}
    seen: Counter[Hashable] = Counter()
    for number, layer in enumerate(layers):
        owner = readers.get(number, layer) if layer.is_added else layer
        key = owner.blob_nodes[:1], layer.operator, layer.is_added
        seen[key] += 1
        yield key, seen[key]


def _mark_added(stored: StoredMethod, accesses: list[Access], method: Method, first_steps: dict[int, int]) -> None:
    """A join serves the step that made its operands, and any other the one that takes its result."""
    assert stored.ancestry
    steps, added, used = stored.ancestry.steps, stored.ancestry.added, uses(accesses)

    def served(start: int, *, backwards: bool) -> int | None:
        step: int | None = start
        passed = set()
        while step in added and step is not None and step not in passed:
            passed.add(step)
            values, users = (accesses[step].reads, used.writers) if backwards else (accesses[step].writes, used.readers)
            neighbours = (each for value in values if value in stored.tensors for each in users.get(value, ()))
            step = next((each for each in neighbours if steps[each] == steps[start]), None)
        return None if step in added else step

    instructions, keys = [method.instructions[step] for step in sorted(added)], []
    for instruction in instructions:
        step = instruction.step
        joins = len(stored.tensors_among(accesses[step].reads)) > 1
        candidates = (served(step, backwards=joins), served(step, backwards=not joins), first_steps.get(steps[step]))
        instruction.serves = next((each for each in candidates if each is not None), step)
        keys.append((steps[step], _exported_nodes(method.instructions[instruction.serves]), instruction.operator))
    _mark_alike(instructions, keys)
