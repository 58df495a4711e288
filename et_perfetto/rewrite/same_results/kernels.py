"""What the kernels mean that restructuring may drop, add or narrow. Any other must be called exactly as it was."""

from collections.abc import Callable, Sequence
from typing import Any

from ...model.program import TensorValue
from ...model.splits import Along
from . import boxes, geometry, terms
from .boxes import Bounds, Sizes
from .geometry import Axis, Geometry, require
from .terms import Operand, Term

# A call's arguments without its result: an Operand for a tensor or a scalar that is computed, a literal, or a list.
KernelArguments = Sequence[Any]

VIEW = "executorch_prim::et_view.default"
EMBEDDING = "aten::embedding.out"
CONVERSION = "dim_order_ops::_to_dim_order_copy.out"
# These take their result's sizes as their second argument.
_EXPAND, _VIEW_COPY = "aten::expand_copy.out", "aten::view_copy.out"
_PERMUTE, _TRANSPOSE, _T = "aten::permute_copy.out", "aten::transpose_copy.int_out", "aten::t_copy.out"
_SLICE, _CAT = "aten::slice_copy.Tensor_out", "aten::cat.out"


def _named(names: str) -> frozenset[str]:
    return frozenset(f"aten::{name}" for name in names.split())


_COPIES = _named("_to_copy.out alias_copy.out clone.out detach_copy.out lift_fresh_copy.out") | {
    "dim_order_ops::_clone_dim_order.out",
    CONVERSION,
}
# Whether it is non-blocking, and the memory formats that change nothing.
_COPY_OPTIONS: dict[str, list[list[int | None]]] = {
    "aten::_to_copy.out": [[False, None], [False, 0]],
    "aten::clone.out": [[None], [0], [1]],
}
_SELECT, _UNSQUEEZE = "aten::select_copy.int_out", "aten::unsqueeze_copy.out"
_SQUEEZES = _named("squeeze_copy.dim_out squeeze_copy.dims_out")
_POINTWISE = _COPIES | _named(
    """
    abs.out add.Scalar_out add.out bitwise_and.Tensor_out bitwise_not.out bitwise_or.Tensor_out clamp.out cos.out
    div.Scalar_out div.out eq.Scalar_out eq.Tensor_out erf.out exp.out full_like.out ge.Scalar_out ge.Tensor_out
    gelu.out gt.Scalar_out gt.Tensor_out hardtanh.out isinf.out isnan.out le.Scalar_out le.Tensor_out leaky_relu.out
    log.out logical_and.out logical_not.out logical_or.out lt.Scalar_out lt.Tensor_out masked_fill.Scalar_out
    maximum.out minimum.out mul.Scalar_out mul.out ne.Scalar_out ne.Tensor_out neg.out pow.Tensor_Scalar_out
    reciprocal.out relu.out rsqrt.out rsub.Scalar_out sigmoid.out sin.out sqrt.out sub.Scalar_out sub.out tanh.out
    where.self_out
    """
)


def geometry_of(
    operator: str, arguments: KernelArguments, shapes: Sequence[Bounds], tensors: Sequence[TensorValue]
) -> Geometry | None:
    """`shapes` are those of the operands, and the last of `tensors` are the results. May raise a MisfitError."""
    rule = _pointwise if operator in _POINTWISE else _RULES.get(operator)
    if rule is None:
        return None
    require(all(map(_is_contiguous, tensors)), "its tensors are not contiguous")
    found, result = rule(arguments, shapes), tensors[-1]
    # The exporter knows more about dynamic sizes than can be worked out here.
    room = geometry.stored_sizes(result)
    require(len(room) == len(found.axes))
    axes = (axis if axis.is_fixed else axis._replace(size=limit) for axis, limit in zip(found.axes, room, strict=True))
    return found._replace(axes=tuple(axes))


