"""Paths as a page shows them."""

import os
from pathlib import Path

from .. import paths

# Names that exporting scripts give to every model.
_GENERIC_STEMS = ("model", "program", "trace", "output", "out")


def short_location(source: str) -> str:
    """`file:line` as a trace stores it. One from an earlier release may have the full path."""
    file, colon, line = source.rpartition(":")
    return paths.short_names([file])[file] + colon + line


def title_for(path: Path) -> str:
    """The file's name without its suffix. Where that says nothing, as with `model.pte`, its folder comes first."""
    folder = path.absolute().parent
    is_personal = paths.is_home(str(folder)) or folder.name == Path(os.path.expanduser("~")).name
    is_needed = path.stem.lower() in _GENERIC_STEMS and folder.name and not is_personal
    return f"{folder.name}/{path.stem}" if is_needed else path.stem
