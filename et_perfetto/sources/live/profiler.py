"""Adapts a torch.profiler.profile. This is the only module that uses PyTorch's private profiler API.

It falls back twice: from PyTorch's memory analysis to its bare event tree, and from that to the
public Chrome trace export.
"""

import gc
import tempfile
from pathlib import Path
from typing import Any

from ...errors import FormatError
from ...model.profile import Action, DataFlow, Details, MemoryEvent, MemoryEvents, Profile, Role, is_operator_name
from ...text import storable
from ..profiles import json_files, kineto
from ..stacks import is_user_file

_FLAGS = ("profile_memory", "record_shapes", "with_stack")
_MISSING = "Categories, versions and data flow are missing"


def read(profiler: Any, debug_info: bool) -> Profile:
    if getattr(profiler, "profiler", None) is None or getattr(profiler.profiler, "kineto_results", True) is None:
        raise FormatError("it has no results yet", "Convert it after its `with` block, or from on_trace_ready")
    try:
        profile = _read_private(profiler, debug_info)
    except Exception as error:  # Private API: any release may change how it fails.
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "profile.json")
            try:
                profiler.export_chrome_trace(str(path))
            except RuntimeError:
                cause = f"its event tree could not be read ({type(error).__name__}: {error})"
                raise FormatError(cause, "Pass the saved Chrome trace") from error
            with path.open("rb") as stream:
                profile = kineto.read(json_files.events(stream), debug_info)
        profile.notes = [f"{_MISSING}: this PyTorch's event tree could not be read ({type(error).__name__})."]
    return profile


def _read_private(profiler: Any, debug_info: bool) -> Profile:
    results = profiler.profiler.kineto_results
    tree = _Tree(debug_info)
    profile = tree.profile
    missing = [f"{flag}=True" for flag in _FLAGS if not getattr(profiler, flag, False)]
    analysis = None
    if missing:
        profile.notes.append(f"{_MISSING}. Record with {' and '.join(missing)} to get them.")
    else:
        try:
            from torch.profiler._memory_profiler import MemoryProfile

            analysis = MemoryProfile(results)
            timeline = analysis.timeline
        except Exception as error:
            analysis = None
            profile.notes.append(f"{_MISSING}: PyTorch's own memory analysis failed ({type(error).__name__}).")
    tree.walk(analysis._op_tree._root_nodes if analysis else results.experimental_event_tree())
    if analysis:
        reserved = [event for event in profile.events if event.action == Action.RESERVED]
        profile.events = MemoryEvents(tree.categorised(analysis, timeline) + reserved)
        profile.data_flow = tree.data_flow(analysis)
    else:
        profile.caveats = {event.device: kineto.UNSEEN_EARLIER for event in profile.events}
        profile.held_at_start = tree.held_at_start
        for device in tree.held_at_start:
            profile.caveats.pop(device, None)
    if not profile.events:
        profile.notes.append(kineto.NO_MEMORY)
    return profile


def _text(owner: Any, attribute: str) -> str:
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


