"""Reports on a program that `optimize --split` restructured, and on its real dumps, against those on the original."""

import contextlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import exports
import pytest
import torch
from executorch.devtools import Inspector
from stored import read
from support import XNNPACK, pick, report

import et_perfetto

HEADS, LENGTH, WIDTH = 4, 192, 64
SUFFIXES = ("pte", "etdp", "etrecord")


class Block(torch.nn.Module):
    """Its linear layers have one shape and no debug handle, so only their order tells them apart."""

    def __init__(self):
        super().__init__()
        self.query, self.key, self.value, self.out = (torch.nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.norm = torch.nn.LayerNorm(WIDTH)

    def forward(self, x):
        query = self.query(x).view(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2)
        key = self.key(x).view(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2)
        value = self.value(x).view(1, -1, HEADS, WIDTH // HEADS).transpose(1, 2)
        mixed = torch.nn.functional.scaled_dot_product_attention(query, key, value)
        projected = self.out(mixed.transpose(1, 2).reshape(1, -1, WIDTH))
        return self.norm(x + projected)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding.from_pretrained(torch.randn(2000, WIDTH).bfloat16().float())
        self.block = Block()

    def forward(self, tokens):
        return self.block(self.table(tokens))


class Files(NamedTuple):
    pte: Path
    dump: Path
    record: Path


def original_files(name, folder):
    if name == "strips":
        pte = XNNPACK / "classifier.pte"
        method = read(pte.read_bytes()).methods[0]
        inputs = [torch.randn(method.tensors[each].shape) for each in method.inputs]
        return pte, pte.with_suffix(".etrecord"), inputs
    torch.manual_seed(0)
    inputs = (torch.randint(2000, (1, LENGTH)),)
    shapes = [{1: torch.export.Dim("length", min=2, max=LENGTH)}] if name == "dynamic" else None
    model = Encoder().eval().requires_grad_(False)
    manager = exports.lowered(model, *inputs, dynamic_shapes=shapes, xnnpack=name != "portable", record=True)
    return *exports.save(manager, folder), inputs


@pytest.fixture(scope="module", params=["strips", "static", "dynamic", "portable"])
def pair(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    pte, record, inputs = original_files(request.param, folder)
    et_perfetto.optimize(pte, record, output=folder / "small.pte", split=True)
    old, new = Files(pte, folder / "old.etdp", record), Files(*(folder / f"small.{end}" for end in SUFFIXES))
    for files in (old, new):
        exports.record_dump(files.pte.read_bytes(), [("forward", inputs)] * 3, files.dump)
    return old, new


@pytest.fixture(scope="module")
def traces(pair):
    """Of the original, and of the result with each record."""
    old, new = pair
    with contextlib.ExitStack() as stack:
        given = (old, new._replace(record=old.record), new)
        yield [stack.enter_context(et_perfetto.load(*files)) for files in given]


def counted(rows, *columns):
    return Counter(pick(rows, *columns))


def total(trace, name, column):
    return sum(row[column] or 0 for row in trace.report(name))


def own_work(rows):
    """Without what restructuring adds and drops, and without what has the module around a delegate call."""
    changing = ("delegate:", "slice", "cat.", "_copy.", "clone", "et_view", "(inserted)")
    return [row for row in rows if not any(word in row["operator"] for word in changing)]


def named_weights(trace):
    return counted([row for row in trace.report("weights") if not row["name"].startswith("#")], "name", "module")


def test_each_layer_and_kernel_is_one_row_with_its_module_and_line(traces):
    old, *results = traces
    for new in results:
        assert not [note for note in new.notes if "ETRecord" in note or "No layer" in note]
        assert any(row["pieces"] for row in new.report("slowest"))
        for name in ("layers", "layer_time", "compute", "slowest", "instruction_time"):
            columns = ("operator", "module", "source", *(["calls"] if "time" in name else []))
            assert counted(own_work(new.report(name)), *columns) == counted(own_work(old.report(name)), *columns), name
        assert named_weights(new) == named_weights(old)


def test_each_kernel_has_the_module_and_line_that_it_had(pair, traces):
    old, *results = traces
    ancestry = read(pair[1].pte.read_bytes()).methods[0].ancestry
    before = pick(old.report("instructions"), "operator", "module", "source")
    for new in results:
        for step, now in enumerate(pick(new.report("instructions"), "operator", "module", "source")):
            assert now == before[ancestry.steps[step]] or step in ancestry.added or now[0].startswith("delegate:")


def test_added_steps_have_the_module_and_line_of_their_work(traces):
    old, *results = traces
    known = {
        row["source"] for row in old.query("SELECT source FROM et_instructions UNION SELECT source FROM et_layers")
    }
    for new in results:
        for row in new.query("SELECT module, source FROM et_instructions WHERE is_added"):
            assert row["module"] is not None and row["source"] in known - {None}


def test_pieces_add_up(traces):
    old, new, _ = traces
    [calls] = new.query("SELECT sum(duration) AS time FROM et_calls")
    for name in ("slowest", "instruction_time", "source_time"):
        assert total(new, name, "total_time") == calls["time"], name
    [events] = new.query("SELECT coalesce(sum(amount), 0) AS time FROM et_backend_events WHERE layer IS NOT NULL")
    assert total(new, "layer_time", "total_time") == events["time"]
    # Only halos are computed twice.
    has_halos = any(row["operator"] == "convolution" for row in old.report("layers"))
    assert 1 <= total(new, "compute", "macs") / total(old, "compute", "macs") <= (1.3 if has_halos else 1)
    slowest = new.report("slowest")[0]
    [method] = new.overview().times
    assert (method.slowest[0].time, method.slowest[0].pieces) == (slowest["time_per_run"], slowest["pieces"])


def test_a_delegate_counts_once_however_often_it_is_called(pair):
    _, new = pair
    with et_perfetto.load(new.pte, assume={"weight_cache": False}) as trace:
        ram = dict(pick(trace.query("SELECT part, size_bytes FROM et_ram_parts"), "part", "size_bytes"))
        for name in ("layers", "delegates"):
            assert total(trace, name, "packed_bytes") == ram.get("packed_weights", 0)
            assert total(trace, name, "table_bytes") == ram.get("delegate_tables", 0)
        calls = Counter(each.delegate_index for each in read(new.pte.read_bytes()).methods[0].instructions)
        del calls[None]
        assert [row["call_count"] or 1 for row in trace.report("delegates")] == list(calls.values())


def test_diff_lines_the_modules_up(pair):
    old, new = pair
    rows = et_perfetto.diff(list(old), list(new))
    changed = [row for row in rows if row.section in ("module time", "module weights", "layer time")]
    assert changed and {row.item for row in changed if row.status} <= {"slice"}


def test_findings_do_not_blame_what_was_added(traces):
    for row in traces[2].report("findings"):
        assert "slice_copy" not in row["finding"] and "cat.out" not in row["finding"]


def inspected(files):
    return Inspector(etdump_path=str(files.dump), etrecord=str(files.record))


def lines_by_event(inspector):
    found = {}
    for event in inspector.event_blocks[-1].events:
        if event.name.startswith("native_call") or event.name == "DELEGATE_CALL":
            found[event._instruction_id] = set(event.stack_traces.values())
    return found


def test_inspector_gives_each_piece_its_lines(pair, traces):
    old, new = pair
    inspector, ancestry = inspected(new), read(new.pte.read_bytes()).methods[0].ancestry
    before, after = lines_by_event(inspected(old)), lines_by_event(inspector)
    layers = traces[1].query("SELECT step, source FROM et_layers WHERE source IS NOT NULL")
    for step, stacks in after.items():
        assert bool(stacks) == bool(before.get(ancestry.steps[step], stacks))
        assert stacks <= before.get(ancestry.steps[step], stacks)
        for line in {row["source"].rpartition(":")[2] for row in layers if row["step"] == step}:
            assert any(f"line {line}," in stack for stack in stacks)
    columns = ("step", "layer", "module", "source")
    assert counted(report("slowest", new.pte, inspector), *columns) == counted(traces[1].report("slowest"), *columns)


def test_the_dump_needs_only_the_new_record(pair, traces):
    old, new = pair
    columns = ("step", "module", "source")
    alone = set(pick(report("instructions", new.dump, new.record), *columns))
    assert alone <= set(pick(traces[1].report("instructions"), *columns))
    for given, reason in (((new.dump, old.record), "does not match"), ((old.pte, new.record), "another order")):
        with pytest.raises(et_perfetto.InputError, match=reason):
            report("instructions", *given)


@pytest.mark.parametrize("uses_first_record", [True, False])
def test_a_second_rewrite_takes_either_record(pair, traces, tmp_path, uses_first_record):
    old, new = pair
    given = old.record if uses_first_record else new.record
    et_perfetto.optimize(new.pte, given, output=tmp_path / "twice.pte", stock_kernels=True)
    for name in ("layers", "compute"):
        rows = report(name, tmp_path / "twice.pte", tmp_path / "twice.etrecord")
        columns = ("operator", "module", "source", "pieces")
        assert counted(rows, *columns) == counted(traces[1].report(name), *columns)
