"""The records of the summary. Sizes are bytes, and a figure that is not known is None."""

from typing import Literal, NamedTuple


class RamAmount(NamedTuple):
    """One part of the RAM over all methods, or a total."""

    # As in the provision report.
    part: str
    size_bytes: int | None
    basis: str
    is_lower_bound: bool
    cause: str | None


class Ram(NamedTuple):
    """The RAM that a program is predicted to need."""

    # With all methods loaded.
    total_bytes: int | None = None
    # The most at any moment, loading included. A `ram` budget holds this one.
    peak_bytes: int | None = None
    one_method_bytes: int | None = None
    # Of all three.
    is_lower_bound: bool = False
    cause: str | None = None
    # Largest first, then the unknown ones.
    parts: tuple[RamAmount, ...] = ()
    # When the peak is above the total: while `loading`, while a `workspace` grows, or during a `call`.
    peak_moment: str | None = None
    # Pages of files that the system can drop. They are in none of the totals.
    droppable_bytes: int | None = None
    # Where no app was named: another likely one that would need much more, and its peak.
    other_app: str | None = None
    other_app_peak_bytes: int | None = None


class FlashPart(NamedTuple):
    """All stored bytes of one kind. `external` is what the .ptd files hold."""

    part: str
    size_bytes: int


class Flash(NamedTuple):
    """What the program and its .ptd files take."""

    total_bytes: int | None = None
    is_lower_bound: bool = False
    cause: str | None = None
    parts: tuple[FlashPart, ...] = ()


class PeakTensor(NamedTuple):
    """A tensor that adds to its buffer's peak."""

    name: str
    counted_bytes: int
    shape: str | None
    dtype: str | None
    module: str | None
    source: str | None


class PeakCategory(NamedTuple):
    """The bytes of a device's peak that serve one purpose."""

    category: str
    size_bytes: int


class PeakPlace(NamedTuple):
    """The tensors of a device's peak that one source line made."""

    # The line. What has none goes by its operator, or by when it was allocated.
    place: str
    is_source: bool
    size_bytes: int
    tensors: int
    # The line's operator, if it has only one.
    operator: str | None


class PeakDetail(NamedTuple):
    """What a peak is made of: a program's by tensor, and a profile's by category and place. Each is largest first."""

    # The most live bytes in each of up to 60 equal spans of steps, or of a workspace's layers.
    curve: tuple[int, ...]
    largest: tuple[PeakTensor, ...] = ()
    # The tensors that add to the peak, with those that `largest` leaves out.
    tensors: int | None = None
    categories: tuple[PeakCategory, ...] = ()
    places: tuple[PeakPlace, ...] = ()


class BufferUsage(NamedTuple):
    """An arena, a workspace or a device. Most fields are those of `et_buffers`."""

    # Like `forward, arena 1 DTCM`, `cuda:0`, or a workspace's method, backend and step.
    title: str
    buffer: Literal["arena", "workspace", "device"]
    method: str
    mem_id: int | None
    name: str | None
    size_bytes: int | None
    basis: str | None
    calls: int | None
    peak_live_bytes: int | None
    peak_is_lower_bound: bool
    # Why the peak is in doubt.
    cause: str | None
    # None when it holds no tensor.
    peak_step: int | None
    peak_layer: int | None
    peak_operator: str | None
    peak_module: str | None
    peak_source: str | None
    # The most that a device's allocator held, with its cache.
    reserved_bytes: int | None = None
    # Only for the three largest arenas or devices, and the largest workspace.
    detail: PeakDetail | None = None


class Partitions(NamedTuple):
    """How a method that calls delegates is split."""

    method: str
    backends: str
    partitions: int
    # None if its backends do not show them.
    layers: int | None
    kernels: int
    graph_breaks: int


class OperatorTime(NamedTuple):
    """The kernel calls or layers of one operator, per run, or in all of a profile."""

    operator: str
    time: int
    calls: int | None


class SlowWork(NamedTuple):
    """One kernel call or layer, per run."""

    operator: str
    time: int
    step: int
    layer: int | None
    module: str | None
    source: str | None
    # How far the quartiles of its time lie apart.
    spread_time: int | None = None
    # How many pieces `optimize` made of it, which `time` adds up.
    pieces: int | None = None


class SlowBlock(NamedTuple):
    """One part of all the repeated blocks, per run."""

    # Like `layers.*.attention`.
    module: str
    time: int


class SlowLine(NamedTuple):
    """All the work of one source line."""

    source: str
    time: int


class UnmatchedEvent(NamedTuple):
    """What a backend recorded under one name, per run, where that is no known layer."""

    name: str
    amount: int
    unit: str


class Unsteadiness(NamedTuple):
    """A row of `et_unsteady_runs`."""

    method: str
    phase: str | None
    kind: Literal["stall", "drift", "groups"]
    from_run: int
    runs: int
    usual_time: int
    other_time: int
    description: str


class RunStretch(NamedTuple):
    """Some consecutive runs of a phase. Without token counts, only the runs and their time are known."""

    first_run: int
    last_run: int
    median_time: int
    first_position: int | None
    last_position: int | None
    tokens_per_second: float | None


