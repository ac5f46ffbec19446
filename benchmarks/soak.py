"""Thirty minutes live at 16 channels, 1000 Hz and six modes, the last ten with every core busy.

Learning is hurried, so that the half hour holds what a site's first weeks do: windows of 10 s, a baseline
frozen after 4 minutes, virtual sensors fitted, and forecasts retrained every 3 minutes. The early level of
memory is the median of minutes 10 to 12, after all of that has happened once. For the last ten minutes a
busy loop is added for each core that other work leaves idle.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator

import psutil

from benchmarks import Figure
from benchmarks._site import live_site

LONG = True

_HURRIED = """
[baseline]
provisional_after = "2min"
learn_for = "4min"
[forecast]
horizons = ["1min", "2min"]
retrain = "3min"
"""


def run() -> Iterator[Figure]:
    memory_mb, loads, training_s, burners = [], [], 0, []
    with live_site(window="10s", more=_HURRIED) as (daemon, subscriber):
        try:
            for second in range(1800):
                if second == 1200:
                    calm_s = sum(daemon.process.cpu_times()[:2])
                    idle = round(os.cpu_count() * (1 - statistics.mean(loads[-30:]) / 100))
                    burners = [
                        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(idle)
                    ]
                assert daemon.process.poll() is None, daemon.log
                loads.append(psutil.cpu_percent(interval=1))
                memory_mb.append(daemon.process.memory_info().rss / 1e6)
                training_s += second >= 1200 and bool(daemon.process.children())
        finally:
            for burner in burners:
                burner.kill()
                burner.wait()
        health, jobs = daemon.snapshot().health, len(daemon.logged("job done"))
        alarms = [alarm["id"] for alarm in subscriber.records("alarm")]
    early, late = statistics.median(memory_mb[600:720]), statistics.median(memory_mb[-120:])
    yield Figure(
        "memory at 2, 11 and 29 minutes",
        f"{memory_mb[120]:.1f}, {early:.1f}, {late:.1f} MB ({late / early - 1:+.1%})",
        goal="within 5%",
    )
    yield Figure("peak memory", f"{max(memory_mb):.0f} MB", goal="250 MB at most")
    yield Figure("share of one core, first 20 minutes", f"{calm_s / 1200:.2%}")
    yield Figure(
        "last ten minutes", f"cores {statistics.mean(loads[1200:]):.0f}% busy, training for {training_s} s"
    )
    yield Figure("samples lost", f"{health.samples_lost} of {health.samples_received:,}", goal="none")
    yield Figure("training jobs, and alarms", f"{jobs}, and {', '.join(alarms) or 'none'}", goal="no alarm")
