"""The parts of a program's trace that are costly to work out, to write or to load."""

from enum import Flag, auto


class TraceParts(Flag):
    """A trace that is made for one answer holds only the parts that its SQL declares with `@needs`.

    With no part, it still has every arena, delegate call, layer and total, and the step of each peak.
    A profile's trace, and that of a dump alone, always have every tensor and instruction.
    """

    NOTHING = 0
    # What a dump measured, and then every instruction too.
    RUNS = auto()
    # The verifier's results, with the tensors that they name.
    CONFLICTS = auto()
    # What a selective build must link.
    KERNELS = auto()
    # The libraries and backends to link, and what keeps a method from loading or running.
    LOADING = auto()
    # Each method's inputs and outputs.
    SIGNATURES = auto()
    # What findings recognise in the graph, with the instructions and tensors that it names, and the uses of weights.
    PATTERNS = auto()
    # Inputs, outputs, state, and the tensors that are live at a peak or are a fifth of one.
    PEAK_TENSORS = auto()
    # Every instruction and tensor of a method that calls a delegate.
    GRAPH_BREAKS = auto()
    # What instructions compute and move, and those of them that multiply or may do so.
    WORK = auto()
    INSTRUCTIONS = auto()
    TENSORS = auto()
    # Of every step.
    LIVE_BYTES = auto()
    # What `optimize` would make of the peak. It needs the verifier's results.
    OUTLOOK = auto()
    # The system trace's own events.
    SYSTEM = auto()
    # What no report reads: flows, the tracks for people, and the planning problems.
    DRAWING = auto()


WHOLE = ~TraceParts.NOTHING
FOR_REPORTS = ~TraceParts.DRAWING
ANY_TENSORS = (
    TraceParts.CONFLICTS | TraceParts.PATTERNS | TraceParts.PEAK_TENSORS | TraceParts.GRAPH_BREAKS | TraceParts.TENSORS
)
