"""What XNNPACK's layers allocate, as predicted and as the real runtime does on fresh exports."""

from typing import NamedTuple

import pytest
import ram_probe
from xnnpack_layers import RARE_FORMS, export, rare_form

from et_perfetto.backends.xnnpack.backend import Xnnpack
from et_perfetto.backends.xnnpack.costs import layer_cost
from et_perfetto.backends.xnnpack.graph import Constant, Datatype, Node, Operator, Value
from et_perfetto.model.assumptions import Assumptions, Target
from et_perfetto.model.delegate_memory import Basis
from et_perfetto.sources.executorch import pte


class Parts(NamedTuple):
    packed: int
    tables: int
    workspace: int


def delegate_memories(data, assumptions):
    (method,) = pte.read(data, debug_info=False).methods
    delegates = [instruction.delegate for instruction in method.instructions if instruction.delegate]
    blobs = [memoryview(data)[each.blob.start :][: each.blob.size] for each in delegates]
    return [Xnnpack().predict_memory(*each, assumptions) for each in zip(delegates, blobs, strict=True)]


def predict(data, assumptions):
    """The parts, with a workspace for each delegate, and the overhead."""
    memories = delegate_memories(data, assumptions)
    assert {memory.packed.basis for memory in memories} == {Basis.MODELLED}
    parts = Parts(*(sum(getattr(memory, part).size for memory in memories) for part in Parts._fields))
    return parts, sum(memory.overhead.size for memory in memories)


class Machine(NamedTuple):
    target: Target
    command: tuple = ()


@pytest.fixture(params=[None, *ram_probe.other_targets()], ids=lambda target: target.value if target else "host")
def machine(request):
    if request.param:
        return Machine(request.param, ram_probe.probe_for(request.param))
    ram_probe.host_probe()
    return Machine(ram_probe.require_host_target())


def measure(data, tmp_path, **options):
    path = tmp_path / "model.pte"
    path.write_bytes(data)
    return ram_probe.measure(path, shared_workspace=False, **options)


def assert_predicted(data, machine, tmp_path, threads=1, loader="file"):
    real = measure(data, tmp_path, threads=threads, loader=loader, command=machine.command)

    parts, overhead = predict(data, Assumptions(machine.target, threads=threads))

    assert parts == Parts(real.xnnpack_packed_bytes, real.xnnpack_indirection_bytes, real.xnnpack_workspace_bytes)
    # The prediction includes ExecuTorch's few bytes for each layer, which the probe counts as other heap.
    assert real.xnnpack_descriptor_bytes <= overhead <= real.xnnpack_descriptor_bytes + real.other_heap_bytes + 64


# Exports are slow, so these are a few. tests/samples/ram has the other precisions, which test_measured_ram.py checks.
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("one row", "static per tensor"),
        ("one row", "static int4"),
        ("linears", "fp32"),
        ("convolutions", "fp32"),
        ("depthwise convolutions", "static"),
        ("deconvolutions", "fp32"),
        ("pools", "fp32"),
        ("matrix products", "fp16"),
    ],
)
def test_layers_take_what_is_predicted(name, precision, machine, tmp_path):
    assert_predicted(export(name, precision), machine, tmp_path)


@pytest.mark.parametrize("threads", [1, 3, 8])
@pytest.mark.parametrize(
    ("name", "precision"),
    [("many rows", "dynamic int4"), ("many rows of blocks", "blocks"), ("larger than any cache", "dynamic")],
)
def test_a_dynamic_layer_quantizes_all_its_rows_or_a_few_for_each_thread(name, precision, threads, machine, tmp_path):
    assert_predicted(export(name, precision), machine, tmp_path, threads)


def test_the_tables_of_pools_are_the_same_on_every_cpu(tmp_path):
    data = export("pools", "fp32")

    parts, _ = predict(data, Assumptions(Target.ARM64))

    assert parts.tables == measure(data, tmp_path).xnnpack_indirection_bytes


def test_the_weight_cache_shares_equal_weights_except_those_of_deconvolutions(machine, tmp_path):
    data = export("layers used twice", "fp32")
    real = measure(data, tmp_path, weight_cache=True, command=machine.command)

    memories = delegate_memories(data, Assumptions(machine.target, weight_cache=True))

    weights = [each for memory in memories for each in memory.packed_weights]
    shared = {each.cache_key: each.size for each in weights if each.cache_key}
    unshared = [each.size for each in weights if not each.cache_key]
    assert (len(shared), len(unshared)) == (2, 2)
    assert sum(shared.values()) + sum(unshared) == real.xnnpack_packed_bytes


@pytest.mark.parametrize("form", RARE_FORMS)
def test_rare_forms_take_what_is_predicted(form, machine, tmp_path):
    assert_predicted(rare_form(form), machine, tmp_path, loader="buffer")


def fully_connected(input_type, filter_type):
    weights = Value(filter_type, (10, 20), Constant(size=0, key="weights"))
    return Node(Operator.FULLY_CONNECTED, [Value(input_type, (1, 20)), weights], [Value(input_type, (1, 10))])


def test_unknown_datatypes_are_named_and_the_weights_are_a_lower_bound():
    cost = layer_cost(fully_connected(Datatype.FP32, Datatype.QBINT4), Assumptions(Target.ARM64))

    assert (cost.unknown, cost.packed) == ("fully_connected of fp32 by qbint4 to fp32", 100)


def test_a_kernel_that_the_target_lacks_is_named():
    cost = layer_cost(fully_connected(Datatype.FP16, Datatype.FP32), Assumptions(Target.ARM64_A53))

    assert (cost.unknown, cost.packed) == ("fp16 kernels on arm64-a53", 400)
