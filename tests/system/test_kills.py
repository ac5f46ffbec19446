"""`kill -9` at random instants, with a real Mosquitto that restarts and a link that goes silent."""

import subprocess
import sys

from edge.records import Mode
from edge.store.history import History
from tests.support.broker import Broker, Subscriber, wait_until
from tests.support.kills import audit, torment
from tests.support.proxy import Proxy
from tests.support.site import START_MS, publishing


def test_every_seq_arrives_and_repeats_are_identical(program, tmp_path, pytestconfig):
    state = tmp_path / "state"
    with (
        Broker(program("mosquitto"), tmp_path) as broker,
        Subscriber(broker) as subscriber,
        Proxy(broker.port) as proxy,
    ):

        def start():
            command = [sys.executable, "-m", "tests.support.kills", state, proxy.url]
            process = subprocess.Popen(command, cwd=pytestconfig.rootpath, stderr=subprocess.PIPE)
            assert process.stderr.readline() == b"ready\n"
            return process

        torment(start, broker, proxy, kills=6, longest_s=0.6, seed=1)
        with publishing(state, broker.url) as (store, _):
            wait_until(lambda: not store.queued)
        outcome = audit(state, subscriber)
    assert outcome.stored > 0
    assert (outcome.missing, outcome.differing, outcome.streams) == (0, 0, 1)
    # Records and memory are one transaction: no window was stored twice, in part, or skipped.
    count = History(state).memory().load("windows", int)
    times = [record.time_ms for record in History(state).records(Mode)]
    assert times == [START_MS + 60_000 * (index // 2) for index in range(2 * count)]
