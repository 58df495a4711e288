"""The type of the columns that long inputs are kept in."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
