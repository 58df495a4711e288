"""Which of the costly parts a trace must have, when it is made to answer one report and is then thrown away."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TraceParts:
    """Each part is costly to work out, to write or to load. They concern only programs, and not profiles."""

    # What a dump measured.
    runs: bool
    # The verifier's results.
    conflicts: bool
    tensors: bool
    # The tensors that each kernel reads and writes.
    data_flow: bool
    # What a selective build must link.
    kernels: bool
    # What findings recognise in the graph.
    patterns: bool