class _Tree:
    def __init__(self, debug_info: bool) -> None:
        self.debug_info = debug_info
        self.profile = Profile()
        self.held_at_start: dict[str, int] = {}
        self.threads_by_event: dict[int, int] = {}
        self.modules: list[tuple[int, int, int, str, Any]] = []
        self.optimizers: list[Any] = []
        self.seen_sizes: dict[int, int] = {}

    def walk(self, roots: list[Any]) -> None:
        pending = [(event, self.profile.thread(f"Thread {event.start_tid}")) for event in reversed(roots)]
        while pending:
            event, thread = pending.pop()
            tag, fields = event.typed
            kind = tag.name
            if kind in ("Allocation", "OutOfMemory"):
                self._memory(event, fields, thread, kind)
                continue
            if kind == "Kineto":
                thread = self.profile.thread(f"Device or runtime {event.start_tid}")
            span = (thread, event.start_time_ns, event.end_time_ns, _text(event, "name"))
            if kind == "TorchOp":
                self._operator(span, fields)
            elif kind not in ("PyCall", "PyCCall"):
                self.profile.add_span(*span, Role.OTHER)
            elif self.debug_info:
                self._python_call(span, fields, kind)
            pending += ((child, thread) for child in reversed(event.children))
        self._name_modules_and_state()

    def _operator(self, span: tuple[int, int, int, str], fields: Any) -> None:
        scope = fields.scope.name
        is_operator = scope == "BACKWARD_FUNCTION" or (scope != "USER_SCOPE" and is_operator_name(span[3]))
        self.profile.add_span(*span, Role.OPERATOR if is_operator else Role.ANNOTATION, None, fields.sequence_number)
        self.threads_by_event[span[1]] = span[0]
        for argument in fields.inputs:
            for tensor in argument if isinstance(argument, list) else (argument,):
                self._describe(tensor)

    def _describe(self, tensor: Any, name: str = "", module: str | None = None) -> None:
        """Keeps the first shape that an allocation is seen with, unless a later one is larger."""
        key = getattr(tensor, "allocation_id", None)
        if key is None:
            return
        sizes = tuple(tensor.sizes)
        elements = 1
        for size, stride in zip(sizes, tensor.strides, strict=False):
            elements *= size if stride else 1
        if name or elements > self.seen_sizes.get(key, -1):
            self.seen_sizes[key] = elements
            self.profile.details[key] = Details(sizes, str(tensor.dtype).removeprefix("torch."), name, module)

    def _python_call(self, span: tuple[int, int, int, str], fields: Any, kind: str) -> None:
        frames = [fields.caller] if kind == "PyCCall" else [fields.callsite, fields.caller]
        places = ((_text(frame, "file_name"), frame.line_number) for frame in frames)
        label = next((f"{file}:{line}" for file, line in places if is_user_file(file) and "\ufffd" not in file), None)
        if kind == "PyCall" and fields.module is not None:
            self.modules.append((*span, fields.module))
            return
        if kind == "PyCall" and fields.optimizer is not None:
            self.optimizers.append(fields.optimizer)
        self.profile.add_span(*span, Role.PYTHON, label)

    def _name_modules_and_state(self) -> None:
        paths = _attribute_paths({module.self_ptr for *_, module in self.modules}) if self.modules else {}
        for thread, start, end, name, module in self.modules:
            path = paths.get(module.self_ptr)
            self.profile.add_span(thread, start, end, name, Role.MODULE, path)
            path = name.rpartition(" ")[2] if path is None else path
            for parameter_name, parameter, gradient in module.parameters:
                full_name = storable(f"{path}.{parameter_name}".lstrip("."))
                self._describe(parameter, full_name, path)
                self._describe(gradient, f"{full_name}.grad", path)
        for optimizer in self.optimizers:
            for parameter, gradient, state in optimizer.parameters:
                owner = self.profile.details.get(parameter.allocation_id)
                for suffix, tensor in (("grad", gradient), *state) if owner and owner.name else ():
                    assert owner
                    self._describe(tensor, storable(f"{owner.name}.{suffix}"), owner.module)

    def _memory(self, event: Any, fields: Any, thread: int, kind: str) -> None:
        time, events = event.start_time_ns, self.profile.events
        if kind == "OutOfMemory":
            # The event tree says only that it happened.
            self.profile.add_span(thread, time, time, "[OutOfMemory]", Role.OTHER)
            return
        device, change = str(fields.device), fields.alloc_size
        if not change:
            return
        # Allocation ids are positive, so a block without one goes by its negated address.
        key = -fields.ptr if fields.allocation_id is None else fields.allocation_id
        events.append(
            MemoryEvent(
                time,
                Action.ALLOCATE if change > 0 else Action.FREE,
                device,
                key,
                abs(change),
                fields.ptr,
                thread,
            )
        )
        if device != "cpu":
            self.held_at_start.setdefault(device, fields.total_allocated - change)
            events.append(MemoryEvent(time, Action.RESERVED, device, None, fields.total_reserved))

    def categorised(self, analysis: Any, timeline: Any) -> list[MemoryEvent]:
        """PyTorch's own timeline, with the threads and addresses that it leaves out."""
        actions = {
            "PREEXISTING": Action.HELD,
            "CREATE": Action.ALLOCATE,
            "INCREMENT_VERSION": Action.NEW_VERSION,
            "DESTROY": Action.FREE,
        }
        raw = {(event.time, event.action, event.size): event for event in self.profile.events}
        events = []
        for time, name, (key, version), size in timeline:
            action = actions[name.name]
            seen = raw.get((time, action, size))
            if not hasattr(key, "storage"):
                # Not a tensor. If it was held from the start, its free shows that.
                events += [seen._replace(category="unknown")] if seen else []
                continue
            category = analysis._categories.get(key, version + (action == Action.NEW_VERSION))
            label = category.name.lower() if category else "unknown"
            thread = seen.thread if seen else -1
            events.append(
                MemoryEvent(
                    time,
                    action,
                    str(key.device),
                    key.storage.allocation_id,
                    size,
                    key.storage.ptr,
                    thread,
                    label,
                )
            )
        return events

    def data_flow(self, analysis: Any) -> list[DataFlow]:
        flows = []
        for node in analysis._data_flow_graph.flow_nodes:
            if node.start_time in self.threads_by_event:
                reads, writes = ([key.storage.allocation_id for key in keys] for keys in (node.inputs, node.outputs))
                flows.append(DataFlow(self.threads_by_event[node.start_time], node.start_time, reads, writes))
        return flows
