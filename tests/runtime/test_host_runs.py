"""Recording a dump on this machine. Each run starts a Python that imports torch, so a test makes few."""

import gzip
import platform
import signal
import subprocess
import sys

import exports
import models
import numpy as np
import pytest
import torch
from builders import ethos_u_blob, plan, program, tensor
from exports import lowered
from support import COMMAND, DUMP, PTE, assert_refused, cli, pick, report, stop_once

import et_perfetto
from et_perfetto.host import generated_inputs, given_inputs, runtime
from et_perfetto.model.method_call import MethodCall
from et_perfetto.sources.executorch import bundled_inputs, pte


def hosted(data):
    return runtime.HostProgram("model.pte", data, pte.read(data, debug_info=False))


def as_numpy(array):
    stored = np.frombuffer(array.data, array.dtype).reshape([array.shape[dim] for dim in array.dim_order])
    return stored.transpose(np.argsort(array.dim_order))


def test_a_folder_gets_a_dump_that_the_next_run_replaces(tmp_path):
    (tmp_path / "model.pte.gz").write_bytes(gzip.compress(exports.manager("decoder").buffer))
    output = et_perfetto.run(PTE, output=tmp_path / "host.etdp", count=1)
    result = cli("run", tmp_path, "-o", output, "--count", 3)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "host times" in result.stderr
    assert all(line.startswith(("Note: ", "Wrote ")) for line in result.stderr.splitlines())
    assert pick(report("runs", tmp_path), "run", "method") == [(run, "forward") for run in range(3)]


def test_the_dump_itself_says_that_it_holds_host_times(tmp_path):
    from executorch.devtools import Inspector

    dump = et_perfetto.run(PTE, output=tmp_path / "host.etdp", count=2)
    with et_perfetto.load(et_perfetto.convert(PTE, dump, output=tmp_path / "host.pftrace")) as trace:
        [note] = trace.notes
        assert "host times" in note and platform.machine() in note and "host times" in trace.html()
        runs = trace.report("runs")
    assert not any("host times" in note for note in report("runs", PTE, DUMP).notes)

    events = [event for block in Inspector(etdump_path=str(dump)).event_blocks for event in block.events]
    [milliseconds] = [event.perf_data.raw for event in events if event.name == "Method::execute"]
    assert pick(runs, "unit") == ["ns", "ns"]
    assert [row.duration / 1e6 for row in runs] == pytest.approx(milliseconds)


def test_no_input_is_replaced(tmp_path):
    model, dump, values = tmp_path / "model.pte", tmp_path / "run.etdp", tmp_path / "image.npy"
    model.write_bytes(PTE.read_bytes())
    dump.write_bytes(DUMP.read_bytes())
    np.save(values, np.zeros((1, 3, 64, 64)))
    for output in (model, dump, values):
        before = output.read_bytes()
        with pytest.raises(et_perfetto.OutputError, match="one of the inputs"):
            et_perfetto.run(model, dump, inputs=[values], output=output, force=True)
        assert output.read_bytes() == before


def test_a_dump_from_a_device_is_replaced_only_by_force(tmp_path):
    (dump := tmp_path / "device.etdp").write_bytes(DUMP.read_bytes())
    assert_refused(cli("run", PTE, "-o", dump), "device.etdp", "--force")
    assert dump.read_bytes() == DUMP.read_bytes()
    assert cli("run", PTE, "-o", dump, "--force", "--count", 1).returncode == 0
    assert len(report("runs", PTE, dump)) == 1


def test_methods_of_one_structure_get_their_run_methods(tmp_path):
    exported = {name: torch.export.export(models.Function(torch.sin), models.matrix()) for name in ("one", "two")}
    manager, notes = exports.lower(exported, constant_methods={"version": 3}), []
    dump = et_perfetto.run(manager, output=tmp_path / "host.etdp", count=2, on_note=notes.append)
    assert notes[-1].endswith("--run-methods one,one,two")
    assert pick(report("runs", manager, dump, run_methods="one,one,two"), "method") == ["one", "one", "two", "two"]
    with pytest.raises(et_perfetto.InputError, match="--method"):
        et_perfetto.run(manager, output=dump, inputs=models.matrix())
    with pytest.raises(et_perfetto.InputError, match="no instructions"):
        et_perfetto.run(manager, output=dump, method="version")


