"""The summary's lines on what each method takes and returns."""

import json
from collections.abc import Iterator, Sequence

from ..model.program import dim_order_name
from ..query.summary import MethodSignature, SignatureEntry
from ..units import count_of
from .canvas import shortened

_SHOWN_METHODS = 3
_SHOWN_ENTRIES = 4


def sentences(signatures: Sequence[MethodSignature]) -> Iterator[str]:
    """Like `forward takes int64[1, 127] at most, mask bool[8]; returns float32[1, 512]`."""
    for each in signatures[:_SHOWN_METHODS]:
        yield f"{each.method} takes {_listed(each.inputs, 'input')}; returns {_listed(each.outputs, 'output')}"
    if unlisted := len(signatures[_SHOWN_METHODS:]):
        yield f"({count_of(unlisted, 'more method')} in the signature report)"


def _listed(entries: Sequence[SignatureEntry], direction: str) -> str:
    shown = [_described(each, f"{direction}_{position}") for position, each in enumerate(entries[:_SHOWN_ENTRIES])]
    more = len(entries) - len(shown)
    return (", ".join(shown) or "nothing") + (f" and {more:,} more" if more else "")


def _described(entry: SignatureEntry, unnamed: str) -> str:
    """What is usual goes without saying: a name that is only a position, a static shape and the plain order."""
    name = "" if entry.name == unnamed else f"{shortened(entry.name)}: "
    order = dim_order_name(tuple(json.loads(entry.dim_order or "[]")))
    layout = {"contiguous": "", "channels_last": " channels last"}.get(order, f" in dim order {entry.dim_order}")
    return f"{name}{'up to ' if entry.dynamic else ''}{entry.dtype}{entry.shape or ''}{layout}"
