"""The program model against ExecuTorch's own deserializer."""

import exports
import models
import pytest
import torch
from builders import plan, program, tensor
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from hypothesis import given
from hypothesis import strategies as st

from et_perfetto.analysis.plan import liveness
from et_perfetto.model import accesses
from et_perfetto.model.ranges import RangeMap
from et_perfetto.sources.executorch import pte


def dynamic():
    model = models.Function(
        lambda x: torch.nn.functional.gelu(x.view(-1, 16), approximate="tanh").view(x.shape[0], 32) * 0.5
    )
    bounds = {"inputs": ({0: torch.export.Dim("batch", max=64)},)}
    return exports.lower(torch.export.export(model, models.matrix(), dynamic_shapes=bounds)).buffer


def rare_values():
    values = [tensor(0, 16), schema.DoubleList([0.5, -2.0]), schema.BoolList([True, False]), schema.Null()]
    built = plan([*values, schema.OptionalTensorList([-1, 0]), tensor(16, 16)], [("delegate:Npu", 0, 5)], arenas=[32])
    built.delegates[0].compile_specs = [schema.CompileSpec("mode", b"fast"), schema.CompileSpec("mode", b"")]
    return program(built)


@pytest.mark.parametrize("make", [dynamic, rare_values, lambda: exports.manager("decoder").buffer])
def test_every_value_is_kept(make):
    data = make()
    [ours], [theirs] = pte.read(data, False).methods, deserialize_pte_binary(data).program.execution_plan
    assert ours.value_count == len(theirs.values) == len(ours.tensors) + len(ours.lists) + len(ours.literals)
    for index, value in enumerate(each.val for each in theirs.values):
        if isinstance(value, schema.Tensor):
            kept = ours.tensors[index]
            assert (list(kept.shape), list(kept.dim_order)) == (value.sizes, value.dim_order)
            assert kept.data_index == value.data_buffer_idx
        elif isinstance(value, schema.IntList | schema.TensorList | schema.OptionalTensorList):
            assert ours.lists[index].items == value.items
        else:
            [stored] = vars(value).values() or [None]
            assert ours.literals[index] == (tuple(stored) if isinstance(stored, list) else stored)
    specs = [each.delegate.compile_specs for each in ours.instructions if each.delegate]
    assert specs == [tuple((spec.key, spec.value) for spec in each.compile_specs) for each in theirs.delegates]


def test_scalars_have_writers_and_readers():
    [method] = pte.read(dynamic(), False).methods
    own = accesses.of_method(method)
    uses, operators = accesses.uses(own), [each.operator for each in method.instructions]
    step = operators.index("aten::sym_size.int")
    [size] = own[step].writes
    assert size in method.literals and uses.writers[size] == [step]
    assert "executorch_prim::et_view.default" in [operators[reader] for reader in uses.readers[size]]


def test_constants_have_readers_and_values_have_allocations():
    [method] = pte.read(exports.manager("mlp").buffer, False).methods
    own = accesses.of_method(method)
    readers, allocations = accesses.uses(own).readers, liveness.derive(method, own).allocations
    users = [
        method.instructions[readers[index][0]].operator for index, each in method.tensors.items() if each.is_constant
    ]
    assert users == ["aten::permute_copy.out", "aten::addmm.out"] * 2
    for index, value in method.tensors.items():
        assert [each.offset for each in allocations[index]] == ([] if value.is_constant else [value.offset])


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 20))))
def test_a_range_map_agrees_with_a_list_of_bytes(ranges):
    ours, owners = RangeMap(None), [None] * 60
    for item, (start, size) in enumerate(ranges):
        expected = set(owners[start : start + size])
        assert set(ours.within(start, start + size)) == expected == set(ours.assign(start, start + size, item))
        owners[start : start + size] = [item] * size
