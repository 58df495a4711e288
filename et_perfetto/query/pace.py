"""How fast a language model gets through each phase, and how that changes as it goes on."""

from collections.abc import Sequence
from statistics import median

from ..model.run_selection import RunSelection
from .series import Series, SeriesKey, SeriesRun
from .summary import Pace, RunStretch

_NS_PER_SECOND = 1e9
# A decode's first and last quarter are compared, if each has this many runs, so that one stall decides neither.
_FEWEST_DECODES = 3


def of_phase(key: SeriesKey, every: dict[SeriesKey, Series], unit: str) -> Pace:
    """`key` is that of a prefill or a decode."""
    own = every[key]
    prompt = _first_prompt(own, every.get(SeriesKey(key.method, "decode"))) if key.phase == "prefill" else []
    # A prompt's last chunk is shorter, and so has another rate.
    longest = max(run.tokens or 0 for run in own.counted)
    alike = [run for run in own.counted if (run.tokens or 0) == longest]
    if key.phase == "prefill":
        size = max(1, len(alike) // 4) if longest else 0
    else:
        size = max(_FEWEST_DECODES, len(alike) // 4)
    ends = (alike[:size], alike[-size:]) if 0 < 2 * size <= len(alike) else ()
    return Pace(
        runs=str(RunSelection.of(run.run for run in own.runs)),
        tokens=_tokens(own.runs),
        tokens_per_second=_rate(alike, unit),
        first_token_time=sum(run.duration for run in prompt) if prompt else None,
        prompt_tokens=_tokens(prompt),
        stretches=tuple(_stretch(runs, unit) for runs in ends),
    )


def _first_prompt(prefill: Series, decode: Series | None) -> list[SeriesRun]:
    """The runs from the method's first up to a decode. None of them if `--runs` or the dump lacks a part."""
    first_decode = decode.runs[0].run if decode else None
    prompt = [run for run in prefill.runs if first_decode is None or run.run < first_decode]
    is_whole = prompt and prompt[0].first_run and all(run.complete for run in prompt)
    return prompt if is_whole else []


def _tokens(runs: Sequence[SeriesRun]) -> int | None:
    return sum(run.tokens or 0 for run in runs) if runs and all(run.tokens for run in runs) else None


def _rate(runs: Sequence[SeriesRun], unit: str) -> float | None:
    """Of runs that each take the same number of tokens."""
    tokens, time = runs[0].tokens, median(run.duration for run in runs)
    return round(tokens * _NS_PER_SECOND / time, 2) if tokens and time and unit == "ns" else None


def _stretch(runs: Sequence[SeriesRun], unit: str) -> RunStretch:
    first, last = runs[0], runs[-1]
    last_position = None if last.position is None else last.position + (last.tokens or 1) - 1
    time = round(median(run.duration for run in runs))
    return RunStretch(first.run, last.run, time, first.position, last_position, _rate(runs, unit))
