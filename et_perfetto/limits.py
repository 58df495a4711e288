"""Bounds on what a file may claim, far above what real models need. See docs/limits.md."""

from .errors import FormatError

METHODS = 10_000
ARENAS_PER_METHOD = 1_024
INSTRUCTIONS = 5_000_000
ARENA_STEPS = 20_000_000
TENSOR_RANK = 64
# A trace repeats a name for each use, which a file stores once.
NAME_CHARACTERS = 1_000
# Counter values are doubles, so sums of sizes must stay well inside 53 bits.
BYTES = 1 << 50
CONTROL_FLOW_NESTING = 64
EVENTS = 100_000_000
DECOMPRESSED_BYTES = 16 << 30
RECORD_MEMBER_BYTES = 2 << 30
JSON_VALUE_CHARACTERS = 64 << 20
LOG_BYTES = 128 << 20


def require_at_most(what: str, count: int, limit: int) -> None:
    """Raises FormatError over the limit. `what` is a plural noun, for the message."""
    if count > limit:
        raise FormatError(
            f"it claims {count:,} {what}, over the limit of {limit:,}",
            "The file is probably damaged; copy or export it again",
        )
