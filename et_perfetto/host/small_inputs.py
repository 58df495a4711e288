"""Finds the smallest inputs that a method takes, by trying them.

The file says that an input is dynamic, but not in which dimensions, nor which of them must be equal.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, zip_longest
from typing import NamedTuple

import numpy as np

from ..model.method_call import Array, MethodCall, Value
from ..model.program import StoredMethod
from . import runtime
from .runtime import HostProgram

_MOST_GROUPS = 16
_MOST_SPARSE_INPUTS = 8


class _Dimension(NamedTuple):
    """Of the input at `position`."""

    position: int
    axis: int


_Group = tuple[_Dimension, ...]
Sizes = Mapping[_Dimension, int]


class _Trial(NamedTuple):
    call: MethodCall
    group: _Group
    size: int


def find(program: HostProgram, full: Sequence[MethodCall]) -> list[MethodCall]:
    """Variants of calls at the bounds, with the methods in turns.

    Each group of dimensions is made small alone, and then all together. Each input is also made to select one element.
    """
    methods = {each.name: each for each in program.stored.methods}
    dynamic = [call for call in full if any(each.dynamic for each in methods[call.method].tensors.values())]
    trials = [
        _Trial(call, group, size)
        for call in dynamic
        for group in _groups(methods[call.method])
        for size in _small_sizes(_bound(call, group[0]))
    ]
    accepted = runtime.accepts(program, [_cut(each.call, dict.fromkeys(each.group, each.size)) for each in trials])
    smallest: dict[str, dict[_Group, Sizes]] = defaultdict(dict)
    for trial in compress(trials, accepted):
        smallest[trial.call.method].setdefault(trial.group, dict.fromkeys(trial.group, trial.size))

    by_method = [list(_variants(call, list(smallest[call.method].values()))) for call in dynamic]
    calls = [call for turn in zip_longest(*by_method) for call in turn if call]
    return list(compress(calls, runtime.accepts(program, calls)))


def _small_sizes(bound: int) -> list[int]:
    """A model that pools or strides may take neither 1 nor 2."""
    return sorted({1, 2, bound // 2} - {0, bound})


def _groups(method: StoredMethod) -> list[_Group]:
    """Dimensions that may have to change together: all with one bound, those on one axis too, and each alone."""
    groups: dict[tuple[int, ...], list[_Dimension]] = defaultdict(list)
    for position, value in enumerate(method.inputs):
        if (tensor := method.tensors.get(value)) and tensor.dynamic:
            for axis, bound in enumerate(tensor.shape):
                for key in ((bound,), (bound, axis), (bound, axis, position)) if bound > 1 else ():
                    groups[key].append(_Dimension(position, axis))
    return list(dict.fromkeys(tuple(groups[key]) for key in sorted(groups, key=len)))[:_MOST_GROUPS]


def _variants(call: MethodCall, smallest: list[Sizes]) -> Iterator[MethodCall]:
    yield from (_cut(call, sizes) for sizes in smallest)
    together = {dimension: size for sizes in reversed(smallest) for dimension, size in sizes.items()}
    if together and together not in smallest:
        yield _cut(call, together)
    sparse = ((position, _sparse(value)) for position, value in enumerate(call.inputs))
    for position, value in [each for each in sparse if each[1] is not None][:_MOST_SPARSE_INPUTS]:
        yield call._replace(inputs=[*call.inputs[:position], value, *call.inputs[position + 1 :]])


def _bound(call: MethodCall, dimension: _Dimension) -> int:
    array = call.inputs[dimension.position]
    assert isinstance(array, Array)
    return array.shape[dimension.axis]


def _cut(call: MethodCall, sizes: Sizes) -> MethodCall:
    """Keeps the first elements along those dimensions."""
    inputs: list[Value] = []
    for position, value in enumerate(call.inputs):
        if isinstance(value, Array) and value.data:
            shape = tuple(sizes.get(_Dimension(position, axis), size) for axis, size in enumerate(value.shape))
            stored = np.frombuffer(value.data, np.uint8).reshape(*(value.shape[axis] for axis in value.dim_order), -1)
            kept = stored[tuple(slice(shape[axis]) for axis in value.dim_order)]
            value = value._replace(shape=shape, data=kept.tobytes())
        inputs.append(value)
    return call._replace(inputs=inputs)


def _sparse(value: Value) -> Array | None:
    """Only its first element is true, or positive, so that a mask or a threshold selects one."""
    if not isinstance(value, Array) or value.dtype not in ("bool", "float16", "float32", "float64") or not value.data:
        return None
    elements = np.frombuffer(value.data, value.dtype)
    others = np.zeros_like(elements) if value.dtype == "bool" else -elements
    others[0] = 1
    return value._replace(data=others.tobytes())
