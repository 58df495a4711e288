"""Collects the beginnings and ends of sections, which a trace holds in no order, and pairs them."""

import re
from array import array
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from ...model.arrays import Integers
from ...model.system import UNKNOWN, Sections

END = -1
_NUMBER = re.compile(r"\d+")
_LONGEST_NAME = 100
_RECENT = 50_000
_MARK = np.dtype([("time", np.int64), ("name", np.int32)])


class Marks:
    """A few numbers for each, since a trace may have millions."""

    def __init__(self) -> None:
        # A time, a tid, and a name's id or END, for each of the recent ones in turn.
        self.rows = array("q")
        self._by_thread: dict[int, bytearray] = defaultdict(bytearray)
        self.name_ids: dict[str, int] = {}

    def name_id(self, name: str) -> int:
        """Names that differ only in a number, like that of a frame, are one."""
        return self.name_ids.setdefault(_NUMBER.sub("#", name[:_LONGEST_NAME]), len(self.name_ids))

    def file_if_many(self) -> None:
        """Moves the recent marks to their threads, where they take half the room."""
        if len(self.rows) > 3 * _RECENT:
            self._file()

    def _file(self) -> None:
        rows, self.rows = np.frombuffer(self.rows, np.int64).reshape(-1, 3), array("q")
        times, tids, names = rows[np.argsort(rows[:, 1], kind="stable")].T
        marks = np.empty(len(rows), _MARK)
        marks["time"], marks["name"] = times, names
        threads, firsts = np.unique(tids, return_index=True)
        for tid, own in zip(threads.tolist(), np.split(marks, firsts)[1:], strict=True):
            self._by_thread[tid] += own.tobytes()

    def sections(self, pid_of_thread: dict[int, int], shortest: int) -> Sections:
        """Those that have both ends, and last that long."""
        self._file()
        found = [np.zeros((len(Sections._fields), 0), np.int64)]
        while self._by_thread:
            tid, stored = self._by_thread.popitem()
            marks = np.frombuffer(stored, _MARK)
            marks = marks[np.argsort(marks["time"], kind="stable")]
            times, names = marks["time"], marks["name"]
            begins, ends, depths = _pairs(names != END)
            kept = times[ends] - times[begins] >= shortest
            begins, ends, same = begins[kept], ends[kept], np.ones_like(depths[kept])
            pids = same * pid_of_thread.get(tid, UNKNOWN)
            found.append(np.stack(Sections(times[begins], times[ends], pids, same * tid, depths[kept], names[begins])))
        columns = np.concatenate(found, axis=1)
        return Sections(*columns[:, np.argsort(columns[0], kind="stable")])


def _pairs(is_begin: NDArray[np.bool_]) -> tuple[Integers, Integers, Integers]:
    """For one thread's marks in order. Among those of one depth, a beginning is followed by its end."""
    depths = np.cumsum(np.where(is_begin, 1, -1)) - is_begin
    order = np.argsort(depths, kind="stable")
    first, second = order[:-1], order[1:]
    is_pair = is_begin[first] & ~is_begin[second] & (depths[first] == depths[second])
    return first[is_pair], second[is_pair], depths[first[is_pair]]
