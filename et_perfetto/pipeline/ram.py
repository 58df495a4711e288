"""Runs the prediction of a program's RAM: the assumptions, the backends, the allocators, then the sums."""

from dataclasses import replace
from functools import cache

from ..analysis.ram import allocators, needs
from ..analysis.ram.loading import Files
from ..analysis.ram.needs import MethodFacts
from ..backends import registry
from ..model.assumptions import Assumptions, Loader, Target
from ..model.delegate_memory import NOTHING, DelegateMemory
from ..model.program import Delegate, Program
from ..model.ram import Prediction
from .options import Options

DelegateMemories = dict[str, dict[int, DelegateMemory]]


def assumptions_for(program: Program, options: Options) -> Assumptions:
    """The user's choices, over defaults for the target."""
    target = options.target or registry.default_target(program)
    # Firmware has its model in flash, and no files.
    usual = Assumptions(target, loader=Loader.BUFFER if target is Target.CORTEX_M else Loader.FILE)
    return replace(usual, **options.assume)


def ask_backends(program: Program, assumptions: Assumptions) -> DelegateMemories:
    """By method and step."""

    @cache
    def memory_of(delegate: Delegate) -> DelegateMemory:
        return registry.predict_memory(program, delegate, assumptions)

    memories: DelegateMemories = {method.name: {} for method in program.methods}
    for method in program.methods:
        for step, instruction in enumerate(method.instructions):
            if instruction.delegate:
                memory = memory_of(instruction.delegate)
                # Scratch that is planned in an arena takes the place of the temp allocator's.
                memories[method.name][step] = replace(memory, temp=NOTHING) if instruction.scratch else memory
    return memories


def needed_data(program: Program, memories: DelegateMemories) -> dict[str, int | None]:
    """What a .ptd must supply: bytes by key, where the program or a blob tells."""
    needed: dict[str, int | None] = dict(program.external)
    for by_step in memories.values():
        for memory in by_step.values():
            needed.update(
                (each.key, each.size) for each in memory.named_weights if each.key not in program.layout.named_data
            )
    return needed


def predict(program: Program, memories: DelegateMemories, files: Files, assumptions: Assumptions) -> Prediction:
    """Everything outside the arenas."""
    merges_data_maps = bool(program.layout.named_data and (files.external or files.missing))
    methods = []
    for method in program.methods:
        delegates = memories[method.name]
        known = {step: None if each.workspace.size is None else each for step, each in delegates.items()}
        methods.append(MethodFacts(method, delegates, allocators.predict(method, known, merges_data_maps, assumptions)))
    return needs.predict(methods, files, assumptions)
