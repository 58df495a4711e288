"""Builds the summary of a trace."""

from ..model.trace_parts import FOR_REPORTS, TraceParts
from . import buffers, coverage, loading, ram, readings, reporting, times
from .session import Session
from .summary import (
    Context,
    Finding,
    Firmware,
    Flash,
    MethodWork,
    Partitions,
    Ram,
    RunnerFigure,
    StatedConstant,
    Summary,
)

NEEDS = FOR_REPORTS & ~(TraceParts.INSTRUCTIONS | TraceParts.TENSORS | TraceParts.KERNELS | TraceParts.LOADING)


def build(session: Session) -> Summary:
    """All that the text, the page, JSON, CSV and Markdown open with."""
    gpu = times.of_gpu(session) if coverage.input_facts(session).is_profile else None
    method_times = () if gpu else times.of_methods(session)
    constants = tuple(reporting.run(session, "constant_methods").records(StatedConstant))
    contexts = reporting.run(session, "context").records(Context) if constants else []
    return Summary(
        ram=_ram(session),
        flash=_flash(session),
        assumptions=ram.assumptions(session),
        buffers=buffers.largest_first(session),
        constant_methods=session.value("constant_methods"),
        constants=constants,
        context=contexts[0] if contexts else None,
        firmware=_firmware(session),
        partitions=tuple(each for each in session.records(Partitions, "partitions") if each.partitions),
        work=tuple(session.records(MethodWork, "method_work")),
        time_unit=session.value("time_unit") if gpu or method_times else None,
        times=method_times,
        gpu=gpu,
        findings=tuple(reporting.run(session, "findings").records(Finding)),
        notes=tuple(session.values("notes")),
        signatures=loading.signatures(session),
    )


def _ram(session: Session) -> Ram:
    """Its totals are those that `check` and `diff` judge."""
    totals = readings.totals(session)
    if not totals:
        return Ram()
    total, parts = totals[ram.RAM_TOTAL], ram.parts(session)
    one_method = ram.totals(session).get(ram.RAM_ONE_METHOD)
    remarks = ram.remarks(session)
    causes = "; ".join(dict.fromkeys(part.cause for part in parts if part.is_lower_bound and part.cause))
    return Ram(
        total_bytes=total.size,
        peak_bytes=totals[ram.RAM_LOAD_PEAK].size,
        one_method_bytes=one_method.size_bytes if one_method else None,
        is_lower_bound=total.is_lower_bound,
        cause=causes if causes and ram.assumptions(session) else total.cause,
        # A lower bound of 0 says nothing.
        parts=tuple(part._replace(size_bytes=part.size_bytes or None) for part in parts),
        peak_moment=remarks.peak_moment,
        droppable_bytes=remarks.droppable_bytes,
        other_app=remarks.other_app,
        other_app_peak_bytes=remarks.other_app_peak_bytes,
    )


def _flash(session: Session) -> Flash:
    parts = ram.flash_parts(session)
    if not parts:
        return Flash()
    # A .ptd alone has parts, and no program.
    total = readings.totals(session).get(ram.FLASH_TOTAL) or readings.known(sum(part.size_bytes for part in parts))
    return Flash(total.size, total.is_lower_bound, total.cause, tuple(parts))


def _firmware(session: Session) -> Firmware:
    figures = reporting.run(session, "runner_log").records(RunnerFigure)
    return Firmware(
        accelerators=tuple(session.values("accelerators")),
        pools=tuple(session.values("first_pools")),
        log=tuple(figure for figure in figures if figure.measured_bytes is not None),
    )
