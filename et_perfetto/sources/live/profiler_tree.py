"""Walks the private event tree of a torch.profiler.profile, for spans, allocations and the names of tensors."""

import gc
import math
import os
import site
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from ...model.profile import Action, MemoryEvent, Profile, Role, TensorDetails, is_operator_name
from ...text import storable
from ..stacks import is_model_code


class _SpanFields(NamedTuple):
    """The leading arguments of `Profile.add_span`."""

    thread: int
    start: int
    end: int
    name: str


class EventTree:
    """`walk` fills `profile`, whose memory events have no categories."""

    def __init__(self, debug_info: bool) -> None:
        self.profile = Profile()
        # By device: the allocator's total before its first event.
        self.held_at_start: dict[str, int] = {}
        # The thread of each operator, by its start time.
        self.threads_by_start: dict[int, int] = {}
        # The start and name of each event that Kineto added, for devices and their runtimes. The tree tells no more.
        self.kineto_events: set[tuple[int, str]] = set()
        self._debug_info = debug_info
        self._module_calls: list[tuple[_SpanFields, Any]] = []
        self._optimizers: list[Any] = []
        self._elements_by_key: dict[int, int] = {}

    def walk(self, roots: list[Any]) -> None:
        """Visits every event under the roots, parents first. Call it once."""
        pending = list(reversed(roots))
        while pending:
            event = pending.pop()
            tag, fields = event.typed
            kind = tag.name
            if kind == "Kineto":
                self.kineto_events.add((event.start_time_ns, text_of(event, "name")))
                pending += reversed(event.children)
                continue
            # Not its parent's: the tree puts the work of autograd's threads under the call that waits for it.
            thread = self.thread(event.start_tid)
            if kind == "Allocation":
                self._allocation(event.start_time_ns, fields, thread)
                continue
            if kind == "OutOfMemory":
                # The event tree says only that it happened.
                self.profile.add_span(thread, event.start_time_ns, event.start_time_ns, "[OutOfMemory]", Role.OTHER)
                continue
            span = _SpanFields(thread, event.start_time_ns, event.end_time_ns, text_of(event, "name"))
            if kind == "TorchOp":
                self._operator(span, fields, event.correlation_id)
            elif kind not in ("PyCall", "PyCCall"):
                self.profile.add_span(*span, Role.OTHER)
            elif self._debug_info:
                self._python_call(span, fields, kind)
            pending += reversed(event.children)
        self._name_modules_and_parameters()
        self._name_optimizer_state()

    def thread(self, number: int) -> int:
        """The id in `profile` of the thread that PyTorch gave this number."""
        return self.profile.thread(f"Thread {number}")

    def _allocation(self, time: int, fields: Any, thread: int) -> None:
        device, change = str(fields.device), fields.alloc_size
        if not change:
            return
        action = Action.ALLOCATE if change > 0 else Action.FREE
        # Allocation ids are positive, so a block without one goes by its negated address.
        key = -fields.ptr if fields.allocation_id is None else fields.allocation_id
        self.profile.events.append(MemoryEvent(time, action, device, key, abs(change), fields.ptr, thread))
        if device != "cpu":
            self.held_at_start.setdefault(device, fields.total_allocated - change)
            self.profile.events.append(MemoryEvent(time, Action.RESERVED, device, None, fields.total_reserved))

    def _operator(self, span: _SpanFields, fields: Any, external_id: int) -> None:
        scope = fields.scope.name
        is_operator = scope == "BACKWARD_FUNCTION" or (scope != "USER_SCOPE" and is_operator_name(span.name))
        role = Role.OPERATOR if is_operator else Role.ANNOTATION
        self.profile.add_span(*span, role, None, fields.sequence_number, external_id)
        self.threads_by_start[span.start] = span.thread
        for argument in fields.inputs:
            for tensor in argument if isinstance(argument, list) else (argument,):
                self._describe(tensor)

    def _describe(self, tensor: Any, name: str = "", module: str | None = None) -> None:
        """Keeps the first shape that an allocation is seen with, unless a later one is larger."""
        key = getattr(tensor, "allocation_id", None)
        if key is None:
            return
        shape = tuple(tensor.sizes)
        # A dimension that is broadcast has stride 0, and takes no memory.
        elements = math.prod(compress(shape, tensor.strides))
        if name or elements > self._elements_by_key.get(key, -1):
            self._elements_by_key[key] = elements
            self.profile.details[key] = TensorDetails(shape, str(tensor.dtype).removeprefix("torch."), name, module)

    def _python_call(self, span: _SpanFields, fields: Any, kind: str) -> None:
        if kind == "PyCCall":
            self.profile.add_span(*span, Role.PYTHON, _user_line(fields.caller))
        elif fields.module is not None:
            self._module_calls.append((span, fields.module))
        else:
            if fields.optimizer is not None:
                self._optimizers.append(fields.optimizer)
            self.profile.add_span(*span, Role.PYTHON, _user_line(fields.callsite) or _user_line(fields.caller))

    def _name_modules_and_parameters(self) -> None:
        if not self._module_calls:
            return
        paths = _attribute_paths({module.self_ptr for _, module in self._module_calls})
        for span, module in self._module_calls:
            path = paths.get(module.self_ptr)
            self.profile.add_span(*span, Role.MODULE, path)
            if path is None:
                # The name of the instance, from `nn.Module: Linear_0`.
                *_, path = span.name.rpartition(" ")
            for parameter_name, parameter, gradient in module.parameters:
                full_name = storable(f"{path}.{parameter_name}".lstrip("."))
                self._describe(parameter, full_name, path)
                self._describe(gradient, f"{full_name}.grad", path)

    def _name_optimizer_state(self) -> None:
        """After the parameter that it belongs to: `fc.weight.exp_avg`."""
        for optimizer in self._optimizers:
            for parameter, gradient, state in optimizer.parameters:
                owner = self.profile.details.get(parameter.allocation_id)
                if owner and owner.name:
                    for suffix, tensor in (("grad", gradient), *state):
                        self._describe(tensor, storable(f"{owner.name}.{suffix}"), owner.module)


