"""DATAQ's DI-2108 and DI-4108: a bare stream of 16-bit words, one for each input in turn."""

import numpy as np

from firmware_bridge.protocol.batch import Batch

INPUTS = 8
RANGES_V = {"2108": (10.0,), "4108": (10.0, 5.0, 2.0, 1.0, 0.5, 0.2)}
"""By model; the position of a range is its code."""
CLOCK_HZ = 60e6
MAX_VALUES_A_SECOND = 160_000
OVERFLOW = b"stop 01"
_CONVERSIONS_HZ = 8000  # of each input, before the unit filters and decimates them


def divisors(rate_hz: float) -> tuple[int, int]:
    """`srate` and `dec` for the nearest rate, with all the decimation that fits: it is the alias filter."""
    most = min(max(int(_CONVERSIONS_HZ / rate_hz), 1), 512)
    pairs = [(round(CLOCK_HZ / rate_hz / dec), dec) for dec in range(most, most // 2, -1)]
    return min(pairs, key=lambda pair: abs(pair[0] * pair[1] - CLOCK_HZ / rate_hz))


class DataqDecoder:
    """The bytes of one scan, from its start and cut anywhere, to batches in volts."""

    def __init__(self, rate_hz: float, channels: int, range_v: float) -> None:
        self.overflowed = False
        """The unit has said that its buffer filled, and has stopped."""
        self._rate_hz, self._channels, self._volts = rate_hz, channels, np.float32(range_v / 32768)
        self._tail = b""
        self._lost: int | None = None

    def feed(self, data: bytes) -> list[Batch]:
        """The samples that `data` completes."""
        if self.overflowed:
            return []
        data, mark, _ = (self._tail + data).partition(OVERFLOW)
        self.overflowed = bool(mark)
        # The last bytes wait until they are known not to begin the mark.
        count = max(len(data) - (0 if mark else len(OVERFLOW) - 1), 0) // (2 * self._channels)
        self._tail = data[count * 2 * self._channels :]
        if not count:
            return []
        words = np.frombuffer(data, "<i2", count * self._channels).reshape(count, -1)
        lost, self._lost = self._lost, 0
        return [Batch(words * self._volts, self._rate_hz, lost, counted=False)]
