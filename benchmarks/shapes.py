"""Programs that are wide in one way each, where a pairwise loop would show. Each takes a count of tensors."""

import builders
from executorch.backends.xnnpack.serialization import xnnpack_graph_schema as xnn
from executorch.exir import schema
from xnnpack_graphs import GraphBuilder

SLOT = 16
# Room for any of the sizes below. An odd number of slots, so that no wider alignment is inferred.
STRIDE = 9 * SLOT


def slots(count, first=0):
    """Tensors side by side."""
    return [builders.tensor(SLOT * (first + index), SLOT) for index in range(count)]


def listed(values, items):
    """Adds a list of tensors to the values, and returns its index."""
    values.append(schema.TensorList(list(items)))
    return len(values) - 1


def split(count):
    """One call with this many results."""
    values = [builders.tensor(SLOT * count, SLOT * count), *slots(count), schema.Int(SLOT), schema.Int(0)]
    calls = [("aten::split_copy", [0, count + 1, count + 2], listed(values, range(1, count + 1)))]
    return builders.single(values, calls, arenas=[2 * SLOT * count], outputs=range(1, count + 1))


def cat(count):
    """One call that reads this many results."""
    values = [*slots(count + 1), builders.tensor(SLOT * (count + 1), SLOT * count), schema.Int(0)]
    calls = [("aten::relu", [0], index) for index in range(1, count + 1)]
    calls.append(("aten::cat", [listed(values, range(1, count + 1)), count + 2], count + 1))
    return builders.single(values, calls, arenas=[SLOT * (2 * count + 1)], outputs=[count + 1])


def foreach(count, results_from=None):
    """One call with this many arguments and results."""
    values = slots(count) + slots(count, count if results_from is None else results_from)
    results = range(count, 2 * count)
    calls = [("aten::_foreach_neg", [listed(values, range(count))], listed(values, results))]
    return builders.single(values, calls, arenas=[2 * SLOT * count], inputs=range(count), outputs=results)


def foreach_in_place(count):
    """The same, with each result on its own argument."""
    return foreach(count, results_from=0)


def delegate(count):
    """One delegate with this many inputs and outputs, whose file does not say which are which."""
    calls = [("delegate:Unknown", *range(2 * count))]
    results = range(count, 2 * count)
    return builders.single(slots(2 * count), calls, arenas=[2 * SLOT * count], inputs=range(count), outputs=results)


def outputs(count):
    """Results of many sizes that all live to the end."""
    values = [builders.tensor(STRIDE * index, SLOT * (1 + index * 7919 % 8)) for index in range(count + 1)]
    calls = [("aten::op", [index], index + 1) for index in range(count)]
    return builders.single(values, calls, arenas=[STRIDE * (count + 1)], outputs=range(1, count + 1))


def _read_again(count, order):
    """A chain of results of many sizes, and then a second one that reads them in this order."""
    half = count // 2
    values = [builders.tensor(STRIDE * index, SLOT * (1 + index * 7919 % 8)) for index in range(2 * half + 1)]
    calls = [("aten::op", [index], index + 1) for index in range(half)]
    calls += [("aten::op", [half + turn, kept], half + turn + 1) for turn, kept in enumerate(order(range(half)))]
    return builders.single(values, calls, arenas=[STRIDE * (2 * half + 1)], outputs=[2 * half])


def staircase(count):
    """Half of the tensors pile up, and die in the order of their birth."""
    return _read_again(count, iter)


def pyramid(count):
    """They die in the opposite order, as in training."""
    return _read_again(count, reversed)


def _summed(operands, inputs, constants=()):
    """Adds the operands up in a chain."""
    count = len(operands)
    values = operands + [builders.tensor(SLOT * (count + index % 2), SLOT) for index in range(count - 1)]
    calls = [
        ("aten::op", [count + index - 2 if index > 1 else 0, index], count + index - 1) for index in range(1, count)
    ]
    plan = builders.plan(values, calls, arenas=[SLOT * (count + 2)], inputs=inputs, outputs=[len(values) - 1])
    return builders.program(plan, constants=constants)


def inputs(count):
    return _summed(slots(count), range(count))


def states(count):
    """Buffers that the method reads, and then updates."""
    values = [builders.tensor(SLOT * index, SLOT, name=f"layers.{index}.cache") for index in range(count)]
    values += [builders.tensor(SLOT * (count + index % 2), SLOT) for index in range(count + 1)]
    values.append(schema.Bool(False))
    calls = []
    for index in range(count):
        calls.append(("aten::op", [count + index, index], count + index + 1))
        calls.append(("aten::copy_", [index, count + index + 1, 2 * count + 1], index))
    return builders.single(values, calls, arenas=[SLOT * (count + 2)], inputs=[count], outputs=[2 * count])


def constants(count):
    operands = slots(count)
    for index, constant in enumerate(operands[:-1], 1):
        constant.allocation_info, constant.data_buffer_idx = None, index
    return _summed(operands, [count - 1], [b"", *(index.to_bytes(SLOT, "little") for index in range(1, count))])


def views(count):
    """Static views of one input."""
    return _summed([builders.tensor(0, SLOT) for _ in range(count)], [0])


def methods(count):
    """A method with state for every ten tensors."""
    values = [builders.tensor(SLOT * 9, SLOT, name="cache"), *slots(9)]
    calls = [("aten::op", [0, index], index + 1) for index in range(1, 9)]
    plans = (
        builders.plan(values, calls, arenas=[SLOT * 10], inputs=[1], outputs=[9], name=f"method_{number}")
        for number in range(count // 10)
    )
    return builders.program(*plans)


def xnnpack(count):
    """One delegate with this many branches of many sizes, which are all live at once and then summed."""
    graph = GraphBuilder()
    inputs = [graph.input((1, 16 * rows)) for rows in range(1, 9)]
    branches = [graph.unary(xnn.XNNAbs, inputs[index * 7919 % 8]) for index in range(count)]
    sums = {}
    for branch in branches:
        sums[branch.shape] = graph.binary(xnn.XNNAdd, sums.get(branch.shape, branch), branch)
    graph.outputs += sums.values()
    return graph.program()


WIDE_CALLS = (split, cat, foreach, foreach_in_place, delegate)
WIDE_METHODS = (outputs, staircase, pyramid, inputs, states, constants, views)
SHAPES = {shape.__name__: shape for shape in (*WIDE_CALLS, *WIDE_METHODS, methods, xnnpack)}
