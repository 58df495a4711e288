"""Collects the beginnings and ends of sections, which a trace holds in no order, and pairs them."""

import re
from array import array

import numpy as np

from ...model.arrays import Integers
from ...model.system import UNKNOWN, Sections

END = -1
_NUMBER = re.compile(r"\d+")
_LONGEST_NAME = 100


class Marks:
    """A few numbers for each, since a trace may have millions."""

    def __init__(self) -> None:
        # A time, a tid, and a name's id or END, for each in turn.
        self.rows = array("q")
        self.name_ids: dict[str, int] = {}

    def name_id(self, name: str) -> int:
        """Names that differ only in a number, like that of a frame, are one."""
        return self.name_ids.setdefault(_NUMBER.sub("#", name[:_LONGEST_NAME]), len(self.name_ids))

    def sections(self, pid_of_thread: dict[int, int]) -> Sections:
        """Those that have both ends."""
        times, tids, names = np.frombuffer(self.rows, np.int64).reshape(-1, 3).T
        order = np.lexsort((times, tids))
        found = [np.zeros((3, 0), np.int64)]
        for rows in np.split(order, np.flatnonzero(np.diff(tids[order])) + 1):
            begins, ends, depths = _pairs(names[rows] != END)
            found.append(np.stack([rows[begins], rows[ends], depths]))
        paired = np.concatenate(found, axis=1)
        begins, ends, depths = paired[:, np.argsort(times[paired[0]], kind="stable")]
        threads, thread_of_section = np.unique(tids[begins], return_inverse=True)
        pids = np.array([pid_of_thread.get(tid, UNKNOWN) for tid in threads.tolist()], np.int64)
        return Sections(times[begins], times[ends], pids[thread_of_section], tids[begins], depths, names[begins])


def _pairs(is_begin: "np.typing.NDArray[np.bool_]") -> tuple[Integers, Integers, Integers]:
    """For one thread's marks in order. Among those of one depth, a beginning is followed by its end."""
    depths = np.cumsum(np.where(is_begin, 1, -1)) - is_begin
    order = np.argsort(depths, kind="stable")
    first, second = order[:-1], order[1:]
    is_pair = is_begin[first] & ~is_begin[second] & (depths[first] == depths[second])
    return first[is_pair], second[is_pair], depths[first[is_pair]]
