"""Changes to the whole process that make a command quicker. The library makes none of them."""

import gc
import os
import sys


def speed_up() -> None:
    """Call it before numpy and `perfetto` are imported."""
    # `perfetto` imports these where they are installed, which adds two fifths to a small report.
    # None is how Python marks a module as absent.
    for optional in ("pandas", "polars"):
        sys.modules.setdefault(optional, None)  # type: ignore[arg-type]
    # A command's objects live until it ends, so looking for garbage among them is wasted.
    gc.disable()
    # numpy would start a thread per core for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
