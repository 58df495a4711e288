"""Reads, from the serial log of Arm's runner or of a Zephyr sample, why its last run failed."""

import re

from ...model.firmware import FailedRun, Purpose

# Every such log has one of these in it.
MARKS = (b"Memory allocation failed", b"failed with status 0x", b"Execution failed: 0x", b"from temp_allocator")

_POOL = re.compile(rb"Method allocator pool(?:\. Size| size): (\d{1,15}) bytes")
# newlib-nano prints `zu` in place of each number.
_REFUSAL = re.compile(rb"Memory allocation failed: (?:(\d{1,15})B requested[^\n]{0,40}?(\d{1,15})B available)?")
_STATUS = re.compile(rb"(?:failed with status|Execution failed:) (0x[0-9a-fA-F]{1,8})\b")
_OUT_OF_MEMORY = b"0x21"
# What each runner prints when it gives up. A refusal alone is no failure: a kernel's lookup then uses the other pool.
_GIVING_UP = {
    Purpose.SCRATCH: rb"from temp_allocator",
    Purpose.FAST_ARENA: rb"allocate memory for planned buffer with mem_id=3\b|PLANNED_FAST_MEMORY_SIZE is not set",
    Purpose.ARENA: rb"Could not allocate [a-z ]{0,30}planned buffer",
    Purpose.INPUT_COPY: rb"Could not allocate memory for input buffer",
    Purpose.INPUT_LIST: rb"Could not allocate memory for (?:input evalues|pointers to input)",
    Purpose.DUMP: rb"Could not allocate memory (?:etdump|for output buffer)",
    Purpose.LOADING: rb"Loading of method [^\n]{1,200} failed",
    Purpose.CALL: rb"Execution (?:of method [^\n]{1,200} )?failed",
}
_ENDING = re.compile(b"|".join(b"(?P<%s>%s)" % (each.name.encode(), text) for each, text in _GIVING_UP.items()))


def read(last: bytes) -> FailedRun | None:
    """`last` is the text of one boot, as a terminal shows it. None unless that gave up."""
    if not (ending := _ENDING.search(last)):
        return None
    purpose = Purpose[ending.lastgroup or ""]
    status = _STATUS.search(last, ending.start())
    is_memory = purpose not in (Purpose.LOADING, Purpose.CALL) or not status or status[1] == _OUT_OF_MEMORY
    refusals = list(_REFUSAL.finditer(last, 0, ending.start())) if is_memory else []
    return FailedRun(
        purpose=purpose,
        other_status=None if is_memory or not status else status[1].decode(),
        method_pool_bytes=_number(_POOL.search(last)),
        requested_bytes=_number(refusals[-1]) if refusals else None,
        available_bytes=_number(refusals[-1], 2) if refusals else None,
    )


def _number(found: re.Match[bytes] | None, group: int = 1) -> int | None:
    return int(found[group]) if found and found[group] else None
