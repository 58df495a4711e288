"""What a prediction of RAM must be told, because the file does not say."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

# Major and minor.
NEWEST_RELEASE = (1, 6)
# Each app sizes its thread pool from the cores that it finds. Android's Module takes half of a phone's eight.
_USUAL_THREADS = 4
# Module's share_memory_arenas covers the activations and the shared state.
_LAST_MEM_ID_THAT_MODULE_SHARES = 2


class Target(Enum):
    """A class of CPU. `arm64` has the dot product extension."""

    X86_AVX2 = "x86-avx2"
    X86_AVX512 = "x86-avx512"
    ARM64 = "arm64"
    ARM64_I8MM = "arm64-i8mm"
    ARM64_SME2 = "arm64-sme2"
    ARM64_A53 = "arm64-a53"
    CORTEX_M = "cortex-m"

    @property
    def pointer_bytes(self) -> int:
        """The size of a pointer."""
        return 4 if self is Target.CORTEX_M else 8

    @property
    def is_x86(self) -> bool:
        """Whether it is a desktop's or a server's."""
        return self in (Target.X86_AVX2, Target.X86_AVX512)

    @property
    def usual_app(self) -> "App":
        """What most programs for this CPU run in."""
        if self is Target.CORTEX_M:
            return App.ARM_RUNNER
        return App.CPP if self.is_x86 else App.ANDROID


class App(Enum):
    """One of ExecuTorch's own ways to set the runtime up. Those with `llm` are its text runners."""

    ANDROID = "android"
    ANDROID_LLM = "android-llm"
    IOS = "ios"
    IOS_LLM = "ios-llm"
    CPP = "cpp"
    CPP_LLM = "cpp-llm"
    PYTHON = "python"
    ARM_RUNNER = "arm-runner"
    ZEPHYR = "zephyr"

    @property
    def is_firmware(self) -> bool:
        """Whether it has no files, and its model lies in flash."""
        return self in (App.ARM_RUNNER, App.ZEPHYR)

    @property
    def is_apple(self) -> bool:
        """Whether it runs on Apple's systems."""
        return self in (App.IOS, App.IOS_LLM)

    @property
    def is_on_a_phone(self) -> bool:
        """Whether it has Android's or Apple's C and C++ libraries, and not GNU's."""
        return self.is_apple or self in (App.ANDROID, App.ANDROID_LLM)


class Loader(Enum):
    """How the application hands the file to the runtime."""

    # FileDataLoader copies what is asked for to the heap.
    FILE = "file"
    # MmapDataLoader maps it, so the system can drop its pages.
    MMAP = "mmap"
    # The same, but it locks the pages in RAM.
    MLOCK = "mlock"
    # BufferDataLoader points into the caller's bytes, which may be in flash.
    BUFFER = "buffer"


class MethodAllocator(Enum):
    """What the application passes as the method allocator."""

    POOL = "pool"
    # MallocMemoryAllocator, as in Module.
    MALLOC = "malloc"


class TempAllocator(Enum):
    """What the application passes as the method's temp allocator."""

    POOL = "pool"
    MALLOC = "malloc"
    # CPUCachingAllocator keeps the blocks that it is given back.
    CACHING = "caching"
    NONE = "none"


@dataclass(frozen=True)
class Assumptions:
    """One way to build and run the application. `of` gives an app's own; the defaults are a Module on one thread."""

    target: Target
    app: App = App.CPP
    loader: Loader = Loader.FILE
    weight_cache: bool = False
    # The weight cache keeps packed weights in a file that it maps: XNNPACK's packed_cache_path.
    packed_file: bool = False
    shared_workspace: bool = True
    # Methods get the same buffer for a mem_id. See `shares_arena`.
    shared_arenas: bool = False
    method_allocator: MethodAllocator = MethodAllocator.MALLOC
    temp_allocator: TempAllocator = TempAllocator.MALLOC
    threads: int = 1
    # Major and minor.
    executorch: tuple[int, int] = NEWEST_RELEASE

    @classmethod
    def of(cls, app: App, target: Target) -> "Assumptions":
        """As that app sets the runtime up."""
        return replace(cls(target, app, threads=_USUAL_THREADS), **_SETTINGS[app])

    def shares_arena(self, mem_id: int) -> bool:
        """Whether the app gives all methods one buffer for this mem_id, as large as the largest needs."""
        return self.shared_arenas and (self.app is App.PYTHON or mem_id <= _LAST_MEM_ID_THAT_MODULE_SHARES)

    @property
    def has_temp_pool(self) -> bool:
        """Whether the temp allocator's memory is set aside before anything loads."""
        return self.temp_allocator is TempAllocator.POOL

    @property
    def page_bytes(self) -> int:
        """The unit in which files are mapped."""
        return 16_384 if self.app.is_apple else 4_096

    def settings(self) -> dict[str, str]:
        """Each as `--assume` takes it."""
        return {
            "loader": self.loader.value,
            "weight_cache": "on" if self.weight_cache else "off",
            "packed_file": "on" if self.packed_file else "off",
            "workspace": "shared" if self.shared_workspace else "separate",
            "arenas": "shared" if self.shared_arenas else "separate",
            "method_allocator": self.method_allocator.value,
            "temp_allocator": self.temp_allocator.value,
            "threads": str(self.threads),
            "executorch": ".".join(map(str, self.executorch)),
        }

    def spelled(self) -> dict[str, str]:
        """The target, the app and the settings; and in `changes`, those of them that are not the app's own."""
        settings, usual = self.settings(), Assumptions.of(self.app, self.target).settings()
        changes = " ".join(f"{key}={value}" for key, value in settings.items() if value != usual[key])
        return {"target": self.target.value, "app": self.app.value, **settings, "changes": changes}


_FIRMWARE = {
    "loader": Loader.BUFFER,
    "method_allocator": MethodAllocator.POOL,
    "temp_allocator": TempAllocator.POOL,
    "threads": 1,
}
# Where each app differs from a C++ Module that plain CMake builds.
_SETTINGS: dict[App, dict[str, Any]] = {
    App.ANDROID: {"weight_cache": True},
    App.ANDROID_LLM: {"weight_cache": True, "loader": Loader.MMAP, "temp_allocator": TempAllocator.CACHING},
    App.IOS: {"weight_cache": True},
    App.IOS_LLM: {"weight_cache": True, "loader": Loader.MLOCK, "temp_allocator": TempAllocator.CACHING},
    App.CPP: {},
    App.CPP_LLM: {"loader": Loader.MLOCK, "temp_allocator": TempAllocator.CACHING},
    App.PYTHON: {"loader": Loader.MLOCK, "shared_arenas": True},
    App.ARM_RUNNER: _FIRMWARE,
    App.ZEPHYR: _FIRMWARE,
}
