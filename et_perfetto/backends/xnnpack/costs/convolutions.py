"""The costs of convolutions: dense, grouped, depthwise and transposed."""

from ....model.assumptions import Assumptions, Target
from ....units import align, divide_up
from ..graph import EXTRA_BYTES, Datatype, Node, Operator, Window
from . import descriptors
from .kernels import KernelFamily, conversion_bytes, kernel_of
from .record import Fingerprint, LayerCost, NotModelled, aligned
from .tiles import CPUS, DepthwiseTile, Tile, tile_of
from .windows import POINTER_BYTES, Image, image_of, pointers_per_row, taps_of, window_of

# The made-up transposed convolution of a fingerprint: 3x3, and with a stride of 2 where it is split.
_MADE_UP_TAPS, _MADE_UP_PHASES, _MADE_UP_GROUPS, _MADE_UP_INPUTS, _MADE_UP_OUTPUTS = 9, 4, 2, 23, 48


class _Convolution:
    """What the rules below need to know of a layer."""

    def __init__(self, layer: Node, target: Target) -> None:
        if not all(value.constant for value in layer.inputs[1:]):
            raise NotModelled(f"{layer.operator.value} with weights that are not constant")
        self.target = target
        self.window: Window = window_of(layer)
        self.taps = taps_of(self.window)
        self.input: Image = image_of(layer.inputs[0])
        self.output: Image = image_of(layer.outputs[0])
        self.is_dynamic = layer.inputs[0].dtype in (Datatype.QDINT8, Datatype.QDUINT8)
        self.kernel = kernel_of(layer)
        is_int8_deconvolution = layer.operator is Operator.DECONVOLUTION and self.kernel is KernelFamily.STATIC_INT8
        can_pack = layer.operator is Operator.CONVOLUTION or is_int8_deconvolution
        packing_tile = CPUS[target].packing_tiles.get(self.kernel) if can_pack else None
        self.packs_input = packing_tile is not None
        self.tile: Tile = (
            packing_tile._replace(rows=packing_tile.rows[-1:]) if packing_tile else tile_of(self.kernel, target)
        )
        if (
            self.kernel is KernelFamily.FP32
            and not packing_tile
            and self.window.group_output_channels < self.tile.columns
        ):
            self.tile = CPUS[target].narrow_tile
        self.load_only = conversion_bytes(layer, self.kernel, self.output.channels)
        if self.packs_input:
            # KleidiAI packs from a transposed copy of each group's filter.
            self.load_only += layer.inputs[1].elements * self.kernel.weight_bits // 8 // self.window.groups
        sizes = self.window.groups ^ self.window.group_input_channels ^ self.window.group_output_channels
        self.cache_seed = f"convolution {self.kernel.label} {self.tile.columns} {sizes}"

    def packed_bytes(self, phases: int = 1) -> int:
        """Each group is padded to whole tiles. Each phase of a split deconvolution repeats the bias and scales."""
        weights = self.taps * self.tile.weight_bytes(self.kernel, self.window.group_input_channels)
        channels = self.window.groups * align(self.window.group_output_channels, self.tile.columns)
        return aligned(channels * (weights + phases * self.kernel.channel_bytes), self.target)

    def table_bytes(self) -> int:
        """A pointer for each tap of each output pixel. The images of a batch share it."""
        pixels = self.output.pixels
        return POINTER_BYTES * self.taps * align(pixels, self.tile.rows_for(pixels))

    def scratch_bytes(self, threads: int) -> int:
        """Where the kernel packs its input, each thread holds every tap of one tile's pixels."""
        pixel_bytes = self.taps * self.tile.input_bytes(self.kernel, self.window.group_input_channels)
        return threads * self.tile.rows[-1] * pixel_bytes if self.packs_input else 0

    @property
    def splits_by_phase(self) -> bool:
        """Whether a deconvolution runs as one convolution for each phase of its stride."""
        window = self.window
        covers_stride = all(size >= step for size, step in zip(window.kernel, window.stride, strict=True))
        return window.stride != (1, 1) and window.dilation == (1, 1) and covers_stride and not self.packs_input

    def zero_bytes(self) -> int:
        """The pixel that pointers into the padding lead to."""
        return align(self.window.group_input_channels, self.tile.depth) * self.input.element_bytes + EXTRA_BYTES

    def batch_zero_bytes(self, zero_bytes: int) -> int:
        """With dynamic quantization each further image has its own zero point, so its own such pixel."""
        batch = self.input.batch
        return batch * POINTER_BYTES + max(batch - 1, 0) * zero_bytes if self.is_dynamic else 0


