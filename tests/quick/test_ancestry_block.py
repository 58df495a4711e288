"""The block behind a rewritten program's header."""

import random
import zlib

import pytest

from et_perfetto.errors import FormatError
from et_perfetto.model.ancestry import ADDED_NODE, Ancestry
from et_perfetto.sources.executorch import original_steps

SPLIT = Ancestry([0, 0, 0, 2], frozenset({2}), {1: [4, ADDED_NODE, 5]}, {3: 1, 4: 1}, frozenset({1}))


def random_ancestry(rng):
    top = rng.choice([3, 100, 1 << 14, 1 << 32])
    steps = [rng.randrange(top) for _ in range(rng.randrange(1, 40))]
    return Ancestry(
        steps,
        frozenset(rng.choices(range(len(steps)), k=3)),
        {rng.randrange(9): [rng.randrange(ADDED_NODE, top) for _ in range(rng.randrange(5))] for _ in range(3)},
        {rng.randrange(top): rng.randrange(top) for _ in range(rng.randrange(6))},
        frozenset(rng.randrange(top) for _ in range(3)) - set(steps),
    )


def test_ancestries_come_back_as_they_were_stored():
    rng = random.Random(0)
    for _ in range(200):
        stored = {0: random_ancestry(rng), 2: Ancestry([1, 0]), 3: random_ancestry(rng)}
        counts = [len(stored[index].steps) if index in stored else 5 for index in range(4)]
        block = original_steps.encode(stored)
        assert original_steps.size_of(block, len(block)) == len(block)
        assert original_steps.decode(block, counts) == stored


def test_the_magic_says_how_much_changed():
    assert original_steps.encode({0: Ancestry(range(3))}) == b"eo00"
    assert original_steps.encode({0: Ancestry([1, 0])}).startswith(b"os00")
    assert original_steps.encode({0: Ancestry(range(3), dropped=frozenset({3}))}).startswith(b"an00")


def test_a_step_takes_a_byte_however_long_the_method():
    assert len(original_steps.encode({0: Ancestry([step // 2 for step in range(100_000)])})) < 100_030


def test_an_edit_renumbers_steps_and_parts():
    assert SPLIT.after([3, 2, 0, 1], [4, 3, 0, 1]) == SPLIT._replace(
        steps=[2, 0, 0, 0], added=frozenset({1}), wholes={1: 3, 0: 3}
    )


def test_every_damage_is_refused():
    block = original_steps.encode({0: SPLIT})
    flipped = [block[:at] + bytes([block[at] ^ 4]) + block[at + 1 :] for at in range(8, len(block))]
    bodies = [block[12:end] for end in range(12, len(block))] + [block[12:] + tail for tail in (b"\0", b"\xff" * 9)]
    resealed = [block[:8] + zlib.crc32(body).to_bytes(4, "little") + body for body in bodies]
    for damaged in (*flipped, *resealed):
        with pytest.raises(FormatError, match="damaged"):
            original_steps.decode(damaged, [4])
    with pytest.raises(FormatError, match="damaged"):
        original_steps.decode(block, [5])
