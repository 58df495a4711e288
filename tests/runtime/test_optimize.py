"""`optimize` against the real runtime, with random weights, and against ExecuTorch's own deserializer."""

import copy
import io
import json
import subprocess

import differential
import exports
import models
import pytest
import torch
from builders import single, tensor
from differential import assert_same_bits, run_in_turns
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.exir.passes import MemoryPlanningPass
from exports import lowered
from support import CORPUS, PTE, ROOT, assert_refused, cli, needs_corpus, pick, report, verdict

import et_perfetto
from et_perfetto.rewrite import planner
from et_perfetto.rewrite.files import writer

VERDICTS = ROOT / "tests" / "samples" / "verdicts"


@pytest.fixture
def optimized(tmp_path):
    """Gives the new program's bytes and the rows, after holding it to what every result must meet."""

    def rewrite(data, **options):
        rows = et_perfetto.optimize(data, output=tmp_path / "small.pte", force=True, **options)
        small = (tmp_path / "small.pte").read_bytes()
        plans = {plan.name: plan for plan in deserialize_pte_binary(small).program.execution_plan}
        for row in rows[:-1]:
            assert plans[row.method].non_const_buffer_sizes[row.mem_id] == row.after_bytes
            steps = (row.restructuring_bytes, row.repacking_bytes, row.reordering_bytes, row.in_place_bytes)
            assert sum(each or 0 for each in steps) == row.before_bytes - row.after_bytes
            assert (row.lower_bound_bytes or 0) <= row.after_bytes
        assert (rows[-1].item, rows[-1].after_bytes) == ("file", len(small))
        assert verdict(small) == "ok"
        return small, rows

    return rewrite


def operators(data):
    [plan] = deserialize_pte_binary(data).program.execution_plan
    return [plan.operators[each.instr_args.op_index].name for each in plan.chains[0].instructions]


def branches(x):
    """In this order both large tensors are live together."""
    first, second = x.repeat(16, 1), x.cos().repeat(16, 1)
    first, second = first.sin(), second.tanh()
    return first.sum(0) + second.view(-1, 2, x.shape[1]).sum((0, 1))


@pytest.mark.parametrize(
    ("name", "xnnpack"),
    [*((name, False) for name in models.CASES if name != "cond_twice"), ("mlp", True), ("decoder", True)],
)
def test_exports_give_the_same_bits_in_what_headroom_promised(optimized, tmp_path, name, xnnpack):
    data, (_, inputs) = exports.manager(name, xnnpack).buffer, exports.case(name)
    small, rows = optimized(data)
    negated = tuple(-each if each.is_floating_point() else each + 1 for each in inputs)
    assert_same_bits(data, small, [("forward", inputs), ("forward", negated), ("forward", inputs)])
    assert all(row.after_bytes <= row.before_bytes for row in rows[:-1])
    for source in (data, et_perfetto.convert(data, output=tmp_path / "t")):
        assert pick(report("headroom", source), "optimized_bytes") == pick(rows[:-1], "after_bytes")
    assert optimized(data)[0] == small


@pytest.mark.parametrize(("trailer", "size"), [(b"signature", 606_208), (bytes(100), 524_288)], ids=["signed", "zeros"])
def test_nothing_is_promised_for_a_file_that_is_only_copied(optimized, tmp_path, trailer, size):
    data = PTE.read_bytes() + trailer
    _, [row, _] = optimized(data)
    assert row.after_bytes == size
    for source, options in ((data, {"reports_only": True}), (et_perfetto.convert(data, output=tmp_path / "t"), {})):
        with et_perfetto.load(source, **options) as trace:
            assert pick(trace.report("headroom"), "optimized_bytes") == [size]
            assert any("signature" in note for note in trace.notes) == (size == row.before_bytes)


def test_each_step_gives_its_part_and_can_be_turned_off(optimized):
    x = torch.randn(8, 32)
    data, large = lowered(branches, x).buffer, 16 * x.nbytes
    sizes = {}
    for reorder, in_place in ((False, False), (True, False), (True, True)):
        small, [row, _] = optimized(data, reorder=reorder, in_place=in_place)
        assert_same_bits(data, small, [("forward", (x,))])
        assert (operators(small) != operators(data)) == reorder
        sizes[reorder, in_place] = row.after_bytes // large
    assert sizes == {(False, False): 3, (True, False): 2, (True, True): 1}


