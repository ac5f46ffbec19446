"""Finds the size limit of a broker that does not announce it."""

import time

from edge.publish.connection import Connection, LinkError

_STRIKES = 3
_TRUSTED_S = 3600


class SizeLimit:
    """Under MQTT 3.1.1 a broker just hangs up on a large message, as a bad link does on any.

    So after a hang-up the largest size sent is tried again as an UNSUBSCRIBE, which no subscriber
    sees. It counts as too large only if, several times running, a small one passes and it does not.
    """

    def __init__(self) -> None:
        self.suspect_bytes = 0
        self._strikes = 0
        self._found: tuple[int, float] | None = None

    def learn(self, connection: Connection) -> None:
        """Lower the new connection's `max_bytes` to what is known. Raises if the trial ends it."""
        if self._found and time.monotonic() < self._found[1]:
            connection.max_bytes = min(connection.max_bytes, self._found[0])
        if not 0 < self.suspect_bytes <= connection.max_bytes:
            return
        strikes, self._strikes = self._strikes, 0
        _send_filler(connection, 20)
        try:
            _send_filler(connection, self.suspect_bytes)
        except LinkError as error:
            if error.state == "closed":
                self._strikes = (strikes + 1) % _STRIKES
                if not self._strikes:
                    self._found = self.suspect_bytes - 1, time.monotonic() + _TRUSTED_S
            raise
        self.suspect_bytes = 0


def _send_filler(connection: Connection, size: int) -> None:
    longest = 60_000  # a topic holds 65,535 bytes at most
    filters = ["x" * min(longest, size - start) for start in range(0, size, longest)]
    connection.answer(connection.client.unsubscribe(filters)[1])
