"""Turns a PyTorch profile into a method whose arenas are devices.

A step is one moment of the activity: an operator starting, or one memory event. Step 0 holds
what was there before it began.
"""

import heapq
import re
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import Any

from ... import limits
from ...model.capture import Activity, Arena, Capture, Instruction, Method, OutOfMemory, Period, Sample, Tensor
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import CATEGORIES, Action, Details, MemoryEvent, Profile
from ..naming import name_tensors
from .operators import Operator, Operators

METHOD = "profile"
_OTHER_DEVICES_FROM = 1000
_NO_DETAILS = Details()
# The key of the one tensor that stands for what only an allocator's total shows.
_UNSEEN = -(2**63) + 1


def analyse(profile: Profile) -> Capture:
    return _Replay(profile).run()


def _held_at_start(profile: Profile) -> list[MemoryEvent]:
    """What the source lists, what is freed without having been allocated, and the rest of the total."""
    held = [event for event in profile.events if event.action == Action.HELD]
    seen: dict[str, set[int | None]] = defaultdict(set)
    # Running totals of the events that have no key.
    anonymous: Counter[str] = Counter()
    unexplained = Counter(profile.held_at_start)
    for event in held:
        seen[event.device].add(event.key)
        if event.key is None:
            anonymous[event.device] += event.size
    for event in profile.events:
        if event.action not in (Action.ALLOCATE, Action.FREE):
            continue
        if event.key is None:
            anonymous[event.device] += event.size if event.action == Action.ALLOCATE else -event.size
            unexplained[event.device] = max(unexplained[event.device], -anonymous[event.device])
        elif event.key not in seen[event.device]:
            seen[event.device].add(event.key)
            if event.action == Action.FREE:
                held.append(event._replace(action=Action.HELD, origin=NO_ORIGIN))
                unexplained[event.device] -= event.size
    for device, size in unexplained.items():
        if size > 0:
            held.append(MemoryEvent(0, Action.HELD, device, None if device in anonymous else _UNSEEN, size))
    return held


class _Samples(Sequence[Sample]):
    """Three numbers each, since a long profile has millions. A later sample of one step replaces the earlier."""

    def __init__(self) -> None:
        self._numbers = array("q", (0, 0, -1))

    def set(self, step: int, live_bytes: int, instruction: int | None) -> None:
        if self._numbers[-3] == step:
            del self._numbers[-3:]
        self._numbers.extend((step, live_bytes, -1 if instruction is None else instruction))

    def __len__(self) -> int:
        return len(self._numbers) // 3

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        start = 3 * range(len(self))[index]
        step, live_bytes, instruction = self._numbers[start : start + 3]
        return Sample(step, live_bytes, None, None if instruction < 0 else instruction)


class _Device:
    def __init__(self, arena: Arena, categorised: bool) -> None:
        self.arena = arena
        self.live: dict[int | None, Tensor] = {}
        self.total = 0
        self.by_category = dict.fromkeys(CATEGORIES if categorised else (), 0)
        self.samples = arena.samples = _Samples()
        arena.categories = {category: [(0, 0)] for category in self.by_category}

    def change(self, step: int, size: int, category: str | None, instruction: int | None) -> None:
        self.total += size
        limits.require_at_most("live bytes", self.total, limits.BYTES)
        self.samples.set(step, self.total, instruction)
        self.change_category(step, size, category)

    def change_category(self, step: int, size: int, category: str | None) -> None:
        if self.by_category:
            category = category or "unknown"
            self.by_category[category] += size
            series = self.arena.categories[category]
            if series[-1][0] == step:
                series.pop()
            series.append((step, self.by_category[category]))


