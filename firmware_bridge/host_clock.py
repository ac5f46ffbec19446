"""The clock that devices are measured against."""

import time

# NTP steps the time of day, and slews CLOCK_MONOTONIC by up to several percent. It does neither to this one.
_STEADY = time.CLOCK_MONOTONIC_RAW


def steady_s() -> float:
    """Seconds since some moment in the past."""
    return time.clock_gettime(_STEADY)
