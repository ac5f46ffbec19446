"""The text board of `device_clock`, with a sample counter, for five real minutes on a pseudo-terminal."""

from collections.abc import Iterator

from benchmarks import Figure
from benchmarks.device_clock import frequency_error

LONG = True


def run() -> Iterator[Figure]:
    error = frequency_error(300, counter=True)
    yield Figure("rate after 5 min, clock 1% fast, bursts", f"{error * 1e6:.1f} ppm", "", "20 ppm")
