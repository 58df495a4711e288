"""A threshold or a budget that had nothing to compare must not pass."""

import pytest
from builders import dump, ethos_u_blob, event, plan, program, single, tensor
from support import CORPUS, DUMP, PTE, ROOT, assert_refused, cli, needs_corpus, pick

import et_perfetto

SAMPLES = ROOT / "tests" / "samples" / "inputs"
PTD, PROFILE = SAMPLES / "linear.ptd", SAMPLES / "kineto.json"
VALUES = [tensor(0, 16), tensor(16, 16)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (DUMP, DUMP, "no arena, device or file in common"),
        ([PTE, DUMP], DUMP, "only the old side is a program"),
        (PTD, PTE, "only the new side is a program"),
        (PTE, PROFILE, "only the new side is a profile"),
    ],
    ids=["dumps", "no new program", "weights alone", "a profile"],
)
def test_a_size_threshold_needs_sizes_of_one_kind(old, new, cause):
    with pytest.raises(et_perfetto.InputError, match=f"nothing to compare.*{cause}"):
        et_perfetto.diff(old, new, threshold="1GB")


def test_the_first_arena_of_a_program_is_growth():
    bare = single([], [], arenas=[], inputs=[])
    verdict = et_perfetto.diff(bare, single(VALUES, [("aten::sin", [0], 1)], arenas=[32]), threshold=0)
    assert ("arena", None, 32) in pick(verdict.failures, "section", "old", "new")


@needs_corpus
def test_weights_in_a_ptd_are_gated_or_asked_for():
    gates = CORPUS / "faults/gates"
    for name in ("", "m.pte"):
        assert not et_perfetto.diff(gates / "ptd_64" / name, gates / "ptd_1024" / name, threshold="2%").passed
    pte, ptd = (CORPUS / f"mcu/kws_u55_external.{suffix}" for suffix in ("pte", "ptd"))
    verdict = et_perfetto.diff([pte, ptd], pte, threshold="2%")
    [flash] = verdict.unknowns
    assert not verdict and flash.section == "flash" and "new figure is a lower bound: it needs a .ptd" in flash.detail
    assert [row.change for row in verdict if row.item == "external"] == [None]


def ran(*runs, methods=("forward",)):
    """Each run is a method's index and a duration. Every method has its own operator."""
    operators = ["sin", "cos"]
    plans = [plan(VALUES, [(f"aten::{op}", [0], 1)], arenas=[32], name=name) for op, name in zip(operators, methods)]  # noqa: B905
    blocks = []
    for number, (index, duration) in enumerate(runs, 1):
        start, end = number * 10**6, number * 10**6 + (duration or 0)
        calls = [event(name, start, end, 0) for name in (f"native_call_{operators[index]}.out", "OPERATOR_CALL")]
        blocks.append(calls if duration is None else [*calls, event("Method::execute", start, end)])
    return [program(*plans), dump(*blocks)]


def test_a_time_threshold_needs_a_clock_and_whole_runs():
    with pytest.raises(et_perfetto.InputError, match="took no time on the new side"):
        et_perfetto.diff(ran((0, 100)), ran((0, 0)), time_threshold="10%")
    old, crashed = ran((0, 100), (0, 100), (0, 100)), ran((0, 100), (0, 200), (0, None))
    with pytest.raises(et_perfetto.InputError, match="run 2 has no end on the new side"):
        et_perfetto.diff(old, crashed, time_threshold="10%")
    assert not et_perfetto.diff(old, crashed, time_threshold="10%", runs="0-1").passed


def test_a_renamed_method_does_not_escape_beside_one_that_kept_its_name():
    old = ran((0, 100), (1, 100), methods=("decode", "prefill"))
    with pytest.raises(et_perfetto.InputError, match="only the old side ran prefill, and only the new encode"):
        et_perfetto.diff(old, ran((0, 100), (1, 1000), methods=("decode", "encode")), time_threshold="10%")


def test_a_time_threshold_cannot_tell_of_a_method_that_the_new_dump_left_out():
    both, one = (ran(*runs, methods=("decode", "prefill")) for runs in ([(0, 100), (1, 100)], [(0, 100)]))
    verdict = et_perfetto.diff(both, one, time_threshold="10%")
    assert not verdict and pick(verdict.unknowns, "section", "method") == [("run time", "prefill")]
    assert et_perfetto.diff(both, one, time_threshold="10%", allow_unknown=True)
    assert et_perfetto.diff(one, both, time_threshold="10%")
    assert et_perfetto.diff(both, ran((0, 100), methods=("decode",)), time_threshold="10%")


@pytest.mark.parametrize("source", [DUMP, PTD, PROFILE], ids=lambda path: path.suffix)
def test_a_budget_of_a_program_needs_a_program(source):
    budgets = dict.fromkeys(("ram", "flash", "workspace", "fast_scratch", "partitions", "graph_breaks"), 10**9)
    with et_perfetto.load(source) as trace:
        verdict = trace.check(budgets)
    assert not verdict and pick(verdict, "status") == ["unknown"] * len(budgets)
    assert all("has nothing to" in row.detail for row in verdict)


def test_a_scratch_budget_needs_every_call_to_show_its_scratch():
    def calling(*backends):
        plans = [plan(VALUES, [(f"delegate:{each}", 0, 1)], arenas=[32], name=each) for each in backends]
        return et_perfetto.load(program(*plans, blob=ethos_u_blob(5000)))

    with calling("QnnBackend") as trace:
        assert pick(trace.check({"workspace": "1MB", "fast_scratch": 0}).unknowns, "check") == [
            "workspace",
            "fast scratch",
        ]
    with calling("EthosUBackend", "QnnBackend") as trace:
        assert pick(trace.check({"workspace": "1MB"})[1:], "status") == ["ok", "unknown"]


@pytest.mark.parametrize("key", ["ram", "flash", "partitions"])
def test_an_arena_does_not_take_over_a_key(key):
    with et_perfetto.load(PTE, arena_names={1: key.upper()}) as trace:
        with pytest.raises(et_perfetto.InputError, match=r"two meanings.*write 1=SIZE.*--arena-name 1=NAME"):
            trace.check({key: 620_000})
        assert trace.check({1: 620_000})


@pytest.mark.parametrize("command", ["check", "html"])
def test_a_key_that_means_nothing_is_refused(command, tmp_path):
    output = ["-o", tmp_path / "page.html"] if command == "html" else []
    assert_refused(cli(command, PTE, "--budget", "total=1GB", *output), "no arena 'total'", "ram, flash")
    assert not list(tmp_path.iterdir())


def test_weights_and_a_dump_are_no_plan():
    with et_perfetto.load(PTD, DUMP) as trace, pytest.raises(et_perfetto.InputError, match="nothing to check"):
        trace.check()
