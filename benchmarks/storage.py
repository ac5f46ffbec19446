"""A simulated year of six modes at one window a minute, through the real store, with a cap of 500 MB.

The records are made up, with as many digits as real ones. No broker takes them, so the cap has to give up
unsent records too, which is the harder case. The disk is measured after each day.
"""

import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import Figure, best_seconds
from edge.config.mqtt import StoreConfig
from edge.records import Alarm, Mode
from edge.store import Store
from edge.store.history import History
from tests.support.site import alarm, windows

LONG = True
_CAP_MB, _DAYS = 500, 365
_IMPORT = (
    "import time, msgspec; t = time.process_time(); import edge.store.history; print(time.process_time() - t)"
)


def run() -> Iterator[Figure]:
    disk_mb, memory_mb = [], []
    with tempfile.TemporaryDirectory() as name:
        history, config = History(Path(name)), StoreConfig(max_mb=_CAP_MB)
        with Store(Path(name), config) as store:
            for day in range(_DAYS):
                for window in windows(1440, first=1440 * day):
                    store.submit(window)
                store.submit([alarm(time_ms=window[0].time_ms)])
                store.flush(600)
                disk_mb.append(history.size_bytes() / 1e6)
                memory_mb.append(psutil.Process().memory_info().rss / 1e6)
        yield Figure("largest size on disk", f"{max(disk_mb):.1f} MB", goal=f"{_CAP_MB} MB at most")
        yield Figure("growth below the cap", f"{(disk_mb[60] - disk_mb[10]) / 50:.1f} MB a day")
        early, late = memory_mb[14], memory_mb[-1]
        yield Figure("memory on days 15 and 365", f"{early:.1f}, {late:.1f} MB", goal="within 5%")
        alarms, windows_kept = len(list(history.records(Alarm))), sum(h.windows for h in history.hourly())
        kept = f"{alarms} of {_DAYS} alarms; hourly values of {windows_kept / (6 * 1440):g} days"
        yield Figure("kept", kept, goal="all")
        yield Figure("reading a year of hourly values", f"{best_seconds(history.hourly):.2f} s")
        yield Figure("the same in 6 h steps", f"{best_seconds(lambda: history.hourly(step_hours=6)):.2f} s")
        took_s = best_seconds(lambda: deque(enumerate(history.records(Mode), 1), 1), 1)
        count = sum(1 for _ in history.records(Mode))
        yield Figure(f"reading the {count:,} mode records that remain", f"{took_s:.1f} s")
        began_s = time.thread_time()
        with Store(Path(name), config):
            yield Figure("opening it", f"{time.thread_time() - began_s:.2f} s")
    seconds = min(float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5))
    yield Figure("importing the reader, after msgspec", f"{seconds:.3f} s")
