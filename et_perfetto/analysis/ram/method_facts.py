"""All that is known of a method before its needs are added up."""

from collections.abc import Mapping
from typing import NamedTuple

from ...model.assumptions import Assumptions
from ...model.delegate_memory import DelegateMemory
from ...model.program import Delegate, StoredMethod
from . import loading
from .allocators import AllocatorUse
from .loading import Files, Pieces


class LoadedDelegate(NamedTuple):
    """A delegate, which is loaded once however many steps call it."""

    delegate: Delegate
    memory: DelegateMemory
    pieces: Pieces
    first_step: int


class MethodFacts(NamedTuple):
    """A method, its backends' answers by step, and its use of the allocators."""

    stored: StoredMethod
    delegates: Mapping[int, DelegateMemory]
    allocators: AllocatorUse

    def loaded(self, files: Files, assumptions: Assumptions) -> list[LoadedDelegate]:
        """In load order."""
        by_index: dict[int, LoadedDelegate] = {}
        for step, memory in self.delegates.items():
            call = self.stored.instructions[step]
            index = step if call.delegate_index is None else call.delegate_index
            if call.delegate and index not in by_index:
                pieces = loading.pieces_for(call.delegate, memory, files, assumptions)
                by_index[index] = LoadedDelegate(call.delegate, memory, pieces, step)
        return [by_index[index] for index in sorted(by_index)]


class LoadedMethod(NamedTuple):
    """A method with its delegates, in load order."""

    stored: StoredMethod
    allocators: AllocatorUse
    delegates: list[LoadedDelegate]