def test_the_finding_promises_what_optimize_saves(optimized):
    data = exports.manager("vit").buffer
    [finding] = (row for row in report("findings", data) if row.rule == "loose_plan")
    small, [row, _] = optimized(data)
    assert "optimize" in finding.advice
    assert finding.saving == pytest.approx(row.before_bytes - row.after_bytes, rel=0.15)
    assert "loose_plan" not in pick(report("findings", small), "rule")


def test_dynamic_shapes_and_their_scalars(optimized):
    def scaled(x):
        return branches(x) * x.shape[0] + x.view(2 * x.shape[0], -1).exp().sum()

    rows = torch.export.Dim("rows", min=2, max=16)
    data = lowered(scaled, torch.randn(8, 32), dynamic_shapes=(({0: rows},),)).buffer
    small, [row, _] = optimized(data)
    assert row.reordering_bytes and row.in_place_bytes and "aten::sym_size" in operators(small)
    assert_same_bits(data, small, [("forward", (torch.randn(count, 32),)) for count in (16, 2, 7)])


def test_methods_keep_the_state_that_they_share(optimized):
    data = exports.shared_state_manager().buffer
    small, rows = optimized(data)
    assert any(row.after_bytes < row.before_bytes for row in rows[:-1])
    assert "state that other methods can share" in " ".join(rows.notes)

    def state(program):
        return [row for row in pick(report("tensors", program), "method", "mem_id", "offset", "kind") if "state" in row]

    assert state(small) == state(data) != []
    assert_same_bits(data, small, [(name, models.matrix()) for name in ("add_sin", "add_cos", "add_sin")])


def test_random_and_unknown_operators_keep_their_order(optimized):
    def draws(x):
        first, second = torch.rand(64, 32), torch.randn(64, 32)
        return (second + x.sum(0)).sum(0).repeat(64, 1).sin() * first

    small, rows = optimized(lowered(draws, torch.randn(8, 32)).buffer)
    assert [each for each in operators(small) if "rand" in each] == ["aten::rand", "aten::randn"]
    assert "aten::rand.out" in " ".join(rows.notes)


def test_a_custom_kernel_may_change_its_arguments(optimized):
    # Running the sine first would free the large tensor sooner, but the cache must be updated before it is read.
    values = [tensor(0, 64), tensor(64, 1024), tensor(1088, 1024), tensor(2112, 16), tensor(2128, 16)]
    calls = [("aten::sin", [0], 2), ("mine::update", [1, 2], 3), ("aten::sum", [1], 4)]
    small, _ = optimized(single(values, calls, arenas=[4096], inputs=[0, 1], outputs=[3, 4]))
    assert operators(small) == ["aten::sin", "mine::update", "aten::sum"]


@pytest.mark.parametrize(
    ("offset", "size", "is_read_later", "shrinks"),
    [(1024, 64, True, True), (1024, 64, False, False), (3072, 64, False, True), (0, 128, True, False)],
    ids=["on dead bytes", "unused, on dead bytes", "unused, on new bytes", "in an earlier value's slot"],
)
def test_a_doubtful_output_of_an_unknown_delegate_keeps_the_plan(optimized, offset, size, is_read_later, shrinks):
    values = [tensor(0, 128), tensor(1024, 1024), tensor(0, 64), tensor(2048, 64)]
    values += [tensor(offset, size), tensor(2304, 64), tensor(2560, 64)]
    calls = [("aten::repeat", [0], 1), ("aten::sum", [1], 2), ("aten::flip", [2], 3), ("delegate:Npu", 3, 4, 5)]
    calls.append(("aten::cat", [4 if is_read_later else 5, 5], 6))
    _, rows = optimized(single(values, calls, arenas=[16384], outputs=[6]))
    assert (rows[0].after_bytes < rows[0].before_bytes) == shrinks
    assert ("an output or an input of its delegate" in rows.notes[0]) != shrinks


