"""What every decoder and driver gives."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

MAX_CHANNELS = 64
MIN_RATE_HZ = 10.0
MAX_RATE_HZ = 200_000.0
MAX_VALUES_A_SECOND = 256_000


class Batch(NamedTuple):
    """Consecutive samples, and what is known of the instants just before them."""

    samples: Samples
    """(samples, channels), in the device's own unit."""
    rate_hz: float
    """The nominal rate."""
    lost: int | None = 0
    """Instants missing since the batch before. None: the device cannot say, as after a reboot."""
    exact: bool = True
    """False when the signal does not carry on from the batch before, even allowing for `lost`."""
    counted: bool = True
    """Whether the format shows every loss. If not, the host watches for samples that fall behind."""
    temperature_c: float | None = None
