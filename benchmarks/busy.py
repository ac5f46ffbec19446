"""Ten minutes at 16 channels and 1000 Hz, with every core busy and a forecast model in training.

The forecasts are retrained as often as they can be, and the ten minutes start with the first training. A
busy loop runs on each core.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

import psutil

from benchmarks import Figure
from benchmarks._site import live_site

LONG = True

_SECONDS = 600
_RESTLESS = '[forecast]\nhorizons = ["10s"]\nretrain = "2s"'


def run() -> Iterator[Figure]:
    loads, training_s = [], 0
    with live_site(window="2.5s", more=_RESTLESS) as (daemon, _):
        while not daemon.snapshot().training:
            time.sleep(0.5)
        burners = [
            subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())
        ]
        try:
            for _ in range(_SECONDS):
                loads.append(psutil.cpu_percent(interval=1))
                training_s += bool(daemon.process.children())
        finally:
            for burner in burners:
                burner.kill()
                burner.wait()
        health = daemon.snapshot().health
    yield Figure(
        "load", f"cores {statistics.mean(loads):.0f}% busy, training for {training_s} of {_SECONDS} s"
    )
    yield Figure("samples lost", f"{health.samples_lost} of {health.samples_received:,}", goal="none")
