"""The Palisaden building's recording through `emulate`, `run` and Mosquitto, in real time.

The medians are over the first ten windows of 60 s that reach the subscriber. The recording is by Aloisio,
Pasca, Tomasi and Fragiacomo (2020), and the published frequencies are from pyOMA2's documentation.
"""

import statistics
import time
from collections.abc import Iterator

from benchmarks import RECORDINGS, Figure
from benchmarks._site import live_site

LONG = True

_RECORDING = RECORDINGS / "palisaden.npy"
_PUBLISHED_HZ = {"m1": 1.882, "m2": 2.421, "m3": 2.689}


def run() -> Iterator[Figure]:
    if not _RECORDING.exists():
        yield Figure("Palisaden, live", "skipped: needs ../shared/data/palisaden.npy")
        return
    with live_site(("--play", _RECORDING, "--rate", 100), (1.85, 2.45, 2.7)) as (daemon, subscriber):
        while len(daemon.snapshot().modes) == 0 or len(subscriber.records("mode")) < 30:
            time.sleep(10)
        records = subscriber.records("mode")
    for name, published_hz in _PUBLISHED_HZ.items():
        median_hz = statistics.median(
            r["frequency_hz"] for r in records if r["mode"] == name and r["observed"]
        )
        measured = f"{median_hz:.4f} Hz ({median_hz / published_hz - 1:+.2%})"
        yield Figure(
            f"Palisaden {name}, at a subscriber", measured, f"{published_hz} Hz published", "within 0.5%"
        )
