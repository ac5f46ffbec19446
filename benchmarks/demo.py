"""`modewatch demo` and its embedded broker as a subscriber sees them, with a cold and a warm Numba cache.

Times run from the start of the process. The subscriber is paho, at the address that the demo prints.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from types import SimpleNamespace

import psutil

from benchmarks import Figure
from tests.support.broker import Subscriber

LONG = True


def watch(command: list[str], cache: str, label: str) -> Iterator[Figure]:
    start_s = time.monotonic()
    options = {
        "stdout": subprocess.PIPE,
        "text": True,
        "cwd": cache,
        "env": os.environ | {"NUMBA_CACHE_DIR": cache},
    }
    with subprocess.Popen([*command, "demo"], **options) as demo:
        try:
            port = next(found[1] for line in demo.stdout if (found := re.search(r" -p (\d+)", line)))
            with Subscriber(SimpleNamespace(port=int(port))) as subscriber:

                def seen(kind: str, **fields: str) -> bool:
                    return any(fields.items() <= record.items() for record in subscriber.records(kind))

                while not (
                    seen("forecast", model="ensemble") and all(map(seen, ("instant", "mode", "health")))
                ):
                    assert demo.poll() is None and time.monotonic() < start_s + 600, "the demo fell silent"
                    time.sleep(0.25)
                all_s, cpu_s = time.monotonic() - start_s, sum(psutil.Process(demo.pid).cpu_times()[:4])
                while not seen("alarm", category="structure"):
                    assert time.monotonic() < start_s + all_s + 120, "the damage raised no alarm"
                    time.sleep(0.25)
                alarm_s = time.monotonic() - start_s
        finally:
            demo.terminate()
    yield Figure(
        f"demo, {label}: instant, mode, forecast, health",
        f"{all_s:.0f} s ({cpu_s:.0f} s of CPU)",
        goal="60 s",
    )
    yield Figure(f"demo, {label}: structural alarm", f"{alarm_s:.0f} s")


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as cache:
        for label in ("cold cache", "warm cache"):
            yield from watch([sys.executable, "-m", "edge"], cache, label)
