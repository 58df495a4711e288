"""The backends that we know, and the step that asks each about its instructions."""

from collections.abc import Sequence
from functools import cache

from ..errors import FormatError
from ..model.assumptions import Assumptions, Target
from ..model.delegate_memory import Basis, DelegateMemory, Figure
from ..model.layers import Layer
from ..model.program import Delegate, Extent, Program, StoredInstruction, StoredMethod, TensorValue, Vouched
from ..model.refusal import Refusal
from ..model.timeline import BackendEvent
from ..model.work import Rule
from .backend import Backend
from .cadence import Cadence
from .core_ml import CoreMl
from .cortex_m import CortexM
from .ethos_u.backend import EthosU
from .neutron import Neutron
from .qualcomm.backend import Qualcomm
from .vulkan.backend import Vulkan
from .xnnpack.backend import Xnnpack

BACKENDS: tuple[Backend, ...] = (Xnnpack(), EthosU(), Vulkan(), CoreMl(), Neutron(), Qualcomm(), CortexM(), Cadence())


def _backend_of(delegate: Delegate) -> Backend | None:
    return next((each for each in BACKENDS if delegate.backend in each.delegate_names), None)


@cache
def accelerates(operator: str) -> bool:
    """As `Backend.accelerates`, for any backend."""
    return any(backend.accelerates(operator) for backend in BACKENDS)


@cache
def runs_from_ram(operator: str) -> bool:
    """Whether it calls a delegate of a backend that has `Backend.runs_from_ram`."""
    return any(
        operator == f"delegate:{name}" for each in BACKENDS if each.runs_from_ram for name in each.delegate_names
    )


def refusals(method: StoredMethod) -> dict[int, Refusal]:
    """As `Backend.refusals`, of the backends that the method calls."""
    called = {call.delegate.backend for call in method.instructions if call.delegate}
    backends = (each for each in BACKENDS if called.intersection(each.delegate_names))
    steps = range(len(method.instructions))
    return {step: refusal for each in backends for step, refusal in each.refusals(method, steps).items()}


def how_to_delegate(target: Target, method: StoredMethod | None, steps: Sequence[int]) -> Refusal | None:
    """How to lower a method, after what keeps the usual backend from all these steps. None if one has lowered it."""
    called = {call.operator for call in method.instructions} if method else set()
    if any(each.has_lowered(called) for each in BACKENDS):
        return None
    is_hosted = target is not Target.CORTEX_M
    backend = next(each for each in BACKENDS if each.how_to_lower and each.needs_operating_system == is_hosted)
    by_step = backend.refusals(method, steps) if method else {}
    distinct = {by_step.get(step, Refusal(None)) for step in steps}
    reason, remedy = distinct.pop() if len(distinct) == 1 else Refusal(None)
    return Refusal(reason, ". ".join(filter(None, (remedy, backend.how_to_lower))))


def rule_for_macs(name: str) -> Rule | None:
    """As `Backend.rule_for_macs`, for any backend."""
    return next(filter(None, (backend.rule_for_macs(name) for backend in BACKENDS)), None)


def maps_events_to_nodes(delegate_name: str) -> bool:
    """As `Backend.maps_events_to_nodes`."""
    return all(each.maps_events_to_nodes for each in BACKENDS if delegate_name in each.delegate_names)


def default_target(program: Program, is_c_array: bool) -> Target:
    """Cortex-M for a program that calls a backend of microcontrollers, and otherwise a recent phone.

    A C array is firmware too, unless it calls a backend that needs an operating system.
    """
    operators = {instruction.operator for method in program.methods for instruction in method.instructions}
    for backend in BACKENDS:
        delegates = {f"delegate:{name}" for name in backend.delegate_names}
        is_called = any(each in delegates or each.startswith(backend.kernel_prefixes) for each in operators)
        if is_called and backend.usual_target:
            return backend.usual_target
        is_c_array &= not (is_called and backend.needs_operating_system)
    return Target.CORTEX_M if is_c_array else Target.ARM64


def predict_memory(program: Program, delegate: Delegate, assumptions: Assumptions) -> DelegateMemory:
    """The backend's answer, or what can be said of any delegate."""
    backend, cause = _backend_of(delegate), f"the file does not show what {delegate.backend} needs"
    if backend and delegate.blob:
        try:
            if memory := backend.predict_memory(delegate, program.bytes_at(delegate.blob), assumptions):
                return memory
        except FormatError as error:
            cause = f"a blob of {delegate.backend} could not be read: {error.cause}"
    unknown = Figure(None, Basis.UNKNOWN, cause)
    # A microcontroller's accelerator can read its weights from flash. Any other needs them in RAM.
    if assumptions.target is Target.CORTEX_M or not delegate.blob:
        return DelegateMemory(workspace=unknown, packed=unknown)
    return DelegateMemory(workspace=unknown, packed=Figure(delegate.blob.size, Basis.AT_LEAST, cause))


def weight_bytes(program: Program, delegate: Delegate, data: Extent) -> int:
    """As `Backend.weight_bytes`."""
    return (_backend_of(delegate) or Backend()).weight_bytes(program.bytes_at(data))


def match_events(
    delegate: Delegate, events: Sequence[BackendEvent], layers: Sequence[Layer]
) -> dict[int | str, int | None]:
    """As `Backend.match_events`."""
    return (_backend_of(delegate) or Backend()).match_events(events, layers)


def annotate(program: Program) -> None:
    """Adds the backends' facts to the program's instructions."""

    @cache
    def described(delegate: Delegate, arguments: tuple[TensorValue | None, ...]) -> Delegate:
        backend = _backend_of(delegate)
        if backend is None or delegate.blob is None:
            return delegate
        blob = program.bytes_at(delegate.blob)
        delegate = delegate._replace(arena_padding=backend.arena_padding)
        try:
            return backend.describe_call(backend.describe_delegate(delegate, blob), blob, arguments)
        except FormatError:
            return delegate

    called = {instruction.operator for method in program.methods for instruction in method.instructions}
    replaced = {operator for backend in BACKENDS for operator in backend.replaced_among(called)}
    for method in program.methods:
        annotate_kernels(method)
        for instruction in method.instructions:
            if instruction.delegate:
                _attach(instruction, described(instruction.delegate, tuple(map(method.tensors.get, instruction.args))))
                # Without the number of its outputs, any argument may be one.
                if instruction.output_count is not None and (backend := _backend_of(instruction.delegate)):
                    instruction.vouched = Vouched(is_pure=backend.has_pure_delegates)
            elif instruction.operator in replaced:
                instruction.vouched = Vouched(is_replaced=True)


def annotate_kernels(method: StoredMethod) -> None:
    """The part of `annotate` that needs no file."""
    operators = {instruction.operator for instruction in method.instructions}
    owners = {
        operator: backend
        for operator in operators
        for backend in BACKENDS
        if operator.startswith(backend.kernel_prefixes)
    }
    for instruction in method.instructions:
        if instruction.operator in owners:
            owners[instruction.operator].describe_kernel(instruction, method)


def _attach(instruction: StoredInstruction, delegate: Delegate) -> None:
    # Scratch that is planned in an arena takes the place of the temp allocator's.
    has_planned_scratch = instruction.scratch and delegate.scratch_bytes is not None
    instruction.delegate = delegate._replace(scratch_bytes=0) if has_planned_scratch else delegate
    if instruction.output_count is not None or delegate.input_count is None or delegate.output_count is None:
        return
    # A blob is believed only if it accounts for every argument.
    if delegate.input_count + delegate.output_count == len(instruction.args):
        instruction.output_count = delegate.output_count
