"""Spells what it takes to load and call a method as the messages in et_perfetto.proto."""

from collections.abc import Iterator

from ..model.capture import Method
from .arguments import Fields


def of_method(method: Method) -> Iterator[tuple[str, dict[str, Fields]]]:
    """The name and the argument of each slice."""
    for parameter in method.signature:
        fields: Fields = {"method": method.name, **parameter._asdict()}
        if parameter.shape is None or parameter.dim_order is None:
            fields["dynamic"] = None
        else:
            fields.update(shape=str(list(parameter.shape)), dim_order=str(list(parameter.dim_order)))
        yield parameter.direction, {"et_parameter": fields}
    for link in method.links:
        yield link.kind, {"et_link": {"method": method.name, **link._asdict()}}
    for obstacle in method.obstacles:
        kind = obstacle.kind.value
        yield kind, {"et_obstacle": {"method": method.name, **obstacle._asdict(), "kind": kind}}
