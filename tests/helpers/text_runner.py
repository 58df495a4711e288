"""Measures a language model under ExecuTorch's own text runner. It must start with the RAM probe preloaded.

    text_runner.py PROBE MODEL TOKENIZER PROMPT NEW_TOKENS

It prints, as JSON, what is held after the prompt, and the peak once it has generated. The tokenizer is left out.
"""

import ctypes
import json
import sys

import torch  # noqa: F401  The runner links against its libraries.
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
from executorch.extension.pybindings import portable_lib


def main(library, model, tokenizer, prompt, new_tokens):
    probe = ctypes.CDLL(library)
    probe.probe_held_bytes.restype = probe.probe_peak_bytes.restype = ctypes.c_size_t
    portable_lib._unsafe_reset_threadpool(1)
    runner = TextLLMRunner(model, tokenizer)

    def generate(text, count):
        runner.generate(text, GenerationConfig(echo=False, max_new_tokens=count, temperature=0.0))

    probe.probe_start_counting()
    generate(prompt, 1)
    figures = {"held_bytes": probe.probe_held_bytes(False), "locked_bytes": probe.probe_held_bytes(True)}
    generate("a", int(new_tokens))
    print("\n" + json.dumps({**figures, "peak_bytes": probe.probe_peak_bytes()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
