"""Gives the delegates whose working is unknown a lower bound: the weights that the files hold for them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from ..analysis.ram.loading import Files
from ..backends import registry
from ..model.assumptions import Target
from ..model.delegate_memory import Basis, DelegateMemories, DelegateMemory, Figure, NamedWeights, PackedWeights
from ..model.program import Delegate, Program

# A blob that loads named data is an index, or a graph without its weights. A longer one is the weights.
_MOST_SEARCHED_BYTES = 4 << 20

_Call = tuple[str, int]


def add(program: Program, memories: DelegateMemories, files: Files, target: Target) -> None:
    """Changes `memories`. Each piece has a key, since a backend may load it once for all its users."""
    calls = {
        (method.name, step): delegate
        for method in program.methods
        for step, memory in memories[method.name].items()
        if memory.workspace.basis is Basis.UNKNOWN and (delegate := method.instructions[step].delegate)
    }
    silent = {call: delegate for call, delegate in calls.items() if not memories[call[0]][call[1]].named_weights}
    found = _keys_by_call(program, memories, files, silent) if silent else {}
    for (method, step), delegate in calls.items():
        memory = memories[method][step]
        keys = found.get((method, step), [])
        pieces = [PackedWeights(memory.packed.size, f"blob {delegate.blob}")] if memory.packed.size else []
        if keys:
            memory = replace(memory, named_weights=[NamedWeights(key, None, kept=False) for key in keys])
        # A microcontroller's accelerator can read its weights from flash.
        if (keys or not pieces) and target is not Target.CORTEX_M:
            pieces += (_piece(program, delegate, files, each.key) for each in memory.named_weights)
        memories[method][step] = _with_pieces(memory, pieces)


def _piece(program: Program, delegate: Delegate, files: Files, key: str) -> PackedWeights:
    extent = program.named_extents.get(key)
    return PackedWeights(registry.weight_bytes(program, delegate, extent) if extent else files.size_of(key) or 0, key)


def _with_pieces(memory: DelegateMemory, pieces: list[PackedWeights]) -> DelegateMemory:
    size = sum(each.size for each in pieces)
    packed = Figure(size, Basis.AT_LEAST, memory.packed.cause)
    return replace(memory, packed=packed, packed_weights=pieces) if size else memory


def _keys_by_call(
    program: Program, memories: DelegateMemories, files: Files, calls: Mapping[_Call, Delegate]
) -> dict[_Call, list[str]]:
    """Of the named data that nothing known loads, each call gets what its blob or its options name."""
    loaded = {each.key for own in memories.values() for memory in own.values() for each in memory.named_weights}
    stored = dict.fromkeys(key for layout in (files.program, *files.external) for key in layout.named_data)
    unclaimed = [key for key in stored if key and key not in loaded and key not in program.external]

    @cache
    def named_by(delegate: Delegate) -> list[str]:
        blob = program.bytes_at(delegate.blob)[:_MOST_SEARCHED_BYTES] if delegate.blob and unclaimed else b""
        text = b"\0".join([bytes(blob), *(spec.value for spec in delegate.compile_specs)])
        return [key for key in unclaimed if key.encode() in text]

    found = {call: list(named_by(delegate)) for call, delegate in calls.items()}
    named = {key for keys in found.values() for key in keys}
    first_calls = {method: (method, step) for method, step in reversed(list(calls))}
    # Some backends make a key from the method's name. What a .ptd holds beyond that may be another program's.
    for key in (each for each in unclaimed if each not in named):
        owners = [method for method in first_calls if key.startswith(f"{method}_")]
        if not owners and len(first_calls) == 1 and key in program.named_extents:
            owners = list(first_calls)
        if owners:
            found[first_calls[max(owners, key=len)]].append(key)
    return found
