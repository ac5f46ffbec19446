"""200 simulated sites on one real Mosquitto, which restarts half-way.

Each site is a store and a publisher of its own, all in this process, and makes an hour of records for six
modes as fast as they are taken. One subscriber with a lasting session counts what comes.
"""

import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from structlog.testing import capture_logs

from benchmarks import Figure
from benchmarks._site import MOSQUITTO
from tests.support.broker import Broker, Subscriber, wait_until
from tests.support.site import covered, publishing, windows

LONG = True
_SITES, _WINDOWS = 200, 60


def run() -> Iterator[Figure]:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with ExitStack() as stack:
        stack.enter_context(capture_logs())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        broker = stack.enter_context(Broker(MOSQUITTO, folder))
        subscriber = stack.enter_context(Subscriber(broker))
        names = [f"site-{number}" for number in range(_SITES)]
        stores = [stack.enter_context(publishing(folder / name, broker.url, name))[0] for name in names]
        began_s = time.monotonic()
        for index, window in enumerate(windows(_WINDOWS)):
            for store in stores:
                store.submit(window)
            if index == _WINDOWS // 2:
                wait_until(lambda: len(subscriber.messages) > _SITES * _WINDOWS, 300)
                broker.stop()
                broker.start()
        wait_until(lambda: all(store.flush() and not store.queued for store in stores), 300)
        subscriber.client.publish("modewatch/end", "", qos=1)
        with suppress(AssertionError):
            wait_until(lambda: subscriber.messages[-1].topic == "modewatch/end", 300)
        took_s, broker_mb = (
            time.monotonic() - began_s,
            psutil.Process(broker.process.pid).memory_info().rss / 1e6,
        )
        streams = covered(subscriber.records())
    made = _SITES * _WINDOWS * 6
    lost = made - sum(map(len, streams.values()))
    yield Figure(
        f"{_SITES} sites, records lost", f"{lost} of {made:,}, in {len(streams)} streams", goal="none"
    )
    yield Figure("their hour took", f"{took_s:.0f} s, with {broker_mb:.0f} MB in the broker")