def test_outputs_are_those_of_eager_pytorch_for_every_type_and_layout():
    def function(image, half, flags, count, scale):
        return image + image, half + half, torch.logical_not(flags), count.long() * scale

    image = torch.rand(2, 3, 4, 5).to(memory_format=torch.channels_last)
    inputs = image, torch.rand(3).bfloat16(), torch.tensor([True, False]), torch.tensor(7, dtype=torch.int32), 3
    model = hosted(lowered(function, *inputs).buffer)
    [method] = model.stored.methods
    given = MethodCall("forward", given_inputs.fit(method, given_inputs.read(inputs)))
    generated = MethodCall("forward", generated_inputs.generate(method))
    assert generated.inputs == generated_inputs.generate(method) != generated_inputs.generate(method, seed=1)

    ours, made_up = runtime.execute(model, [given, generated], keep_outputs=True).outputs
    for output, expected in zip(ours, function(*inputs), strict=True):
        assert output.data == expected.contiguous().view(-1).view(torch.uint8).numpy().tobytes()
    assert np.array_equal(as_numpy(made_up[0]), as_numpy(generated.inputs[0]) * 2)


class Tokens(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = torch.nn.Embedding(50, 4), torch.nn.Embedding(16, 4)
        self.register_buffer("cache", torch.zeros(12, 4))

    def forward(self, tokens, positions, mask):
        self.cache.index_put_((positions,), self.words(tokens.view(-1)) + self.places(positions))
        return self.cache.sum() * mask


def test_generated_integers_suit_their_use_at_the_largest_shapes():
    inputs = torch.ones(2, 4, dtype=torch.long), torch.arange(8), torch.ones(3, dtype=torch.long)
    exported = torch.export.export(
        Tokens().requires_grad_(False), inputs, dynamic_shapes=(None, None, {0: torch.export.Dim("n", max=9)})
    )
    [method] = hosted(exports.lower(exported).buffer).stored.methods
    tokens, positions, mask = map(as_numpy, generated_inputs.generate(method))
    assert len(np.unique(tokens)) > 1 and 0 <= tokens.min() <= tokens.max() < 50
    assert positions.tolist() == [0] * 8 and mask.tolist() == [1] * 9


def test_other_integers_are_tried_when_the_first_fail():
    manager = lowered(lambda table, row: torch.embedding(table, row - 1), torch.rand(4, 2), torch.tensor([2]))
    result = runtime.execute_generated(hosted(manager.buffer), ["forward"], keep_outputs=True)
    [[table, row]], [[output]] = [call.inputs for call in result.calls], result.outputs
    assert as_numpy(row).tolist() == [1] and np.array_equal(as_numpy(output), as_numpy(table)[:1])


def test_inputs_that_the_runtime_rejects_give_its_reason_and_lose_nothing(tmp_path):
    exports.manager("decoder").save(str(model := tmp_path / "model.pte"))
    token, position = exports.case("decoder")[1]
    np.savez(tmp_path / "inputs.npz", token=token + 1000, position=position)
    (output := tmp_path / "host.etdp").write_bytes(DUMP.read_bytes())
    assert_refused(
        cli("run", model, "--input", tmp_path / "inputs.npz", "-o", output, "--force"), "in forward", "indices"
    )
    assert output.read_bytes() == DUMP.read_bytes()


def test_an_abort_is_an_error():
    from executorch.exir._serialize._program import PTEFile, serialize_pte_binary

    # The runtime asserts that a kernel's argument is a tensor, and here it is the dimension.
    stored = lowered(lambda x: torch.cumsum(x, 0), torch.rand(4)).executorch_program
    arguments = stored.execution_plan[0].chains[0].instructions[0].instr_args.args
    arguments[0] = arguments[1]
    model = hosted(bytes(serialize_pte_binary(PTEFile(stored))))
    with pytest.raises(et_perfetto.InputError, match=r"model\.pte: the runtime crashed with SIGABRT .*Tensor"):
        runtime.execute_generated(model, ["forward"])


def test_files_that_are_no_inputs_for_the_method_are_refused(tmp_path):
    def refused(phrase, *inputs):
        with pytest.raises(et_perfetto.InputError, match=phrase):
            et_perfetto.run(PTE, output=tmp_path / "host.etdp", inputs=inputs)

    np.save(tmp_path / "objects.npy", np.array([{}], object))
    np.savez(tmp_path / "whole.npz", np.zeros((1, 3, 64, 64)))
    (tmp_path / "cut.npz").write_bytes((tmp_path / "whole.npz").read_bytes()[:500])
    for path in (tmp_path / "objects.npy", tmp_path / "cut.npz", PTE):
        refused("not a whole .npy", path)
    refused("no such file", tmp_path / "absent.npy")
    refused("takes 1 tensor, but got 0")
    refused(r"is float32\[1, 3, 64, 64\]", np.zeros((1, 3, 8, 8)))
    refused("it is int64", np.zeros((1, 3, 64, 64), np.int64))
    assert not (tmp_path / "host.etdp").exists()


def test_a_missing_backend_or_kernel_is_named(tmp_path):
    values = [tensor(0, 16), tensor(16, 16)]
    delegated = program(plan(values, [("delegate:EthosUBackend", 0, 1)], arenas=[32]), blob=ethos_u_blob(64))
    custom = program(plan(values, [("mine::kernel", [0], 1)], arenas=[32]))
    for model, phrase in ((delegated, "lacks the backend EthosUBackend"), (custom, "no kernel for mine::kernel")):
        with pytest.raises(et_perfetto.InputError, match=phrase):
            et_perfetto.run(model, output=tmp_path / "host.etdp")


def test_quantized_kernels_and_weights_in_several_files(tmp_path):
    import executorch.kernels.quantized  # noqa: F401
    import torch.ao.quantization.fx._decomposed

    class Quantizing(models.Mlp):
        def forward(self, x):
            return torch.ops.quantized_decomposed.quantize_per_tensor(super().forward(x), 0.1, 0, -128, 127, torch.int8)

    exported = torch.export.export(Quantizing(), exports.case("mlp")[1])
    manager = exports.lower(exported, external_constants=lambda node: node.name.split("_")[1])
    manager.save(str(model := tmp_path / "model.pte"))
    manager.write_tensor_data_to_file(str(tmp_path))
    with pytest.raises(et_perfetto.InputError, match=r"needs a \.ptd that holds second"):
        et_perfetto.run(model, tmp_path / "first.ptd", output=tmp_path / "host.etdp")
    et_perfetto.run(tmp_path, output=tmp_path / "host.etdp", count=1)
    assert "quantized_decomposed::quantize_per_tensor.out" in pick(report("op_time", tmp_path), "operator")


def test_a_bundle_runs_on_its_first_test_case(tmp_path):
    from executorch.devtools import BundledProgram
    from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
    from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer

    inputs, notes = (torch.rand(2, 3), 4), []
    suite = MethodTestSuite("forward", [MethodTestCase(inputs, torch.mul(*inputs))])
    bundle = serialize_from_bundled_program_to_flatbuffer(BundledProgram(lowered(torch.mul, *inputs), [suite]))
    values, scale = bundled_inputs.first_cases(bundle)["forward"]
    assert np.array_equal(as_numpy(values), inputs[0]) and scale == 4
    dump = et_perfetto.run(bundle, output=tmp_path / "host.etdp", on_note=notes.append)
    assert "test case" in notes[1] and len(report("runs", bundle, dump)) == 5


def test_without_the_runtime_the_error_names_the_extra(tmp_path):
    script = "import sys; sys.modules['executorch'] = None; from et_perfetto.cli.main import main; main()"
    command = [sys.executable, "-c", script, "run", PTE, "-o", tmp_path / "host.etdp"]
    assert_refused(subprocess.run(command, capture_output=True, text=True), "et-perfetto[live]")


def test_sigterm_during_a_run_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    process = subprocess.Popen([*COMMAND, "run", PTE, "-o", tmp_path / "host.etdp", "--count", "100000"])
    stop_once(process, lambda: list(tmp_path.glob("et-perfetto-*/reply")), signal.SIGTERM)
    assert not list(tmp_path.glob("*et-perfetto*")) and not (tmp_path / "host.etdp").exists()
