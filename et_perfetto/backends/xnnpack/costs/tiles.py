"""The tiles of the kernels that each target picks, after XNNPACK's src/configs/ as ExecuTorch 1.5 and 1.6 build it.

XNNPACK also tunes for some cores by name. These are the tiles of a core that it has no name for.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from ....model.assumptions import Target
from ....units import align, divide_up
from .kernels import KernelFamily
from .record import NotModelled


class Tile(NamedTuple):
    """The part of a matrix product that one call of a kernel computes."""

    # The numbers of rows that there are kernels for, ascending: XNNPACK's mr.
    rows: tuple[int, ...]
    # Output channels: nr.
    columns: int
    # Input channels: kr times sr.
    depth: int = 1
    # Some 4-bit kernels keep two steps of `depth` in the same bytes.
    planes: int = 1
    # How many rows of a dynamically quantized input are packed together, if not all of the tile's.
    packed_rows: int | None = None

    def weight_bytes(self, kernel: KernelFamily, input_channels: int) -> int:
        """The padded weights of one output channel and one tap."""
        return divide_up(align(input_channels, self.depth * self.planes) * kernel.weight_bits, 8)

    def input_bytes(self, kernel: KernelFamily, input_channels: int) -> int:
        """One row of input, for a kernel that packs it. Its elements are as wide as the weights."""
        return self.weight_bytes(kernel, input_channels)

    def rows_for(self, total: int) -> int:
        """The rows of the kernel that a convolution picks for `total` rows: an exact fit, or else the cheapest."""
        if total in self.rows:
            return total

        def cost(rows: int) -> int:
            loads, products = rows + self.columns, rows * self.columns
            return divide_up(total, rows) * (3 * loads + products)

        return min(reversed(self.rows), key=cost)


class DepthwiseTile(NamedTuple):
    """A depthwise kernel, which serves every window of at most `taps` pixels."""

    taps: int
    channels: int


class Cpu(NamedTuple):
    """The kernels of one target."""

    tiles: dict[KernelFamily, Tile]
    # For fp32 layers with few output channels.
    narrow_tile: Tile
    # Ascending by taps.
    depthwise_tiles: dict[KernelFamily, tuple[DepthwiseTile, ...]]
    # A dynamic layer whose weights fit in this cache quantizes a few rows at a time. Without it, the rule takes all
    # rows at once, which is the most that any cache size leads to.
    l2_cache_bytes: int | None = None
    # Kernels that want their input packed too, into the scratch. They are preferred wherever XNNPACK can use them.
    packing_tiles: Mapping[KernelFamily, Tile] = MappingProxyType({})


def _depthwise(channels_by_taps: dict[int, int]) -> tuple[DepthwiseTile, ...]:
    return tuple(DepthwiseTile(*each) for each in channels_by_taps.items())


_FP16_DEPTHWISE = _depthwise({3: 16, 4: 16, 9: 16, 25: 8})
_INT8_DEPTHWISE = _depthwise({3: 16, 9: 16, 25: 16})

# The first two generations of AMD's Zen pad fp32 input channels to 4, and are not told apart.
_X86_AVX2 = Cpu(
    tiles={
        KernelFamily.FP32: Tile(rows=(1, 5), columns=16),
        KernelFamily.FP16: Tile(rows=(1, 4), columns=16),
        KernelFamily.FP32_BY_INT8: Tile(rows=(1, 5), columns=16),
        KernelFamily.FP32_BY_INT4: Tile(rows=(1, 3), columns=16),
        KernelFamily.STATIC_UINT8: Tile(rows=(1, 3), columns=8, depth=8),
        KernelFamily.STATIC_INT8: Tile(rows=(1, 3), columns=8, depth=8),
        KernelFamily.STATIC_INT4: Tile(rows=(1, 7), columns=8, depth=8, planes=2),
        KernelFamily.DYNAMIC_INT8: Tile(rows=(1, 4), columns=8, depth=8),
        KernelFamily.DYNAMIC_INT8_TO_FP16: Tile(rows=(1, 3), columns=8, depth=8),
        KernelFamily.DYNAMIC_INT4: Tile(rows=(1, 4), columns=8, depth=8, planes=2),
        KernelFamily.DYNAMIC_INT4_BLOCKS: Tile(rows=(1, 3), columns=8, depth=8, planes=2),
    },
    narrow_tile=Tile(rows=(1, 5, 10), columns=8),
    depthwise_tiles={
        KernelFamily.FP32: _depthwise({3: 16, 4: 16, 9: 16, 25: 16}),
        KernelFamily.FP16: _FP16_DEPTHWISE,
        KernelFamily.STATIC_UINT8: _depthwise({9: 16, 25: 16}),
        KernelFamily.STATIC_INT8: _INT8_DEPTHWISE,
    },
    l2_cache_bytes=512 * 1024,
)

# With VNNI, as from Ice Lake and Zen 4 on, and without AMX.
_X86_AVX512 = Cpu(
    tiles={
        KernelFamily.FP32: Tile(rows=(1, 7), columns=32),
        KernelFamily.FP16: Tile(rows=(1, 4), columns=32),
        KernelFamily.FP32_BY_INT8: Tile(rows=(1, 7), columns=32),
        KernelFamily.FP32_BY_INT4: Tile(rows=(1, 7), columns=32),
        KernelFamily.STATIC_UINT8: Tile(rows=(1, 7), columns=16, depth=8),
        KernelFamily.STATIC_INT8: Tile(rows=(1, 7), columns=16, depth=8),
        KernelFamily.STATIC_INT4: Tile(rows=(1, 8), columns=16, depth=8),
        KernelFamily.DYNAMIC_INT8: Tile(rows=(1, 10), columns=16, depth=8),
        KernelFamily.DYNAMIC_INT8_TO_FP16: Tile(rows=(1, 8), columns=8, depth=8),
        KernelFamily.DYNAMIC_INT4: Tile(rows=(1, 8), columns=16, depth=8, planes=2),
        KernelFamily.DYNAMIC_INT4_BLOCKS: _X86_AVX2.tiles[KernelFamily.DYNAMIC_INT4_BLOCKS],
        KernelFamily.UNSIGNED_INT8_MATRIX: Tile(rows=(1, 5), columns=64, depth=4),
        KernelFamily.UNSIGNED_INT4_BLOCKS: Tile(rows=(1, 8), columns=16, depth=8, planes=2),
    },
    narrow_tile=Tile(rows=(1, 7), columns=16),
    depthwise_tiles={
        **_X86_AVX2.depthwise_tiles,
        KernelFamily.STATIC_UINT8: _depthwise({9: 32, 25: 32}),
        KernelFamily.STATIC_INT8: _depthwise({3: 32, 9: 32, 25: 32}),
    },
    l2_cache_bytes=1024 * 1024,
)

# Armv8.0. A core that reports itself as a Cortex-A53 gets 16 columns and a depth of 1 for both int8 families, and 4
# channels for 3x3 fp32 depthwise. An emulated one does not report itself, and the A57 to A73 pack as it does.
_ARM64_BASELINE = Cpu(
    tiles={
        KernelFamily.FP32: Tile(rows=(1, 4, 6), columns=8),
        KernelFamily.FP32_BY_INT8: Tile(rows=(1, 6), columns=8),
        KernelFamily.FP32_BY_INT4: Tile(rows=(1, 4, 6), columns=8),
        KernelFamily.STATIC_UINT8: Tile(rows=(1, 4), columns=16),
        KernelFamily.STATIC_INT8: Tile(rows=(1, 2), columns=8, depth=8),
        KernelFamily.STATIC_INT4: Tile(rows=(1, 3), columns=4),
        KernelFamily.DYNAMIC_INT8: Tile(rows=(1, 2), columns=8, depth=8),
        KernelFamily.DYNAMIC_INT4: Tile(rows=(1, 6), columns=16, planes=2),
        KernelFamily.DYNAMIC_INT4_BLOCKS: Tile(rows=(1, 6), columns=16, planes=2),
    },
    narrow_tile=Tile(rows=(4,), columns=2),
    depthwise_tiles={
        KernelFamily.FP32: _depthwise({3: 8, 4: 8, 9: 8, 25: 8}),
        KernelFamily.STATIC_UINT8: _depthwise({9: 16, 25: 8}),
        KernelFamily.STATIC_INT8: _INT8_DEPTHWISE,
    },
)

# KleidiAI pads input channels to 32, whatever its kernel's own depth is.
_ARM64_DOT_PRODUCT = _ARM64_BASELINE._replace(
    tiles={
        **_ARM64_BASELINE.tiles,
        KernelFamily.FP16: Tile(rows=(1, 6), columns=16),
        KernelFamily.STATIC_INT8: Tile(rows=(1, 4), columns=16, depth=4),
        KernelFamily.STATIC_INT4: Tile(rows=(1, 5), columns=16, depth=4),
        KernelFamily.DYNAMIC_INT8: Tile(rows=(1, 4), columns=16, depth=4),
        KernelFamily.DYNAMIC_INT8_TO_FP16: Tile(rows=(1, 4), columns=16, depth=4),
        KernelFamily.DYNAMIC_INT4: Tile(rows=(1, 4), columns=16, depth=4, planes=2),
        KernelFamily.DYNAMIC_INT4_BLOCKS: Tile(rows=(1, 4), columns=16, depth=4, planes=2),
        KernelFamily.KLEIDI_INT8: Tile(rows=(1, 16), columns=4, depth=32, packed_rows=4),
        KernelFamily.KLEIDI_INT4: Tile(rows=(1, 16), columns=4, depth=32, packed_rows=4),
        KernelFamily.KLEIDI_INT4_BLOCKS: Tile(rows=(1, 4), columns=4, depth=32, packed_rows=4),
    },
    depthwise_tiles={**_ARM64_BASELINE.depthwise_tiles, KernelFamily.FP16: _FP16_DEPTHWISE},
)

_ARM64_I8MM = _ARM64_DOT_PRODUCT._replace(
    tiles={
        **_ARM64_DOT_PRODUCT.tiles,
        KernelFamily.STATIC_INT8: Tile(rows=(1, 4), columns=16, depth=8),
        KernelFamily.DYNAMIC_INT8: Tile(rows=(1, 4), columns=16, depth=8),
        KernelFamily.DYNAMIC_INT8_TO_FP16: Tile(rows=(1, 4), columns=16, depth=8),
        KernelFamily.DYNAMIC_INT4: Tile(rows=(1, 4), columns=16, depth=8, planes=2),
        KernelFamily.DYNAMIC_INT4_BLOCKS: Tile(rows=(1, 4), columns=16, depth=8, planes=2),
        KernelFamily.KLEIDI_INT4: Tile(rows=(1, 8), columns=8, depth=32, packed_rows=4),
        KernelFamily.KLEIDI_INT4_BLOCKS: Tile(rows=(1, 16), columns=4, depth=32, packed_rows=4),
    },
)

# With vectors of 512 bits, as in Apple's and Arm's cores.
_ARM64_SME2 = _ARM64_I8MM._replace(
    tiles={
        **_ARM64_I8MM.tiles,
        KernelFamily.DYNAMIC_INT4_TO_FP16: Tile(rows=(1, 4), columns=16, depth=8, planes=2),
        KernelFamily.KLEIDI_INT8: Tile(rows=(1, 16), columns=64, depth=32),
        KernelFamily.KLEIDI_INT4: Tile(rows=(1, 16), columns=64, depth=32),
    },
    packing_tiles={
        KernelFamily.FP32: Tile(rows=(1, 32), columns=32),
        KernelFamily.FP16: Tile(rows=(1, 32), columns=32, depth=2),
        KernelFamily.STATIC_INT8: Tile(rows=(1, 32), columns=32, depth=4),
    },
)

CPUS = {
    Target.X86_AVX2: _X86_AVX2,
    Target.X86_AVX512: _X86_AVX512,
    Target.ARM64_SME2: _ARM64_SME2,
    Target.ARM64: _ARM64_DOT_PRODUCT,
    Target.ARM64_I8MM: _ARM64_I8MM,
    Target.ARM64_A53: _ARM64_BASELINE,
}


def has_kernel(kernel: KernelFamily, target: Target) -> bool:
    """Whether XNNPACK has that family for the target."""
    return target in CPUS and kernel in CPUS[target].tiles


def tile_of(kernel: KernelFamily, target: Target) -> Tile:
    """The family's usual tile. Raises NotModelled if the target lacks the family."""
    if not has_kernel(kernel, target):
        raise NotModelled(f"{kernel.label} kernels on {target.value}")
    return CPUS[target].tiles[kernel]
