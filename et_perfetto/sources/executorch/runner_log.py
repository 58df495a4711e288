"""Reads the memory figures and the clock's unit that Arm's bare-metal runner or a Zephyr sample prints."""

import re

from ...decoding.flatbuffer import Bytes
from ...model.firmware import RunnerLog
from .. import console
from . import failed_run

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

# Every such log has one of these in it.
MARKS = (b"method_allocator_", *failed_run.MARKS)

_BOOT = b"PTE Model data loaded"
_START = re.compile(rb"Booting Zephyr|Model (?:PTE file|data) loaded(?:\. Size: (\d{1,15}) bytes)?")
_ZEPHYR = re.compile(rb"Booting Zephyr|Method allocator pool size:|Preparing inputs tensors for")
_NAMES = "|".join((*MEASURED, PROGRAM_SIZE)).encode()
# Something must follow the number, or the log may have been cut off in the middle of it.
# Nor may the rest of it start the next line, where a terminal has wrapped it.
_WHOLE = rb"(?=\D)(?!\n(?:[^\n_]{0,60}[ \]>])?\d{1,15} (?:bytes|/))"
_LINE = re.compile(rb"%s|(%s):[ \t]{0,40}(\d{1,15})%s" % (_BOOT, _NAMES, _WHOLE))
# After its dump, the runner prints the Inspector command that reads it.
_TIME_SCALE = re.compile(rb"--source_time_scale[ =]{1,40}(cycles|ns|us|ms|s)\b")


def parse(text: Bytes) -> RunnerLog:
    """A failure counts only in the last boot, and then the figures of earlier boots do not."""
    shown = console.shown(text)
    start = next(reversed(list(_START.finditer(shown))), None)
    last = shown[start.start() if start else 0 :]
    failure = failed_run.read(last)
    figures = read(last if failure else shown)
    stated_size = int(start[1]) if failure and start and start[1] else None
    return RunnerLog(bool(_ZEPHYR.search(shown)), figures.pop(PROGRAM_SIZE, stated_size), figures, failure)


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
    if not any(re.search(mark, text) for mark in MARKS):
        return False
    log = parse(text)
    return bool(log.figures or log.program_bytes or log.failure)
