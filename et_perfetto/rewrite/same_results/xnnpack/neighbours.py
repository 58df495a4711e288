"""Shows that XNNPACK runs a node with the kernel that it had, although the blob around it changed."""

from ....backends.xnnpack.slots import XNodeUnion as Kind
from ....verify.equivalence.difference import DifferenceError
from ..boxes import Sizes
from ..terms import Computation
from .calls import NodeSite


def require_same_kernel(new: Computation, old: Computation) -> None:
    """The two are nodes with equal fields."""
    assert new.site and old.site
    shapes, old_shapes = _shapes(new), _shapes(old)
    is_unchanged = new.site.blob.flatbuffer == old.site.blob.flatbuffer and new.site.position == old.site.position
    if is_unchanged and shapes == old_shapes:
        return
    facts = old.site.blob.facts
    if not facts.may_divide and (shapes != old_shapes or len(new.site.blob.nodes) != len(old.site.blob.nodes)):
        raise DifferenceError(f"{new.where} comes from a blob that may not be divided")
    _require_edges(new.site, old.site, new.where)
    if new.site.blob.facts.kernels[new.site.position] != facts.kernels[old.site.position]:
        raise DifferenceError(f"XNNPACK would fuse or rewrite {new.where} otherwise than it did")
    values = zip(_values(new.site), _values(old.site), shapes, old_shapes, strict=True)
    for value, old_value, sizes, old_sizes in values:
        stored, old_stored = new.site.blob.values[value], old.site.blob.values[old_value]
        if not _are_dims_right(stored.dims, old_stored.dims, sizes, old_sizes):
            raise DifferenceError(f"{new.where} stores the dims {list(stored.dims)} for a value of {list(sizes)}")


def _values(site: NodeSite) -> list[int]:
    return site.node.inputs + site.node.outputs


def _shapes(computation: Computation) -> list[Sizes]:
    assert computation.site
    operands = computation.operands[: len(computation.site.node.inputs)]
    return [each.bounds.sizes for each in operands] + [each.bounds.sizes for each in computation.results]


def _require_edges(new: NodeSite, old: NodeSite, where: str) -> None:
    for value, old_value in zip(new.node.inputs, old.node.inputs, strict=True):
        producer, old_producer = new.blob.producers.get(value), old.blob.producers.get(old_value)
        kind = _kind_of_producer(new, value)
        if old_producer is None:
            if kind not in (None, Kind.STATIC_SLICE):
                raise DifferenceError(f"{where} shares a blob with a node that was in another")
        elif (old_producer, old.position) in old.blob.facts.inseparable:
            # Most fusions need a value that nothing else reads, so a crop of any other parts nothing.
            was_private, old_kind = old.blob.uses[old_value] == 1, old.blob.nodes[old_producer].kind
            if producer is not None and kind is Kind.STATIC_SLICE and not was_private:
                value = new.blob.nodes[producer].inputs[0]
                kind = _kind_of_producer(new, value)
            if kind is not old_kind or (new.blob.uses[value] == 1) != was_private:
                raise DifferenceError(f"{where} is cut off from a node that XNNPACK may fuse or rewrite with it")


def _kind_of_producer(site: NodeSite, value: int) -> Kind | None:
    producer = site.blob.producers.get(value)
    return None if producer is None else site.blob.nodes[producer].kind


def _are_dims_right(stored: Sizes, old_stored: Sizes, sizes: Sizes, old_sizes: Sizes) -> bool:
    """XNNPACK checks and simplifies a graph by its stored dims, so they must be as true as they were."""
    if not len(stored) == len(old_stored) == len(sizes):
        return stored == old_stored and sizes == old_sizes
    columns = zip(stored, old_stored, sizes, old_sizes, strict=True)
    return all(dim == size or (dim, size) == (old_dim, old_size) for dim, old_dim, size, old_size in columns)
