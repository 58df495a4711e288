"""The RAM of one app that loads several programs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from . import ram, readings
from .readings import Reading
from .session import Session

_WORKSPACE = "delegate_workspace"


class _ProcessWide(NamedTuple):
    part: str
    key: str
    size_bytes: int | None


class ProgramRam(NamedTuple):
    """What adding up needs of one program."""

    assumptions: str
    total: Reading
    peak: Reading
    # What a process holds once: bytes by part and key.
    process_wide: Mapping[tuple[str, str], int]

    def bytes_of(self, part: str) -> int:
        """What it needs of a part that is held once."""
        return sum(size for (own, _), size in self.process_wide.items() if own == part)


class AppRam(NamedTuple):
    """With every program loaded, and each run in its turn."""

    total: Reading
    # In the worst order of loading and running.
    peak: Reading
    # How much less than their sum it needs of each part.
    saved_bytes: Mapping[str, int]


def of_program(session: Session) -> ProgramRam | None:
    """None for a trace without a prediction."""
    if (assumptions := ram.assumptions(session)) is None:
        return None
    totals = readings.totals(session)
    once = {(each.part, each.key): each.size_bytes or 0 for each in session.records(_ProcessWide, "process_wide_ram")}
    return ProgramRam(assumptions, totals[ram.RAM_TOTAL], totals[ram.RAM_LOAD_PEAK], once)


def added(figures: Sequence[Reading], change: int = 0) -> Reading:
    """Their sum, which is a lower bound if any of them is."""
    size = sum(each.least for each in figures) + change
    doubtful = [each for each in figures if not each.is_known]
    if not doubtful:
        return readings.known(size)
    return readings.at_least(size if any(each.size for each in figures) else None, doubtful[0].cause)


def of_app(programs: Sequence[ProgramRam]) -> AppRam:
    """They must have the same assumptions."""
    needs: dict[tuple[str, str], list[int]] = defaultdict(list)
    for program in programs:
        for key, size in program.process_wide.items():
            needs[key].append(size)
    saved: Counter[str] = Counter()
    for (part, _), sizes in needs.items():
        saved[part] += sum(sizes) - max(sizes)
    total = added([each.total for each in programs], -saved.total())
    extra = max(_extra_bytes(programs[at], [*programs[:at], *programs[at + 1 :]]) for at in range(len(programs)))
    return AppRam(total, added([total], extra), saved)


def _extra_bytes(last: ProgramRam, others: Sequence[ProgramRam]) -> int:
    """Above the total, if this one loads once the others have run.

    Their workspace is there while it loads, and while its own is allocated, so at its peak it shares none.
    """
    earlier_workspace = max((each.bytes_of(_WORKSPACE) for each in others), default=0)
    return last.peak.least - last.total.least + min(last.bytes_of(_WORKSPACE), earlier_workspace)
