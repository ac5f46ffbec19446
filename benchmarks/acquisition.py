"""Each driver at its device's top rate, up to 16 channels at 1000 Hz, against its emulator or fake.

Processor time is that of the acquisition threads plus the thread that calls `read` twice a second, over 4 s.
It includes the making of samples inside the fake vendor libraries. Then the device is unplugged until that is
noticed, and the time from replugging to new samples is taken. The peer reads the same text with pyserial's
`readline`. The last row runs beside one spinning process for each core.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import serial

from benchmarks import Figure
from edge.sources.device import DeviceSource
from tests.support.devices import plugged, read_until

SECONDS = 4
CASES: dict[str, dict[str, Any]] = {
    "modewatch": {"channels": 16},
    "text with a counter": {"channels": 16},
    "epson": {"channels": 3},
    "dataq": {"channels": 8},
    "daqhats": {"channels": 16, "models": (118, 118)},
    "uldaq": {"channels": 16},
    "iio": {"channels": 3},
}


def _cpu_s() -> float:
    ours = [thread.ident for thread in threading.enumerate() if thread.name.startswith("acquire")]
    return time.thread_time() + sum(time.clock_gettime(time.pthread_getcpuclockid(t)) for t in ours if t)


def _steady(source: DeviceSource, seconds: float) -> str:
    source.read(30)
    source.read(30)
    start_s, start_cpu_s = time.monotonic(), _cpu_s()
    while time.monotonic() < start_s + seconds:
        time.sleep(0.5)
        source.read(0)
    share = (_cpu_s() - start_cpu_s) / (time.monotonic() - start_s)
    return f"{share:.2%} of a core, {sum(each.samples_lost for each in source.status())} lost"


def _replug_s(source: DeviceSource, rig: Any) -> float:
    rig.unplug()
    read_until(source, [], lambda: all(each.error for each in source.status()))
    source.read(0)
    rig.plug()
    start_s = time.monotonic()
    source.read(30)
    return time.monotonic() - start_s


def _readline(port: str) -> str:
    with serial.Serial(port, timeout=1) as link:
        start_s, start_cpu_s, lines = time.monotonic(), time.thread_time(), 0
        while time.monotonic() < start_s + 1:
            lines += bool(link.readline())
        return f"pyserial readline: {time.thread_time() - start_cpu_s:.0%} for {lines} lines a second"


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        replugs = {}
        for kind, options in CASES.items():
            with plugged(kind, Path(name) / kind, rate_hz=1000, **options) as rig:
                peer = _readline(rig.config().port) if kind.startswith("text") else ""
                with DeviceSource([rig.config()]) as source:
                    measured = _steady(source, SECONDS)
                    replugs[kind] = _replug_s(source, rig)
            yield Figure(f"{kind}, {options['channels']} x 1000 Hz", measured, peer, "3%, none lost")
        slowest = max(replugs, key=lambda kind: replugs[kind])
        yield Figure("replug to samples, slowest driver", f"{replugs[slowest]:.1f} s ({slowest})", "", "5 s")
        spinners = [subprocess.Popen([sys.executable, "-c", "while 1: 0"]) for _ in os.sched_getaffinity(0)]
        try:
            with (
                plugged("modewatch", Path(name), rate_hz=1000, channels=16) as rig,
                DeviceSource([rig.config()]) as source,
            ):
                measured = _steady(source, 2 * SECONDS)
        finally:
            for spinner in spinners:
                spinner.kill()
                spinner.wait()
        yield Figure("modewatch, 16 x 1000 Hz, every core busy", measured, "", "none lost")
