"""100 `kill -9`s at random instants, with a real Mosquitto and a subscriber that keeps its session.

Before every fourth kill the broker restarts, and before every second the link starts to drop all bytes one
way or both, without closing. It is done twice: to the whole daemon, on the emulator with 2.5 s windows; and
to the store and publisher alone at 200 records a second, where far more kills land inside a commit.
"""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import Figure
from benchmarks._site import MOSQUITTO, emulator
from tests.support.broker import Broker, Subscriber, wait_until
from tests.support.daemon import RunningDaemon, write_site
from tests.support.kills import audit, start_writer, torment
from tests.support.proxy import Proxy
from tests.support.site import publishing

LONG = True
_KILLS = 100


def _start_daemon(state_dir: Path, url: str) -> subprocess.Popen:
    config = write_site(state_dir.parent, url=url, mqtt='timeout = "1s"')
    return RunningDaemon(config).__enter__().process


def _trial(what: str, start: Callable[[Path, str], subprocess.Popen], longest_s: float) -> Figure:
    with (
        tempfile.TemporaryDirectory() as name,
        emulator(Path(name), "--rate", 200),
        Broker(MOSQUITTO, Path(name)) as broker,
        Subscriber(broker) as subscriber,
        Proxy(broker.port) as proxy,
    ):
        state = Path(name, "state")
        torment(lambda: start(state, proxy.url), broker, proxy, _KILLS, longest_s, seed=0)
        with publishing(state, broker.url, "trial") as (store, _):
            wait_until(lambda: not store.queued)
        stored, missing, repeats, differing, streams = audit(state, subscriber)
    measured = f"{missing} of {stored:,} missing; {differing} of {repeats:,} repeats differ; {streams} stream"
    return Figure(f"{_KILLS} kills of {what}", measured, goal="none missing, none differ")


def run() -> Iterator[Figure]:
    yield _trial("the store and publisher", start_writer, 1.5)
    yield _trial("the daemon", _start_daemon, 7)
