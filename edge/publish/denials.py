"""The topics that the broker denies. It outlives a connection, since some brokers hang up after a denial."""

import time

from edge.store.outbox import Letter

_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 300.0


class Denials:
    """The records of a denied topic stay in the outbox while other topics go on."""

    def __init__(self) -> None:
        self.held: dict[str, tuple[Letter, str]] = {}
        """By topic: a letter to try it with again, and the broker's reason."""
        self.discovery = False
        """Whether Home Assistant's topics are denied. They are not tried again."""
        self._wait_s, self._retry_s = _FIRST_RETRY_S, 0.0

    def hold(self, name: str, letter: Letter, reason: str) -> None:
        self.held.setdefault(name, (letter, reason))
        self._retry_s = time.monotonic() + self._wait_s

    def due(self) -> Letter | None:
        """A letter to try now, if it is time. The topics take turns."""
        if not self.held or time.monotonic() < self._retry_s:
            return None
        self._wait_s = min(2 * self._wait_s, _LAST_RETRY_S)
        self._retry_s = time.monotonic() + self._wait_s
        name = next(iter(self.held))
        self.held[name] = self.held.pop(name)
        return self.held[name][0]

    def lift(self) -> None:
        """One topic passed, so the ACL has changed, and all deserve a new try."""
        self.held.clear()
        self._wait_s = _FIRST_RETRY_S
