"""How operators are spelled, and the few whose calling convention is their own."""

VIEW = "executorch_prim::et_view"
COPY_INDEX = "executorch_prim::et_copy_index"
COPY = "aten::copy_"


def short_name(operator: str) -> str:
    """`aten::convolution.out` is `convolution`; `delegate:XnnpackBackend` is `xnnpack`."""
    if operator.startswith("delegate:"):
        return operator.removeprefix("delegate:").removesuffix("Backend").lower() or "delegate"
    if operator == "MoveCall":
        return "cond_result"
    return operator.rpartition("::")[2].partition(".")[0].strip("_") or "tensor"


def without_overload(operator: str) -> str:
    """`aten::convolution.out` is `aten::convolution`."""
    return operator.partition(".")[0]


def is_in_place(operator: str) -> bool:
    """Whether it changes and returns its first argument, as `aten::add_.Tensor` does."""
    name, _, overload = operator.partition(".")
    return name.endswith("_") and not name.endswith("__") and "out" not in overload


# Their result has the shape of their argument, whatever that is at run time.
CLONES = frozenset(
    {
        "aten::_to_copy.out",
        "aten::alias_copy.out",
        "aten::clone.out",
        "aten::detach_copy.out",
        "aten::lift_fresh_copy.out",
        "dim_order_ops::_clone_dim_order.out",
        "dim_order_ops::_to_dim_order_copy.out",
    }
)
# These move nothing if their result is as large as their argument.
RESHAPES = frozenset(
    {
        "aten::expand_copy.out",
        "aten::select_copy.int_out",
        "aten::slice_copy.Tensor_out",
        "aten::squeeze_copy.dim_out",
        "aten::squeeze_copy.dims_out",
        "aten::unsqueeze_copy.out",
        "aten::view_copy.out",
    }
)
TRANSPOSES = frozenset({"aten::permute_copy.out", "aten::t_copy.out", "aten::transpose_copy.int_out"})
EMBEDDING = "aten::embedding.out"
# Those that make restructuring worth a look, even without a delegate.
RESTRUCTURED = CLONES | RESHAPES | TRANSPOSES | {EMBEDDING, "aten::bmm.out"}

# The sets below hold names without an overload.

# These look only at their argument's shape.
READ_NO_DATA = frozenset({"aten::sym_size", "aten::sym_numel", "aten::full_like"})
# These copy a run of their first argument's elements.
COPY_PART = frozenset({"aten::slice_copy", "aten::select_copy", "aten::narrow_copy"})
# These may never touch the part of an argument that is wrong.
READ_PART = COPY_PART | {
    "aten::as_strided_copy",
    "aten::diagonal_copy",
    "aten::embedding",
    "aten::gather",
    "aten::index",
    "aten::index_select",
    "aten::split_copy",
    "aten::split_with_sizes_copy",
    "aten::unbind_copy",
    "aten::where",
}
# With one dtype on both sides, these give the result the elements of their source.
PLAIN_COPIES = frozenset(
    {
        COPY,
        "aten::_to_copy",
        "aten::alias_copy",
        "aten::clone",
        "aten::copy",
        "aten::detach_copy",
        "aten::expand_copy",
        "aten::lift_fresh_copy",
        "aten::permute_copy",
        "aten::slice_copy",
        "aten::squeeze_copy",
        "aten::t_copy",
        "aten::transpose_copy",
        "aten::unsqueeze_copy",
        "aten::view_copy",
        "dim_order_ops::_clone_dim_order",
        "dim_order_ops::_to_dim_order_copy",
    }
)


def source_position(operator: str) -> int:
    """Which argument one of PLAIN_COPIES takes its elements from."""
    return 1 if without_overload(operator) in (COPY, "aten::copy") else 0
