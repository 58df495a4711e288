"""Recognises the work that no backend took, and what the delegates are given."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from ...model.assumptions import Target
from ...model.capture import Instruction, Pattern
from ...model.operators import without_overload
from ...model.program import StoredMethod
from ...model.refusal import Refusal
from .chains import CallChains, last_reads, results, written

# No backend is expected to take a lookup or a write to state.
_NEVER_DELEGATED = re.compile(r"^(executorch_prim::|llama::|aten::index_put|aten::copy_$)|::embedding")
_PRODUCTS = frozenset(f"aten::{name}" for name in ("addmm", "bmm", "convolution", "linear", "mm"))


class BackendFacts(Protocol):
    """The functions of `backends.registry` that recognising needs."""

    def accelerates(self, operator: str) -> bool: ...

    def runs_from_ram(self, operator: str) -> bool: ...

    def refusals(self, method: StoredMethod) -> Mapping[int, Refusal]: ...

    def how_to_delegate(self, target: Target, method: StoredMethod | None, steps: Sequence[int]) -> Refusal | None: ...


class _Blame(NamedTuple):
    call: Instruction
    # The kernel that it is there for.
    cause: Instruction
    # The step that its graph break follows, if it is in one.
    after: int | None


def _converts(call: Instruction) -> bool:
    return "quantize_per_" in call.operator


def _accelerated(flow: CallChains, backends: BackendFacts) -> set[int]:
    calls = flow.method.instructions
    return {call.step for call in calls if call.kind == "delegate" or backends.accelerates(call.operator)}


def no_delegate(flow: CallChains, backends: BackendFacts, target: Target) -> Iterator[Pattern]:
    """The convolutions and products of a method in which no backend takes anything."""
    products = [call for call in flow.method.instructions if without_overload(call.operator) in _PRODUCTS]
    if not products or _accelerated(flow, backends):
        return
    if refusal := backends.how_to_delegate(target, flow.method.stored, [call.step for call in products]):
        yield Pattern("no_delegate", products, refusal=refusal)


def _left_out(flow: CallChains, taken: set[int], accelerated: set[int]) -> dict[int | None, list[Instruction]]:
    """The kernels that nothing else explains, by the step after which they break the graph.

    A float section after the last accelerated work is a break too. Kernels before or after all that are under None.
    """
    breaks: dict[int | None, list[Instruction]] = defaultdict(list)
    last, after = max(accelerated | {call.step for call in flow.calls("::quantize_per_")}), None
    for call in (each for each in flow.method.instructions if each.serves is None):
        if call.step in accelerated:
            after = call.step
        elif call.kind == "kernel" and call.step not in taken and not _NEVER_DELEGATED.search(call.operator):
            breaks[after if call.step <= last else None].append(call)
    return breaks


def fallbacks(flow: CallChains, taken: set[int], backends: BackendFacts) -> Iterator[Pattern]:
    """One for each operator and reason. The conversions in a graph break are there for its largest other kernel."""
    if not (accelerated := _accelerated(flow, backends)):
        return
    refusals = backends.refusals(flow.method.stored) if flow.method.stored else {}
    blames: list[_Blame] = []
    in_float: set[int | None] = set()
    for after, calls in _left_out(flow, taken, accelerated).items():
        kernels = [call for call in calls if not _converts(call)]
        blames += (_Blame(call, call, after) for call in kernels)
        if after is not None and 0 < len(kernels) < len(calls):
            cause = min(kernels, key=lambda call: ("_copy." in call.operator, -written(call)))
            blames += (_Blame(call, cause, after) for call in calls if _converts(call))
            in_float.add(after)
    grouped: dict[tuple[str, Refusal | None], list[_Blame]] = defaultdict(list)
    for each in blames:
        grouped[each.cause.operator, refusals.get(each.cause.step)].append(each)
    # A tensor between two of them counts for the one that makes it.
    made = set(results(each.call for each in blames if each.after is not None))
    for (operator, refusal), own in grouped.items():
        breaking = [each.call for each in own if each.after is not None]
        breaks = {each.after for each in own if each.after is not None}
        yield Pattern(
            "fallback_operator",
            [each.call for each in own],
            results(breaking) + [tensor for tensor in last_reads(breaking, "intermediate") if tensor not in made],
            subject=operator,
            largest=min(own, key=lambda each: (-written(each.call), each.call.step)).cause,
            graph_breaks=len({each.after for each in own if each.call.first_piece in (None, each.call.step)} & breaks),
            in_float=bool(breaks & in_float),
            refusal=refusal,
        )


def cpu_delegates(flow: CallChains, backends: BackendFacts) -> Iterator[Pattern]:
    """The calls that run from RAM, those of them that take the method's image, and those that also make its output."""
    calls = [call for call in flow.method.instructions if backends.runs_from_ram(call.operator)]
    yield Pattern("cpu_delegate", calls)
    calls = [call for call in calls if call.reads and call.writes]
    calls = [call for call in calls if call.reads[0].kind == "input" and len(call.reads[0].shape or ()) >= 4]
    yield Pattern("image_input", calls)
    yield Pattern("image_output", [call for call in calls if call.writes[0].kind == "output"])
