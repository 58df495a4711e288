"""Calls a stock kernel on the real runtime with each mix of dtypes or dim orders, and keeps the runtime's errors.

    outcomes("aten::add.out", "dim_order")["channels_last", "contiguous", "channels_last"]

PyTorch says which dtypes are valid together, and what the results are. Calls run in a child, since some abort.
"""

import contextlib
import faulthandler
import functools
import itertools
import os
import re
import sys
import tempfile
import warnings
from typing import NamedTuple

import builders
import executorch.exir.passes._quant_patterns_and_replacements
import executorch.exir.passes.dim_order_ops_registry
import executorch.extension.llm.custom_ops.custom_ops
import executorch.kernels.quantized  # noqa: F401
import torch
from executorch.exir import schema
from executorch.exir._serialize import _program
from executorch.exir.tensor import scalar_type_enum
from executorch.runtime import Runtime
from kernel_samples import DEFAULTS, STATES_DIM_ORDER, Operand, samples_of

_MIXED = [torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.complex64, torch.bool]
_MIXED += [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
# These are not tried beside other dtypes. Most such calls abort, which is slow.
DTYPES = [*_MIXED, torch.uint16, torch.complex128, torch.float8_e4m3fn]
_MOST_ELEMENTS = 1024
# Functional operators take these where an out variant reads them off its result.
_RESULT_OPTIONS = {"dtype", "layout", "device", "pin_memory"}
_ACCEPTED = "accepted"


class Typed(NamedTuple):
    """A tensor of a trial."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    dim_order: str = "contiguous"


class Trial(NamedTuple):
    """A call's arguments in the order of its schema. The last `result_count` are its results."""

    arguments: tuple
    result_count: int

    def key(self, aspect):
        """For each argument that holds tensors, their dtype or dim order. A list's differing ones are joined by +."""
        held = (_tensors([each]) for each in self.arguments)
        return tuple("+".join(sorted({_name(getattr(item, aspect)) for item in each})) or None for each in held)


def outcomes(operator, aspect):
    """By `Trial.key`: the runtime's error, or None if it accepts any call like that. `aspect` is a field of Typed."""
    found = {}
    for number, sample in enumerate(samples_of(operator)):
        plain = _trial(operator, _typed(_filled(operator, sample), _main_dtype(operator, sample)))
        varied = _dtype_trials(operator, sample) if aspect == "dtype" else _dim_order_trials(operator, plain)
        trials = [each for each in varied if found.get(each.key(aspect), "") is not None]
        control, *errors = _run(operator, [plain, *trials])
        # Else an error would say nothing about the dtype or the dim order.
        assert control is None or number, f"the sample of {operator} fails: {control}"
        if control is None:
            for trial, error in zip(trials, errors, strict=True):
                found[trial.key(aspect)] = error and found.get(trial.key(aspect), error)
    return found


def _name(value):
    return str(value).removeprefix("torch.")


def _tensors(values):
    flat = (item for value in values for item in (value if isinstance(value, list) else [value]))
    return [each for each in flat if isinstance(each, Typed)]


def _mapped(value, kind, change):
    if isinstance(value, list):
        return [_mapped(item, kind, change) for item in value]
    return change(value) if isinstance(value, kind) else value


@functools.cache
def _overloads(operator):
    """The kernel's schema, and the operator that returns its results."""
    namespace, name, *overload = re.split(r"::|\.", operator)
    packet = getattr(getattr(torch.ops, namespace), name)
    own = getattr(packet, overload[0] if overload else "default")._schema

    def operands(of):
        named = (each for each in of.arguments if not each.is_out and each.name not in _RESULT_OPTIONS)
        return [(each.name, str(each.type)) for each in named]

    candidates = (getattr(packet, each) for each in packet.overloads())
    functional = (each for each in candidates if not any(argument.is_out for argument in each._schema.arguments))
    return own, next(each for each in functional if operands(each._schema) == operands(own))


def _filled(operator, sample):
    values = {}
    for argument in _overloads(operator)[0].arguments:
        if argument.is_out:
            continue
        if argument.name in sample:
            values[argument.name] = sample[argument.name]
        elif argument.has_default_value():
            values[argument.name] = argument.default_value
        else:
            values[argument.name] = DEFAULTS.get(argument.name, DEFAULTS.get(str(argument.type)))
    return values


def _typed(values, dtype):
    return {
        name: _mapped(value, Operand, lambda each: Typed(each.shape, each.dtype or dtype))
        for name, value in values.items()
    }


def _main_dtype(operator, sample):
    values = _filled(operator, sample)
    return next(each for each in (torch.float32, torch.int32) if _trial(operator, _typed(values, each)))


def _trial(operator, values):
    """None if PyTorch refuses the call."""
    own, functional = _overloads(operator)
    # The eager form of these is the kernel under test, which may abort.
    device = "meta" if operator.startswith("llama::") else "cpu"

    def ones(typed):
        return torch.ones(typed.shape, dtype=typed.dtype, device=device)

    try:
        with warnings.catch_warnings(action="ignore"):
            returned = functional(**_keywords(values, ones))
    except (RuntimeError, AssertionError, TypeError, ValueError, IndexError):
        return None
    results = [
        _mapped(each, torch.Tensor, lambda result: Typed(tuple(result.shape), result.dtype))
        for each in (returned if isinstance(returned, tuple) else [returned])
    ]
    if not all(each.dtype in DTYPES for each in _tensors(results)):
        return None
    results = results[: sum(each.is_out for each in own.arguments)]
    return Trial((*(values[each.name] for each in own.arguments if not each.is_out), *results), len(results))


def _keywords(values, make):
    return {name: _mapped(value, Typed, make) for name, value in values.items()}


def _dtype_trials(operator, sample):
    """Each main dtype alone, then with each other dtype in one argument, or in the result if the caller chooses it."""
    filled = _filled(operator, sample)
    names = {each.name for each in _overloads(operator)[1]._schema.arguments} - sample.keys()
    mixes = {}
    for main, other in itertools.product(DTYPES, DTYPES):
        values = _typed(filled, main)
        changes = [{}, *({name: other} for name in names & {"dtype", "out_dtype"})]
        for name, value in values.items():
            if main not in _MIXED or other not in _MIXED:
                break
            if isinstance(value, Typed):
                changes.append({name: value._replace(dtype=other)})
            elif _tensors([value]):
                changes.append({name: [*value[:-1], value[-1]._replace(dtype=other)]})
        mixes.update((repr(values | change), values | change) for change in changes)
    return filter(None, (_trial(operator, values) for values in mixes.values()))


def _dim_order_trials(operator, plain):
    if operator.startswith(STATES_DIM_ORDER):
        return
    for orders in itertools.product(*(_dim_orders(len(each.shape)) for each in _tensors(plain.arguments))):
        chosen = iter(orders)
        arguments = (
            _mapped(each, Typed, lambda typed, chosen=chosen: typed._replace(dim_order=next(chosen)))
            for each in plain.arguments
        )
        yield plain._replace(arguments=tuple(arguments))


def _dim_orders(rank):
    orders = {"contiguous": list(range(rank))}
    if rank in (4, 5):
        orders["channels_last"] = [0, *range(2, rank), 1]
    if rank > 1:
        orders["other"] = list(reversed(range(rank)))
    return orders


def _method(operator, trial, name):
    """Its operands are constants, and its results lie end to end in the arena."""
    values, arena = [], [0]

    def add(value):
        values.append(value)
        return len(values) - 1

    def stored(value, is_result):
        if isinstance(value, Typed):
            tensor = builders.tensor(arena[0], list(value.shape), dtype=scalar_type_enum(value.dtype))
            tensor.dim_order = _dim_orders(len(value.shape))[value.dim_order]
            if is_result:
                arena[0] += _MOST_ELEMENTS * 16
            else:
                tensor.allocation_info, tensor.data_buffer_idx = None, 1 + DTYPES.index(value.dtype)
            return add(tensor)
        if isinstance(value, list):
            items = [stored(item, is_result) for item in value]
            tensors = schema.OptionalTensorList if "index" in operator else schema.TensorList
            return add((tensors if _tensors([value]) else schema.IntList)(items))
        if isinstance(value, torch.dtype):
            return add(schema.Int(int(scalar_type_enum(value))))
        kinds = {bool: schema.Bool, int: schema.Int, float: schema.Double, str: schema.String}
        return add(schema.Null() if value is None else kinds[type(value)](value))

    first_result = len(trial.arguments) - trial.result_count
    indexes = [stored(each, at >= first_result) for at, each in enumerate(trial.arguments)]
    results = indexes[first_result:] or indexes[:1]
    # The last argument is what the kernel returns.
    returned = results[0] if len(results) == 1 else add(schema.TensorList(results))
    plan = builders.plan(values, [], arenas=arena, inputs=[], name=name)
    plan.chains[0].instructions = [schema.Instruction(schema.KernelCall(0, [*indexes, returned]))]
    plan.operators = [schema.Operator(*operator.partition(".")[::2])]
    return plan


def _run(operator, trials):
    plans = [_method(operator, trial, str(number)) for number, trial in enumerate(trials)]
    ones = (torch.ones(_MOST_ELEMENTS, dtype=each).view(torch.uint8).numpy().tobytes() for each in DTYPES)
    constants = [schema.Buffer(each) for each in (b"", *ones)]
    stored = schema.Program(0, plans, constants, [], [], schema.SubsegmentOffsets(0, []))
    data = bytes(_program.serialize_pte_binary(_program.PTEFile(stored)))
    logs = []
    while len(logs) < len(trials):
        logs += _logs_until_a_crash(data, range(len(logs), len(trials)))
    return [None if log.endswith(_ACCEPTED) else first_error(log) for log in logs]


def _logs_until_a_crash(data, numbers):
    def run_all():
        program = Runtime.get().load_program(data)
        for number in numbers:
            os.write(2, b"\0")
            with contextlib.suppress(RuntimeError):
                program.load_method(str(number)).execute([])
                os.write(2, _ACCEPTED.encode())

    _, *logs = in_a_child(run_all)[1].split("\0")
    assert logs, "the runtime could not load the trials"
    return logs


def in_a_child(function):
    """Calls it where an abort does no harm. Tells whether it returned, and what the runtime logged."""
    with tempfile.TemporaryFile() as log:
        if child := os.fork():
            _, status = os.waitpid(child, 0)
            log.seek(0)
            return status == 0, log.read().decode(errors="replace")
        try:
            os.dup2(log.fileno(), 2)
            # The bindings send the log to Python's stream, which pytest has replaced.
            sys.stderr = os.fdopen(2, "w", buffering=1)
            faulthandler.disable()
            function()
            os._exit(0)
        finally:
            os._exit(1)


def first_error(log):
    """The first line of the runtime's log, without its place in the source."""
    found = re.search(r"\.(?:cpp|h):\d+\] (?:In function [^,]*, )?(.*)", log)
    return found[1].strip(" :") if found else "a crash"