def test_what_follows_an_output_of_an_unknown_delegate_is_no_view(optimized):
    # Nothing reads the second output, which has the slot of the input.
    values = [tensor(0, 64), *(tensor(offset, 64) for offset in (256, 512, 0, 768, 1024))]
    calls = [("aten::flip", [0], 1), ("delegate:Npu", 1, 2, 3, 4), ("aten::flip", [2], 5)]
    _, [row, _] = optimized(single(values, calls, arenas=[16384], outputs=[5]))
    assert row.after_bytes < row.before_bytes


@pytest.mark.parametrize("alignment", [1, 64, 256])
def test_alignment_and_arenas_stay(optimized, alignment):
    x = torch.randn(3, 7)
    data = lowered(branches, x, memory_planning_pass=MemoryPlanningPass(alignment=alignment)).buffer
    small, [row, _] = optimized(data)
    assert row.after_bytes < row.before_bytes
    assert all(offset % max(alignment, 4) == 0 for offset in pick(report("tensors", small), "offset"))
    assert_same_bits(data, small, [("forward", (x,))])


def test_an_alignment_that_the_file_only_suggests_is_kept_at_no_cost(optimized):
    values = [tensor(0, 1024), tensor(1024, 1024), tensor(0, 4), tensor(2048, 1024)]
    calls = [("aten::flip", [0], 1), ("aten::sum", [1], 2), ("aten::flip", [1], 3)]
    small, [row, _] = optimized(single(values, calls, arenas=[3072], outputs=[2, 3]))
    assert row.after_bytes == 2048 + 16
    assert set(pick(report("tensors", small), "offset")) == {0, 1024, 2048}


def test_tensors_keep_their_mem_ids_and_xnnpack_its_padding(optimized):
    def arenas(program):
        return sorted(pick(report("tensors", program), "mem_id", "size_bytes"))

    data = exports.export("cnn", memory_planning_pass=exports.ThreeArenas()).buffer
    assert arenas(optimized(data, in_place=False, reorder=False)[0]) == arenas(data)
    small, _ = optimized(exports.manager("decoder", True).buffer)
    top = max(row.offset + row.size_bytes for row in report("tensors", small))
    assert report("peak_usage", small)[0].planned_bytes - top >= 64


def test_unused_constants_go_with_their_values(optimized):
    model = models.Function(torch.sin)
    model.register_buffer("table", torch.randn(5000))
    data = lowered(model, *models.matrix()).buffer
    small, rows = optimized(data)
    [plan] = deserialize_pte_binary(small).program.execution_plan
    assert not [each for each in plan.values if isinstance(each.val, schema.Tensor) and each.val.data_buffer_idx]
    assert len(data) - len(small) >= 20_000 and "Dropped 1 constant of 20,000 B" in " ".join(rows.notes)
    assert_same_bits(data, small, [("forward", models.matrix())])


def test_an_unsound_plan_is_refused_and_then_repaired(optimized, tmp_path):
    model, (x,) = exports.case("cond_twice")
    exports.manager("cond_twice").save(str(path := tmp_path / "unsound.pte"))
    assert_refused(cli("optimize", path, "-o", tmp_path / "out.pte"), str(path), "unsound", "--repair")
    assert not (tmp_path / "out.pte").exists()
    assert pick(report("headroom", path), "optimized_bytes") == [None]
    calls = [("forward", (x.abs(),)), ("forward", (-x.abs(),))]
    expected = [model(*inputs) for _, inputs in calls]
    assert not differential.close(run_in_turns(path.read_bytes(), calls, one_buffer=True), expected)
    assert differential.close(run_in_turns(optimized(path, repair=True)[0], calls, one_buffer=True), expected)


def test_a_view_of_a_conds_result_is_repaired(optimized):
    def viewed(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)).view(-1) + 1

    calls = [("forward", (sign * torch.rand(8, 32),)) for sign in (1, -1)]
    small, _ = optimized(lowered(viewed, *models.matrix()).buffer, repair=True)
    assert differential.close(run_in_turns(small, calls, one_buffer=True), [viewed(*inputs) for _, inputs in calls])


def test_both_arms_of_a_cond_can_have_a_view_in_one_slot(optimized):
    def alike(x):
        return torch.cond(x.sum() > 0, lambda y: y.sin() + branches(y), lambda y: y.cos() - branches(y), (x,)) + 1

    data = lowered(alike, *models.matrix()).buffer
    small, [row, _] = optimized(data)
    assert verdict(data) == "ok" and row.after_bytes < row.before_bytes
    assert_same_bits(data, small, [("forward", (sign * torch.rand(8, 32),)) for sign in (1, -1)])


