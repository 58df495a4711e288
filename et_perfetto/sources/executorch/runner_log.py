"""Reads the memory figures and the clock's unit that Arm's bare-metal runner prints on its serial line."""

import re

from ...decoding.flatbuffer import Bytes
from .. import console

# Bytes that were used, as measured.
MEASURED = (
    "method_allocator_used",
    "method_allocator_planned",
    "method_allocator_loaded",
    "method_allocator_input",
    "method_allocator_executor",
    "planned_fast_used",
    # Up to ExecuTorch 0.7.
    "peak_temp_allocator",
)
# The size of the program that ran, which tells whether the log is about a given file.
PROGRAM_SIZE = "model_pte_program_size"

# Every such log has this in it.
MARK = b"method_allocator_"

_BOOT = b"PTE Model data loaded"
_NAMES = "|".join((*MEASURED, PROGRAM_SIZE)).encode()
# Something must follow the number, or the log may have been cut off in the middle of it.
# Nor may the rest of it start the next line, where a terminal has wrapped it.
_WHOLE = rb"(?=\D)(?!\n(?:[^\n_]{0,60}[ \]>])?\d{1,15} (?:bytes|/))"
_LINE = re.compile(rb"%s|(%s):[ \t]{0,40}(\d{1,15})%s" % (_BOOT, _NAMES, _WHOLE))
# After its dump, the runner prints the Inspector command that reads it.
_TIME_SCALE = re.compile(rb"--source_time_scale[ =]{1,40}(cycles|ns|us|ms|s)\b")


def read(text: Bytes | str) -> dict[str, int]:
    """The `MEASURED` lines and `PROGRAM_SIZE`, from the last boot that printed any. Boots are never mixed.

    The line `temp_allocator` is left out, because it gives that pool's capacity and not its use.
    """
    data = text.encode("utf-8", "replace") if isinstance(text, str) else text
    figures: dict[str, int] = {}
    rebooted = False
    for line in _LINE.finditer(console.shown(data)):
        if line[0] == _BOOT:
            rebooted = True
            continue
        name = line[1].decode()
        if rebooted or name in figures:
            figures, rebooted = {}, False
        figures[name] = int(line[2])
    return figures


def time_unit(text: Bytes) -> str | None:
    """The unit of its dump's ticks, if the log names just one."""
    units = set(_TIME_SCALE.findall(text))
    return bytes(units.pop()).decode() if len(units) == 1 else None


def is_one(text: Bytes) -> bool:
    """Whether the text is such a log. Other text is turned down without being copied."""
    return bool(re.search(MARK, text) and read(text))
