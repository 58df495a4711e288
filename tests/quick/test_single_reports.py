"""`report`, `summary` and `check` write only parts of a trace. They must answer as the whole trace does."""

import pytest
from support import DUMP, PTE, RECORD, ROOT, assert_same_summary_and_check

import et_perfetto
from et_perfetto.model.trace_parts import TraceParts
from et_perfetto.pipeline import assemble
from et_perfetto.query import overview

EXAMPLES = ROOT / "examples"
SAMPLES = ROOT / "tests/samples/inputs"
CASES = {
    "timed": [PTE, DUMP, RECORD],
    "dump alone": [SAMPLES / "loop.etdp"],
    "delegated": [EXAMPLES / "xnnpack"],
    "graph break": [EXAMPLES / "ethos_u/first.pte", EXAMPLES / "ethos_u/first.etrecord"],
    "state": [EXAMPLES / "decoder"],
    "unsound, with jumps": [SAMPLES / "cond_twice.pte"],
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_every_report_equals_that_of_the_whole_trace(case):
    with et_perfetto.load(*CASES[case]) as whole:
        for each in et_perfetto.reports():
            rows, expected = et_perfetto.report(each.name, *CASES[case]), whole.report(each.name)
            assert list(rows) == list(expected), each.name
            assert rows.notes == expected.notes and set(whole.notes) <= set(rows.notes), each.name


@pytest.mark.parametrize("case", CASES)
def test_the_summary_and_the_check_equal_those_of_the_whole_trace(case):
    assert_same_summary_and_check(*CASES[case])


def test_a_part_that_was_not_loaded_is_never_read(monkeypatch):
    monkeypatch.setattr(overview, "NEEDS", overview.NEEDS & ~TraceParts.LIVE_BYTES)
    with pytest.raises(AssertionError, match="LIVE_BYTES"):
        et_perfetto.summary(PTE)


def test_options_and_parameters_apply():
    [arena] = et_perfetto.report("peak_usage", PTE, arena_names={1: "SRAM"}, method="forward")
    assert (arena.arena, arena.peak_live_bytes) == ("SRAM", 524_288)
    assert {row.tensor for row in et_perfetto.report("lineage", PTE, parameters={"tensor": "relu"})} == {"relu"}
    with pytest.raises(et_perfetto.InputError, match="no parameter"):
        et_perfetto.report("peak_usage", "missing.pte", parameters={"tensor": "relu"})
    with pytest.raises(et_perfetto.InputError, match="99"):
        et_perfetto.report("peak_usage", PTE, DUMP, runs=99)


def test_a_large_dump_is_read_only_for_a_report_of_times(monkeypatch):
    other_dump = SAMPLES / "loop.etdp"
    with pytest.raises(et_perfetto.InputError, match="does not match"):
        et_perfetto.report("peak_usage", PTE, other_dump)
    monkeypatch.setattr(assemble, "_QUICKLY_READ_DUMP_BYTES", 100)
    rows = et_perfetto.report("peak_usage", PTE, other_dump)
    assert rows[0].peak_live_bytes == 524_288 and "was not read" in rows.notes[0]
    with pytest.raises(et_perfetto.InputError, match="does not match"):
        et_perfetto.report("op_time", PTE, other_dump)