def test_what_the_file_leaves_in_doubt_is_copied_or_refused(tmp_path):
    rows = et_perfetto.optimize(VERDICTS / "state_view.pte", output=tmp_path / "copy.pte")
    assert (tmp_path / "copy.pte").read_bytes() == (VERDICTS / "state_view.pte").read_bytes()
    assert "`check` warns" in rows.notes[0]
    with pytest.raises(et_perfetto.InputError, match="repair"):
        et_perfetto.optimize(
            VERDICTS / "changed_view.pte",
            output=tmp_path / "none.pte",
            repair=True,
        )
    assert not (tmp_path / "none.pte").exists()


@pytest.fixture
def faulty_planner(monkeypatch):
    """It puts every tensor at offset 0."""

    def faulty(*arguments):
        plan = make(*arguments)
        if edit := plan.edits.get("forward"):
            plan.edits["forward"] = edit._replace(offsets=dict.fromkeys(edit.offsets, 0))
        return plan

    make = planner.make
    monkeypatch.setattr(planner, "make", faulty)


def test_a_method_that_the_proof_objects_to_stays_as_it_was(optimized, faulty_planner):
    x = torch.randn(8, 32)
    exported = torch.export.export(models.Function(branches), (x,))
    data = exports.lower({"forward": exported, "other": copy.deepcopy(exported)}).buffer
    small, rows = optimized(data)
    assert [(row.method, row.after_bytes < row.before_bytes) for row in rows[:-1]] == [
        ("forward", False),
        ("other", True),
    ]
    assert "Left alone in forward: its plan, since a smaller one could not be proven equal" in " ".join(rows.notes)
    assert_same_bits(data, small, [("forward", (x,)), ("other", (x,))])
    assert optimized(PTE)[0] == PTE.read_bytes()


def test_a_file_that_the_proof_objects_to_is_copied(optimized, monkeypatch):
    def with_another_weight(source, edits, sink):
        write(source, edits, written := io.BytesIO())
        sink.write(written.getvalue()[:-4] + b"lost")

    write = writer.write
    monkeypatch.setattr(writer, "write", with_another_weight)
    small, rows = optimized(PTE)
    assert small == PTE.read_bytes() and "the whole program, since a smaller one could not be proven" in rows.notes[0]


def test_an_earlier_output_is_replaced_but_never_an_input(tmp_path):
    (model := tmp_path / "model.pte").write_bytes(PTE.read_bytes())
    assert_refused(cli("optimize", tmp_path, "-o", model), "one of the inputs")
    for _ in range(2):
        result = cli("optimize", tmp_path, "-o", tmp_path / "small.pte", "--format", "json")
        arena, _ = json.loads(result.stdout)
        assert arena["after_bytes"] < arena["before_bytes"] and "Proven" in result.stderr
    (tmp_path / "link.pte").symlink_to(model)
    assert_refused(cli("optimize", model, "-o", tmp_path / "link.pte"), "one of the inputs")
    with model.open("rb") as stream:
        assert_refused(cli("optimize", "-", "-o", model, stdin=stream), "one of the inputs")
        stream.seek(0)
        with pytest.raises(et_perfetto.OutputError, match="one of the inputs"):
            et_perfetto.optimize([stream], output=model)
    assert_refused(cli("optimize", model, "-o", tmp_path / "model.h"), "only a C header")
    assert_refused(cli("optimize", PTE.with_suffix(".etdp"), "-o", tmp_path / "x.pte"), "no program")
    assert model.read_bytes() == PTE.read_bytes()
    assert cli("optimize", model, "-o", "-", text=False).stdout == (tmp_path / "small.pte").read_bytes()


