"""The calls that the stock kernel libraries have no kernel for, or whose kernel rejects them."""

from collections.abc import Iterator
from functools import cache, partial

from ...model import stock_kernels
from ...model.assumptions import Assumptions, Target
from ...model.obstacles import DOES_NOT_LOAD, Obstacle, ObstacleKind, Release, needs_release, spelled
from ...model.program import StoredInstruction, StoredMethod, dim_order_name

_FAILS = "The method fails when it gets there"
_OWN_KERNEL = "Register a kernel of your own, or export with that operator decomposed or delegated"
_CAST = "Cast its operands in the model, most often to float32 and indices to int64, or delegate it"
_REORDER = "Call .contiguous() on its operands in the model, or export with contiguous inputs and weights"
# ExecuTorch's runtime skips a delegate call's planned scratch before this.
_PLANNED_SCRATCH_SINCE = (1, 6)

# For each argument that holds tensors, their dtypes or their dim orders.
_Spelling = tuple[str | None, ...]


def of_method(method: StoredMethod, assumed: Assumptions) -> Iterator[Obstacle]:
    """One for each instruction that has any."""
    missing = cache(partial(_missing, release=assumed.executorch))
    rejected = cache(partial(_rejected, assumed=assumed))
    positions = {operator: position for position, operator in enumerate(method.operators)}
    dtypes = {index: tensor.dtype for index, tensor in method.tensors.items()}
    orders = {index: dim_order_name(tensor.dim_order) for index, tensor in method.tensors.items()}
    for index in method.lists:
        # A cat passes over an empty tensor before it looks at it.
        if items := [each for each in method.tensors_among([index]) if method.tensors[each].size]:
            for names in (dtypes, orders):
                names[index] = "+".join(sorted({names[item] for item in items}))
    for step, call in enumerate(method.instructions):
        if call.kind == "kernel" and not call.vouched.is_supplied:
            obstacle = missing(call.operator, positions.get(call.operator, 0), len(call.args))
            if obstacle is None and not call.vouched.is_replaced:
                arguments = call.args[:-1]
                obstacle = rejected(call.operator, tuple(map(dtypes.get, arguments)), tuple(map(orders.get, arguments)))
        else:
            obstacle = _planned_scratch(call, assumed.executorch)
        if obstacle:
            yield obstacle._replace(step=step)


def _missing(operator: str, position: int, argument_count: int, release: Release) -> Obstacle | None:
    kernel = stock_kernels.kernel_in(operator, release)
    if kernel and kernel.argument_count in (None, argument_count):
        return None
    history = stock_kernels.history(operator)
    fitting = (each for each in history if each.library and each.argument_count in (None, argument_count))
    later = next((each for each in fitting if each.since > release), None)
    error = f"Missing operator: [{position}] {operator}"
    if later and kernel:
        error = f"Expected {kernel.argument_count}args received {argument_count}"
        return needs_release(f"this form of {operator}", later.since, release, _FAILS, error)
    if later:
        return needs_release(operator, later.since, release, DOES_NOT_LOAD, error)
    # An older form is for an older runtime, which its app may well have.
    if kernel:
        return None
    problem = f"no stock kernel library has {operator}"
    if history:
        problem += f" since ExecuTorch {spelled(history[-1].since)}"
    elif release > stock_kernels.newest_release():
        problem += f" up to ExecuTorch {spelled(stock_kernels.newest_release())}, the newest that this version knows"
    return Obstacle(ObstacleKind.MISSING_KERNEL, problem, DOES_NOT_LOAD, error, _OWN_KERNEL)


def _rejected(operator: str, dtypes: _Spelling, orders: _Spelling, assumed: Assumptions) -> Obstacle | None:
    release = assumed.executorch
    measured = stock_kernels.measured_release(release)
    kernel = f"the stock kernel of {operator}" + ("" if measured == release else f", as of {spelled(measured)},")
    if error := stock_kernels.rejection(operator, "dim_order", orders, release):
        problem = f"{kernel} rejects the dim orders ({_listed(orders)})"
        return Obstacle(ObstacleKind.DIM_ORDER, problem, _FAILS, error, _REORDER)
    # Firmware has the portable twin, which checks dim orders alike but has dtypes of its own.
    if assumed.target is Target.CORTEX_M and stock_kernels.has_optimized_twin(operator):
        return None
    if error := stock_kernels.rejection(operator, "dtype", dtypes, release):
        remedy, newest = _CAST, stock_kernels.newest_release()
        if not stock_kernels.rejection(operator, "dtype", dtypes, newest):
            remedy = f"{_CAST}. ExecuTorch {spelled(newest)} takes these dtypes"
        return Obstacle(ObstacleKind.DTYPE, f"{kernel} rejects the dtypes ({_listed(dtypes)})", _FAILS, error, remedy)
    return None


def _listed(spelling: _Spelling) -> str:
    return ", ".join(filter(None, spelling))


def _planned_scratch(call: StoredInstruction, release: Release) -> Obstacle | None:
    if not (call.delegate and call.scratch) or release >= _PLANNED_SCRATCH_SINCE:
        return None
    what = f"the planned scratch of {call.delegate.backend}"
    return needs_release(what, _PLANNED_SCRATCH_SINCE, release, "The backend does not get its scratch", None)
