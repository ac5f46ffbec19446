"""A simulated 30-day outage: six modes at one window a minute wait in the outbox when the daemon starts.

The daemon reads 16 emulated channels at 1000 Hz while it sends them to a real Mosquitto on loopback. The
rate runs from the first to the last of them at the subscriber. The peer is paho by itself, publishing the
same bytes from memory with QoS 1 to the same broker and subscriber.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import Figure
from benchmarks._site import MOSQUITTO, SIX_MODES_HZ, emulator
from edge.config.mqtt import StoreConfig
from edge.store import Store
from tests.support.broker import Broker, Subscriber, wait_until
from tests.support.daemon import RunningDaemon, write_site
from tests.support.site import alarm, covered, windows

LONG = True
_WINDOWS = 30 * 1440
_PEER_MESSAGES = 20_000


def _per_second(messages: list) -> str:
    return f"{len(messages) / (messages[-1].timestamp - messages[0].timestamp):,.0f} a second"


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Store(folder / "state", StoreConfig()) as store:
            for window in windows(_WINDOWS):
                store.submit(window)
            store.submit([alarm()])
        backlog = 6 * _WINDOWS + 1
        with Broker(MOSQUITTO, folder) as broker, Subscriber(broker, "modewatch/+/#") as subscriber:
            config = write_site(folder, SIX_MODES_HZ, "60s", broker.url)
            with emulator(folder, "--rate", 1000), RunningDaemon(config) as daemon:
                while daemon.snapshot().health.queued or len(subscriber.messages) < backlog:
                    time.sleep(1)
                health, memory_mb = daemon.snapshot().health, daemon.process.memory_info().rss / 1e6
            records = subscriber.records()
            drained = [message for message in subscriber.messages if "/mode/" in message.topic]
            subscriber.messages.clear()
            with Subscriber(broker, "nothing") as peer:
                for message in drained[:_PEER_MESSAGES]:
                    peer.client.publish(message.topic, message.payload, qos=1)
                wait_until(lambda: len(subscriber.messages) >= _PEER_MESSAGES, 300)
    (seqs,) = covered(records).values()
    missing = len(set(range(1, backlog + 1)) - seqs)
    stored = [record["kind"] for record in records if "seq" in record]
    peer_rate = f"paho alone: {_per_second(subscriber.messages)}"
    yield Figure(f"drain of {backlog:,} records", _per_second(drained), peer_rate, "1,000 a second")
    yield Figure("records missing", str(missing), goal="none")
    yield Figure("place of the newest record, an alarm", str(stored.index("alarm") + 1), goal="1")
    yield Figure(
        "samples lost meanwhile", f"{health.samples_lost} of {health.samples_received:,}", goal="none"
    )
    yield Figure("daemon's memory after it", f"{memory_mb:.0f} MB", goal="250 MB at most")
