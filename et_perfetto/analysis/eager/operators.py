"""Finds a profile's top-level operators, with the module and source line around each."""

import math
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ... import progress
from ...model.arrays import Integers
from ...model.capture import ThreadSpans
from ...model.devices import Launcher
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import NO_LABEL, NO_LINK, NO_THREAD, Profile, Role, SpanColumn
from .launches import Launches

_CHUNK = 10_000
# Most spans have these roles, and reading an enum's member takes longer than comparing it.
_PYTHON, _OPERATOR = int(Role.PYTHON), int(Role.OPERATOR)


class OuterCall(NamedTuple):
    """An operator call that is inside no other."""

    start: int
    end: int
    name: str
    origin: Origin
    thread: int
    # Its place among the spans of its thread.
    row: int
    # Autograd's number for a backward operator, which it shares with its forward operator.
    forward_sequence: int | None

    def as_launcher(self) -> Launcher:
        return Launcher(self.thread, self.row, self.start, self.name, self.origin)


class Annotation(NamedTuple):
    """A span from `record_function`, such as a profiler step or an optimizer step."""

    start: int
    end: int
    name: str


class Operators:
    """Sorts a profile's spans into threads, and empties `profile.spans` as it takes them over."""

    def __init__(self, profile: Profile) -> None:
        self.names = list(profile.names)
        self.threads: list[ThreadSpans] = []
        self.annotations: list[Annotation] = []
        self.has_python_calls = profile.has_spans(Role.PYTHON, Role.MODULE)
        self.launches = Launches(profile.device_events)
        self._labels = list(profile.labels)
        self._origins: dict[tuple[str | None, str | None], Origin] = {(None, None): NO_ORIGIN}
        # By autograd's sequence number.
        self._forward: dict[int, Origin] = {}
        spans = profile.span_table()
        found = []
        for name, rows in zip(profile.threads, _rows_by_thread(spans, len(profile.threads)), strict=True):
            self.threads.append(_thread_spans(name, spans, rows))
            found.append(self._top_level(spans, rows))
        # On a GPU, backward operators have threads of their own, which may come before the forward one.
        self._by_thread = [list(map(self._with_forward_origin, operators)) for operators in found]
        self._starts = [[operator.start for operator in operators] for operators in self._by_thread]
        self.all = [operator for operators in self._by_thread for operator in operators]
        # The threads now hold what is still needed, and these are the largest thing in a long profile.
        profile.spans = array("q")

    def running(self, thread: int, time: int) -> OuterCall | None:
        """The operator that last started on the thread, unless it had ended before this time."""
        started = 0 if thread == NO_THREAD else bisect_right(self._starts[thread], time)
        if not started:
            return None
        latest = self._by_thread[thread][started - 1]
        return latest if time <= latest.end else None

    def _top_level(self, spans: Integers, rows: Integers) -> list[OuterCall]:
        """Walks one thread, and collects its annotations and launches on the way."""
        operators: list[OuterCall] = []
        # The innermost Python call or module that is open, and those around it.
        scope_end: float = math.inf
        module: str | None = None
        source: str | None = None
        outer_scopes: list[tuple[float, str | None, str | None]] = []
        has_launches = bool(self.launches)
        for row, (thread, start, end, name_id, role, label_id, sequence, link) in enumerate(_in_chunks(spans, rows)):
            while scope_end <= start:
                scope_end, module, source = outer_scopes.pop()
            if role == _PYTHON:
                if label_id != NO_LABEL:
                    outer_scopes.append((scope_end, module, source))
                    scope_end, source = end, self._labels[label_id]
                continue
            name = self.names[name_id]
            if role == _OPERATOR:
                inside_previous = operators and start < operators[-1].end and end <= operators[-1].end
                if not inside_previous:
                    origin = self._origin(module, source if label_id == NO_LABEL else self._labels[label_id])
                    forward_sequence = sequence if "Backward" in name else None
                    operators.append(OuterCall(start, end, name, origin, thread, row, forward_sequence))
                outer = operators[-1]
                # A number is repeated until some call makes a backward function, so the last one holds.
                if sequence >= 0 and outer.forward_sequence is None and outer.origin is not NO_ORIGIN:
                    self._forward[sequence] = outer.origin
                if has_launches and link != NO_LINK:
                    self.launches.add_operator(link, start, end, outer.as_launcher())
            elif role == Role.RUNTIME and has_launches:
                if operators and start < operators[-1].end:
                    self.launches.add_call(link, start, operators[-1].as_launcher(), in_operator=True)
                else:
                    call = Launcher(thread, row, start, name, self._origin(module, source))
                    self.launches.add_call(link, start, call, in_operator=False)
            elif role == Role.ANNOTATION:
                self.annotations.append(Annotation(start, end, name))
            elif role == Role.MODULE:
                outer_scopes.append((scope_end, module, source))
                scope_end, module = end, self._module_path(name, label_id, parent=module)
        return operators

    def _module_path(self, span_name: str, label_id: int, parent: str | None) -> str:
        """Without a label, the path is made of the names of instances, from spans like `nn.Module: Linear_0`."""
        if label_id != NO_LABEL:
            return self._labels[label_id]
        *_, instance = span_name.rpartition(" ")
        return f"{parent}.{instance}" if parent else instance

    def _origin(self, module: str | None, source: str | None) -> Origin:
        if (module, source) not in self._origins:
            self._origins[module, source] = Origin(module=module, source=source)
        return self._origins[module, source]

    def _with_forward_origin(self, operator: OuterCall) -> OuterCall:
        """A backward operator runs outside any module."""
        if operator.forward_sequence not in self._forward:
            return operator
        return operator._replace(origin=self._forward[operator.forward_sequence])


def _rows_by_thread(spans: Integers, thread_count: int) -> list[Integers]:
    """Each thread's rows, in order of start and then outermost first."""
    threads = spans[:, SpanColumn.THREAD]
    # The last key sorts first.
    order = np.lexsort((-spans[:, SpanColumn.END], spans[:, SpanColumn.START], threads))
    bounds = np.searchsorted(threads[order], np.arange(thread_count + 1))
    return [order[first:stop] for first, stop in pairwise(bounds)]


def _thread_spans(name: str, spans: Integers, rows: Integers) -> ThreadSpans:
    return ThreadSpans(
        name=name,
        starts=spans[rows, SpanColumn.START],
        ends=spans[rows, SpanColumn.END],
        name_ids=spans[rows, SpanColumn.NAME_ID].astype(np.int32),
        steps=np.full(len(rows), -1, np.int32),
    )


def _in_chunks(spans: Integers, rows: Integers) -> Iterator[list[int]]:
    """Only a chunk at a time becomes Python integers."""
    for at in progress.track("Finding operators", range(0, len(rows), _CHUNK)):
        yield from spans[rows[at : at + _CHUNK]].tolist()
