"""What the page cannot show for want of an input, and which input that is."""

from collections.abc import Iterator
from typing import NamedTuple

from ..query import coverage
from ..query.session import Session
from ..query.summary import Summary


class Gap(NamedTuple):
    """Neither has a last full stop."""

    missing: str
    remedy: str


class _Origins(NamedTuple):
    has_work: bool
    has_tensors: bool
    has_modules: bool
    has_sources: bool

    @property
    def missing(self) -> str | None:
        """Like `No modules or source lines`."""
        named = [name for name, has in (("modules", self.has_modules), ("source lines", self.has_sources)) if not has]
        return f"No {' or '.join(named)}" if named else None


def gaps(session: Session, summary: Summary) -> list[Gap]:
    """The widest first."""
    facts = coverage.input_facts(session)
    [origins] = session.records(_Origins, "known_origins")
    return list(_of_profile(origins) if facts.is_profile else _of_program(facts.has_program, origins, summary))


def _of_program(has_program: bool, origins: _Origins, summary: Summary) -> Iterator[Gap]:
    if not has_program:
        missing = (
            "No whole RAM or flash" if origins.has_tensors or summary.flash.parts else "No RAM, flash or memory maps"
        )
        yield Gap(missing, "Pass the model's .pte")
    # A record always has modules. It may well have no lines, and then no other file has.
    if origins.has_work and origins.missing and not origins.has_modules:
        yield Gap(origins.missing, "Add the ETRecord that an export with generate_etrecord=True gives")
    if has_program and origins.has_work and not summary.times:
        yield Gap("No times", "Add an ETDump from the device, or one that et-perfetto run records on this machine")


def _of_profile(origins: _Origins) -> Iterator[Gap]:
    if not origins.has_tensors:
        yield Gap("No tensors", "Pass the file from export_chrome_trace, of a profile with profile_memory=True")
    if (origins.has_work or origins.has_tensors) and not (origins.has_modules or origins.has_sources):
        yield Gap("No modules or source lines", "Record stacks too, with with_stack=True in torch.profiler")
