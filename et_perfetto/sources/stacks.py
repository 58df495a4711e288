"""Picks the user's own line out of a stack."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from ..model.origin import Origin

# A user's own folder may be called torch, so outside site-packages only torch's subfolders count.
_FRAMEWORK = re.compile(
    r"^<(?!stdin>|string>|ipython-input|python-input)|^\?\?$|\.(c|cc|cpp|cu|h|so)$|^torch/"
    r"|-packages/(torch|torchao)/|(^|/)executorch/(exir|backends)/"
    r"|/torch/(_\w+|nn|fx|export|autograd|optim|profiler|ao|amp|cuda|distributed|functional\.py)(/|\.py$|$)"
)
_FRAME = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)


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


def user_source(stack: str) -> str | None:
    """`file:line` of the innermost frame outside torch in traceback text."""
    frames = reversed(_FRAME.findall(stack))
    return next((f"{file}:{line}" for file, line in frames if is_user_file(file)), None)


def format_stack(frames: Iterable[Frame]) -> str:
    """Traceback text, from frames given outermost first."""
    return "\n".join(
        f'File "{frame.file}", line {frame.line}, in {frame.function}' + (frame.code and f"\n    {frame.code}")
        for frame in frames
    )


def origin_of(stack: str | None, node: str | None = None, module: str | None = None) -> Origin:
    """An origin whose source is the user's own line in this traceback text."""
    return Origin(node, module, user_source(stack) if stack else None, stack or None)
