"""Programs whose tensors have parts, built as restructuring leaves them: all else has bytes of its own."""

import io
import random
from itertools import pairwise

import builders
from executorch.exir.scalar_type import ScalarType

from et_perfetto.model.ancestry import Ancestry
from et_perfetto.model.program import Extent
from et_perfetto.rewrite.files import pieces
from et_perfetto.rewrite.files.program_file import ProgramFile

ROW_FLOATS, ROW_BYTES = 4, 16
UNARY = ("aten::sin", "aten::neg", "aten::tanh", "aten::cos")


def with_ancestry(data, ancestry):
    source, sink = io.BytesIO(data), io.BytesIO()
    file = ProgramFile(source, Extent(0, len(data)))
    file.ancestries[0] = ancestry
    pieces.write(file.serialize(), source, sink)
    return sink.getvalue()


class Tiled:
    """Tensors are rows of floats, known by the order in which they were made."""

    def __init__(self):
        self.places, self.wholes, self.calls, self.inputs, self.top = [], {}, [], [], 0

    def rows(self, tensor):
        return self.places[tensor][1]

    def at(self, start, rows):
        """A tensor that is not listed as a part, wherever it lies."""
        self.places.append((start, rows))
        self.top = max(self.top, start + rows)
        return len(self.places) - 1

    def new(self, rows):
        return self.at(self.top, rows)

    def input(self, rows):
        self.inputs.append(self.new(rows))
        return self.inputs[-1]

    def part(self, whole, start, end):
        part = self.at(self.places[whole][0] + start, end - start)
        self.wholes[part] = self.wholes.get(whole, whole)
        return part

    def call(self, operator, *operands, into=None):
        result = self.new(self.rows(operands[0])) if into is None else into
        self.calls.append((operator, operands, result))
        return result

    def program(self, *outputs):
        named = [*self.inputs, *(each for _, operands, result in self.calls for each in (*operands, result)), *outputs]
        order = [each for tensor in named for each in (self.wholes.get(tensor, tensor), tensor)]
        numbers = {tensor: number for number, tensor in enumerate(dict.fromkeys([*order, *range(len(self.places))]))}
        places = [self.places[tensor] for tensor in numbers]
        plan = builders.plan(
            [builders.tensor(ROW_BYTES * start, ROW_FLOATS * rows, dtype=ScalarType.FLOAT) for start, rows in places],
            [(operator, [numbers[each] for each in reads], numbers[result]) for operator, reads, result in self.calls],
            arenas=[ROW_BYTES * self.top],
            inputs=[numbers[each] for each in self.inputs],
            outputs=[numbers[each] for each in outputs],
        )
        wholes = {numbers[part]: numbers[whole] for part, whole in self.wholes.items()}
        # The runtime loads no program without the first, empty constant.
        data = builders.program(plan, constants=[b""])
        return with_ancestry(data, Ancestry(range(len(self.calls)), wholes=wholes))

    def region(self, sources, cuts, operators, by_layer=False):
        """Multiplies the sources, and applies the operators, once for each piece. Returns the whole result."""
        result, first_call = self.new(self.rows(sources[0])), len(self.calls)
        for start, end in pairwise(cuts):
            piece = self.call("aten::mul", *(self.part(each, start, end) for each in sources))
            for operator in operators[:-1]:
                piece = self.call(operator, piece)
            self.call(operators[-1], piece, into=self.part(result, start, end))
        if by_layer:
            calls, depth = self.calls[first_call:], len(operators) + 1
            self.calls[first_call:] = [call for layer in range(depth) for call in calls[layer::depth]]
        return result


def random_program(seed, rows=8):
    """It has two inputs of so many rows, and every tensor is read."""
    chance, built = random.Random(seed), Tiled()
    made = [built.input(rows), built.input(rows)]
    unread = set(made)

    def operand():
        tensor = chance.choice(made[-4:])
        unread.discard(tensor)
        # Itself, a view that is listed, or one as the exporter makes them.
        how = chance.random()
        return tensor if how < 0.6 else built.part(tensor, 0, rows) if how < 0.8 else built.at(*built.places[tensor])

    for _ in range(chance.randint(2, 8)):
        kind = chance.random()
        if kind < 0.5:
            cuts = sorted({0, rows, *chance.choices(range(rows), k=3)})
            operators = chance.choices(UNARY, k=chance.randint(1, 3))
            made.append(built.region([operand(), operand()], cuts, operators, by_layer=chance.random() < 0.5))
        elif kind < 0.75:
            made.append(built.call(chance.choice(UNARY), operand()))
        else:
            made.append(built.call("aten::mul", operand(), operand()))
        unread.add(made[-1])
    return built.program(*sorted(unread))