def moved(
    operator: str, arguments: KernelArguments, tensors: Sequence[TensorValue], found: Geometry | None
) -> Operand | None:
    """The result, if it is all of an operand in the same order, a box of one, or several side by side."""
    if len({each.dtype for each in tensors}) > 1:
        return None
    result = tensors[-1]
    if operator in (_SLICE, _CAT) and all(map(_is_contiguous, tensors)):
        operand = terms.operand_of(_slice(arguments) if operator == _SLICE else _cat(arguments))
    elif operator in _COPIES and is_plain_copy(operator, arguments, tensors):
        operand = arguments[0]
        if not (tensors[0].dynamic or result.dynamic):
            operand = operand._replace(bounds=geometry.declared(result))
    elif all(map(_is_contiguous, tensors)) and (sizes := _regrouped(operator, arguments, found)) is not None:
        operand = arguments[0]._replace(bounds=Bounds(sizes))
    else:
        return None
    return operand if geometry.held(operand.bounds, result) == operand.bounds else None


def alpha_of(operator: str, arguments: KernelArguments) -> object:
    """What a sum or a difference multiplies its second operand by."""
    return arguments[-1] if arguments and operator in ("aten::add.out", "aten::sub.out") else None


def is_plain_copy(operator: str, arguments: KernelArguments, tensors: Sequence[TensorValue]) -> bool:
    """Whether one of the copying kernels accepts its arguments, and leaves each element in its place."""
    source, result = tensors[0], tensors[-1]
    if len(tensors) != 2 or not arguments or not isinstance(arguments[0], Operand):
        return False
    options = list(arguments[1:])
    if operator.startswith("dim_order_ops::"):
        if not _is_one_of(options, [False, None], [False, list(result.dim_order)]):
            return False
        if not (source.dynamic or result.dynamic):
            return source.shape == result.shape and _wide_dims(source) == _wide_dims(result)
    elif not _is_one_of(options, *_COPY_OPTIONS.get(operator, [[]])):
        return False
    return source.dim_order == result.dim_order and (source.dynamic or result.dynamic or source.shape == result.shape)


def _is_one_of(argument: object, *literals: object) -> bool:
    """The runtime stops at a 0 where it takes False, which Python finds equal."""
    return argument in literals and repr(argument) in map(repr, literals)


def _wide_dims(tensor: TensorValue) -> list[int]:
    return [dim for dim in tensor.dim_order if tensor.shape[dim] != 1]


def _regrouped(operator: str, arguments: KernelArguments, found: Geometry | None) -> Sizes | None:
    """The result's shape, if it is fixed and has all elements of the first operand in their order."""
    source = arguments[0] if arguments else None
    if not isinstance(source, Operand) or source.bounds.varying:
        return None
    sizes = source.bounds.sizes
    if operator == _UNSQUEEZE and len(arguments) == 2:
        dim = _dim(arguments[1], len(sizes) + 1)
        return (*sizes[:dim], 1, *sizes[dim:])
    if operator in _SQUEEZES and len(arguments) == 2:
        listed = arguments[1] if isinstance(arguments[1], list) else arguments[1:]
        squeezed = {_dim(each, max(len(sizes), 1)) for each in listed}
        return tuple(size for dim, size in enumerate(sizes) if size != 1 or dim not in squeezed)
    if operator == _SELECT and len(arguments) == 3:
        dim = _dim(arguments[1], len(sizes))
        return sizes[:dim] + sizes[dim + 1 :] if sizes[dim] == 1 and _is_one_of(arguments[2], 0, -1) else None
    if found is None or found.bounds.varying or found.bounds.elements != source.bounds.elements:
        return None
    dims = [dim for axis in found.axes for _, dim in axis.sources]
    return found.bounds.sizes if found.is_reshape or (found.is_move and dims == sorted(dims)) else None


def _is_contiguous(tensor: TensorValue) -> bool:
    return tensor.dim_order == tuple(range(len(tensor.shape)))


def _dim(stated: object, rank: int) -> int:
    require(type(stated) is int and -rank <= stated < rank, "it names a dimension that is not there")
    assert isinstance(stated, int)
    return stated % rank


def _slice(arguments: KernelArguments) -> Term:
    require(len(arguments) == 5 and isinstance(arguments[0], Operand))
    source, stated, start, end, step = arguments
    is_literal = all(each is None or type(each) is int for each in (start, end))
    require(is_literal and _is_one_of(step, 1), "it has a step, or its ends are computed")
    sizes, varying = source.bounds
    dim = _dim(stated, len(sizes))
    require(dim not in varying or not start, "it narrows a dimension whose size may vary")
    taken = range(sizes[dim])[start:end]
    return terms.crop(source, (*boxes.whole(sizes[:dim]), (taken.start, len(taken)), *boxes.whole(sizes[dim + 1 :])))


