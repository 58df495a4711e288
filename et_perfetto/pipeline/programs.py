"""Takes a program through its steps: read, ask the backends, derive lifetimes, verify."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .. import limits
from ..analysis import linking, obstacles
from ..analysis.plan import arenas
from ..backends import registry
from ..model import accesses
from ..model.accesses import Access
from ..model.assumptions import Assumptions
from ..model.capture import Conflict, Method, Tensor
from ..model.delegate_memory import DelegateMemory
from ..model.planning import Problems
from ..model.program import Program, StoredMethod
from ..sources.executorch import pte
from ..sources.opening.inputs import Input
from ..sources.opening.sniff import Kind

if TYPE_CHECKING:
    from ..analysis.plan.freedom import Freedom


@dataclass
class PreparedMethod:
    """A method as it is stored, and as the trace will show it."""

    stored: StoredMethod
    accesses: list[Access]
    method: Method


def read(source: Input, debug_info: bool) -> Program:
    """The program of a file, a bundle or a live manager, with its backends' facts."""
    if source.kind == Kind.LIVE_PROGRAM:
        from ..sources.live import program as live_program

        program = live_program.read(source.content, debug_info)
    elif source.kind == Kind.BUNDLE:
        program = pte.read_bundled(source.data(), debug_info)
    else:
        program = pte.read(source.data(), debug_info)
    registry.annotate(program)
    return program


def analyse(program: Program) -> list[PreparedMethod]:
    """Lifetimes and occupancy of every method."""
    return analyse_methods(program.methods)


def analyse_methods(methods: list[StoredMethod]) -> list[PreparedMethod]:
    """As `analyse`."""
    arena_steps = sum(len(stored.arena_sizes) * len(stored.instructions) for stored in methods)
    limits.require_at_most("steps across its arenas", arena_steps, limits.ARENA_STEPS)
    analysed = []
    for stored in methods:
        own = accesses.of_method(stored)
        method = arenas.analyse(stored, own)
        method.stored = stored
        for instruction, stored_instruction in zip(method.instructions, stored.instructions, strict=True):
            if stored_instruction.node:
                instruction.nodes = [stored_instruction.node]
        analysed.append(PreparedMethod(stored, own, method))
    arenas.mark_shared_state([each.method for each in analysed])
    return analysed


def add_loading(
    program: Program,
    analysed: list[PreparedMethod],
    memories: Mapping[str, Mapping[int, DelegateMemory]],
    assumptions: Assumptions,
) -> None:
    """What each method needs linked, and what keeps it from running."""
    links = linking.links_of([each.stored for each in analysed], assumptions.executorch)
    for each in analysed:
        each.method.links = links[each.method.name]
    obstacles.add(program, [each.method for each in analysed], memories, assumptions)


def freedoms(analysed: list[PreparedMethod], stock_kernels: bool = False) -> list["Freedom"]:
    """What a new plan of each method may change. They must have their conflicts."""
    from ..analysis.plan import freedom

    return freedom.of_program([(each.stored, each.accesses, each.method) for each in analysed], stock_kernels)


def problems(analysed: list[PreparedMethod], may_change: bool) -> Problems:
    """Those of the sound methods. Without `may_change`, every method stays as it is."""
    return {
        each.method.name: own.problem if may_change else None
        for each, own in zip(analysed, freedoms(analysed), strict=True)
        if each.method.instructions and each.method.first_error is None
    }


def add_conflicts(analysed: PreparedMethod) -> None:
    """Runs the verifier, and words its faults with the names that the tensors now have."""
    # Imported here, since most reports need no verdict.
    from ..verify import walk
    from ..verify.faults import FaultKind

    stored, method = analysed.stored, analysed.method
    faults = walk.verify(stored, analysed.accesses)
    if not faults:
        return
    from ..verify.explain import Explainer

    explainer = Explainer(stored, analysed.accesses, lambda value: _name_of(analysed, value))
    for fault in faults:
        tensor = _allocation_of(analysed, fault.value)
        if tensor is None or tensor.mem_id is None:
            continue
        lands_on_it = fault.other is not None and fault.kind is not FaultKind.MISPLACED
        conflict = Conflict(
            fault.kind.value,
            tensor.first_step if fault.kind is FaultKind.OUTSIDE else fault.step,
            fault.read_step,
            tensor,
            _allocation_of(analysed, fault.other) if lands_on_it else None,
            fault.size,
            fault.certain,
            *explainer.explain(fault),
        )
        method.arenas[tensor.mem_id - 1].conflicts.append(conflict)


def _allocation_of(analysed: PreparedMethod, value: int | None) -> Tensor | None:
    """Lifetimes have none for a value that no instruction names. Its fault is then shown on a neighbour."""
    if value is None:
        return None
    mem_id = analysed.stored.tensors[value].mem_id
    own = [each for each in analysed.method.allocations.get(value, ()) if each.mem_id == mem_id]
    return next((each for each in own or analysed.method.tensors if each.mem_id == mem_id), None)


def _name_of(analysed: PreparedMethod, value: int) -> str:
    allocations = analysed.method.allocations.get(value)
    return allocations[0].name if allocations else f"value {value}"
