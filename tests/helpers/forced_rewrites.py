"""Restructures a program at random. The search would find nothing to gain in a small one, and prefers equal pieces."""

import contextlib
import io
import math
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from et_perfetto.model.edits import MethodChange, Restructuring
from et_perfetto.pipeline import programs
from et_perfetto.restructure import constants, copies, geometry, grids, lifting, lowering, partitions, pieces, regions
from et_perfetto.rewrite import planner, replanning
from et_perfetto.rewrite.files import writer
from et_perfetto.rewrite.staging import Staging
from et_perfetto.sources.opening.inputs import Input
from et_perfetto.sources.opening.sniff import Kind

MOST_PIECES = 16


class Forced(NamedTuple):
    # With the wasteful plan that the proof sees.
    data: bytes
    # What was done, for counting.
    counts: Counter


def _as_input(data):
    return Input("the program", Kind.PROGRAM, io.BytesIO(data))


class Restructurer:
    def __init__(self, data):
        self._data, self._program = data, programs.read(_as_input(data), debug_info=False)
        analysed = planner.analyse(self._program, repair=False)
        accesses = {each.method.name: each.accesses for each in analysed}
        self._flows = lifting.lift(self._program, [each.method for each in analysed], accesses)

    def restructured(self, chance):
        """None if nothing that was drawn could be done."""
        flows, forms, counts = dict(self._flows), {}, Counter()
        if chance.random() < 0.7:
            folded = constants.fold_transposes(self._program, flows)
            flows, forms = {name: copies.dropped(flow) for name, flow in folded.flows.items()}, dict(folded.forms)
            counts["folded transposes"] = len(forms)
            counts["methods without their copies"] = sum(flows[name] is not folded.flows[name] for name in flows)
        if chance.random() < 0.85:
            flows = {name: _split(flow, chance, counts) for name, flow in flows.items()}
        if chance.random() < 0.6:
            flows = {name: _cut(flow, chance, counts) for name, flow in flows.items()}
        if chance.random() < 0.5:
            flows, narrowed = constants.narrow_tables(self._program, flows, taken=forms.keys())
            forms |= narrowed
            counts["16-bit tables"] = len(narrowed)
        changes = {name: _change(flow, chance) for name, flow in flows.items() if flow is not self._flows[name]}
        if not changes:
            return None
        sink = io.BytesIO()
        writer.restructure(io.BytesIO(self._data), Restructuring(changes, forms), sink)
        return Forced(sink.getvalue(), +counts)


def replanned(data, stock_kernels):
    """What `optimize` makes of a restructured program, and its notes."""
    source, choices = _as_input(data), planner.Choices(stock_kernels=stock_kernels)
    analysed = planner.analyse(programs.read(source, debug_info=False), repair=False)
    with contextlib.ExitStack() as stack:
        staging = Staging(source, Path(tempfile.gettempdir(), "unwritten.pte"), False, stack)
        plan, result = replanning.proven(source, analysed, planner.make(analysed, choices, {}), choices, staging)
        result.content.seek(0)
        return result.content.read(), plan.notes


def _change(flow, chance):
    lowered = lowering.lower(flow)
    order = chance.sample(range(len(lowered.delegates)), len(lowered.delegates))
    return MethodChange([lowered.delegates[each] for each in order], lowered.in_load_order(order))


def _cut(flow, chance, counts):
    groups, share = {}, chance.choice([0.15, 0.5, 1])
    for nodes in partitions.runs(flow.operations):
        for place in range(1, len(nodes)):
            if chance.random() < share and partitions.may_part(nodes[:place], nodes[place:]):
                groups.update(dict.fromkeys(nodes[place:], object()))
                counts["cuts"] += 1
    if not groups:
        return flow
    cut = [replace(each, group=groups[each]) if each in groups else each for each in flow.operations]
    return flow._replace(operations=cut)


def _split(flow, chance, counts):
    finder, bodies = regions.RegionFinder(flow), {}
    for region in finder.regions(chance.choice(finder.sizes() or [0])):
        grid = next(filter(None, (_grid(region, chance) for _ in range(8))), None)
        body = grid and pieces.operations_for(region, grid, flow.arenas)
        if body and regions.replaced(flow, {**bodies, region: body}):
            bodies[region] = body
            counts.update(_traits(region, grid, body))
    return regions.replaced(flow, bodies) if bodies else flow


def _grid(region, chance):
    if len({len(each.shape) for each in region.outputs}) > 1:
        return None
    extents = [min(sizes) for sizes in zip(*(each.shape for each in region.outputs), strict=True)]
    dims = [dim for dim, extent in enumerate(extents) if extent > 1]
    dims = sorted(chance.sample(dims, min(len(dims), chance.choice([1, 1, 2]))))
    grid = tuple((dim, min(extents[dim], chance.choice([2, 2, 3, 4, 5, 7, MOST_PIECES]))) for dim in dims)
    return grid if 1 < math.prod(count for _, count in grid) <= MOST_PIECES and grids.pieces_of(region, grid) else None


def _traits(region, grid, body):
    shapes = {geometry.shape_of(piece.shares[region.outputs[0]]) for piece in grids.pieces_of(region, grid)}
    is_odd = any(shape[dim] % 2 for shape in shapes for dim, _ in grid)
    operators = {each.operator for each in body}
    traits = {
        "": True,
        " with unequal pieces": len(shapes) > 1,
        " with odd pieces": is_odd,
        " in two dimensions": len(grid) > 1,
        " with windows": any(each.node and each.node.window for each in body),
        " with pads": any(each.node and each.node.padding for each in body),
        " with matrix products": any("batch_matrix_multiply" in each or "bmm" in each for each in operators),
        " with kernel calls": any(each.call and not (each.node or each.is_added) for each in body),
        " with dynamic sizes": any(each.value.dynamic for each in region.outputs),
    }
    return [f"regions{name}" for name, has in traits.items() if has]
