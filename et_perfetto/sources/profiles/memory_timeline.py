"""Reads what `export_memory_timeline` saved, raw or sampled: bytes by category, and nothing else."""

from typing import Any

from ...errors import FormatError
from ...model import devices
from ...model.profile import CATEGORIES, Action, MemoryEvent, Profile
from . import numbers

_NOTE = "A saved memory timeline has counters only, and does not name its device. Pass the live profile for the rest."


def read(items: list[Any]) -> Profile:
    """Takes the items of the file's outer array. The events have no keys, so they make no tensors."""
    profile = Profile(notes=[_NOTE])
    try:
        if _is_sampled(items):
            _read_samples(profile, *items)
        else:
            _read_raw(profile, items)
    except (TypeError, ValueError, IndexError, KeyError):
        raise FormatError("it is JSON, but not a trace", "Pass the output of export_chrome_trace()") from None
    if not profile.events:
        raise FormatError(
            "the memory timeline is empty, as when the wrong device was given",
            'Export it again for the device that the model ran on, such as "cpu" or "cuda:0"',
        )
    return profile


def _is_sampled(items: list[Any]) -> bool:
    """The sampled form is `[times, samples]`, where a sample is a list. The raw form is rows of numbers."""
    if len(items) != 2:
        return False
    _, samples = items
    return not samples or isinstance(samples[0], list)


def _add(profile: Profile, time: int, change: int, category: str) -> None:
    action = Action.ALLOCATE if change > 0 else Action.FREE
    if time < 0:
        action = Action.HELD
    profile.events.append(MemoryEvent(time, action, devices.UNNAMED, None, abs(change), category=category))


def _read_raw(profile: Profile, rows: list[Any]) -> None:
    for time, _action, change, category in rows:
        name = CATEGORIES[numbers.size(category, "a category")]
        _add(profile, numbers.integer(time, "a time", 2**62), numbers.integer(change, "a size"), name)


def _read_samples(profile: Profile, times: list[Any], samples: list[Any]) -> None:
    previous = [0] * len(CATEGORIES)
    for time, sample in zip(times, samples, strict=True):
        # The export puts a column of zeros first.
        sizes = [numbers.integer(size, "a size") for size in sample[1:]]
        changes = [(now - before, name) for now, before, name in zip(sizes, previous, CATEGORIES, strict=True)]
        # Frees go first, so that the total never passes both samples on its way between them.
        for change, name in sorted(changes):
            if change:
                _add(profile, max(0, numbers.nanoseconds(time, "a time")), change, name)
        previous = sizes
