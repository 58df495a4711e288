"""Places blocks with known lifetimes in as few bytes as it can.

`parts` cuts the problem into small ones. `search` tries `best_fit`, `skyline` and `exact` on each,
until one reaches the lower bound or the allowance of work is spent.
"""

from .blocks import Block, Packing
from .search import pack

__all__ = ["Block", "Packing", "pack"]
