"""Runs operators whole and in pieces on the real runtime, and compares the bits."""

import functools
import itertools
from typing import NamedTuple

import numpy as np
import split_forms
from probe_calls import with_one_nan
from separate_calls import Call, Operand, SeparateCalls
from split_forms import Form
from xnnpack_graphs import xnn

from et_perfetto.backends.xnnpack.cuts import may_split
from et_perfetto.backends.xnnpack.graph import Datatype, Node, Operator, Value
from et_perfetto.model import splits

# Threads and the weight cache.
SETTINGS = [{"threads": threads, "weight_cache": cache} for threads in (1, 4) for cache in (False, True)]


class Piece(NamedTuple):
    start: int
    stop: int
    call: Call


class Trial(NamedTuple):
    form: Form
    pieces: list[Piece]


@functools.cache
def forms():
    return split_forms.all_forms()


def least_for(form):
    """What the table says."""
    if form.window:
        result = Value(Datatype.FP32 if "float32" in form.dtypes else Datatype.QINT8, form.whole.results[0].shape)
        if not may_split(Node(Operator(form.operator.removeprefix(splits.XNNPACK)), [], [result], window=form.window)):
            return None
    return splits.least_piece(form.operator, form.along, form.dtypes, alpha=form.alpha)


def trial(form, least):
    """The least piece at each end, and between them pieces that grow and so start at odd places."""
    extent = form.whole.results[0].shape[form.dim]
    size = next(size for size in range(1, extent) if (call := form.piece(9, 9 + size)) and form.count(call) >= least)
    ends = list(itertools.accumulate([0, size, size, size + 1, size + 2, size + 6]))
    ranges = [*itertools.pairwise(ends), (ends[-1], extent - size), (extent - size, extent)]
    return Trial(form, [Piece(*each, call) for each in ranges if (call := form.piece(*each))])


def of_the_table():
    return [trial(form, least) for form in forms() if (least := least_for(form))]


def below_the_least():
    """Float layers with smaller pieces than the table allows. On some Arm cores these must differ."""
    return [trial(form, 1) for form in forms() if form.dtypes == {"float32"} and (least_for(form) or 1) > 1]


class Comparison:
    """The wholes and the pieces are in different delegates, which share their weights."""

    def __init__(self, trials):
        self.trials = trials
        pieces = [piece.call for each in trials for piece in each.pieces]
        self._calls = SeparateCalls([each.form.whole for each in trials], pieces)

    def differences(self, **how):
        """A line for each trial with a piece whose bits differ. The options are those of `probe_calls.run`."""
        results, lines = self._calls.run(**how), []
        for form, pieces in self.trials:
            wholes = results(form.whole)
            sizes = [
                piece.stop - piece.start
                for piece in pieces
                for whole, part in zip(wholes, results(piece.call), strict=True)
                if with_one_nan(whole.take(range(piece.start, piece.stop), form.dim)) != with_one_nan(part)
            ]
            if sizes:
                lines.append(f"{form}: pieces of {sorted(set(sizes))}")
        return lines

    def varied_operators(self):
        """Those with a result that is not the same all over, which a comparison needs."""
        results = self._calls.run()
        return {form.operator for form, _ in self.trials if len(np.unique(results(form.whole)[0])) > 1}


class Copies:
    """What cuts pieces out, joins them and widens a 16-bit table. NumPy says which bits each must give."""

    def __init__(self):
        self._cases = [*self._slices(), *self._tables()]
        self._calls = SeparateCalls([call for _, call, _ in self._cases])

    def differences(self, **how):
        results = self._calls.run(**how)
        return [name for name, call, expected in self._cases if results(call)[0].tobytes() != expected.tobytes()]

    @staticmethod
    def _slices():
        for dtype, dim in itertools.product(("float32", "int8", "bool"), range(4)):
            source = split_forms.tensor(dtype, (5, 7, 9, 131))
            pieces = [source.narrowed(dim, *ends) for ends in [(0, 1), (1, 4), (4, source.shape[dim])]]
            yield f"cat of {dtype}", Call("aten::cat.out", (pieces, dim), (Operand(dtype, source.shape),)), source.data
            made = Operand(dtype, pieces[1].shape)
            call = Call("aten::slice_copy.Tensor_out", (source, dim, 1, 4, 1), (made,))
            yield f"slice_copy of {dtype}", call, pieces[1].data
        for dtype, dim in itertools.product(("float32", "qint8"), range(4)):
            source = split_forms.tensor(dtype, (5, 7, 9, 131))
            piece, offsets = source.narrowed(dim, 1, 4), [int(at == dim) for at in range(4)]
            nodes = split_forms.one_node(xnn.XNNStaticSlice, 4, offsets, list(piece.shape))
            yield (
                f"XNNPACK's slice of {dtype}",
                Call(nodes, (source,), split_forms.moved(source, piece.shape)),
                piece.data,
            )

    @staticmethod
    def _tables():
        """Every 16-bit value that is not a NaN."""
        patterns = np.arange(1 << 16, dtype=np.uint16).reshape(256, 256)
        widened = {
            "float16": patterns.view(np.float16).astype(np.float32),
            "bfloat16": (patterns.astype(np.uint32) << 16).view(np.float32),
        }
        rows = Operand("int64", (256,), np.arange(256)[::-1].copy())
        for dtype, values in widened.items():
            table = Operand(dtype, patterns.shape, np.where(np.isnan(values), 0, patterns).astype(np.uint16))
            call = Call("aten::embedding.out", (table, rows, -1, False, False), (Operand(dtype, table.shape),))
            yield f"embedding of {dtype}", call, table.data[::-1]
            operator = "dim_order_ops::_to_dim_order_copy.out"
            call = Call(operator, (table, False, (0, 1)), (Operand("float32", table.shape),))
            yield f"widening of {dtype}", call, np.where(np.isnan(values), np.float32(0), values)
