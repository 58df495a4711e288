"""The backends that we know, and the step that asks each about its instructions."""

from functools import cache

from ..errors import FormatError
from ..model.program import Delegate, Program, StoredInstruction, StoredMethod
from .backend import Backend
from .cadence import Cadence
from .core_ml import CoreMl
from .cortex_m import CortexM
from .ethos_u.backend import EthosU
from .vulkan.backend import Vulkan
from .xnnpack.backend import Xnnpack

BACKENDS: tuple[Backend, ...] = (Xnnpack(), EthosU(), Vulkan(), CoreMl(), CortexM(), Cadence())


def annotate(program: Program) -> None:
    """Adds the backends' facts to the program's instructions."""

    @cache
    def described(delegate: Delegate) -> Delegate:
        backend = next((each for each in BACKENDS if delegate.backend in each.delegate_names), None)
        if backend is None or delegate.blob is None:
            return delegate
        blob = program.bytes_at(delegate.blob)
        delegate = delegate._replace(arena_padding=backend.arena_padding)
        try:
            return backend.describe_delegate(delegate, blob)
        except FormatError:
            return delegate

    for method in program.methods:
        annotate_kernels(method)
        for instruction in method.instructions:
            if instruction.delegate:
                _attach(instruction, described(instruction.delegate))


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
    instruction.delegate = delegate
    if instruction.output_count is not None or delegate.input_count is None or delegate.output_count is None:
        return
    # A blob is believed only if it accounts for every argument.
    if delegate.input_count + delegate.output_count == len(instruction.args):
        instruction.output_count = delegate.output_count