class Pace(NamedTuple):
    """How fast a language model gets through one phase."""

    # Like `0-2,9`, as `--runs` takes them.
    runs: str
    tokens: int | None
    # Of the median run. None without token counts, or on a clock that does not count time.
    tokens_per_second: float | None
    # For a prefill: all the runs of the first prompt, without the load, and their tokens.
    first_token_time: int | None
    prompt_tokens: int | None
    # Its first runs and its last, where there are enough to tell them apart.
    stretches: tuple[RunStretch, ...]


class MethodTime(NamedTuple):
    """Where the time of a method goes, or of one phase of a language model.

    Times per run are medians, and leave the method's first run out if there are others.
    """

    method: str
    # None in a profile.
    runs: int | None = None
    first_time: int | None = None
    median_time: int | None = None
    load_time: int | None = None
    # What `operators` add up to. A sum of medians is not the median run.
    operator_time: int | None = None
    operators: tuple[OperatorTime, ...] = ()
    # The rest is only for the three methods whose operators take longest.
    slowest: tuple[SlowWork, ...] = ()
    slowest_line: SlowLine | None = None
    backend_events: tuple[UnmatchedEvent, ...] = ()
    # The operators of a first run that can be a prefill.
    first_run_operators: tuple[OperatorTime, ...] = ()
    slowest_blocks: tuple[SlowBlock, ...] = ()
    # The kernel and delegate calls that some runs passed by.
    skipped_calls: int = 0
    # These are for every method. The middle half of the runs lies between the first two.
    p25_time: int | None = None
    p75_time: int | None = None
    unsteady: tuple[Unsteadiness, ...] = ()
    is_language_model: bool = False
    # As in the runs report, but None where the runs are neither `prefill` nor `decode`.
    phase: str | None = None
    phase_basis: str | None = None
    pace: Pace | None = None


class DeviceUsage(NamedTuple):
    """How much of the profile a device spent working."""

    device: str
    launches: int
    busy_time: int
    elapsed_time: int


class OperatorShare(NamedTuple):
    """An operator's part of some time, beside all of its CPU time."""

    operator: str
    time: int
    # Both None for work that no operator launched.
    cpu_time: int | None
    calls: int | None


class GpuTime(NamedTuple):
    """The time of a profile in which a device did some work. Waiting for a device is in neither list of operators."""

    devices: tuple[DeviceUsage, ...]
    # By the operator that launched the work.
    on_device: tuple[OperatorShare, ...]
    slowest_line: SlowLine | None
    # While no device was working.
    on_cpu: tuple[OperatorShare, ...]


class RunnerFigure(NamedTuple):
    """A line of a runner's log, beside the prediction."""

    name: str
    predicted_bytes: int | None
    measured_bytes: int


class Firmware(NamedTuple):
    """What a microcontroller's build needs to know."""

    accelerators: tuple[str, ...]
    # The definitions that size the runner's pools.
    pools: tuple[str, ...]
    log: tuple[RunnerFigure, ...]


class StatedConstant(NamedTuple):
    """What a constant method returns, as JSON."""

    method: str
    value: str


class SignatureEntry(NamedTuple):
    """An input or an output, as in the signature report. The fields from `shape` on are a tensor's."""

    name: str
    dtype: str
    shape: str | None
    dynamic: bool | None
    dim_order: str | None


class MethodSignature(NamedTuple):
    """What a method takes and returns."""

    method: str
    inputs: tuple[SignatureEntry, ...]
    outputs: tuple[SignatureEntry, ...]


class Context(NamedTuple):
    """A language model's context, as in the context report."""

    context_length: int
    state_bytes_per_token: int
    bytes_per_token: int


class Finding(NamedTuple):
    """A row of the findings report."""

    rule: str
    method: str | None
    buffer: str | None
    mem_id: int | None
    is_fault: bool
    resource: Literal["ram", "flash", "time"]
    percent: float | None
    size_bytes: int | None
    saving: int | None
    finding: str
    advice: str


class MethodWork(NamedTuple):
    """The multiply-accumulates of a method, with each instruction counted once."""

    method: str
    macs: int
    # It also calls a delegate or a kernel whose work is unknown.
    is_lower_bound: bool
    # Some count at the upper bounds of dynamic shapes, or with a full cache.
    is_at_bounds: bool
    has_control_flow: bool


class Summary(NamedTuple):
    """What a person wants to know first. It stays usable after its trace is closed."""

    ram: Ram
    flash: Flash
    # The app and the target of the RAM, in one line.
    assumptions: str | None
    # Largest first.
    buffers: tuple[BufferUsage, ...]
    # How many methods only return a constant. None beside measured runs.
    constant_methods: int | None
    constants: tuple[StatedConstant, ...]
    context: Context | None
    firmware: Firmware
    partitions: tuple[Partitions, ...]
    work: tuple[MethodWork, ...]
    # Of every time, but for a backend's own events. None if nothing was timed.
    time_unit: str | None
    # In the order of their first runs. Empty where there is `gpu`, since an operator's span is then only its launch.
    times: tuple[MethodTime, ...]
    gpu: GpuTime | None
    # Faults first, and then by their share of the RAM, flash or time.
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    # Without the methods that only return a constant.
    signatures: tuple[MethodSignature, ...] = ()
