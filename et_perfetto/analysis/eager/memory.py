"""Turns a PyTorch profile into a method whose arenas are devices.

A step is one moment of the activity: an operator starting, or one memory event. Step 0 holds
what was there before it began.
"""

import heapq
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...model.capture import Activity, Arena, Capture, Instruction, Method, OutOfMemory, Tensor
from ...model.devices import mem_id_of
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import Action, MemoryEvent, Profile, TensorDetails
from ..naming import name_tensors
from . import launches
from .devices import Device
from .operators import Operators, OuterCall
from .periods import find_periods

METHOD = "profile"
_NO_DETAILS = TensorDetails()
# The key of the one tensor that stands for what only an allocator's total shows.
_UNSEEN = -(2**63) + 1


def analyse(profile: Profile) -> Capture:
    """A capture with one method. It uses up the profile's spans."""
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


def _time_of(moment: OuterCall | MemoryEvent) -> int:
    return moment.start if isinstance(moment, OuterCall) else moment.time


def _current_category(tensor: Tensor) -> str | None:
    if not tensor.categories:
        return None
    _, category = tensor.categories[-1]
    return category


class _Replay:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.operators = Operators(profile)
        self.method = Method(METHOD, 0, 0)
        self.devices: dict[str, Device] = {}
        self.categorised = profile.events.have_categories
        self.instructions: dict[OuterCall, Instruction] = {}
        # By key, and only if there is a data flow to look them up.
        self.tensors: dict[int, Tensor] = {}
        self.activity = Activity(
            step_times=array("q", [0]),
            timed=profile.timed,
            python_calls=self.operators.has_python_calls,
            names=self.operators.names,
            threads=self.operators.threads,
            device_work=self.operators.launches.work(),
        )

    def run(self) -> Capture:
        times = self.activity.step_times
        events = (event for event in self.profile.events if event.action != Action.HELD)
        for event in _held_at_start(self.profile):
            self._allocate(event, 0, None)
        operators = sorted(self.operators.all, key=lambda operator: operator.start)
        moments: Iterator[OuterCall | MemoryEvent] = heapq.merge(operators, events, key=_time_of)
        for moment in moments:
            if isinstance(moment, OuterCall):
                self._start(moment)
            elif moment.action == Action.RESERVED:
                self._device(moment.device).reserve(len(times) - 1, moment.size)
            else:
                times.append(moment.time)
                self._apply(moment, len(times) - 1)
        self._finish()
        notes = self.profile.notes + launches.notes(self.activity, self.method)
        notes += (
            f"{name} has less reserved than live, so some segments were not recorded. Ignore its reserved bytes."
            for name, device in self.devices.items()
            if device.reserves_too_little
        )
        return Capture([self.method], activity=self.activity, notes=notes)

    def _device(self, name: str) -> Device:
        if name not in self.devices:
            arena = Arena(mem_id_of(name), device=name, note=self.profile.caveats.get(name))
            arena.lacks_frees = name in self.profile.devices_without_frees
            self.devices[name] = Device(arena, self.categorised)
        return self.devices[name]

    def _start(self, operator: OuterCall) -> None:
        step = len(self.activity.step_times)
        self.activity.step_times.append(operator.start)
        self.instructions[operator] = Instruction(step, operator.name, origin=operator.origin)
        self.method.instructions.append(self.instructions[operator])
        self.operators.threads[operator.thread].steps[operator.row] = step

    def _running(self, thread: int, time: int) -> Instruction | None:
        operator = self.operators.running(thread, time)
        return self.instructions.get(operator) if operator else None

    def _apply(self, event: MemoryEvent, step: int) -> None:
        device, instruction = self._device(event.device), self._running(event.thread, event.time)
        if event.action == Action.OUT_OF_MEMORY:
            origin = instruction.origin if instruction else event.origin
            failure = OutOfMemory(step, device.arena.mem_id, event.size, event.device_free, origin)
            self.activity.out_of_memory.append(failure)
        elif event.action == Action.NEW_VERSION:
            self._recategorise(device, event, step)
        elif event.action == Action.FREE:
            self._free(device, event, step, instruction)
        else:
            if event.key in device.live:
                # An allocation at a live address means that the free was not recorded.
                self._free(device, event, step, instruction)
            self._allocate(event, step, instruction)

    def _recategorise(self, device: Device, event: MemoryEvent, step: int) -> None:
        tensor = device.live.get(event.key)
        if tensor and event.category and event.category != _current_category(tensor):
            device.change_category(step, -tensor.size, _current_category(tensor))
            device.change_category(step, tensor.size, event.category)
            tensor.categories += ((step, event.category),)

    def _free(self, device: Device, event: MemoryEvent, step: int, instruction: Instruction | None) -> None:
        running = instruction.step if instruction else None
        if event.key is None:
            device.change(step, -event.size, event.category, running)
        elif tensor := device.live.pop(event.key, None):
            tensor.last_step = step - 1
            device.change(step, -tensor.size, _current_category(tensor), running)

    def _allocate(self, event: MemoryEvent, step: int, instruction: Instruction | None) -> None:
        device = self._device(event.device)
        producer = instruction.step if instruction else None
        device.change(step, event.size, event.category, producer)
        if event.key is None:
            return
        details = self.profile.details.get(event.key, _NO_DETAILS)
        held_by_module = details.module is not None and not instruction
        tensor = Tensor(
            kind="allocation" if step else "preexisting",
            mem_id=device.arena.mem_id,
            offset=event.address,
            size=event.size,
            first_step=step,
            last_step=step,
            name="[held before recording]" if event.key == _UNSEEN else details.name,
            shape=details.shape,
            dtype=details.dtype,
            producer=producer,
            origin=Origin(module=details.module) if held_by_module else event.origin,
        )
        if self.categorised:
            tensor.categories = ((step, event.category or "unknown"),)
        device.live[event.key] = tensor
        if self.profile.data_flow:
            self.tensors[event.key] = tensor
        self.method.tensors.append(tensor)
        if instruction:
            instruction.writes.append(tensor)

    def _finish(self) -> None:
        method = self.method
        method.last_step = len(self.activity.step_times) - 1
        self._set_outer_times()
        for device in self.devices.values():
            for tensor in device.live.values():
                tensor.last_step = method.last_step
        method.arenas = sorted((device.arena for device in self.devices.values()), key=lambda arena: arena.mem_id)
        self._add_data_flow()
        name_tensors(method)
        step_times = self.activity.step_times[: method.last_step + 1]
        self.activity.periods = find_periods(self.operators.annotations, step_times)

    def _set_outer_times(self) -> None:
        """Puts step 0 just before everything recorded, and adds the time at which the last step ends."""
        times = self.activity.step_times
        threads = [thread for thread in self.operators.threads if len(thread.starts)]
        starts = [int(thread.starts[0]) for thread in threads]
        starts += (work.event.start for work in self.activity.device_work[:1])
        if len(times) > 1:
            starts.append(times[1])
        times[0] = max(0, min(starts, default=0) - 1)
        ends = [int(thread.ends.max()) for thread in threads]
        ends += (work.event.end for work in self.activity.device_work)
        times.append(max([times[-1] + 1, *ends]))

    def _add_data_flow(self) -> None:
        for flow in self.profile.data_flow:
            if instruction := self._running(flow.thread, flow.time):
                instruction.reads = self._joined(instruction.reads, flow.reads)
                instruction.writes = self._joined(instruction.writes, flow.writes)

    def _joined(self, tensors: list[Tensor], keys: list[int]) -> list[Tensor]:
        """The tensors and then those with these keys, each once."""
        more = [self.tensors[key] for key in keys if key in self.tensors]
        return list(dict.fromkeys(tensors + more))
