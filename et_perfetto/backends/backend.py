"""What we can ask of a backend."""

from collections.abc import Iterable, Sequence, Set

from ..model.assumptions import Assumptions, Target
from ..model.delegate_memory import DelegateMemory
from ..model.dump import BackendLabel, EventMeaning, RawEvent
from ..model.layers import Layer
from ..model.program import Delegate, StoredInstruction, StoredMethod, TensorValue
from ..model.refusal import Refusal
from ..model.timeline import BackendEvent
from ..model.work import Rule


class Backend:
    """A backend answers by putting plain facts on a program's records. These defaults know nothing."""

    # The names that its delegates have in a .pte.
    delegate_names: tuple[str, ...] = ()
    # How the names of its own kernels begin.
    kernel_prefixes: tuple[str, ...] = ()
    # What ExecuTorch's planner adds to each arena of a method that calls one of its delegates.
    arena_padding = 0
    # Whether a call to one of its delegates changes only its outputs, and keeps no state.
    has_pure_delegates = False
    # The target to assume for a program that calls it.
    usual_target: Target | None = None
    # Whether an ETRecord's map from its events to graph nodes can be believed.
    maps_events_to_nodes = True
    # Whether a program that calls it cannot be firmware.
    needs_operating_system = False
    # Whether it packs weights into the CPU's RAM, computes in a workspace there, and has its own image layout.
    runs_from_ram = False
    # For the backend that most programs of a target should use: a sentence on how to export for it.
    how_to_lower: str | None = None

    def describe_delegate(self, delegate: Delegate, blob: memoryview) -> Delegate:
        """The delegate with what its blob tells. A FormatError means that the blob's layout is unknown."""
        return delegate

    def describe_call(self, delegate: Delegate, blob: memoryview, arguments: Sequence[TensorValue | None]) -> Delegate:
        """The described delegate, with what depends on the tensors of one call."""
        return delegate

    def predict_memory(self, delegate: Delegate, blob: memoryview, assumptions: Assumptions) -> DelegateMemory | None:
        """What the delegate takes once it has run at its largest shapes. None, or a FormatError, if that is unknown."""
        return None

    def weight_bytes(self, data: memoryview) -> int:
        """How much of some named data that it loads is weights."""
        return len(data)

    def describe_kernel(self, instruction: StoredInstruction, method: StoredMethod) -> None:
        """Marks a call to one of its kernels with its scratch, the placements it relies on, and what is vouched."""

    def accelerates(self, operator: str) -> bool:
        """Whether it is one of its own kernels that do a model's work, as a delegate would."""
        return False

    def refusals(self, method: StoredMethod, steps: Iterable[int]) -> dict[int, Refusal]:
        """By step, why it does not take these kernel calls, for those that show it."""
        return {}

    def rule_for_macs(self, name: str) -> Rule | None:
        """What counts the multiply-accumulates of one of its kernels, named without its overload, if that is known."""
        return None

    def has_lowered(self, called: Set[str]) -> bool:
        """Whether these operators show that its flow made the program, though it has no delegates."""
        return False

    def replaced_among(self, called: Set[str]) -> Set[str]:
        """Those of a program's operators that the backend's own libraries may serve in place of ExecuTorch's."""
        return frozenset()

    def match_events(self, events: Sequence[BackendEvent], layers: Sequence[Layer]) -> dict[int | str, int | None]:
        """By identifier, the layer of each of a call's events that should have one, or None if it cannot be told.

        A FormatError means that the events are not of these layers.
        """
        return {}


class EventDialect:
    """How a backend logs its events in a dump. One that logs spans on the runtime's clock needs none."""

    delegate_names: tuple[str, ...] = ()

    def recognises(self, label: BackendLabel) -> bool:
        """Whether the label gives this backend away, for a dump that comes without its program."""
        return False

    def explain(self, events: Sequence[RawEvent]) -> list[EventMeaning]:
        """What each event of one call means."""
        return [EventMeaning(event.label.identifier) for event in events]
