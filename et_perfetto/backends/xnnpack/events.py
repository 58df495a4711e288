"""Matches the events of one XNNPACK call to its layers.

XNNPACK times each operator that it runs, under a name like `Convolution (NHWC, F32) IGEMM #2`. On the release and
the kind of CPU that the layers were worked out for, events and layers pair up in order. Elsewhere a few small
operators come or go, so the large ones, which every release keeps, serve as landmarks.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ...errors import FormatError
from ...model.layers import Layer
from ...units import count_of
from .graph import Operator

_NAME = re.compile(r"(?P<family>[A-Za-z ]+?)(?: \((?P<types>[^)]*)\).*)? #\d+")
# What events and layers are compared by is a layer's operator, except for these, which releases turn into each other.
_MATRIX_PRODUCT = "convolution or matrix product"
_FAMILIES = {
    "convolution": _MATRIX_PRODUCT,
    "depthwise_convolution": _MATRIX_PRODUCT,
    "fully_connected": _MATRIX_PRODUCT,
    "dynamic_fully_connected": _MATRIX_PRODUCT,
    "batch_matrix_multiply": _MATRIX_PRODUCT,
    # A concatenation runs as copies, and so did a reshape.
    "concatenate": "copy",
    "reshape": "copy",
    "static_reshape": "copy",
    "constant_pad": "pad",
    "leakyrelu": "leaky_relu",
    "approxgelu": "gelu",
    "invalid_unary_op": "lookup_table",
}
_WEIGHTED = (_MATRIX_PRODUCT, Operator.DECONVOLUTION.value)
_LANDMARKS = {
    *_WEIGHTED,
    *(
        each.value
        for each in (Operator.MAX_POOLING, Operator.ARGMAX_POOLING, Operator.RESIZE_BILINEAR, Operator.SOFTMAX)
    ),
}
# No rewrite makes these out of other operators.
_ACTIVATIONS = {"cosine", "elu", "exp", "gelu", "hardswish", "leaky_relu", "log", "prelu", "sigmoid", "sine", "tanh"}


class _Signature(NamedTuple):
    """What both an event and a layer tell of an operator."""

    family: str
    # Like `float` or `static int8`, for those with a filter. Precisions of floats are one, since CPUs convert them.
    arithmetic: str = ""

    def __str__(self) -> str:
        return f"{self.arithmetic} {self.family.replace('_', ' ')}".strip()


# It may have run as anything, so no events contradict it.
_UNKNOWN = _Signature(Operator.UNKNOWN.value)


def match(names: Sequence[str], layers: Sequence[Layer]) -> list[int | None]:
    """For each event of one call, its layer if that can be told. Raises FormatError if they contradict the layers."""
    parsed = [_NAME.fullmatch(name) for name in names]
    if not all(parsed):
        return [None] * len(names)
    timed, stored = [_kind_of_event(each) for each in parsed if each], [_kind_of_layer(layer) for layer in layers]
    if len(timed) == len(stored) and all(own in (ran, _UNKNOWN) for ran, own in zip(timed, stored, strict=True)):
        return list(range(len(layers)))
    if _UNKNOWN in stored:
        return _between_landmarks(timed, stored)
    _require_agreement(timed, stored)
    return _between_landmarks(timed, stored)


def _kind_of_event(name: re.Match[str]) -> _Signature:
    spelled = name["family"].lower().replace(" ", "_")
    family = _FAMILIES.get(spelled, spelled)
    if family not in _WEIGHTED:
        return _Signature(family)
    types = set((name["types"] or "").split(", "))
    if not types.isdisjoint(("QD8", "QDU8", "QP8")):
        return _Signature(family, "dynamic int4" if types & {"QB4W", "QC4W"} else "dynamic int8")
    return _Signature(family, "static int8" if types & {"QS8", "PQS8", "QC8", "QU8"} else "float")


def _kind_of_layer(layer: Layer) -> _Signature:
    family = _FAMILIES.get(layer.operator, layer.operator)
    if family not in _WEIGHTED:
        return _Signature(family)
    if layer.input_dtype in ("qdint8", "qduint8", "qpint8"):
        is_4_bit = any(weight.dtype.endswith("int4") for weight in layer.weights)
        return _Signature(family, "dynamic int4" if is_4_bit else "dynamic int8")
    return _Signature(family, "static int8" if layer.input_dtype in ("qint8", "quint8") else "float")


def _require_agreement(timed: list[_Signature], stored: list[_Signature]) -> None:
    ran, held = Counter(timed), Counter(stored)
    # A lookup table stands for any activation, and older releases made none.
    has_tables = _Signature(Operator.LOOKUP_TABLE.value) in held
    for kind in [*ran, *held]:
        is_miscounted = kind.family in _LANDMARKS and ran[kind] != held[kind]
        is_foreign = kind.family in _ACTIVATIONS and not held[kind] and not has_tables
        if is_miscounted or is_foreign:
            cause = f"it ran {count_of(ran[kind], f'{kind} layer')} where the program has {held[kind] or 'none'}"
            raise FormatError(cause, "Pass files from the same export")


def _between_landmarks(timed: list[_Signature], stored: list[_Signature]) -> list[int | None]:
    """From one landmark to the next, the operators of a kind pair up in order if both sides have as many."""
    matched: list[int | None] = [None] * len(timed)
    timed_marks, stored_marks = _landmarks(timed), _landmarks(stored)
    if [timed[position] for position in timed_marks] != [stored[position] for position in stored_marks]:
        return matched
    timed_spans, stored_spans = pairwise([0, *timed_marks, len(timed)]), pairwise([0, *stored_marks, len(stored)])
    for timed_span, stored_span in zip(timed_spans, stored_spans, strict=True):
        layers = _by_kind(stored, range(*stored_span))
        for kind, events in _by_kind(timed, range(*timed_span)).items():
            if len(events) == len(layers[kind]):
                for event, layer in zip(events, layers[kind], strict=True):
                    matched[event] = layer
    return matched


def _landmarks(kinds: list[_Signature]) -> list[int]:
    return [position for position, kind in enumerate(kinds) if kind.family in _LANDMARKS]


def _by_kind(kinds: list[_Signature], positions: range) -> defaultdict[_Signature, list[int]]:
    grouped = defaultdict(list)
    for position in positions:
        grouped[kinds[position]].append(position)
    return grouped