def _user_line(frame: Any) -> str | None:
    file = text_of(frame, "file_name")
    is_known = "\ufffd" not in file and is_model_code(_whole_path(file), text_of(frame, "function_name"))
    return f"{file}:{frame.line_number}" if is_known else None


@lru_cache(maxsize=4096)
def _whole_path(file: str) -> str:
    """The profiler cuts off the folder that packages are installed in, which this process still knows."""
    # A lone file there is more likely to share its name with the user's script than to be the one that ran.
    if os.path.dirname(file) and not os.path.isabs(file):
        for folder in (*site.getsitepackages(), site.getusersitepackages()):
            if os.path.isfile(path := os.path.join(folder, file)):
                return path
    return file


def text_of(owner: Any, attribute: str) -> str:
    """PyTorch's Python tracer now and then records a name that is not UTF-8."""
    try:
        return storable(getattr(owner, attribute))
    except UnicodeDecodeError as error:
        return storable(error.object.decode("utf-8", "replace"))


def _attribute_paths(addresses: set[int]) -> dict[int, str]:
    """The profiler keeps only a module's address. Those still alive know their children's names."""
    import torch

    alive = [each for each in gc.get_objects() if id(each) in addresses and isinstance(each, torch.nn.Module)]
    inner = {id(child) for module in alive for child in module.modules() if child is not module}
    roots = [module for module in alive if id(module) not in inner]
    largest = max(roots, key=lambda root: sum(1 for _ in root.modules()), default=None)
    return {
        id(module): storable(path)
        for root in roots
        for path, module in root.named_modules(prefix="" if root is largest else type(root).__name__)
    }
