"""How operators are spelled."""


def short_name(operator: str) -> str:
    """`aten::convolution.out` is `convolution`; `delegate:XnnpackBackend` is `xnnpack`."""
    if operator.startswith("delegate:"):
        return operator.removeprefix("delegate:").removesuffix("Backend").lower() or "delegate"
    if operator == "MoveCall":
        return "cond_result"
    return operator.rpartition("::")[2].partition(".")[0].strip("_") or "tensor"


VIEW = "executorch_prim::et_view"


COPY_INDEX = "executorch_prim::et_copy_index"
