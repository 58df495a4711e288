"""Paths, made short enough to read on a page."""

import re
from pathlib import Path

_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|lib/python\d[\d.]*t?)/")
_KEPT_PARTS = 3
# Names that exporting scripts give to every model.
_GENERIC_STEMS = ("model", "program", "trace", "output", "out")


def short_location(source: str) -> str:
    """A library's `file:line` from its package down, and any other with its last two folders."""
    path = source.replace("\\", "/")
    if installed := _INSTALLED.match(path):
        return path[installed.end() :]
    parts = path.split("/")
    return "/".join(["…", *parts[-_KEPT_PARTS:]]) if len(parts) > _KEPT_PARTS + 1 else source


def title_for(path: Path) -> str:
    """The file's name without its suffix. Where that says nothing, as with `model.pte`, its folder comes first."""
    folder = path.absolute().parent.name
    return f"{folder}/{path.stem}" if path.stem.lower() in _GENERIC_STEMS and folder else path.stem
