"""Reads and writes stacks, and picks the user's own line out of one."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..model.origin import Origin

# A user's own folder may be called torch, so outside site-packages only torch's subfolders count.
_FRAMEWORK = re.compile(
    r"^<(?!stdin>|string>|ipython-input|python-input)|^\?\?$|\.(c|cc|cpp|cu|h|so)$|^torch/"
    r"|-packages/(torch|torchao)/|(^|/)executorch/(exir|backends)/"
    r"|/torch/(_\w+|nn|fx|export|autograd|optim|profiler|ao|amp|cuda|distributed|functional\.py)(/|\.py$|$)"
)
_LIBRARY = re.compile(
    r"/(site|dist)-packages/|/lib/python\d[^/]*/|/Python\d+/Lib/|/torch/utils/|/torchinductor_[^/]*/"
    # The profiler cuts the folders of `sys.path` off, which leaves only the name to go by.
    r"|^(contextlib|copy|functools|runpy|threading|typing)\.py$"
    r"|^(asyncio|collections|concurrent|importlib|multiprocessing|einops|numpy|opt_einsum|tqdm|triton)/"
)
_NATIVE_FILE = re.compile(
    r"\.(a|asm|c|cc|cpp|cu|cuh|cxx|dll|dylib|exe|h|hip|hpp|inc|inl|o|obj|pyd|rs|S|s|so[.\d]*|tcc)$"
)
_BACKWARD_FUNCTION = re.compile(
    r"torch::autograd::(?:generated::)?((?=\w*Backward)\w+|AccumulateGrad|CopySlices)::apply"
)
_FRAME = re.compile(r'^[ \t]*File "(.*)", line (-?\d+)', re.MULTILINE)
# Stacks share most of their lines.
_frame_in = lru_cache(maxsize=16_384)(_FRAME.match)
# How PyTorch's profiler names a call: `net.py(12): forward`.
PYTHON_CALL = re.compile(r"(?P<file>.*)\((?P<line>-?\d+)\): (?P<function>.*)")


class Frame(NamedTuple):
    """One call in a stack. `code` is the text of its line, where that is known."""

    file: str
    line: int
    function: str
    code: str = ""


@lru_cache(maxsize=4096)
def is_user_file(file: str) -> bool:
    """False for the files of torch and ExecuTorch, for native code and for generated code."""
    return bool(file) and not _FRAMEWORK.search(file.replace("\\", "/"))


def is_model_code(file: str, function: str) -> bool:
    """Whether a Python frame of a running program is the user's own, or the `forward` of a model from a package."""
    return is_user_file(file) and (function == "forward" or not _LIBRARY.search(file.replace("\\", "/")))


def _is_native(frame: Frame) -> bool:
    """A symbolizer without debug information gives line 0, and any object or program for a file."""
    return frame.line <= 0 or "::" in frame.function or bool(_NATIVE_FILE.search(frame.file))


def running_source(innermost_first: Sequence[Frame]) -> str | None:
    """The source of a stack that was taken while a program ran, and may mix native frames with Python's.

    That is the innermost line of model code. Autograd's own threads have none, and give the backward function.
    The last resort is a line of an installed package.
    """
    python = [frame for frame in innermost_first if not _is_native(frame)]
    for frame in python:
        if is_model_code(frame.file, frame.function):
            return f"{frame.file}:{frame.line}"
    for frame in innermost_first:
        if backward := _BACKWARD_FUNCTION.match(frame.function):
            return backward[1]
    installed = (frame for frame in python if "-packages" in frame.file and is_user_file(frame.file))
    return next((f"{frame.file}:{frame.line}" for frame in installed), None)


def user_source(stack: str) -> str | None:
    """`file:line` of the innermost frame outside torch in an export's traceback, where all else is the model."""
    frames = reversed(_FRAME.findall(stack))
    return next((f"{file}:{line}" for file, line in frames if is_user_file(file)), None)


def files_in(stack: str) -> list[str]:
    """The file of each frame in traceback text."""
    return [frame[1] for frame in map(_frame_in, stack.split("\n")) if frame]


def frames_in(stack: str) -> list[Frame]:
    """The frames of traceback text, outermost first, without their code."""
    matches = filter(None, map(_frame_in, stack.split("\n")))
    return [Frame(each[1], int(each[2]), each.string[each.end() :].removeprefix(", in ")) for each in matches]


def renamed(stack: str, names: Mapping[str, str], source_text: bool) -> str:
    """Traceback text with other names for its files. Without `source_text`, only the lines that name a frame stay."""
    lines = []
    for line in stack.split("\n"):
        if frame := _frame_in(line):
            lines.append(line[: frame.start(1)] + names[frame[1]] + line[frame.end(1) :])
        elif source_text:
            lines.append(line)
    return "\n".join(lines)


def format_stack(frames: Iterable[Frame]) -> str:
    """Traceback text, from frames given outermost first."""
    return "\n".join(
        f'File "{frame.file}", line {frame.line}, in {frame.function}' + (frame.code and f"\n    {frame.code}")
        for frame in frames
    )


def origin_of(stack: str | None, node: str | None = None, module: str | None = None) -> Origin:
    """An origin whose source is the user's own line in this traceback text."""
    return Origin(node, module, user_source(stack) if stack else None, stack or None)
