"""Decides what `optimize` changes in a program, and what each step of that gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..analysis import naming
from ..analysis.plan.freedom import Freedom
from ..analysis.search import solver
from ..errors import FormatError
from ..model.edits import MethodEdit
from ..model.planning import Answer
from ..model.program import Program
from ..pipeline import programs
from ..pipeline.programs import PreparedMethod
from ..units import align, count_of, format_exact_size
from . import numbering
from .savings import OptimizeRow

_SPREAD_ALIGNMENT = 128


class Choices(NamedTuple):
    """The keywords of `optimize` that shape the plan."""

    repair: bool = False
    reorder: bool = True
    in_place: bool = True
    stock_kernels: bool = False
    split: bool = False
    # The most bytes that the peak may have.
    fit: int | None = None


@dataclass
class Plan:
    """The edits by method, with what to tell the user. A method that does not change has no edit."""

    edits: dict[str, MethodEdit] = field(default_factory=dict)
    repaired: list[str] = field(default_factory=list)
    savings: list[OptimizeRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    works_in_place: bool = False
    # Something that could have been made smaller was not, and a note says why.
    is_held_back: bool = False


def analyse(program: Program, repair: bool) -> list[PreparedMethod]:
    """Its methods with their conflicts. Refuses an unsound program, unless it is to be repaired."""
    analysed = programs.analyse(program)
    for each in analysed:
        naming.name_tensors(each.method)
        programs.add_conflicts(each)
        if (error := each.method.first_error) and not repair:
            raise FormatError(
                f"the plan of {each.method.name} is unsound: {error.problem} at step {error.step}",
                "Pass --repair to give each value the storage that the exporter meant; `check` has the details",
            )
    return analysed


def unchanged(analysed: list[PreparedMethod], reason: str) -> Plan:
    """A plan that changes nothing."""
    plan = Plan(notes=[f"Left alone: the whole program, since {reason}."], is_held_back=True)
    for each in analysed:
        _require_repairable(each, reason)
        plan.savings += _savings(each, Freedom(), None)
    return plan


def make(analysed: list[PreparedMethod], choices: Choices, unproven: Mapping[str, str]) -> Plan:
    """Searches each method's problem, and drops the constants that none uses.

    The `unproven` methods keep their plans, each for the reason given.
    """
    plan = Plan(is_held_back=bool(unproven))
    used = numbering.used_data([each.stored for each in analysed])
    for each, own in zip(analysed, programs.freedoms(analysed, choices.stock_kernels), strict=True):
        if reason := unproven.get(each.stored.name):
            own = Freedom(limits=[f"its plan, since {reason}"])
        stored, problem = each.stored, own.problem
        if own.doubt:
            _require_repairable(each, own.doubt)
        answer = solver.solve(problem, reorder=choices.reorder, in_place=choices.in_place) if problem else None
        plan.savings += _savings(each, own, answer)
        plan.notes += [f"Left alone in {stored.name}: {limit}." for limit in own.limits]
        if problem and problem.is_unsound:
            plan.repaired.append(stored.name)
        plan.works_in_place |= bool(answer and answer.overwritten)
        order = answer.order if answer else range(len(stored.instructions))
        values = numbering.new_order(stored, each.method, order, used)
        if (answer and answer.moved) or len(values) < stored.value_count:
            plan.edits[stored.name] = MethodEdit(order, values, *_placement(each, own, answer))
    if unused := numbering.unused_constants([each.stored for each in analysed], used):
        dropped = f"{count_of(len(unused), 'constant')} of {format_exact_size(sum(unused.values()))}"
        plan.notes.append(f"Dropped {dropped} that nothing uses.")
    return plan


def spread(analysed: list[PreparedMethod]) -> dict[str, MethodEdit]:
    """Gives each buffer bytes of its own, above the present arena. The result shows what reuse does to a run."""
    edits = {}
    for each, own in zip(analysed, programs.freedoms(analysed), strict=True):
        if own.problem:
            stored, starts = each.stored, []
            sizes = {mem_id: align(size, _SPREAD_ALIGNMENT) for mem_id, size in stored.arena_sizes.items()}
            for buffer in own.problem.buffers:
                starts.append(sizes[buffer.mem_id])
                sizes[buffer.mem_id] += align(
                    buffer.size + own.problem.arenas[buffer.mem_id].padding, _SPREAD_ALIGNMENT
                )
            offsets = {index: starts[place.buffer] + place.offset for index, place in own.places.items()}
            edits[stored.name] = MethodEdit(range(len(stored.instructions)), range(stored.value_count), offsets, sizes)
    return edits


def _require_repairable(analysed: PreparedMethod, reason: str) -> None:
    if error := analysed.method.first_error:
        raise FormatError(f"the plan of {analysed.method.name} cannot be repaired, since {reason}", error.remedy)


def _placement(analysed: PreparedMethod, own: Freedom, answer: Answer | None) -> tuple[dict[int, int], dict[int, int]]:
    """The new offsets by value, and the size of each arena."""
    sizes = dict(analysed.stored.arena_sizes)
    if not (own.problem and answer):
        return {}, sizes
    sizes.update((mem_id, answer.arenas[mem_id].size + own.problem.arenas[mem_id].padding) for mem_id in answer.moved)
    offsets = {
        index: answer.offsets[place.buffer] + place.offset
        for index, place in own.places.items()
        if own.problem.buffers[place.buffer].mem_id in answer.moved
    }
    tensors = analysed.stored.tensors
    offsets.update((index, offset) for index, offset in own.settled.items() if tensors[index].mem_id in answer.moved)
    return offsets, sizes


def _savings(analysed: PreparedMethod, own: Freedom, answer: Answer | None) -> list[OptimizeRow]:
    savings = []
    for mem_id, size in analysed.stored.arena_sizes.items():
        saving = OptimizeRow("arena", analysed.stored.name, mem_id, size, size)
        if own.problem and answer and mem_id in own.problem.arenas:
            reached, limits = answer.arenas[mem_id], own.problem.arenas[mem_id]
            saving = replace(
                saving,
                after_bytes=reached.size + limits.padding,
                repacking_bytes=limits.size - reached.repacked,
                reordering_bytes=reached.repacked - reached.reordered,
                in_place_bytes=reached.reordered - reached.size,
                lower_bound_bytes=reached.lower_bound + limits.padding,
            )
        if size:
            savings.append(saving)
    return savings
