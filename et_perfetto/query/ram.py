"""The predicted RAM and the flash, by part. Each comes from a file in sql/queries."""

from .session import Session
from .summary import FlashPart, RamAmount

RAM_TOTAL, RAM_LOAD_PEAK, RAM_ONE_METHOD, FLASH_TOTAL = "ram_total", "ram_load_peak", "ram_one_method", "flash_total"


def assumptions(session: Session) -> str | None:
    """The target and the assumptions in one line. None if the trace has no prediction."""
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
