"""Runs the nodes of one call of XNNPACK. Shapes come from the call's arguments, as they do in the runtime."""

from typing import NamedTuple

from ....backends.xnnpack.backend import Xnnpack
from ....backends.xnnpack.graph import MAX_RANK
from ....backends.xnnpack.slots import XNodeUnion as Kind
from ....model import splits
from ....model.program import StoredInstruction, StoredMethod
from .. import geometry, terms
from ..boxes import Bounds
from ..geometry import Geometry, MisfitError, require
from ..storage import Storage, width_of
from ..terms import Computation, Operand, operand_of
from . import nodes
from .blobs import BlobNode, BlobShelf, StoredBlob

_PACKING = {Kind.BATCH_MATRIX_MULTIPLY, Kind.CONV2D, Kind.CONV_TRANSPOSE2D, Kind.DEPTHWISE_CONV2D, Kind.FULLY_CONNECTED}


class NodeSite(NamedTuple):
    """Where a computation is a node."""

    blob: StoredBlob
    step: int
    position: int

    @property
    def node(self) -> BlobNode:
        """As it is stored."""
        return self.blob.nodes[self.position]


def is_xnnpack(instruction: StoredInstruction) -> bool:
    """Whether it calls that backend."""
    return instruction.delegate is not None and instruction.delegate.backend in Xnnpack.delegate_names


def run(shelf: BlobShelf, method: StoredMethod, step: int, storage: Storage) -> list[Computation]:
    """Writes the call's outputs. Before that it raises a MisfitError, if the call can only be taken whole."""
    instruction = method.instructions[step]
    assert instruction.delegate and instruction.delegate.blob
    require(not instruction.scratch, "it has scratch")
    blob = shelf.blob_at(instruction.delegate.blob)
    arguments = _arguments(blob, method, instruction, storage)
    outputs = {each: value for each, value in arguments.items() if blob.values[each].is_output}
    known = {each: storage.read(value, None) for each, value in arguments.items() if each not in outputs}
    known |= {each: operand_of(value.data) for each, value in blob.values.items() if value.data}
    computations = []
    for position, node in enumerate(blob.nodes):
        operands = [known[each] for each in node.inputs]
        found = nodes.geometry_of(node, [each.bounds for each in operands], blob.values[node.outputs[0]])
        require(len(found.axes) <= MAX_RANK)
        results = [
            geometry.held(found.bounds, method.tensors[outputs[each]]) if each in outputs else found.bounds
            for each in node.outputs
        ]
        if (moved := _moved(blob, node, operands)) and moved.bounds == results[0]:
            known[node.outputs[0]] = moved
        else:
            site = NodeSite(blob, step, position)
            computations.append(_computation(site, instruction, operands, found, results))
            known.update(zip(node.outputs, map(operand_of, computations[-1].results), strict=True))
    for position, node in enumerate(blob.nodes):
        for each in arguments.keys() & node.inputs:
            storage.overread.add(arguments[each])
            storage.note_read(storage.place(arguments[each]), (step, position))
    for each, value in outputs.items():
        storage.write(value, known[each], (step, blob.producers[each]))
    return computations


def _arguments(
    blob: StoredBlob, method: StoredMethod, instruction: StoredInstruction, storage: Storage
) -> dict[int, int]:
    """By value of the blob, the method's tensor."""
    found = {}
    for each, value in blob.values.items():
        if value.argument is not None:
            require(value.argument < len(instruction.args), "it has too few arguments")
            found[each] = instruction.args[value.argument]
            tensor = method.tensors.get(found[each])
            require(tensor and width_of(tensor) == value.width, "an argument is not of its blob's datatype")
    places = {each: storage.place(value) for each, value in found.items()}
    for each, place in places.items():
        if blob.values[each].is_output:
            is_apart = all(other == each or place.shift_from(places[other]) is None for other in places)
            require(is_apart, "one of its outputs overlaps another argument")
    return found


def _moved(blob: StoredBlob, node: BlobNode, operands: list[Operand]) -> Operand | None:
    """The result of a slice or a concatenation that only copies, where the shapes leave no doubt what."""
    if node.kind is not Kind.STATIC_SLICE and "AXIS" not in node.fields:
        return None
    values = [blob.values[each] for each in node.inputs + node.outputs]
    rank = len(operands[0].bounds.sizes)
    if len({(each.datatype, each.quantization) for each in values}) > 1 or node.fields["FLAGS"]:
        return None
    if any(len(each.dims) != rank or each.scales or each.nonbatch_dims or each.datatype.bits % 8 for each in values):
        return None
    try:
        if node.kind is Kind.STATIC_SLICE:
            return operand_of(terms.crop(operands[0], nodes.sliced(node, operands[0].bounds)))
        return operand_of(terms.join(operands, nodes.joined_dim(node, rank)))
    except MisfitError:
        return None


def _computation(
    site: NodeSite, instruction: StoredInstruction, operands: list[Operand], found: Geometry, results: list[Bounds]
) -> Computation:
    assert instruction.delegate
    node = site.node
    values = [site.blob.values[each] for each in node.inputs + node.outputs]
    # XNNPACK packs constant weights and folds constant numbers. A pointwise node reads any other like a variable.
    is_special = [
        each.data is not None and (node.kind in _PACKING or each.data.bounds.elements == 1) for each in values
    ]
    forms = (*is_special, *((each.datatype, each.quantization, bool(each.scales)) for each in values))
    signature = (nodes.parameters_of(node), forms, instruction.delegate.compile_specs)
    scales = [operand_of(each.scales) for each in values if each.scales]
    name = node.kind.name.lower()
    where = f"node {site.position} ({name}) of step {site.step}"
    dtypes = [each.datatype.label for each in values]
    computation = Computation(where, splits.XNNPACK + name, signature, operands + scales, found, dtypes, site=site)
    for bounds, value in zip(results, values[len(node.inputs) :], strict=True):
        computation.add_result(bounds, value.width)
    return computation
