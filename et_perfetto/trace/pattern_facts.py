"""Spells a method's patterns as the arguments in et_perfetto.proto."""

from collections.abc import Callable, Iterator, Mapping

from ..model.capture import Method, Tensor
from .arguments import Fields


def of_method(
    method: Method, operator_id: Callable[[int], int | None], tensor_ids: Mapping[Tensor, int]
) -> Iterator[tuple[str, dict[str, Fields]]]:
    """The name and the argument of each slice. `operator_id` numbers a step."""
    for pattern in method.patterns:
        fields = {
            "method": method.name,
            "kind": pattern.kind,
            "operator_ids": [operator_id(each.step) for each in pattern.instructions],
            "tensor_ids": [tensor_ids[tensor] for tensor in pattern.tensors],
            "written_bytes": sum(each.writes[0].size for each in pattern.instructions if each.writes),
            "subject": pattern.subject,
            "largest_operator_id": operator_id(pattern.largest.step) if pattern.largest else None,
            "score_shape": None if pattern.score_shape is None else str(list(pattern.score_shape)),
            "score_sizes": pattern.score_sizes,
            "graph_breaks": pattern.graph_breaks,
            "in_float": pattern.in_float,
            **(pattern.refusal._asdict() if pattern.refusal else {}),
        }
        yield pattern.kind, {"et_pattern": fields}
