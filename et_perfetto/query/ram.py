"""The predicted RAM and the flash, by part. Each comes from a file in sql/queries."""

from typing import NamedTuple

from ..units import format_size
from .session import Session
from .summary import FlashPart, RamAmount

RAM_TOTAL, RAM_LOAD_PEAK, RAM_ONE_METHOD, FLASH_TOTAL = "ram_total", "ram_load_peak", "ram_one_method", "flash_total"


class RamRemarks(NamedTuple):
    """As in `Ram`. `loader_bytes` is how much lower the peak would be above the total, were the file only mapped."""

    peak_moment: str | None
    loader_bytes: int | None
    droppable_bytes: int | None
    other_app: str | None
    other_app_peak_bytes: int | None


def remarks(session: Session) -> RamRemarks:
    """All None without a prediction."""
    return session.records(RamRemarks, "ram_remarks")[0] if assumptions(session) else RamRemarks(*[None] * 5)


def other_app_sentences(app: str | None, peak_bytes: int | None) -> list[str]:
    """One, if another likely app would need much more."""
    return [f"With --app {app}, the peak would be about {format_size(peak_bytes)}."] if app and peak_bytes else []


def notes(session: Session, *, has_totals: bool) -> list[str]:
    """What goes with any predicted figure, and with the totals a word on another app."""
    if (line := assumptions(session)) is None:
        return []
    sentences = [f"RAM is predicted for {line}."]
    if has_totals:
        found = remarks(session)
        sentences += other_app_sentences(found.other_app, found.other_app_peak_bytes)
    return [" ".join(sentences)]


def assumptions(session: Session) -> str | None:
    """The app, the target and any other settings in one line. None if the trace has no prediction."""
    return next(iter(session.values("assumptions")), None)


def totals(session: Session) -> dict[str, RamAmount]:
    """By the names above. Empty without a program."""
    return {each.part: each for each in session.records(RamAmount, "ram_totals")}


def parts(session: Session) -> list[RamAmount]:
    """Largest first, then the unknown ones."""
    return session.records(RamAmount, "ram_parts")


def flash_parts(session: Session) -> list[FlashPart]:
    """What the file and its .ptd files are made of, largest first."""
    return session.records(FlashPart, "flash_parts")