def test_a_c_header_gives_one_that_compiles_to_the_new_program(optimized, tmp_path):
    data = PTE.read_bytes()
    numbers = ",\n".join(", ".join(f"0x{byte:02x}" for byte in data[at : at + 12]) for at in range(0, len(data), 12))
    (tmp_path / "model.h").write_text(
        f"const unsigned char model[] = {{\n{numbers}\n}};\nunsigned model_len = {len(data)};\n"
    )
    et_perfetto.optimize(tmp_path / "model.h", output=tmp_path / "small.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "small.h"\nint main(){fwrite(model,1,model_len,stdout);}'
    )
    subprocess.run(["cc", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "main") == optimized(data)[0] != data


def test_a_bundle_stays_one_and_says_so_under_a_programs_name(tmp_path):
    x = torch.randn(8, 32)
    suite = MethodTestSuite("forward", [MethodTestCase((x,), (branches(x),))])
    data = serialize_from_bundled_program_to_flatbuffer(BundledProgram(lowered(branches, x), [suite]))
    for name, is_noted in (("small.bpte", False), ("small.pte", True)):
        rows = et_perfetto.optimize(data, output=tmp_path / name)
        assert rows[0].after_bytes < rows[0].before_bytes and (tmp_path / name).read_bytes()[4:8] == data[4:8]
        assert ("is a bundle" in rows.notes[-1]) == is_noted


def test_the_original_record_gives_the_new_program_its_lines(optimized, tmp_path):
    def lines(*inputs):
        rows = report("instruction_time", *inputs)
        return sorted(pick(rows, "operator", "module", "source"), key=str)

    x = torch.randn(8, 32)
    pte, dump, record = exports.record_run(lowered(branches, x, record=True), [("forward", (x,))], tmp_path / "old")
    once, _ = optimized(pte, in_place=False)
    twice, _ = optimized(once)
    for small in (once, twice):
        exports.record_dump(small, [("forward", (x,))], tmp_path / "new.etdp")
        assert operators(small) != operators(pte.read_bytes())
        assert lines(small, tmp_path / "new.etdp", record) == lines(pte, dump, record)


def test_outputs_are_compared_with_external_weights_and_state(tmp_path):
    manager = exports.export("decoder", external_constants=True)
    manager.save(str(tmp_path / "model.pte"))
    manager.write_tensor_data_to_file(tmp_path)
    rows = et_perfetto.optimize(tmp_path, output=tmp_path / "small.pte", compare_outputs=True)
    assert rows[0].after_bytes < rows[0].before_bytes and "4 runs are bit-identical" in rows.notes[-1]


def test_the_comparison_catches_what_a_faulty_proof_would_pass(tmp_path, monkeypatch, faulty_planner):
    monkeypatch.setattr("et_perfetto.rewrite.proof.objections", lambda *_, **__: [])
    with pytest.raises(et_perfetto.RewriteError, match="gave other outputs"):
        et_perfetto.optimize(PTE, output=tmp_path / "small.pte", compare_outputs=True)
    assert not list(tmp_path.iterdir())


@needs_corpus
@pytest.mark.parametrize(
    ("path", "most"),
    [
        ("plans/mobilenet_v2", 6_021_120),
        ("plans/llama_kv", 529_552),
        ("plans/deep_llama", 657_664),
        ("plans/vit_encoder", 1_497_600),
        ("plans/xnnpack_partial", 333_520),
        ("mcu/anomaly_portable_int8", 657_920),
        ("mcu/vww_cortex_m55_int8_io", 55_296),
    ],
)
def test_the_corpus_reaches_the_known_sizes(tmp_path, path, most):
    assert et_perfetto.optimize(CORPUS / f"{path}.pte", output=tmp_path / "small.pte")[0].after_bytes <= most


@needs_corpus
def test_every_sound_program_of_the_corpus_is_rewritten_or_copied(tmp_path):
    folders = ("plans", "mcu", "public", "runs", "xnnpack", "open")
    paths = [path for folder in folders for path in (CORPUS / folder).glob("**/*.*pte")]
    for path in sorted(path for path in paths if "lfs_pointer" not in path.name):
        before = verdict(path)
        rows = et_perfetto.optimize(path, output=tmp_path / "small.pte", repair=before == "FAIL", force=True)
        assert "could not be proven" not in " ".join(rows.notes), path
        assert verdict(tmp_path / "small.pte") in ("ok", before.replace("FAIL", "ok")), path
        # A cut moves a tensor to the arena.
        is_cut = "step: cuts" in pick(rows.ram, "item")
        assert is_cut or all(row.after_bytes <= row.before_bytes for row in rows[:-1]), path
        assert rows.ram[1].saved_bytes >= 0, path
