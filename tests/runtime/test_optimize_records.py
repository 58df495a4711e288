"""The record that `optimize` writes, against ExecuTorch's Inspector, and the marks of released versions."""

import shutil

import exports
import models
import pytest
import torch
from executorch.devtools import Inspector
from stored import read
from support import PTE, RECORD, ROOT, SAMPLES, assert_refused, cli, pick, report

import et_perfetto

X = torch.randn(8, 32)


def branches(x):
    """In this order three large tensors are live together, with or without a delegate for the sigmoids."""
    y = torch.sigmoid(x)
    first, second, third = x.repeat(16, 1), y.repeat(16, 1), y.repeat(1, 16)
    first = first.erf().prod(0)
    second = second.tan().sum(0)
    return torch.sigmoid(first + second).erf() + third.cumsum(1).prod()


@pytest.fixture(scope="module", params=[False, True], ids=["portable", "delegated"])
def exported(request, tmp_path_factory):
    manager = exports.lower(torch.export.export(models.Function(branches), (X,)), record=True, xnnpack=request.param)
    return manager, exports.record_run(manager, [("forward", (X,))], tmp_path_factory.mktemp("export"))


def inspected(dump, record):
    [*_, block] = Inspector(etdump_path=str(dump), etrecord=str(record)).event_blocks
    events = (each for each in block.events if each.name.startswith("native_call") or each.name == "DELEGATE_CALL")
    return sorted((each.name, sorted(each.stack_traces.items()), each.delegate_backend_name or "") for each in events)


def lines(*inputs):
    return sorted(pick(report("instruction_time", *inputs), "operator", "module", "source"), key=str)


def with_dump(model):
    exports.record_dump(model.read_bytes(), [("forward", (X,))], model.with_suffix(".etdp"))
    return model, model.with_suffix(".etdp"), model.with_suffix(".etrecord")


def test_inspector_gives_the_new_program_its_lines(exported, tmp_path):
    _, (pte, dump, record) = exported
    result = cli("optimize", pte, record, "-o", tmp_path / "small.pte")
    assert "small.etrecord" in result.stderr and "wrong lines" not in result.stderr
    small, new_dump, new_record = with_dump(tmp_path / "small.pte")
    assert read(small.read_bytes()).methods[0].ancestry
    assert inspected(new_dump, new_record) == inspected(dump, record) != inspected(new_dump, record)
    assert lines(small, new_dump, new_record) == lines(small, new_dump, record) == lines(pte, dump, record)
    assert pick(report("instruction_time", new_dump, new_record), "source").count(None) == 0
    assert_refused(cli("summary", pte, new_record), "small.etrecord", "another order")


@pytest.mark.parametrize("uses_first_record", [True, False])
def test_a_second_rewrite_takes_either_record(exported, tmp_path, uses_first_record):
    manager, (pte, dump, record) = exported
    et_perfetto.optimize(manager, manager.get_etrecord(), output=(once := tmp_path / "once.pte"), in_place=False)
    given = record if uses_first_record else once.with_suffix(".etrecord")
    et_perfetto.optimize(once, given, output=tmp_path / "twice.pte", stock_kernels=True)
    twice, new_dump, new_record = with_dump(tmp_path / "twice.pte")
    assert inspected(new_dump, new_record) == inspected(dump, record)
    assert lines(twice, new_dump, new_record) == lines(pte, dump, record)


def test_the_record_follows_the_rule_for_outputs(tmp_path):
    for each in (PTE, RECORD):
        shutil.copy(each, tmp_path)
    written = set()
    for _ in range(2):
        assert cli("optimize", tmp_path, "-o", tmp_path / "small.pte").returncode == 0
        written.add((tmp_path / "small.etrecord").read_bytes())
    assert len(written) == 1
    assert_refused(cli("optimize", PTE, tmp_path / "unet.etrecord", "-o", tmp_path / "unet.bin"), "one of the inputs")
    assert_refused(cli("optimize", PTE, RECORD, "-o", tmp_path / "unet.bin"), "unet.etrecord", "--force")
    other = ROOT / "examples" / "xnnpack" / "classifier.etrecord"
    assert_refused(cli("optimize", PTE, other, "-o", tmp_path / "unet.bin"), "does not match")
    assert not (tmp_path / "unet.bin").exists() and (tmp_path / "unet.etrecord").read_bytes() == RECORD.read_bytes()


def test_the_marks_of_format_2_are_still_read(tmp_path):
    model, dump = (shutil.copy(SAMPLES / name, tmp_path) for name in ("v2-reordered.pte", "v2-host.etdp"))
    original = ROOT / "examples" / "decoder" / "decoder.pte"
    before, after = (read(path.read_bytes()).methods[0] for path in (original, SAMPLES / "v2-reordered.pte"))
    assert after.exported_steps != sorted(after.exported_steps)
    assert [before.instructions[step].operator for step in after.exported_steps] == [
        each.operator for each in after.instructions
    ]
    with et_perfetto.load(model, dump) as trace:
        assert any("host times" in note for note in trace.notes)
    et_perfetto.optimize(original, output=model)
    et_perfetto.run(original, output=dump, count=1)
