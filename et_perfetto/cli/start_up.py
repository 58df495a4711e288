"""Changes to the whole process that make a command quicker. The library makes none of them."""

import gc
import os


def speed_up() -> None:
    """Call it before numpy is imported."""
    # A command's objects live until it ends, so looking for garbage among them is wasted.
    gc.disable()
    # numpy would start a thread per core for linear algebra that is never used.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