def convolution_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """The shape picks the kernel, whether or not the layer is stored as a depthwise one."""
    convolution = _Convolution(layer, assumptions.target)
    window = convolution.window
    if window.group_input_channels == window.group_output_channels == 1:
        for tile in CPUS[assumptions.target].depthwise_tiles.get(convolution.kernel, ()):
            if tile.taps >= convolution.taps:
                return _depthwise_cost(convolution, tile)
    zero_bytes = convolution.zero_bytes() if any(window.padding) else 0
    return LayerCost(
        packed=convolution.packed_bytes(),
        scratch=convolution.scratch_bytes(assumptions.threads),
        tables=convolution.table_bytes() + convolution.batch_zero_bytes(zero_bytes),
        overhead=descriptors.convolution(assumptions.target) + zero_bytes,
        load_only=convolution.load_only,
        cache_seed=convolution.cache_seed,
    )


def deconvolution_cost(layer: Node, assumptions: Assumptions) -> LayerCost:
    """It reserves room for its weights before it asks the weight cache, so the cache saves nothing."""
    convolution = _Convolution(layer, assumptions.target)
    window = convolution.window
    if convolution.splits_by_phase:
        phases = window.stride[0] * window.stride[1]
        table_bytes = _split_table_bytes(convolution)
        overhead = descriptors.split_deconvolution(assumptions.target, phases)
    else:
        phases, table_bytes, overhead = 1, convolution.table_bytes(), descriptors.convolution(assumptions.target)
    return LayerCost(
        packed=convolution.packed_bytes(phases),
        scratch=convolution.scratch_bytes(assumptions.threads),
        tables=table_bytes + convolution.batch_zero_bytes(convolution.zero_bytes()),
        overhead=overhead + convolution.zero_bytes(),
        load_only=convolution.load_only,
        fingerprint=_fingerprint(convolution),
    )


def _fingerprint(real: _Convolution) -> Fingerprint:
    """That of another convolution is too small to count."""
    kernel, tile, target = real.kernel, real.tile, real.target
    usual_tile = tile_of(kernel, target)
    outputs = _MADE_UP_OUTPUTS if tile is usual_tile or real.packs_input else usual_tile.columns - 1
    if real.splits_by_phase:
        phases, descriptor = _MADE_UP_PHASES, descriptors.split_deconvolution(target, _MADE_UP_PHASES)
    else:
        phases, descriptor = 1, descriptors.convolution(target)
    stored = outputs * (_MADE_UP_TAPS * _MADE_UP_INPUTS * kernel.weight_bits // 8 + kernel.channel_bytes)
    weights = _MADE_UP_TAPS * tile.weight_bytes(kernel, _MADE_UP_INPUTS)
    packed = align(outputs, tile.columns) * (weights + phases * kernel.channel_bytes)
    transposed = stored if real.packs_input else 0
    return Fingerprint(
        f"{kernel.label} {outputs} {phases}", _MADE_UP_GROUPS * (stored + packed) + descriptor + transposed
    )


def _depthwise_cost(convolution: _Convolution, tile: DepthwiseTile) -> LayerCost:
    kernel, target, window, output = convolution.kernel, convolution.target, convolution.window, convolution.output
    channels = align(window.groups, tile.channels)
    # The kernel reads all of its taps, so the last window has pointers for those that the layer lacks.
    pointers = output.height * pointers_per_row(window, output.width) + tile.taps - convolution.taps
    zero_bytes = channels * convolution.input.element_bytes + EXTRA_BYTES if any(window.padding) else 0
    return LayerCost(
        packed=aligned(channels * (tile.taps * kernel.weight_bits // 8 + kernel.channel_bytes), target),
        tables=aligned(pointers * POINTER_BYTES, target),
        overhead=descriptors.depthwise_convolution(target) + zero_bytes,
        load_only=convolution.load_only,
        cache_seed=convolution.cache_seed,
    )


def _split_table_bytes(convolution: _Convolution) -> int:
    output, (_, stride) = convolution.output, convolution.window.stride
    # XNNPACK picks this kernel by the batch size, although its rows are pixels.
    phase_width = align(divide_up(output.width, stride), convolution.tile.rows_for(output.batch))
    return POINTER_BYTES * convolution.taps * output.height * stride * phase_width
