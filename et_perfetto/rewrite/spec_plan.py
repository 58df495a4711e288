"""Packs and verifies the TensorSpecs of a graph, with the lifetimes and the packer that `headroom` uses on a file."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from ..analysis.plan import liveness
from ..analysis.plan.packing import Block, pack
from ..backends import registry
from ..model import accesses
from ..model.program import StoredMethod
from ..sources.live.graph import GraphMethod
from ..verify import walk
from ..verify.faults import Fault


class SpecPlace(NamedTuple):
    """Where a spec is."""

    mem_id: int
    offset: int


class PackedArena(NamedTuple):
    """A place for each spec of one arena. `size` has no backend padding."""

    size: int
    places: dict[Any, SpecPlace]


class _Anchor(NamedTuple):
    """A spec lies `offset` bytes into `root`, and moves with it."""

    root: Any
    offset: int


class SpecPlan:
    """ExecuTorch's own lifetimes are not used: some end too early, and some too late."""

    def __init__(self, found: GraphMethod, default: dict[Any, SpecPlace], arena_count: int) -> None:
        self._found, self._default, self._arena_count = found, default, arena_count
        registry.annotate_kernels(found.method)
        self._accesses = accesses.of_method(found.method)
        self._anchors = self._find_anchors()
        self._blocks = self._find_blocks()

    def _find_anchors(self) -> dict[Any, _Anchor]:
        specs, default = self._found.specs, self._default
        # ExecuTorch can make a view on a spec that nothing writes. Putting that spec on the true base repairs it.
        true_bases = {
            specs[view]: specs[base]
            for view, base in self._found.method.view_bases.items()
            if specs.get(base) in default and specs[view] is not specs[base]
        }
        anchors = {}
        for spec in default:
            stands_for = root = true_bases.get(spec, spec)
            while getattr(root, "storage_base", None) in default:
                root = root.storage_base
            anchors[spec] = _Anchor(root, default[stands_for].offset - default[root].offset)
        return anchors

    def _find_blocks(self) -> dict[Any, Block]:
        """By root, in order of birth. With every root in bytes of its own, no overlap needs interpreting."""
        starts, top = {}, 0
        for root in dict.fromkeys(anchor.root for anchor in self._anchors.values()):
            starts[root], top = top, top + root.allocated_memory + 1
        apart = self._placed(self._places_from(starts), [top] * (self._arena_count + 1))
        method = liveness.derive(apart, self._accesses)
        root_of = {
            tensor: self._anchors[spec].root
            for value, spec in self._found.specs.items()
            if spec in self._anchors
            for tensor in method.allocations.get(value, ())
        }
        blocks: dict[Any, Block] = {}
        for tensor in method.tensors:
            if tensor in root_of and tensor.mem_id is not None:
                root = root_of[tensor]
                known = blocks.get(root, Block(root.allocated_memory, tensor.first_step, tensor.last_step))
                blocks[root] = Block(known.size, min(known.first, tensor.first_step), max(known.last, tensor.last_step))
        return blocks

    def _places_from(self, starts: dict[Any, int]) -> dict[Any, SpecPlace]:
        return {
            spec: SpecPlace(self._default[anchor.root].mem_id, starts[anchor.root] + anchor.offset)
            for spec, anchor in self._anchors.items()
            if anchor.root in starts
        }

    def _placed(self, places: dict[Any, SpecPlace], sizes: list[int]) -> StoredMethod:
        tensors = dict(self._found.method.tensors)
        for value, spec in self._found.specs.items():
            if place := places.get(spec):
                tensors[value] = tensors[value]._replace(mem_id=place.mem_id, offset=place.offset)
        return replace(self._found.method, tensors=tensors, arena_sizes=dict(enumerate(sizes[1:], 1)))

    def pack(self) -> dict[int, PackedArena]:
        """By mem_id. A spec that nothing touches gets offset 0."""
        roots = defaultdict(list)
        for root in dict.fromkeys([*self._blocks, *(anchor.root for anchor in self._anchors.values())]):
            roots[self._default[root].mem_id].append(root)
        arenas = {}
        for mem_id, own in roots.items():
            used = [root for root in own if root in self._blocks]
            packing = pack([self._blocks[root] for root in used])
            starts = dict.fromkeys(own, 0) | dict(zip(used, packing.offsets, strict=True))
            size = max(packing.size, *(root.allocated_memory for root in own))
            arenas[mem_id] = PackedArena(size, self._places_from(starts))
        return arenas

    def verify(self, places: dict[Any, SpecPlace], sizes: list[int]) -> list[Fault]:
        """The faults of a plan. `sizes` is by mem_id, from a dummy entry 0."""
        return walk.verify(self._placed(places, sizes), self._accesses)

    def arena_of(self, fault: Fault) -> int:
        """The mem_id in which a fault lies."""
        return self._default[self._found.specs[fault.value]].mem_id

    def describe(self, fault: Fault) -> str:
        """A fault in a few words."""
        instructions = self._found.method.instructions
        where = instructions[fault.step].operator if 0 <= fault.step < len(instructions) else "an input or output"
        return f"{fault.size:,} bytes {fault.kind.value} at {where}"

    def update_lifetimes(self, mem_ids: set[int]) -> None:
        """Gives ExecuTorch the lifetimes that these arenas were packed by, so that its own checks agree."""
        positions = self._found.node_positions
        for spec, anchor in self._anchors.items():
            if self._default[spec].mem_id not in mem_ids:
                continue
            block = self._blocks.get(anchor.root)
            if block is None or (spec is not anchor.root and getattr(spec, "storage_base", None) is None):
                # ExecuTorch takes a lifetime that ends before it starts to meet no other.
                spec.lifetime = [1, 0]
            elif spec is anchor.root:
                first, last = (positions[step] if step >= 0 else 0 for step in (block.first, block.last))
                spec.lifetime = [first, last]
