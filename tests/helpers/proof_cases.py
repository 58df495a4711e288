"""Small programs for the tests of the proof, and the two verdicts on an edit of one."""

import dataclasses

import torch
from builders import plan, program, tensor
from executorch.exir import schema
from executorch.exir.scalar_type import ScalarType
from rewrites import difference, edited, objection

SIN, COS, MUL, MM = "aten::sin", "aten::cos", "aten::mul", "aten::mm"


def square(offset, side=4, **fields):
    """64 bytes. An offset of None leaves it to the caller."""
    made = tensor(offset or 0, [side, side], dtype=ScalarType.FLOAT)
    unplanned = {"allocation_info": None} if offset is None else {}
    return dataclasses.replace(made, dim_order=[0, 1], **unplanned, **fields)


def apart(count):
    return [square(64 * index) for index in range(count)]


def method(values, steps, *, inputs=(0,), outputs=None, size=1024, name="forward"):
    """A step is a call for `builders.plan`, (operator with its overload, all arguments), or an instruction."""
    is_plain = [isinstance(step, tuple) and "." not in step[0] for step in steps]
    calls = [step for step, plain in zip(steps, is_plain, strict=True) if plain]
    made = plan(values, calls, arenas=[size], inputs=inputs, outputs=outputs or [len(values) - 1], name=name)
    for position, step in enumerate(steps):
        if not is_plain[position]:
            if isinstance(step, tuple):
                made.operators.append(schema.Operator(*step[0].split(".")))
                step = schema.KernelCall(len(made.operators) - 1, step[1])
            made.chains[0].instructions.insert(position, schema.Instruction(step))
    return made


def built(*arguments, constants=(), **options):
    return program(method(*arguments, **options), constants=constants)


def objects(data, phrase, **edit):
    """Without the verifier's help, and then with it."""
    new = edited(data, **edit)
    assert phrase in (difference(data, new, edit.get("order")) or "nothing")
    assert phrase in objection(data, new, edit.get("order"))


def accepts(data, **edit):
    assert objection(data, edited(data, **edit), edit.get("order")) is None


DIAMOND = built(apart(4), [(SIN, [0], 1), (COS, [0], 2), (MUL, [1, 2], 3)])


def exported_layers():
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(8, 12), torch.nn.Tanh(), torch.nn.Linear(12, 12)).eval()
    return torch.export.export(model, (torch.randn(3, 8),))
