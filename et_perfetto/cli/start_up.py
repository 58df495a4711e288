"""Changes to the whole process that make a command quicker. The library makes none of them."""

import gc
import importlib
import os
import sys
from types import ModuleType


def speed_up() -> None:
    """Call it before numpy and `perfetto` are imported."""
    # `perfetto` imports these where they are installed, which takes longer than most reports.
    for optional in ("pandas", "polars"):
        sys.modules.setdefault(optional, None)  # type: ignore[arg-type]
    # It imports these too, though only a native engine uses them.
    for networking in ("http.client", "urllib.request"):
        _import_on_first_use(networking)
    # A command's objects live until it ends, so looking for garbage among them is wasted.
    gc.disable()
    # numpy would start a thread per core for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def _import_on_first_use(name: str) -> None:
    """Unlike with importlib's LazyLoader, a second `import` statement does not count as a use."""

    class StandIn(ModuleType):
        def __getattr__(self, attribute: str) -> object:
            if sys.modules.get(name) is self:
                del sys.modules[name]
            return getattr(importlib.import_module(name), attribute)

    if name not in sys.modules:
        package, _, member = name.rpartition(".")
        sys.modules[name] = StandIn(name)
        setattr(importlib.import_module(package), member, sys.modules[name])