def _cat(arguments: KernelArguments) -> Term:
    require(len(arguments) == 2 and isinstance(arguments[0], list) and arguments[0])
    sources, stated = arguments
    require(all(isinstance(each, Operand) for each in sources))
    return terms.join(sources, _dim(stated, len(sources[0].bounds.sizes)))


def _size_list(arguments: KernelArguments) -> list[Axis | None]:
    """None stands for -1. The bound of a computed size is filled in later."""
    require(len(arguments) >= 2 and isinstance(arguments[1], list))
    require(all(isinstance(size, Operand) or (type(size) is int and size >= -1) for size in arguments[1]))
    return [
        Axis(1, False) if isinstance(size, Operand) else None if size == -1 else Axis(size, True)
        for size in arguments[1]
    ]


def _view(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    return geometry.reshape(shapes[0], _size_list(arguments))


def _expand(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    listed = _size_list(arguments)
    added = len(listed) - len(shapes[0].sizes)
    require(added >= 0 and None not in listed[:added] and _is_one_of(list(arguments[2:]), [False]))
    sources = (Axis(1, True, Along.ELEMENTS),) * added + geometry.kept(
        Along.ELEMENTS, shapes, range(len(listed) - added)
    )
    axes = []
    for wanted, source in zip(listed, sources, strict=True):
        if wanted and wanted.is_fixed and source.is_fixed:
            require(source.size in (1, wanted.size))
        axes.append(source._replace(size=wanted.size, is_fixed=wanted.is_fixed) if wanted else source)
    return Geometry(tuple(axes), is_move=True, has_size_list=True)


def _permute(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(arguments) == 2 and isinstance(arguments[1], list))
    dims = [_dim(each, len(shapes[0].sizes)) for each in arguments[1]]
    return geometry.permutation(shapes, dims)._replace(is_move=True)


def _transpose(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(arguments) == 3)
    dims = list(range(len(shapes[0].sizes)))
    one, other = (_dim(each, len(dims)) for each in arguments[1:])
    dims[one], dims[other] = other, one
    return _permute([arguments[0], dims], shapes)


def _t(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(shapes[0].sizes) <= 2)
    return _permute([arguments[0], list(range(len(shapes[0].sizes)))[::-1]], shapes)


def _pointwise(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    return Geometry(geometry.broadcast(Along.ELEMENTS, shapes))


def _layer_norm(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    normalized = _size_list(arguments)
    rows = len(shapes[0].sizes) - len(normalized)
    fixed = [axis for axis in normalized if axis and axis.is_fixed]
    require(rows >= 0 and fixed == normalized)
    return Geometry((*geometry.kept(Along.BATCH, shapes, range(rows)), *fixed), summed=len(fixed))


def _softmax(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(arguments) == 3)
    return geometry.softmax(shapes, _dim(arguments[1], len(shapes[0].sizes)))


def _any(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(arguments) == 3 and isinstance(arguments[2], bool))
    axes = geometry.kept(Along.BATCH, shapes, range(len(shapes[0].sizes)))
    dim = _dim(arguments[1], len(axes))
    return Geometry((*axes[:dim], *[Axis(1, True)] * arguments[2], *axes[dim + 1 :]))


def _product(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(shapes) == 2)
    return geometry.matrix_product(shapes)


def _concatenation(arguments: KernelArguments, shapes: Sequence[Bounds]) -> Geometry:
    require(len(arguments) == 2)
    return geometry.concatenation(shapes, _dim(arguments[1], len(shapes[0].sizes)))


_RULES: dict[str, Callable[[KernelArguments, Sequence[Bounds]], Geometry]] = {
    VIEW: _view,
    _VIEW_COPY: _view,
    _EXPAND: _expand,
    _PERMUTE: _permute,
    _TRANSPOSE: _transpose,
    _T: _t,
    _CAT: _concatenation,
    "aten::_softmax.out": _softmax,
    "aten::_log_softmax.out": _softmax,
    "aten::any.out": _any,
    "aten::bmm.out": _product,
    "aten::mm.out": _product,
    "aten::native_layer_norm.out": _layer_norm,
}
