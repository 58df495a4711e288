"""Why an operator stayed outside XNNPACK. The real partitioner leaves each call out, and takes it once it is mended."""

import exports
import pytest
import torch
from support import pick
from torch import nn
from torch.nn import functional as F
from wheels import RELEASE

import et_perfetto

FILTERS = torch.randn(2, 4, 1, 3, 3)
# By words of the reason: the operator, a call on an image of [1, 4, 8, 8], and that call after its remedy.
CASES = {
    "alpha is 2": ("add.out", lambda x: torch.add(x, x, alpha=2), lambda x: x + x * 2.0),
    "has no ceil_mode": ("avg_pool2d.out", lambda x: F.avg_pool2d(x, 2, ceil_mode=True), lambda x: F.avg_pool2d(x, 2)),
    "count padding": (
        "avg_pool2d.out",
        lambda x: F.avg_pool2d(x, 3, 1, 1),
        lambda x: F.avg_pool2d(F.pad(x, [1] * 4), 3, 1),
    ),
    "divisor_override": (
        "avg_pool2d.out",
        lambda x: F.avg_pool2d(x, 4, divisor_override=1),
        lambda x: F.avg_pool2d(x, 4) * 16.0,
    ),
    "stride is larger": ("max_pool2d_with_indices.out", lambda x: F.max_pool2d(x, 2, 4), lambda x: F.max_pool2d(x, 4)),
    "3-D convolution": (
        "convolution.out",
        lambda x: F.conv3d(x.view(1, 4, 1, 8, 8), FILTERS),
        nn.Conv2d(4, 2, 3),
    ),
    "last two of four": (
        "mean.out",
        lambda x: x.mean(-1),
        lambda x: x.view(1, 32, 8, 1).mean((2, 3), keepdim=True).view(1, 4, 8),
    ),
    "over dimension 1": (
        "_softmax.out",
        lambda x: x.softmax(1),
        lambda x: x.transpose(1, 3).softmax(-1).transpose(1, 3),
    ),
    "exponent is 3": ("pow.Tensor_Scalar_out", lambda x: x**3, lambda x: x * x * x),
    "step is 2": ("slice_copy.Tensor_out", lambda x: x[..., ::2], lambda x: x.view(1, 4, 8, 4, 2)[..., :1]),
    "negative padding": ("constant_pad_nd.out", lambda x: F.pad(x, [-1, 0]), lambda x: x[..., 1:]),
    "only at the end": ("unsqueeze_copy.out", lambda x: x.unsqueeze(0), lambda x: x.reshape(1, 1, 4, 8, 8)),
    "takes no int64": ("neg.out", lambda x: -x.long(), lambda x: -x),
    "takes no bfloat16": ("sin.out", lambda x: x.bfloat16().sin(), torch.sin),
    "does not convert float32 to float16": ("_to_dim_order_copy.out", lambda x: x.half(), torch.abs),
    "does not convert int64": ("_to_dim_order_copy.out", lambda x: x * 3, lambda x: x * 3.0),
    "GELU in float16": ("gelu.out", lambda x: F.gelu(x.half()), F.gelu),
    "has 7 dimensions": ("cos.out", lambda x: x.view(2, 2, 2, 2, 2, 2, 4).cos(), torch.cos),
    "weight is computed": (
        "mm.out",
        lambda x: x.view(16, 16) @ x.view(16, 16).exp(),
        lambda x: torch.bmm(x.view(1, 16, 16), x.view(1, 16, 16).exp()),
    ),
    "no such form": ("div.out_mode", lambda x: torch.div(x, x + 1, rounding_mode="floor"), lambda x: (x / x).floor()),
}
if RELEASE < (1, 6):
    # Its partitioner leaves nothing out for that reason.
    del CASES["has 7 dimensions"]
LACKING = {
    "split_with_sizes_copy.out": (lambda x: x.split([1, 3], 1)[1], lambda x: x[:, 1:]),
    "squeeze_copy.dims_out": (lambda x: x.squeeze(0), lambda x: x.reshape(4, 8, 8)),
    "upsample_nearest2d.vec_out": (
        lambda x: F.interpolate(x, scale_factor=2.0),
        lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
    ),
}
DYNAMIC = {
    "max_pool2d_with_indices.out": lambda x: F.max_pool2d(x, 2, ceil_mode=True),
    "slice_copy.Tensor_out": lambda x: x[:, 1:],
    "upsample_bilinear2d.vec_out": lambda x: F.interpolate(x, scale_factor=2.0, mode="bilinear"),
}


class Branches(nn.Module):
    def __init__(self, calls):
        super().__init__()
        self.calls = list(calls)
        self.layers = nn.ModuleList(each for each in self.calls if isinstance(each, nn.Module))

    def forward(self, x):
        return [call(x.tanh()) for call in self.calls]


def left_out(calls, dynamic_shapes=None):
    """The operator, without its namespace, and the reason of each kind of kernel call."""
    manager = exports.lowered(Branches(calls), torch.randn(1, 4, 8, 8), xnnpack=True, dynamic_shapes=dynamic_shapes)
    with et_perfetto.load(manager.buffer) as trace:
        rows = trace.query("SELECT subject, reason FROM _et_patterns WHERE kind = 'fallback_operator'")
    return [(operator.partition("::")[2], reason) for operator, reason in pick(rows, "subject", "reason")]


@pytest.fixture(scope="module")
def reasons():
    return left_out([*(call for _, call, _ in CASES.values()), *(call for call, _ in LACKING.values())])


@pytest.mark.parametrize("words", CASES)
def test_a_call_that_the_partitioner_left_out_has_its_reason(reasons, words):
    assert any(operator == CASES[words][0] and words in (reason or "") for operator, reason in reasons)


def test_no_call_is_left_without_a_reason(reasons):
    assert {(operator, "XNNPACK has no such operator") for operator in LACKING} <= set(reasons)
    assert all(reason for _, reason in reasons)


def test_the_partitioner_takes_every_mended_call():
    assert left_out([*(mended for *_, mended in CASES.values()), *(mended for _, mended in LACKING.values())]) == []


def test_some_calls_are_taken_only_with_fixed_shapes():
    found = dict(left_out(DYNAMIC.values(), ({2: 2 * torch.export.Dim("half", min=2, max=8)},)))
    assert all("fixed shapes" in found[operator] for operator in DYNAMIC)
    assert left_out(DYNAMIC.values()) == []
