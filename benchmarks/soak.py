"""Thirty minutes live at 16 channels, 1000 Hz and six modes.

Learning is hurried, so that the half hour holds what a site's first weeks do: windows of 10 s, a baseline
frozen after 4 minutes, virtual sensors fitted, and forecasts retrained every 3 minutes. The early level of
memory is the median of minutes 10 to 12, after all of that has happened once.
"""

import statistics
import time
from collections.abc import Iterator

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
    memory_mb = []
    with live_site(window="10s", more=_HURRIED) as (daemon, subscriber):
        for _ in range(1800):
            time.sleep(1)
            assert daemon.process.poll() is None, daemon.log
            memory_mb.append(daemon.process.memory_info().rss / 1e6)
        used_s = sum(daemon.process.cpu_times()[:2])
        health, jobs = daemon.snapshot().health, len(daemon.logged("job done"))
        alarms = [alarm["id"] for alarm in subscriber.records("alarm")]
    early, late = statistics.median(memory_mb[600:720]), statistics.median(memory_mb[-120:])
    levels = f"{memory_mb[120]:.1f}, {early:.1f}, {late:.1f} MB ({late / early - 1:+.1%})"
    yield Figure("memory at 2, 11 and 29 minutes", levels, goal="within 5%")
    yield Figure("peak memory", f"{max(memory_mb):.0f} MB", goal="250 MB at most")
    yield Figure("share of one core, start included", f"{used_s / 1800:.2%}")
    yield Figure("samples lost", f"{health.samples_lost} of {health.samples_received:,}", goal="none")
    yield Figure("training jobs, and alarms", f"{jobs}, and {', '.join(alarms) or 'none'}", goal="no alarm")
