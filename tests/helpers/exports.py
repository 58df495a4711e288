"""Exports and runs the test models with the real ExecuTorch, and reads the truth from its planner."""

import functools
from collections import defaultdict

import models
import torch
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.memory_planning import get_node_tensor_specs
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from executorch.runtime import Runtime


class ThreeArenas(MemoryPlanningPass):
    def run(self, graph_module, graph_signature=None):
        for node in graph_module.graph.nodes:
            for name, mem_id in (("convolution", 2), ("relu", 3)):
                if name in str(node.target):
                    node.meta["spec"].mem_id = mem_id
        return super().run(graph_module, graph_signature)


@functools.cache
def case(name):
    torch.manual_seed(0)
    model, inputs = models.CASES[name]()
    return model.eval().requires_grad_(False), inputs


def lower(exported, *, xnnpack=False, record=False, constant_methods=None, **config):
    partitioners = None
    if xnnpack:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        partitioners = [XnnpackPartitioner()]
    edge = to_edge_transform_and_lower(
        exported, partitioner=partitioners, generate_etrecord=record, constant_methods=constant_methods
    )
    return edge.to_executorch(ExecutorchBackendConfig(**config))


def export(name, **options):
    if name == "decoder":
        options.setdefault("passes", [InitializedMutableBufferPass(["keys", "values"])])
    return lower(torch.export.export(*case(name)), **options)


@functools.cache
def manager(name, xnnpack=False):
    return export(name, xnnpack=xnnpack, record=True)


@functools.cache
def shared_state_manager():
    methods = {"add_sin": torch.sin, "add_cos": torch.cos}
    exported = {name: torch.export.export(models.Accumulator(each), models.matrix()) for name, each in methods.items()}
    return lower(
        exported,
        constant_methods={"version": 3},
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=True),
        emit_mutable_buffer_names=True,
    )


def lowered(model, *inputs, dynamic_shapes=None, **options):
    """Exports and lowers a module or a plain function."""
    module = model if isinstance(model, torch.nn.Module) else models.Function(model)
    return lower(torch.export.export(module, inputs, dynamic_shapes=dynamic_shapes), **options)


def planned_sizes(manager, method="forward"):
    plan = next(plan for plan in manager.executorch_program.execution_plan if plan.name == method)
    return dict(enumerate(plan.non_const_buffer_sizes[1:], 1))


def planner_specs(manager, method="forward"):
    """The specs that the runtime touches. Those of the output node and of a state's write-back never are."""
    graph = manager.exported_program(method).graph
    nodes = (node for node in graph.nodes if node.op != "output" and node.target != torch.ops.aten.copy_.default)
    specs = {id(spec): spec for node in nodes for spec in get_node_tensor_specs(node)}
    return [spec for spec in specs.values() if spec.mem_id is not None and spec.mem_offset is not None]


def planner_peaks(manager, method="forward"):
    live = defaultdict(lambda: defaultdict(dict))
    for spec in planner_specs(manager, method):
        for node in range(spec.lifetime[0], spec.lifetime[1] + 1):
            at_offset = live[spec.mem_id][node]
            at_offset[spec.mem_offset] = max(spec.nbytes(), at_offset.get(spec.mem_offset, 0))
    return {mem_id: max(sum(sizes.values()) for sizes in nodes.values()) for mem_id, nodes in live.items()}


def run(manager, inputs, times=1):
    program = Runtime.get().load_program(manager.buffer)
    forward = program.load_method("forward")
    return [output.clone() for _ in range(times) for output in forward.execute(inputs)]


def record_dump(pte, calls, dump):
    """Runs `calls`, which are (method, inputs), on a program's path or bytes, and writes their dump."""
    program = Runtime.get().load_program(pte, enable_etdump=True, debug_buffer_size=0)
    load = functools.cache(program.load_method)
    for method, inputs in calls:
        load(method).execute(inputs)
    program.write_etdump_result_to_file(str(dump), str(dump.with_name(".debug")))


def save(manager, folder):
    """The paths of the program and of its record."""
    folder.mkdir(parents=True, exist_ok=True)
    manager.save(str(folder / "model.pte"))
    manager.get_etrecord().save(str(folder / "model.etrecord"))
    return folder / "model.pte", folder / "model.etrecord"


def record_run(manager, calls, folder):
    """Saves the program and its record, and a dump of `calls`, which are (method, inputs)."""
    (pte, record), dump = save(manager, folder), folder / "model.etdp"
    record_dump(pte, calls, dump)
    return pte, dump, record
