"""The calls with which a runner would have a language model read a prompt and then write, token by token.

As in ExecuTorch's runner, a method takes the tokens, and then the position of the first or of each.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..analysis.ram import context
from ..errors import InputError
from ..model.arrays import Integers
from ..model.dump import TokenStep
from ..model.method_call import MethodCall, Value
from ..model.program import Program, StoredMethod, TensorValue
from ..units import align, count_of
from . import arrays, generated_inputs

# By default the prompt has this many chunks, so that some are left beside the cold first one.
_CHUNKS = 4
_SHORTEST_PROMPT, _LONGEST_PROMPT = 16, 512
_DECODES = 32


class Lengths(NamedTuple):
    """In tokens. None stands for the default."""

    prompt: int | None = None
    decode: int | None = None


class Generation(NamedTuple):
    """The calls in order, with what each takes in."""

    calls: list[MethodCall]
    steps: list[TokenStep]

    @property
    def description(self) -> str:
        """Like `a prompt of 256 tokens in 3 runs, then 32 tokens one at a time`."""
        prefills = [step.tokens for step in self.steps if step.is_prefill]
        prompt = f"a prompt of {count_of(sum(prefills), 'token')} in {count_of(len(prefills), 'run')}"
        decodes = len(self.steps) - len(prefills)
        return prompt + (f", then {count_of(decodes, 'token')} one at a time" if decodes else "")


class _TokenMethod(NamedTuple):
    method: StoredMethod
    tokens: TensorValue
    positions: TensorValue

    @property
    def most_tokens(self) -> int:
        return math.prod(self.tokens.shape)

    @property
    def takes_one(self) -> bool:
        return self.tokens.dynamic or self.most_tokens == 1


def is_default_for(program: Program, methods: Sequence[StoredMethod]) -> bool:
    """Whether the program states a context, and one of these methods can decode."""
    return bool(_context_length(program)) and any(each.takes_one for each in _token_methods(methods))


def plan(program: Program, methods: Sequence[StoredMethod], lengths: Lengths, name: str) -> Generation:
    """The method that takes most tokens reads the prompt, and the one that takes fewest writes."""
    candidates = _token_methods(methods)
    if not candidates:
        raise InputError(
            f"{name}: no method takes just tokens and their position, so it cannot generate. "
            "Leave out --prompt and --decode, and give any inputs with --input."
        )
    reader = max(candidates, key=lambda each: each.most_tokens)
    writer = min(candidates, key=lambda each: (not each.takes_one, each.most_tokens))
    prompt, decode = _fitted(lengths, reader, _context_length(program), name)
    if decode and not writer.takes_one:
        raise InputError(f"{name}: no method takes a single token, so it cannot decode. Give --decode 0.")
    chunk = reader.most_tokens
    steps = [TokenStep(min(chunk, prompt - start), start, True) for start in range(0, prompt, chunk)]
    steps += (TokenStep(1, position, False) for position in range(prompt, prompt + decode))
    vocabulary = generated_inputs.index_bounds(reader.method).get(reader.method.inputs[0], 1)
    text = np.random.default_rng(0).integers(vocabulary, size=prompt + decode)
    calls = []
    for step in steps:
        called = reader if step.is_prefill else writer
        places = np.arange(step.position, step.position + step.tokens)
        positions = places if math.prod(called.positions.shape) > 1 else places[:1]
        inputs = [_shaped(text[places], called.tokens), _shaped(positions, called.positions)]
        calls.append(MethodCall(called.method.name, inputs))
    return Generation(calls, steps)


def _fitted(lengths: Lengths, reader: _TokenMethod, room: int | None, name: str) -> tuple[int, int]:
    """The defaults shrink to fit the context. A method of a fixed length reads whole chunks."""
    prompt, decode = lengths
    if prompt is None:
        prompt = min(max(_SHORTEST_PROMPT, _CHUNKS * reader.most_tokens), _LONGEST_PROMPT)
        if room:
            prompt = max(1, min(prompt, room // 2 if decode is None else room - decode))
    if not reader.tokens.dynamic:
        prompt = align(prompt, reader.most_tokens)
    if decode is None:
        decode = max(0, min(_DECODES, room - prompt)) if room else _DECODES
    if room and prompt + decode > room:
        raise InputError(
            f"{name}: a prompt of {count_of(prompt, 'token')} and {decode:,} more do not fit its context of {room:,}. "
            "Lower --prompt or --decode."
        )
    return prompt, decode


def _context_length(program: Program) -> int | None:
    stated = dict(context.constant_methods(program.methods))
    length = next((stated[name] for name in context.LENGTH_METHODS if name in stated), None)
    return length if isinstance(length, int) and length > 1 and stated.get("use_kv_cache", True) else None


def _token_methods(methods: Sequence[StoredMethod]) -> list[_TokenMethod]:
    found = []
    for method in methods:
        if len(method.inputs) != 2 or generated_inputs.integer_inputs(method) != list(method.inputs):
            continue
        tokens, positions = (method.tensors[index] for index in method.inputs)
        count = math.prod(tokens.shape)
        # Beside its tokens, an encoder takes a mask of their very shape.
        is_mask = len(tokens.shape) > 1 and count > 1 and positions.shape == tokens.shape
        is_one_row = 0 < count == max(tokens.shape, default=1)
        if is_one_row and math.prod(positions.shape) in (1, count) and not is_mask:
            found.append(_TokenMethod(method, tokens, positions))
    return found


def _shaped(numbers: Integers, tensor: TensorValue) -> Value:
    return arrays.laid_out(numbers.reshape([1 if size == 1 else -1 for size in tensor.shape]), tensor)
