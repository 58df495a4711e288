"""Draws one arena of a plan or a profile: its counters, peak, conflicts and tensor lifetimes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .. import progress
from ..model.capture import Arena, Instruction, Method, Sample, Tensor
from ..units import format_size
from . import packets
from .arguments import Arguments, arena_label, tensor_label
from .layout import address_rows
from .packets import PacketWriter
from .step_axis import Interval


@dataclass
class ArenaTracks:
    """Draws the arenas of one method under the track `group`."""

    writer: PacketWriter
    arguments: Arguments
    method: Method
    group: int
    # When a step begins. It accepts one step past the last.
    time_of: Callable[[int], int]
    flows_in: dict[Tensor, list[int]] = field(default_factory=dict)
    flows_out: dict[Tensor, list[int]] = field(default_factory=dict)

    def interval(self, step: int) -> Interval:
        """Where a step is drawn."""
        return Interval(self.time_of(step), self.time_of(step + 1))

    def layer_times(self, call: Instruction) -> list[Interval]:
        """Where a delegate call's layers are drawn. They share the width of its step."""
        return self.interval(call.step).split(len(call.layers))

    def counter(self, arena: Arena, title: str, axis: str = "") -> int:
        """A new counter track. Those of one arena and `axis` share their scale."""
        return self.writer.byte_counter(f"{arena_label(arena)}: {title}", self.group, f"{arena.mem_id}{axis}")

    def live_bytes(self, arena: Arena, samples: Sequence[Sample], *, ends_empty: bool) -> None:
        """The samples that `et_live_bytes` reads."""
        track = self.counter(arena, "live bytes")
        for sample in progress.track("Writing counters", samples):
            fields = self.arguments.sample(self.method, arena, sample)
            self.writer.add(self.time_of(sample.step), packets.counter(track, sample.live_bytes, et_sample=fields))
        if ends_empty:
            self.writer.add(self.time_of(self.method.last_step + 1), packets.counter(track, 0))

    def highest_byte(self, arena: Arena) -> None:
        """A counter that shows fragmentation beside the live bytes."""
        track = self.counter(arena, "highest byte used")
        previous = None
        for sample in arena.samples:
            if sample.highest_byte is not None and sample.highest_byte != previous:
                previous = sample.highest_byte
                self.writer.add(self.time_of(sample.step), packets.counter(track, previous))
        self.writer.add(self.time_of(self.method.last_step + 1), packets.counter(track, 0))

    def lifetimes(self, arena: Arena, tensors: list[Tensor], *, addresses: bool = False) -> None:
        """A slice per tensor, in rows by offset, with the peak and any conflicts."""
        peak = arena.peak
        sizes = (
            f"peak {format_size(peak.live_bytes)}" if arena.planned_bytes is None else format_size(arena.planned_bytes)
        )
        group = self.writer.track(f"{arena_label(arena)}: tensors ({sizes})", self.group)
        name = f"Peak: {peak.live_bytes:,} bytes at step {peak.step}"
        self.writer.mark(group, self.interval(peak.step).middle, name, category="et_peak")
        self._conflicts(arena)
        for row in progress.track("Writing tensors", address_rows(tensors, addresses)):
            track = self.writer.track(row.name, group)
            for tensor in row.tensors:
                event = packets.begin(
                    track,
                    tensor_label(tensor),
                    flows_in=self.flows_in.get(tensor),
                    flows_out=self.flows_out.get(tensor),
                    et_tensor=self.arguments.tensor(self.method, tensor),
                )
                self.writer.slice(track, self.time_of(tensor.first_step), self.time_of(tensor.last_step + 1), event)

    def _conflicts(self, arena: Arena) -> None:
        if not arena.conflicts:
            return
        track = self.writer.track(f"{arena_label(arena)}: CONFLICTS", self.group)
        ids = self.arguments.tensor_ids
        for conflict in sorted(arena.conflicts, key=lambda each: each.step):
            fields = {
                "kind": conflict.kind,
                "step": conflict.step,
                "read_step": conflict.read_step,
                "tensor_id": ids[conflict.tensor],
                "other_tensor_id": ids[conflict.other] if conflict.other else None,
                "overlap_bytes": conflict.overlap_bytes,
                "certain": conflict.certain,
                "effect": conflict.effect,
                "remedy": conflict.remedy,
            }
            # The caller reads the outputs one step past the last, where nothing is drawn.
            drawn_step = min(conflict.step, self.method.last_step)
            self.writer.mark(track, self.interval(drawn_step).middle, conflict.problem, et_conflict=fields)
