"""What the text and the page both say of a summary's runs."""

from collections.abc import Iterator

from ..query.summary import MethodTime, Pace, RunStretch, Summary
from ..units import count_of
from .phrases import duration

_LONGEST_LIST = 30
_BASES = {
    "sizes": "by the sizes in the dump",
    "times": "by the times of their layers; --prefill-runs corrects that",
    "given": "as given",
}
_NO_PHASES = "No run is classed as a prefill or a decode. --prefill-runs names the prefills."


def title(timed: MethodTime) -> str:
    """Like `forward` or `forward decode`."""
    return f"{timed.method} {timed.phase}" if timed.phase else timed.method


def runs(summary: Summary, timed: MethodTime) -> Iterator[str]:
    """A line with its times, and then what else there is to say of its runs. Nothing for a profile."""
    if timed.runs is None:
        return
    named = (("median", timed.median_time), ("first", timed.first_time), ("load", timed.load_time))
    listed = {label: f"{label} {duration(summary, time)}" for label, time in named if time is not None}
    if timed.p25_time is not None and timed.p75_time is not None:
        listed["median"] += f" (middle half {duration(summary, timed.p25_time)} to {duration(summary, timed.p75_time)})"
    yield f"{title(timed)}, {count_of(timed.runs, 'run')}: {', '.join(listed.values())}"
    if timed.pace:
        yield from _pace(summary, timed, timed.pace)
    elif timed.is_language_model and timed.runs > 1:
        yield _NO_PHASES
    for each in timed.unsteady:
        usual, other = duration(summary, each.usual_time), duration(summary, each.other_time)
        times = f". Without stalls, a run takes {usual}." if each.kind == "stall" else f": {other} against {usual}."
        yield each.description + times


def _pace(summary: Summary, timed: MethodTime, pace: Pace) -> Iterator[str]:
    if timed.phase == "prefill":
        which = f"Runs {pace.runs}" if len(pace.runs) <= _LONGEST_LIST else "The runs"
        verb = f"Run {pace.runs} is" if timed.runs == 1 else f"{which} are"
        yield f"{verb} classed as prefill {_BASES[timed.phase_basis or 'given']}."
    if pace.first_token_time is not None:
        prompt = f"a prompt of {count_of(pace.prompt_tokens, 'token')}" if pace.prompt_tokens else "the first prompt"
        yield f"Time to the first token: {duration(summary, pace.first_token_time)} for {prompt}, without the load."
    change = ", ".join(_stretch(summary, each) for each in pace.stretches)
    if pace.tokens_per_second is not None:
        yield f"{_rate(pace.tokens_per_second)} tokens per second" + (f": {change}." if change else ".")
    elif change:
        yield f"A run takes {change}."


def _stretch(summary: Summary, stretch: RunStretch) -> str:
    rate = stretch.tokens_per_second
    figure = duration(summary, stretch.median_time) if rate is None else _rate(rate)
    if stretch.first_position is None:
        return f"{figure} in runs {stretch.first_run}-{stretch.last_run}"
    return f"{figure} at positions {stretch.first_position}-{stretch.last_position}"


def _rate(tokens_per_second: float) -> str:
    return f"{tokens_per_second:,.0f}" if tokens_per_second >= 100 else f"{tokens_per_second:.3g}"


def about_operators(summary: Summary, timed: MethodTime) -> Iterator[str]:
    """Where the operators' medians alone would mislead."""
    whole, parts = timed.median_time, timed.operator_time
    if whole and parts and timed.p25_time is not None and not 0.8 < parts / whole < 1.1:
        yield (
            f"The operators' medians add up to {duration(summary, parts)}, "
            f"while the median run takes {duration(summary, whole)}."
        )
    if timed.skipped_calls:
        yield (
            f"Some runs pass {count_of(timed.skipped_calls, 'call')} by, as in a branch. What most runs pass by has a "
            "median of 0; the slowest report has its total."
        )
