"""The records that every input becomes, and that the trace writer draws."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Integers
from .devices import DeviceWork, Launcher
from .layers import Layer
from .obstacles import Obstacle
from .origin import NO_ORIGIN, Origin
from .planning import Problems
from .program import Delegate, FilePart, InstructionKind, StoredMethod
from .ram import Outlook, Prediction
from .record import EdgeNode
from .refusal import Refusal
from .signature import Parameter
from .system import JoinedSystem
from .timeline import BackendEvent, Timeline
from .weights import Kernel, Link, Weight
from .work import Work

TensorKind = Literal["input", "output", "intermediate", "state", "scratch", "preexisting", "allocation"]


@dataclass(slots=True, eq=False)
class Tensor:
    """One allocation with all its aliases. Without a mem_id, its memory is the caller's."""

    kind: TensorKind
    mem_id: int | None
    offset: int | None
    size: int
    first_step: int
    last_step: int
    name: str = ""
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    producer: int | None = None
    origin: Origin = NO_ORIGIN
    dynamic: bool = False
    ambiguous: bool = False
    # State that several methods see at the same address.
    shared: bool = False
    # The last step of the cond arm that made it.
    branch_last_step: int | None = None
    # (step, category), from the first step on. Only profiles have categories.
    categories: tuple[tuple[int, str], ...] = ()

    @property
    def byte_range(self) -> tuple[int, int]:
        """[start, end) in its arena."""
        return self.offset or 0, (self.offset or 0) + self.size

    def shares_bytes(self, other: Tensor) -> bool:
        """Whether the two overlap in an arena, at whatever times."""
        starts, ends = zip(self.byte_range, other.byte_range, strict=True)
        return self.mem_id is not None and self.mem_id == other.mem_id and max(starts) < min(ends)


@dataclass(slots=True)
class Instruction:
    """One step of a plan, or one top-level operator call of a profile, with the allocations that it touches."""

    step: int
    operator: str
    kind: InstructionKind = "kernel"
    reads: list[Tensor] = field(default_factory=list)
    writes: list[Tensor] = field(default_factory=list)
    jump_to: int | None = None
    delegate: Delegate | None = None
    planned_scratch_bytes: int | None = None
    origin: Origin = NO_ORIGIN
    # The nodes that it may have come from. They need a record or a live program.
    nodes: Sequence[EdgeNode] = ()
    # What a delegate call runs, where its backend tells.
    layers: Sequence[Layer] = ()
    work: Work | None = None
    # The layer that each of its backend's events times, by the event's identifier.
    event_layers: Mapping[int | str, int | None] | None = None
    # If `optimize` split it: the step of the first of its pieces, which may be this one.
    first_piece: int | None = None
    # If `optimize` added it, to slice, join or widen a tensor: the step that needs that.
    serves: int | None = None
    # The first step to call the same delegate, if that is an earlier one.
    first_call: int | None = None

    def layer_of(self, event: BackendEvent) -> int | None:
        """The layer that one of its backend's events times, if that is known."""
        return self.event_layers.get(event.identifier) if self.event_layers else None

    def module_of(self, layer: int) -> str | None:
        """A layer's module, or for one that has none, the module around the whole call."""
        module = self.layers[layer].origin.module
        return self.origin.module if module is None else module


class Sample(NamedTuple):
    """An arena's occupancy from one step on."""

    step: int
    live_bytes: int
    highest_byte: int | None = None
    # The step of the instruction that was running.
    instruction: int | None = None


class Conflict(NamedTuple):
    """A fault that the verifier found, in terms of allocations and in words."""

    kind: str
    step: int
    read_step: int | None
    tensor: Tensor
    # What lands on `tensor`.
    other: Tensor | None
    overlap_bytes: int
    certain: bool
    problem: str
    effect: str
    remedy: str


@dataclass(slots=True)
class Arena:
    """One buffer of a method, or one device of a profile."""

    mem_id: int
    planned_bytes: int | None = None
    name: str | None = None
    device: str | None = None
    alignment: int | None = None
    padding_bytes: int | None = None
    samples: Sequence[Sample] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    # The peak if every ambiguous delegate argument is a view, where that differs.
    peak_if_views: int | None = None
    # Whether kernels rely on where its tensors lie, so that only the backend's own planner may move them.
    pinned: bool = False
    # Why the figures may fall short of the truth.
    note: str | None = None
    # A profile recorded no frees, so its peak is too high.
    lacks_frees: bool = False
    # (step, bytes), for profiles.
    categories: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    reserved: list[tuple[int, int]] = field(default_factory=list)

    @property
    def peak(self) -> Sample:
        """The first of its fullest samples. It must have one."""
        return max(self.samples, key=lambda sample: sample.live_bytes)


