"""What a prediction of RAM must be told, because the file does not say."""

from dataclasses import dataclass
from enum import Enum


class Target(Enum):
    """A class of CPU. `arm64` has the dot product extension."""

    X86_AVX2 = "x86-avx2"
    ARM64 = "arm64"
    ARM64_I8MM = "arm64-i8mm"
    ARM64_A53 = "arm64-a53"
    CORTEX_M = "cortex-m"

    @property
    def pointer_bytes(self) -> int:
        """The size of a pointer."""
        return 4 if self is Target.CORTEX_M else 8


class Loader(Enum):
    """How the application hands the file to the runtime."""

    # FileDataLoader copies what is asked for to the heap.
    FILE = "file"
    # MmapDataLoader maps it, so the system can drop its pages.
    MMAP = "mmap"
    # BufferDataLoader points into the caller's bytes, which may be in flash.
    BUFFER = "buffer"


class TempAllocator(Enum):
    """What the application passes as the method's temp allocator."""

    POOL = "pool"
    MALLOC = "malloc"
    NONE = "none"


@dataclass(frozen=True)
class Assumptions:
    """One way to build and run the application."""

    target: Target
    loader: Loader = Loader.FILE
    weight_cache: bool = False
    shared_workspace: bool = True
    temp_allocator: TempAllocator = TempAllocator.POOL
    threads: int = 1
    # Major and minor.
    executorch: tuple[int, int] = (1, 5)

    def spelled(self) -> dict[str, str]:
        """Each assumption as `--assume` takes it, after the target."""
        return {
            "target": self.target.value,
            "loader": self.loader.value,
            "weight_cache": "on" if self.weight_cache else "off",
            "workspace": "shared" if self.shared_workspace else "separate",
            "temp_allocator": self.temp_allocator.value,
            "threads": str(self.threads),
            "executorch": ".".join(map(str, self.executorch)),
        }
