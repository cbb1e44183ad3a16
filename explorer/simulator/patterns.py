"""What one request of a warp costs, given the first byte that each of its threads accesses."""

import numpy as np

from explorer.model.architectures import WARP
from explorer.simulator.lanes import Array

SECTOR, BANKS, BANK_WIDTH = 32, 32, 4
# Both measures repeat when every address moves by this much.
PERIOD = BANKS * BANK_WIDTH


def sectors(threads: Array, addresses: Array, width: int) -> int:
    groups, _ = _distinct(threads // WARP, addresses, width, SECTOR)
    return int(np.bincount(groups).max())


def bank_ways(threads: Array, addresses: Array, width: int) -> int:
    """Threads that read one word share it. Wide accesses are served half or a quarter of a warp at a time."""
    served_together = min(WARP, max(PERIOD // width, 1))
    groups, words = _distinct(threads // served_together, addresses, width, BANK_WIDTH)
    return int(np.bincount(groups * BANKS + words % BANKS).max())


def _distinct(groups: Array, addresses: Array, width: int, unit: int) -> tuple[Array, Array]:
    """The units of memory that each group of threads touches, once each."""
    groups = np.cumsum(np.diff(groups, prepend=groups[0]) != 0)
    units = (addresses[:, None] + np.array([*range(0, width, unit), width - 1])) // unit
    limit = int(units.max()) + 1
    return np.divmod(np.unique(groups[:, None] * limit + units), limit)
