"""The buffer between one acquisition thread and one reader. Neither ever waits for the other."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from firmware_bridge.protocol.batch import Samples
from firmware_bridge.protocol.clock import Line


@dataclass(slots=True)
class Segment:
    """Consecutive samples with their place on the device's timeline."""

    samples: Samples
    """(samples, channels), in the device's own unit."""
    index: int
    rate_hz: float
    """The nominal rate. `line` has the true one."""
    line: Line
    lost: int = 0
    """Instants missing just before `index`."""
    exact: bool = True
    """False when no phase carries over from the segment before."""
    reason: str = ""
    temperature_c: float | None = None


class Ring:
    """Holds `capacity` values, allocated once. The default is a minute of 16 channels at 1000 Hz."""

    def __init__(self, capacity: int = 1 << 20) -> None:
        self._values = np.empty(capacity, np.float32)
        self._segments: deque[tuple[Segment, int]] = deque()
        # Each total has one writer, and rises only once the values have been copied: so no lock.
        self._written = 0
        self._taken = 0

    def put(self, segment: Segment) -> bool:
        """Copy a segment in. False, and nothing is stored, if there is no room."""
        capacity, size = len(self._values), segment.samples.size
        start = self._written
        if start % capacity + size > capacity:  # a segment is never split over the end
            start += -start % capacity
        if size > capacity or (self._taken < self._written and start + size - self._taken > capacity):
            return False
        slot = self._values[start % capacity :][:size].reshape(segment.samples.shape)
        slot[:] = segment.samples
        self._written = start + size
        self._segments.append((replace(segment, samples=slot), self._written))
        return True

    def take(self) -> list[Segment]:
        """All that is stored, oldest first, as copies."""
        taken = []
        for _ in range(len(self._segments)):
            segment, end = self._segments.popleft()
            segment.samples = segment.samples.copy()
            taken.append(segment)
            self._taken = end
        return taken
