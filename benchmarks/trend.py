"""`modewatch trend --json` on simulated hourly tables of three modes and a thermometer.

Each is one run of the whole command, with default horizons and the training of its models included.
The last figure is the assessment alone as the daemon runs it, without forecasts.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import Figure, best_seconds, command_usage
from edge.sources.seasons import simulate
from tests.support.assessment import Site, between


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for days, goal in ((60, ""), (730, "< 60 s")):
            path.write_text(simulate(days).to_csv())
            used = command_usage("trend", path, "--json")
            yield Figure(
                f"trend, {days} days", f"{used.cpu_s:.1f} s of CPU, {used.peak_mb:.0f} MB", goal=goal
            )
    rows = simulate(25, step_s=60, start_day=150)
    site, later = Site().trained(between(rows, 0, 20)), list(between(rows, 20, 25).windows())
    seconds = best_seconds(lambda: [site.assessment.push(*window) for window in later], repeats=1)
    yield Figure(
        "Compensation, trend and alarms, for each 60 s window", f"{1e6 * seconds / len(later):.0f} µs"
    )
