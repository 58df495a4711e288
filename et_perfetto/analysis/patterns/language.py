"""Recognises a language model's tables, caches and logits."""

from collections.abc import Collection, Iterator

from ...model.capture import Instruction, Pattern
from .chains import CallChains

_FLOATS = ("float32", "float16", "bfloat16")


def lookups(flow: CallChains) -> Iterator[Pattern]:
    """Those in float tables, and those in int8 ones."""
    yield Pattern("embedding_lookup", of_computed_rows(flow, "aten::embedding.out"))
    yield Pattern("int8_lookup", of_computed_rows(flow, "::embedding_byte"))


def of_computed_rows(flow: CallChains, name: str) -> list[Instruction]:
    """Lookups of fixed rows are left out, since quantizing would fold them into a float constant again."""
    return [call for call in flow.calls(name) if call.reads and not flow.previous(call, "aten::arange.start_out")]


def full_logits(flow: CallChains, vocabularies: Collection[int]) -> Pattern:
    """Outputs with a score for each word at each of several positions."""
    outputs = [each for each in flow.method.tensors if each.kind == "output" and each.dtype in _FLOATS]
    shapes = {each: each.shape for each in outputs if each.shape and len(each.shape) == 3}
    logits = [each for each, (_, positions, words) in shapes.items() if positions > 1 and words in vocabularies]
    return Pattern("full_logits", tensors=logits)


def float_cache(flow: CallChains, context: object) -> Pattern:
    """State of `[batch, heads, context, width]` in some order, known by the stated context or by its kernels."""
    attended = {each for call in flow.calls("llama::") for each in (*call.reads, *call.writes)}
    state = [each for each in flow.method.tensors if each.kind == "state" and each.dtype in _FLOATS]
    # The scales of an int8 cache have a width of 1.
    shapes = {each: each.shape for each in state if each.shape and len(each.shape) == 4 and each.shape[-1] > 1}
    caches = [each for each, shape in shapes.items() if each in attended or context in shape[1:3]]
    return Pattern("float_cache", tensors=caches)
