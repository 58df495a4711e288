"""Gives each delegate call its layers, and matches a dump's backend events to them."""

from ..analysis import layer_origins
from .programs import AnalysedMethod
from .ram import DelegateMemories


def attach(analysed: list[AnalysedMethod], memories: DelegateMemories) -> None:
    """A live program also tells where the layers came from. For a file, its record does later."""
    for each in analysed:
        for step, memory in memories[each.method.name].items():
            call = each.method.instructions[step]
            call.layers = memory.layers
            layer_origins.locate(call, each.stored.instructions[step].partition)
