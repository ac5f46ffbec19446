"""A real Mosquitto on a free loopback port, and a subscriber to it.

with Broker(program("mosquitto"), tmp_path) as broker, Subscriber(broker) as subscriber:
    ...  # publish to broker.url
    subscriber.wait(lambda: len(subscriber.records("mode")) >= 3)
"""

import getpass
import json
import secrets
import signal
import socket
import subprocess
import threading
import time
import uuid
from contextlib import suppress

from paho.mqtt.client import CallbackAPIVersion, Client


def free_port():
    """From below the range of outgoing connections, so that it stays free while a broker is down."""
    while True:
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", 10_000 + secrets.randbelow(22_000)))
            return listener.getsockname()[1]


def wait_until(condition, timeout_s=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {timeout_s} s"
        time.sleep(0.01)
    return value


class Broker:
    """Keeps its sessions over `stop` and `start`. `settings` are further lines for its config file."""

    def __init__(self, program, folder, settings="allow_anonymous true"):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder = folder / f"mosquitto-{self.port}"
        self.folder.mkdir(parents=True)
        self.config = self.folder / "mosquitto.conf"
        self.config.write_text(
            f"user {getpass.getuser()}\npersistence true\npersistence_location {self.folder}/\n"
            f"max_queued_messages 0\nset_tcp_nodelay true\nlistener {self.port} 127.0.0.1\n{settings}\n"
        )
        self._program = program
        self.process = None

    def start(self):
        log = self.folder / "log"
        with log.open("wb") as file:
            self.process = subprocess.Popen([self._program, "-c", self.config], stdout=file, stderr=file)
        wait_until(lambda: " running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def reload(self):
        """Read the ACL and the passwords again."""
        self.process.send_signal(signal.SIGHUP)

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()


class Subscriber:
    """Collects paho's `messages` in a session that outlasts a restart of the broker.

    `broker` is anything with a `port`. `prepare` may give the paho client a login or TLS.
    """

    def __init__(self, broker, topic="modewatch/#", prepare=lambda client: None):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(CallbackAPIVersion.VERSION2, uuid.uuid4().hex[:20], clean_session=False)
        self.client.on_connect = lambda client, _, flags, *rest: (
            flags.session_present or client.subscribe(topic, qos=1)
        )
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda client, _, message: self.messages.append(message)
        self.client.reconnect_delay_set(0.1, 0.5)
        prepare(self.client)
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert subscribed.wait(60), "the broker did not take the subscription"

    wait = staticmethod(wait_until)

    def records(self, kind=None):
        """The records received so far, as dicts, repeats included."""
        found = [json.loads(m.payload) for m in self.messages[:] if m.payload.startswith(b'{"kind"')]
        return [record for record in found if kind in (None, record["kind"])]

    def statuses(self):
        return [message.payload.decode() for message in self.messages[:] if message.topic.endswith("/status")]

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()
