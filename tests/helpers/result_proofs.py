"""Holds the proof of a restructuring against the real runtime."""

import io
from typing import NamedTuple

import differential
from drafts import Draft

from et_perfetto.rewrite import same_results


def objection(old, new):
    return next(map(str, same_results.objections(io.BytesIO(old), io.BytesIO(new))), None)


class Subject(NamedTuple):
    """A program, the one to plant faults in, and the inputs of some runs in a row."""

    old: bytes
    new: bytes
    runs: list

    def edited(self, edit):
        draft = Draft(self.new)
        edit(draft)
        return draft.data()

    def runs_alike(self, new):
        expected = differential.run(self.old, self.runs, 0)
        assert expected
        found = differential.run(new, self.runs, 0)
        return (
            found is not None
            and [each.shape for each in found] == [each.shape for each in expected]
            and differential.same_bits(found, expected)
        )

    def accepts(self, edit):
        new = self.edited(edit)
        assert (found := objection(self.old, new)) is None, found
        assert self.runs_alike(new)

    def refuses(self, edit, phrase):
        """For a fault that this machine need not show."""
        new = self.edited(edit)
        found = objection(self.old, new)
        assert found and phrase in found, found
        return new

    def catches(self, edit, phrase):
        """The runtime must give other bits, or stop."""
        assert not self.runs_alike(self.refuses(edit, phrase))