class _Replay:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.operators = Operators(profile)
        self.method = Method(METHOD, 0, 0)
        self.devices: dict[str, _Device] = {}
        self.categorised = profile.events.have_categories
        self.instructions: dict[Operator, Instruction] = {}
        self.tensors: dict[int, Tensor] = {}
        self.activity = Activity(
            array("q", [0]),
            profile.timed,
            self.operators.has_python_calls,
            self.operators.names,
            self.operators.threads,
        )

    def run(self) -> Capture:
        times = self.activity.step_times
        events = (event for event in self.profile.events if event.action != Action.HELD)
        for event in _held_at_start(self.profile):
            self._allocate(event, 0, None)
        operators = sorted(self.operators.all, key=lambda operator: operator.start)
        moments: Iterator[Operator | MemoryEvent] = heapq.merge(operators, events, key=itemgetter(0))
        for moment in moments:
            if isinstance(moment, Operator):
                self._start(moment)
            elif moment.action == Action.RESERVED:
                self._reserve(moment, len(times) - 1)
            else:
                times.append(moment.time)
                self._apply(moment, len(times) - 1)
        self._finish()
        return Capture([self.method], activity=self.activity, notes=self.profile.notes)

    def _device(self, name: str) -> _Device:
        if name not in self.devices:
            # Fixed numbers, so that budgets and diffs mean the same device in every profile.
            cuda = re.fullmatch(r"cuda:(\d{1,2})", name)
            mem_id = 0 if name == "cpu" else int(cuda[1]) + 1 if cuda else _OTHER_DEVICES_FROM + len(self.devices)
            arena = Arena(mem_id, device=name, note=self.profile.caveats.get(name))
            self.devices[name] = _Device(arena, self.categorised)
        return self.devices[name]

    def _start(self, operator: Operator) -> None:
        step = len(self.activity.step_times)
        self.activity.step_times.append(operator.start)
        self.instructions[operator] = Instruction(step, operator.name, origin=operator.origin)
        self.method.instructions.append(self.instructions[operator])
        self.operators.threads[operator.thread].steps[operator.row] = step

    def _running(self, thread: int, time: int) -> Instruction | None:
        operator = self.operators.running(thread, time)
        return self.instructions.get(operator) if operator else None

    def _reserve(self, event: MemoryEvent, step: int) -> None:
        series = self._device(event.device).arena.reserved
        if not series or series[-1][1] != event.size:
            series.append((step, event.size))

    def _apply(self, event: MemoryEvent, step: int) -> None:
        device, instruction = self._device(event.device), self._running(event.thread, event.time)
        running = instruction.step if instruction else None
        tensor = device.live.get(event.key)
        if event.action == Action.OUT_OF_MEMORY:
            origin = instruction.origin if instruction else event.origin
            self.activity.out_of_memory.append(
                OutOfMemory(step, device.arena.mem_id, event.size, event.device_free, origin)
            )
        elif event.action == Action.NEW_VERSION:
            if tensor and event.category and event.category != tensor.categories[-1][1]:
                device.change_category(step, -tensor.size, tensor.categories[-1][1])
                device.change_category(step, tensor.size, event.category)
                tensor.categories += ((step, event.category),)
        else:
            # An allocation at a live address means that the free was not recorded.
            if tensor:
                del device.live[event.key]
                tensor.last_step = step - 1
                device.change(step, -tensor.size, tensor.categories[-1][1] if tensor.categories else None, running)
            if event.action == Action.ALLOCATE:
                self._allocate(event, step, instruction)
            elif event.key is None:
                device.change(step, -event.size, event.category, running)

    def _allocate(self, event: MemoryEvent, step: int, instruction: Instruction | None) -> None:
        device = self._device(event.device)
        producer = instruction.step if instruction else None
        device.change(step, event.size, event.category, producer)
        if event.key is None:
            return
        shape, dtype, name, module = self.profile.details.get(event.key, _NO_DETAILS)
        tensor = Tensor(
            "allocation" if step else "preexisting",
            device.arena.mem_id,
            event.address,
            event.size,
            step,
            step,
        )
        name = "[held before recording]" if event.key == _UNSEEN else name
        tensor.name, tensor.shape, tensor.dtype, tensor.producer = name, shape, dtype, producer
        tensor.origin = Origin(module=module) if module is not None and not instruction else event.origin
        if self.categorised:
            tensor.categories = ((step, event.category or "unknown"),)
        device.live[event.key] = tensor
        if self.profile.data_flow:
            self.tensors[event.key] = tensor
        self.method.tensors.append(tensor)
        if instruction:
            instruction.writes.append(tensor)

    def _finish(self) -> None:
        times, method = self.activity.step_times, self.method
        method.last_step = len(times) - 1
        threads = [thread for thread in self.operators.threads if len(thread.starts)]
        times[0] = max(0, min([*times[1:2], *(int(thread.starts[0]) for thread in threads)], default=0) - 1)
        times.append(max([times[-1] + 1, *(int(thread.ends.max()) for thread in threads)]))
        for device in self.devices.values():
            for tensor in device.live.values():
                tensor.last_step = method.last_step
        method.arenas = sorted((device.arena for device in self.devices.values()), key=lambda arena: arena.mem_id)
        for thread, time, reads, writes in self.profile.data_flow:
            if instruction := self._running(thread, time):
                for known, keys in ((instruction.reads, reads), (instruction.writes, writes)):
                    known[:] = dict.fromkeys([*known, *(self.tensors[key] for key in keys if key in self.tensors)])
        name_tensors(method)
        self.activity.periods = self._periods(times[:-1])

    def _periods(self, times: Sequence[int]) -> list[Period]:
        """The profiler's own steps, or else what lies between the ends of optimizer steps."""
        annotations = sorted(self.operators.annotations)
        spans = [span for span in annotations if span[2].startswith("ProfilerStep#")]
        if not spans:
            ends = sorted(end for _, end, name in annotations if name.startswith("Optimizer.step#"))
            spans = [(a, b, f"Step {n}") for n, (a, b) in enumerate(zip([times[0], *ends], ends, strict=False))]
        periods = []
        for start, end, name in spans:
            last = max(0, bisect_right(times, end) - 1)
            periods.append(Period(name, min(bisect_left(times, start), last), last))
        return periods
