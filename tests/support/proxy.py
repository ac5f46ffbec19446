"""A loopback TCP proxy that can go silent, as a mobile link does, and counts what it carries."""

import select
import socket
import threading
from contextlib import suppress


class Proxy:
    """While `drop` holds "up" or "down", bytes going that way vanish, and neither end is told.

    A connection that has lost bytes carries nothing further that way, nor the news of its own end.
    """

    def __init__(self, target_port):
        self.drop = set()
        self.carried = {"up": 0, "down": 0}
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._closed = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=self._listener.accept()[:1], daemon=True).start()

    def _relay(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as broker:
            routes = {client: ("up", broker), broker: ("down", client)}
            broken = set()
            for end in routes:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while routes and not self._closed.is_set():
                for source in select.select(list(routes), [], [], 0.5)[0]:
                    way, sink = routes[source]
                    data = source.recv(65_536)
                    broken |= self.drop
                    if way not in broken:
                        if not data:
                            return
                        self.carried[way] += len(data)
                        sink.sendall(data)
                    elif not data:
                        del routes[source]

    def cut(self):
        """End every connection, now and from now on."""
        self._closed.set()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
