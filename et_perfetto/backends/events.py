"""Finds the backend that can explain a call's events."""

from collections.abc import Sequence

from ..model.dump import BackendLabel
from .backend import EventDialect
from .ethos_u.events import EthosUEvents
from .own_clocks import CoreMlEvents, NeutronEvents
from .qualcomm.events import QualcommEvents
from .vulkan.events import VulkanEvents

DIALECTS: tuple[EventDialect, ...] = (VulkanEvents(), EthosUEvents(), QualcommEvents(), CoreMlEvents(), NeutronEvents())


def dialect_of(backend: str | None, labels: Sequence[BackendLabel]) -> EventDialect | None:
    """By the delegate's name, or else by the labels, since a dump names no backend. None if none is needed."""
    named = next((each for each in DIALECTS if backend in each.delegate_names), None)
    return named or next((each for each in DIALECTS if any(map(each.recognises, labels))), None)
