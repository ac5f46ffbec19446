"""The live daemon at 16 channels, 1000 Hz and six modes, with every default feature on.

The emulator, the daemon and Mosquitto are separate processes. Processor time is that of all the daemon's
threads over 60 s, which is one whole window. The delay of `instant` runs from the sampling of a record's
first value, its oldest, to the record's arrival at a subscriber.
"""

import json
import time
from collections.abc import Iterator

import numpy as np

from benchmarks import Figure, command_usage
from benchmarks._site import live_site
from tests.support.daemon import RunningDaemon

_SECONDS = 60


def run() -> Iterator[Figure]:
    with live_site() as (daemon, subscriber):
        time.sleep(10)
        subscriber.messages.clear()
        start_s, used_s = time.monotonic(), sum(daemon.process.cpu_times()[:2])
        time.sleep(_SECONDS)
        share = (sum(daemon.process.cpu_times()[:2]) - used_s) / (time.monotonic() - start_s)
        memory_mb, health = daemon.process.memory_info().rss / 1e6, daemon.snapshot().health
        to_unix_s = time.time() - time.monotonic()  # paho stamps arrivals with the monotonic clock
        instants = [message for message in subscriber.messages[:] if "/instant/" in message.topic]
        delays_s = [m.timestamp + to_unix_s - json.loads(m.payload)["time_ms"] / 1000 for m in instants]
        status = min(command_usage("status", "--config", daemon.config_path) for _ in range(5))
        doctor = command_usage("doctor", "--config", daemon.config_path)
        daemon.stop()
        with RunningDaemon(daemon.config_path) as again:
            starting_s = sum(again.process.cpu_times()[:2])
    yield Figure("daemon, share of one core", f"{share:.2%}", goal="2% at most")
    yield Figure("daemon, resident memory", f"{memory_mb:.0f} MB", goal="250 MB at most")
    yield Figure("samples lost", f"{health.samples_lost} of {health.samples_received:,}", goal="none")
    delay = f"median {np.median(delays_s):.2f} s, worst {max(delays_s):.2f} s"
    yield Figure("`instant`, sensor to subscriber", delay, goal="3 s at most")
    yield Figure(
        "start to ready, warm cache", f"{again.ready_s:.2f} s ({starting_s:.2f} s of CPU)", goal="under 3 s"
    )
    yield Figure("`status`", f"{status.wall_s:.2f} s, {status.peak_mb:.0f} MB", goal="under 0.3 s")
    yield Figure("`doctor`", f"{doctor.wall_s:.2f} s, {doctor.peak_mb:.0f} MB")
