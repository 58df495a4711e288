"""Finds a profile's top-level operators, with the module and source line around each."""

from array import array
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ... import progress
from ...model.capture import ThreadSpans
from ...model.origin import NO_ORIGIN, Origin
from ...model.profile import Profile, Role

_CHUNK = 10_000


class Operator(NamedTuple):
    start: int
    end: int
    name: str
    origin: Origin
    thread: int
    row: int


class Operators:
    def __init__(self, profile: Profile) -> None:
        self.names = list(profile.names)
        self.threads: list[ThreadSpans] = []
        self.all: list[Operator] = []
        self.annotations: list[tuple[int, int, str]] = []
        self._labels = list(profile.labels)
        self._starts: list[list[int]] = []
        self._by_thread: list[list[Operator]] = []
        self._origins: dict[tuple[str | None, str | None], Origin] = {}
        # A backward operator runs outside any module, but shares a number with its forward operator.
        self._forward: dict[int, Origin] = {}
        spans = np.frombuffer(profile.spans, np.int64).reshape(-1, 7)
        self.has_python_calls = bool(np.isin(spans[:, 4], (Role.PYTHON, Role.MODULE)).any())
        order = np.lexsort((-spans[:, 2], spans[:, 1], spans[:, 0]))
        bounds = np.searchsorted(spans[order, 0], np.arange(len(profile.threads) + 1)).tolist()
        for name, thread in profile.threads.items():
            rows = order[bounds[thread] : bounds[thread + 1]]
            self.threads.append(
                ThreadSpans(
                    name,
                    spans[rows, 1],
                    spans[rows, 2],
                    spans[rows, 3].astype(np.int32),
                    np.full(len(rows), -1, np.int32),
                )
            )
            self._by_thread.append(self._walk(spans, rows, thread))
            self._starts.append([operator.start for operator in self._by_thread[-1]])
            self.all += self._by_thread[-1]
        # The threads now hold what is still needed, and these are the largest thing in a long profile.
        profile.spans = array("q")

    def running(self, thread: int, time: int) -> Operator | None:
        index = bisect_right(self._starts[thread], time) - 1 if thread >= 0 else -1
        return self._by_thread[thread][index] if index >= 0 and time <= self._by_thread[thread][index].end else None

    def _walk(self, spans: np.ndarray, rows: np.ndarray, thread: int) -> list[Operator]:
        operators: list[Operator] = []
        # The Python calls and modules that are open: (end, module, source).
        context: list[tuple[float, str | None, str | None]] = [(float("inf"), None, None)]
        for at in progress.track("Finding operators", range(0, len(rows), _CHUNK)):
            for row, (_, start, end, name, role, label, sequence) in enumerate(
                spans[rows[at : at + _CHUNK]].tolist(), at
            ):
                while context[-1][0] <= start:
                    context.pop()
                _, module, source = context[-1]
                if role == Role.ANNOTATION:
                    self.annotations.append((start, end, self.names[name]))
                elif role == Role.PYTHON and label >= 0:
                    context.append((end, module, self._labels[label]))
                elif role == Role.MODULE:
                    own = self._labels[label] if label >= 0 else self.names[name].rpartition(" ")[2]
                    context.append((end, f"{module}.{own}" if module and label < 0 else own, source))
                elif role == Role.OPERATOR and not (operators and start < operators[-1].end >= end):
                    origin = self._origin(self.names[name], module, source, sequence)
                    operators.append(Operator(start, end, self.names[name], origin, thread, row))
        return operators

    def _origin(self, name: str, module: str | None, source: str | None, sequence: int) -> Origin:
        if "Backward" in name and sequence in self._forward:
            return self._forward[sequence]
        if module is None and source is None:
            return NO_ORIGIN
        origin = self._origins.setdefault((module, source), Origin(module=module, source=source))
        if sequence >= 0:
            self._forward[sequence] = origin
        return origin
