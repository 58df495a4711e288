"""XNNPACK's answers. The rest of this package is imported on demand, so other programs do not pay for it."""

from collections.abc import Iterable, Sequence

from ...model.assumptions import Assumptions
from ...model.delegate_memory import DelegateMemory
from ...model.layers import Layer
from ...model.program import Delegate, StoredMethod
from ...model.refusal import Refusal
from ...model.timeline import BackendEvent
from ..backend import Backend


class Xnnpack(Backend):
    """The CPU backend of phones and desktops."""

    delegate_names = ("XnnpackBackend",)
    needs_operating_system = True
    # Its kernels read past the end of their inputs.
    arena_padding = 64
    has_pure_delegates = True
    runs_from_ram = True
    how_to_lower = "Lower it with to_edge_transform_and_lower(partitioner=[XnnpackPartitioner()])"

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        from .decode import count_arguments

        input_count, output_count = count_arguments(blob)
        return delegate._replace(input_count=input_count, output_count=output_count)

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory:
        from . import obstacles
        from .decode import decode
        from .memory import predict

        graph = decode(blob)
        memory = predict(graph, assumptions)
        memory.obstacles = obstacles.of_graph(graph, assumptions)
        return memory

    def refusals(self, method: StoredMethod, steps: Iterable[int]) -> dict[int, Refusal]:
        from .refusals import of_calls

        return of_calls(method, steps)

    def match_events(self, events: Sequence[BackendEvent], layers: Sequence[Layer]) -> dict[int | str, int | None]:
        from .events import match

        names = [event.identifier for event in events]
        return dict(zip(names, match(list(map(str, names)), layers), strict=True))
