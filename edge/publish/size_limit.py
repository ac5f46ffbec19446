"""Finds the size limit of a broker that does not announce it."""

import time

from edge.publish.connection import Connection, LinkError

_STRIKES = 3
_TRUSTED_S = 3600


class SizeLimit:
    """Such a broker just hangs up on a large message, as a bad link does on any.

    So when connections keep ending at once, the largest size sent is tried with filler. It counts as
    too large only if it ends several connections running, each just after small messages have passed.
    """

    def __init__(self, trial_topic: str) -> None:
        self._topic = trial_topic
        self._suspect_bytes = self._hang_ups = self._strikes = 0
        self._found: tuple[int, float] | None = None

    def note_end(self, largest_bytes: int, hung_up_at_once: bool) -> None:
        self._hang_ups = self._hang_ups + 1 if hung_up_at_once else 0
        if self._hang_ups == 2:
            self._suspect_bytes, self._hang_ups = largest_bytes, 0

    def learn(self, connection: Connection) -> None:
        """Lower the new connection's `max_bytes` to what is known. Raises if the trial ends it."""
        if self._found and time.monotonic() < self._found[1]:
            connection.max_bytes = min(connection.max_bytes, self._found[0])
        size, strikes = self._suspect_bytes, self._strikes
        self._suspect_bytes = self._strikes = 0
        if not 0 < size <= connection.max_bytes:
            return
        for _ in range(2):  # a broker that denies the topic may answer the first, and only then hang up
            self._try(connection, 0)
        try:
            self._try(connection, size)
        except LinkError as error:
            if error.state == "closed" and strikes + 1 < _STRIKES:
                self._suspect_bytes, self._strikes = size, strikes + 1
            elif error.state == "closed":
                self._found = size - 1, time.monotonic() + _TRUSTED_S
            raise

    def _try(self, connection: Connection, size: int) -> None:
        filler = b'{"kind":"test"}'.ljust(size - len(self._topic.encode()))
        connection.answer(connection.client.publish(self._topic, filler, qos=1).mid)
