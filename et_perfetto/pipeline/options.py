"""The choices that shape a conversion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Options:
    method: str | None = None
    debug_info: bool = True
    time_unit: str | None = None
    tick_rate: str | float | None = None
    tensor_runs: Literal["all"] | Sequence[int] | None = None
    arena_names: Mapping[int, str] = field(default_factory=dict)
