"""The pools that firmware gives the runtime, and what its log says of them."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from .delegate_memory import Figure


class PoolKind(Enum):
    """The value is what messages call it."""

    METHOD = "method pool"
    TEMP = "temp pool"
    FAST_SCRATCH = "fast scratch pool"
    FAST_ARENA = "fast planned pool"


class Pool(NamedTuple):
    """The least that one of a runner's pools can be set to."""

    kind: PoolKind
    # A macro, or one of Zephyr's Kconfig symbols.
    setting: str
    size: Figure
    # What the log should say of this pool, by the name of each line.
    parts: Mapping[str, Figure]

    def definition(self, size: int | None) -> str:
        """The line that sets it."""
        return f"{self.setting}={size}" if self.is_kconfig else f"#define {self.setting} {size}"

    @property
    def is_kconfig(self) -> bool:
        """Whether it is set in `prj.conf`."""
        return self.setting.startswith("CONFIG_")


class Purpose(Enum):
    """What a runner was doing when it gave up."""

    ARENA = auto()
    FAST_ARENA = auto()
    LOADING = auto()
    INPUT_LIST = auto()
    INPUT_COPY = auto()
    SCRATCH = auto()
    CALL = auto()
    DUMP = auto()


class FailedRun(NamedTuple):
    """What the log of a failed run states. Each number may be missing."""

    purpose: Purpose
    # The runtime's error code, if it did not fail for lack of memory.
    other_status: str | None
    method_pool_bytes: int | None
    # Of the request that was refused, with its padding.
    requested_bytes: int | None
    available_bytes: int | None


class RunnerLog(NamedTuple):
    """What a board's serial log says of its last run."""

    is_zephyr: bool
    # The size of the program that ran, which tells whether the log is about a given file.
    program_bytes: int | None
    # Bytes that were used, by the name of their line.
    figures: Mapping[str, int]
    failure: FailedRun | None


class Diagnosis(NamedTuple):
    """Why a run failed, and what to do."""

    method: str
    finding: str
    advice: str
    # What the pool that ran out must be set to.
    needed_bytes: int | None = None