PatternKind = Literal[
    "decomposed_attention",
    "dequantized_weights",
    "transposed_weights",
    "float_io",
    "state_copies",
    "fallback_operator",
    "no_delegate",
    "unused_indices",
    "full_logits",
    "float_cache",
    "embedding_lookup",
    "int8_lookup",
    "cpu_delegate",
    "image_input",
    "image_output",
]


@dataclass(slots=True)
class Pattern:
    """All of a method's work of one kind. The message of this name in et_perfetto.proto explains each field."""

    kind: PatternKind
    instructions: Sequence[Instruction] = ()
    tensors: Sequence[Tensor] = ()
    subject: str | None = None
    largest: Instruction | None = None
    score_shape: tuple[int, ...] | None = None
    score_sizes: Sequence[int] = ()
    graph_breaks: int | None = None
    in_float: bool | None = None
    refusal: Refusal | None = None


@dataclass(slots=True)
class Method:
    """One method after analysis, or a whole profile."""

    name: str
    first_step: int
    last_step: int
    instructions: list[Instruction] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)
    arenas: list[Arena] = field(default_factory=list)
    # By position; None for a value that is no tensor.
    inputs: list[Tensor | None] = field(default_factory=list)
    # By the index of a value in the stored method: none for a constant, and several for a cond's result.
    allocations: dict[int, list[Tensor]] = field(default_factory=dict)
    # None for a profile, and for a method that is known only from a dump.
    stored: StoredMethod | None = None
    kernels: list[Kernel] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    signature: list[Parameter] = field(default_factory=list)
    obstacles: list[Obstacle] = field(default_factory=list)
    patterns: list[Pattern] = field(default_factory=list)

    @property
    def has_modules(self) -> bool:
        """Whether any instruction or layer is known to lie in a submodule."""
        layers = (layer for instruction in self.instructions for layer in instruction.layers)
        return any(each.origin.module for each in self.instructions) or any(each.origin.module for each in layers)

    @property
    def first_error(self) -> Conflict | None:
        """What makes its plan unsound, if anything does."""
        return next((each for arena in self.arenas for each in arena.conflicts if each.certain), None)

    def tensors_by_arena(self) -> dict[int, list[Tensor]]:
        """By mem_id, in the order of `arenas`. The caller's tensors are left out."""
        grouped: dict[int, list[Tensor]] = {arena.mem_id: [] for arena in self.arenas}
        for tensor in self.tensors:
            if tensor.mem_id is not None:
                grouped[tensor.mem_id].append(tensor)
        return grouped

    def arenas_with_tensors(self) -> list[tuple[Arena, list[Tensor]]]:
        """Every arena, empty ones too."""
        return list(zip(self.arenas, self.tensors_by_arena().values(), strict=True))

    def instructions_by_step(self) -> dict[int, Instruction]:
        """A profile, or a method known only from a dump, has steps with no instruction."""
        return {instruction.step: instruction for instruction in self.instructions}


@dataclass(slots=True)
class ThreadSpans:
    """One thread of a profile, in columns, sorted by start and then outermost first."""

    name: str
    starts: Integers
    ends: Integers
    name_ids: NDArray[np.int32]
    # The step of the instruction for a top-level operator, else -1.
    steps: NDArray[np.int32]


class Period(NamedTuple):
    """A training or inference step of a profile."""

    name: str
    first_step: int
    last_step: int


class OutOfMemory(NamedTuple):
    """An allocation that failed."""

    step: int
    mem_id: int
    requested_bytes: int | None
    device_free_bytes: int | None
    origin: Origin


@dataclass(slots=True)
class Activity:
    """What a PyTorch profile adds to its one method: a time for every step, and the threads."""

    step_times: MutableSequence[int]
    timed: bool
    python_calls: bool = False
    names: list[str] = field(default_factory=list)
    threads: list[ThreadSpans] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    out_of_memory: list[OutOfMemory] = field(default_factory=list)
    # In order of start, and then outermost first.
    device_work: list[DeviceWork] = field(default_factory=list)

    def step_of(self, launcher: Launcher | None) -> int | None:
        """The step of its instruction, if it is an operator."""
        step = int(self.threads[launcher.thread].steps[launcher.row]) if launcher else -1
        return None if step < 0 else step


@dataclass(slots=True)
class Capture:
    """Everything that one trace holds."""

    methods: list[Method] = field(default_factory=list)
    file_parts: list[FilePart] = field(default_factory=list)
    timeline: Timeline | None = None
    # Set if the timeline is on the clock of a system trace.
    system: JoinedSystem | None = None
    activity: Activity | None = None
    notes: list[str] = field(default_factory=list)
    # Whether the methods come from a program, whose bytes the verifier followed.
    verified: bool = False
    prediction: Prediction | None = None
    # Works out what `optimize` may change. Few reports need that, so it waits to be called.
    find_problems: Callable[[], Problems] = dict
    find_outlook: Callable[[], Outlook | None] = lambda: None
    weights: list[Weight] = field(default_factory=list)
