"""The sizes that `check` and `diff` judge, each with how far the truth can be from it."""

from collections import defaultdict
from typing import NamedTuple

from ..units import format_size
from . import coverage, ram, reporting
from .session import Session
from .summary import RamAmount

_UNPREDICTED = "the trace is from a release that predicted no RAM or flash, so pass the .pte itself"
_NO_HISTORY = "the snapshot has no history, only its last moment"
_NO_ARENA_SIZES = "a memory trace holds no arena sizes, so pass the .pte itself"
_AMBIGUOUS = "the file does not say whether a delegate argument is an output or a view"


class Reading(NamedTuple):
    """A size as the trace gives it. The truth is from `least` to `most`, and `cause` says why those differ."""

    # None if nothing is known.
    size: int | None
    least: int
    # None if nothing limits it.
    most: int | None
    cause: str | None = None

    @property
    def is_known(self) -> bool:
        """Exact or modelled."""
        return self.least == self.most

    @property
    def is_lower_bound(self) -> bool:
        """Whether the truth can be more than `size`, and cannot be less."""
        return not self.is_known and self.size is not None and self.size <= self.least

    @property
    def doubt(self) -> str:
        """What `size` is, if it is not known. Like `a lower bound`."""
        if self.size is None:
            return "unknown"
        if self.is_lower_bound:
            return "a lower bound"
        return "an upper bound" if self.size == self.most else "uncertain"


def known(size: int) -> Reading:
    """A size that a gate can rely on."""
    return Reading(size, size, size)


def at_least(size: int | None, cause: str | None) -> Reading:
    """A size that lacks some part."""
    return Reading(size, size or 0, None, cause)


class WorkspaceNeed(NamedTuple):
    """A delegate call's workspace."""

    instruction_id: int
    method: str
    step: int
    backend: str
    workspace_bytes: int | None
    is_lower_bound: bool
    cause: str | None

    @property
    def workspace(self) -> Reading:
        """From the arenas, the temp allocator and the backend."""
        if self.is_lower_bound:
            detail = f" ({self.cause})" if self.cause else ""
            return at_least(self.workspace_bytes, f"the file does not show all that {self.backend} needs{detail}")
        return known(self.workspace_bytes or 0)


class ArenaPeak(NamedTuple):
    """An arena or a device, with what keeps its peak from being the true one."""

    arena_id: int
    method: str
    mem_id: int
    name: str | None
    # None in a profile.
    planned_bytes: int | None
    peak_live_bytes: int
    peak_if_views_bytes: int | None
    is_last_moment: bool
    lacks_frees: bool
    # What a profile did not record.
    caveat: str | None


class _Failure(NamedTuple):
    """A row of the out_of_memory report."""

    mem_id: int
    arena: str
    requested_bytes: int
    live_bytes: int | None

    @property
    def wanted_bytes(self) -> int:
        return (self.live_bytes or 0) + self.requested_bytes


def of_amount(amount: RamAmount) -> Reading:
    """A total, or a part of the RAM."""
    return at_least(amount.size_bytes, amount.cause) if amount.is_lower_bound else known(amount.size_bytes or 0)


def totals(session: Session) -> dict[str, Reading]:
    """The whole RAM, its peak with loading, and the flash, by their names in `ram`. Empty without a program."""
    if not coverage.input_facts(session).has_program:
        return {}
    amounts = ram.totals(session)
    if ram.assumptions(session) is None:
        planned = amounts[ram.RAM_TOTAL].size_bytes if ram.RAM_TOTAL in amounts else None
        stored = sum(part.size_bytes for part in ram.flash_parts(session))
        sizes = {ram.RAM_TOTAL: planned, ram.RAM_LOAD_PEAK: planned, ram.FLASH_TOTAL: stored}
        return {name: at_least(size, _UNPREDICTED) for name, size in sizes.items()}
    found = {name: of_amount(amount) for name, amount in amounts.items()}
    for name in (ram.RAM_TOTAL, ram.RAM_LOAD_PEAK):
        if name not in found:
            found[name] = at_least(None, "the trace does not hold it, so pass the .pte itself")
        elif not found[name].is_known:
            found[name] = found[name]._replace(cause=_unknown_parts(session))
    return found


def _unknown_parts(session: Session) -> str:
    """Each cause, with the parts that it leaves unknown in brackets."""
    by_cause = defaultdict(list)
    for part in sorted(ram.parts(session), key=lambda part: part.part):
        if part.is_lower_bound:
            by_cause[part.cause or "a part is unknown"].append(part.part.replace("_", " "))
    return "; ".join(f"{cause} ({', '.join(parts)})" for cause, parts in by_cause.items())


def hidden_delegate_memory(session: Session) -> str | None:
    """Why some delegate's workspace is not known. The parts that it does not list are then unknown too, and not 0."""
    workspaces = (part for part in ram.parts(session) if part.part == "delegate_workspace" and part.is_lower_bound)
    return next((part.cause or "a delegate's memory is unknown" for part in workspaces), None)


def calls(session: Session) -> list[WorkspaceNeed]:
    """Every delegate call, in order."""
    return session.records(WorkspaceNeed, "call_workspaces")


def arenas(session: Session) -> list[ArenaPeak]:
    """In the order of the methods."""
    return session.records(ArenaPeak, "peak_doubts")


def peaks(session: Session) -> dict[int, Reading]:
    """The most live bytes, by arena id."""
    is_profile = coverage.input_facts(session).is_profile
    failures = reporting.run(session, "out_of_memory").records(_Failure) if is_profile else []
    return {peak.arena_id: _of_peak(peak, failures) for peak in arenas(session)}


def _of_peak(peak: ArenaPeak, failures: list[_Failure]) -> Reading:
    size = peak.peak_live_bytes
    if peak.peak_if_views_bytes is not None:
        least, most = sorted((size, peak.peak_if_views_bytes))
        return Reading(size, least, most, _AMBIGUOUS)
    gaps = []
    own = [failure for failure in failures if failure.mem_id == peak.mem_id]
    wanted = max((failure.wanted_bytes for failure in own), default=0)
    # Work that failed on one device did not go on to its peak on any.
    if worst := max(own or failures, key=lambda failure: failure.wanted_bytes, default=None):
        gaps.append(f"{worst.arena} ran out of memory on a request of {format_size(worst.requested_bytes)}")
    if peak.is_last_moment:
        gaps.append(_NO_HISTORY)
    has_no_limit = bool(gaps)
    if peak.caveat:
        gaps.append(peak.caveat[0].lower() + peak.caveat[1:].rstrip("."))
    cause = "; ".join(gaps)
    if peak.lacks_frees:
        return Reading(size, 0, None if has_no_limit else size, cause)
    return Reading(size, max(size, wanted), None, cause) if gaps else known(size)


def of_arena(session: Session, arena: ArenaPeak, peak: Reading) -> Reading:
    """What a device must provide for it."""
    if arena.planned_bytes is not None:
        return known(arena.planned_bytes)
    if not coverage.input_facts(session).is_profile:
        return at_least(peak.size, _NO_ARENA_SIZES)
    # A failed request was needed too.
    return peak._replace(size=max(peak.size or 0, peak.least))
