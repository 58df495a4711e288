"""A language model that states a longer prompt than its input takes.

The stock text runner passes `forward` up to get_max_seq_len tokens at once, unless it has a cache and the model does
not state enable_dynamic_shape. It refuses a prompt that fills the whole context.
"""

from collections.abc import Sequence

from ...model.obstacles import Obstacle, ObstacleKind
from ...model.program import StoredMethod
from ..ram.context import constant_methods

_METHOD, _PROMPT, _CONTEXT = "forward", "get_max_seq_len", "get_max_context_len"


def by_method(methods: Sequence[StoredMethod]) -> dict[str, list[Obstacle]]:
    """Empty for any other kind of program."""
    stated = dict(constant_methods(methods))
    method = next((each for each in methods if each.name == _METHOD and each.inputs), None)
    tokens = method.tensors.get(method.inputs[0]) if method else None
    prompt = stated.get(_PROMPT)
    context = stated.get(_CONTEXT, prompt)
    if not (tokens and tokens.dtype == "int64" and len(tokens.shape) == 2):
        return {}
    if not (isinstance(prompt, int) and isinstance(context, int)):
        return {}
    is_whole = stated.get("enable_dynamic_shape", False) or not stated.get("use_kv_cache", True)
    bound, longest = tokens.shape[1], min(prompt, context - 1)
    # A static input beside a cache is meant to take the prompt in pieces.
    if bound >= longest or not (tokens.dynamic or is_whole):
        return {}
    if tokens.dynamic:
        error = f"Attempted to resize a bounded tensor with a maximum capacity of {bound * tokens.shape[0]} elements"
    else:
        error = "Attempted to resize a static tensor"
    obstacle = Obstacle(
        ObstacleKind.STATED_LENGTH,
        f"the model states {prompt:,} tokens in {_PROMPT}, but its input takes at most {bound:,}",
        f"{'The text runner' if is_whole else 'A call'} fails on a prompt of {bound + 1:,} tokens or more",
        error,
        f"Export with {_PROMPT} set to {bound:,}, or with a dynamic bound of {prompt:,}",
    )
    return {_METHOD: [obstacle]}
