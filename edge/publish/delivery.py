"""Drains the outbox over one connection: what goes next, and what each answer means."""

import time
from collections import deque
from typing import NamedTuple

from paho.mqtt.reasoncodes import ReasonCode

from edge.publish.connection import PACKET_TOO_LARGE, Connection
from edge.publish.topics import topic
from edge.store.outbox import Letter, Outbox

LONG_BACKLOG = 200  # messages. A shorter one goes strictly in order
_CHUNK = 500
_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 300.0


class _Sent(NamedTuple):
    topic: str
    letter: Letter | None  # None when no row of the outbox hangs on the answer


class Delivery:
    """A letter leaves the outbox only on the broker's acknowledgement."""

    def __init__(self, connection: Connection, outbox: Outbox, site: str) -> None:
        self._connection, self._outbox, self._site = connection, outbox, site
        self._in_flight: dict[int, _Sent] = {}
        self._answered_s = time.monotonic()
        self._retry_s, self._retry_wait_s = 0.0, _FIRST_RETRY_S
        self._held: dict[str, Letter] = {}
        self._retained: dict[str, bytes] = {}
        self.denied: dict[str, str] = {}
        """The broker's reason, by topic. Their records stay in the outbox, and other topics go on."""
        self.too_large: list[Letter] = []
        """Given up, for the owner to report."""
        self.largest_bytes = 0
        self._rewind()

    @property
    def idle(self) -> bool:
        return not (self._in_flight or self._more or self._ready or self._ahead or self._retained)

    @property
    def stalled(self) -> bool:
        """Whether records wait on a topic that the broker denies."""
        return bool(self._held)

    @property
    def eager(self) -> bool:
        """Whether `advance` has work that waits on nothing."""
        return self._more and not self._in_flight

    def send_live(self, name: str, payload: bytes) -> None:
        """At most once, and not at all on a link that is backed up."""
        if self._fits(name, payload) and not self._connection.client.want_write():
            self._publish(name, payload, qos=0)

    def retain(self, messages: dict[str, bytes]) -> None:
        """Have the broker keep these. A newer payload replaces one that has not gone yet."""
        self._retained |= {
            name: payload
            for name, payload in messages.items()
            if name not in self.denied and self._fits(name, payload)
        }

    def advance(self) -> None:
        """Take the broker's answers, and fill the window. Raises if the answers have stopped."""
        now = time.monotonic()
        answers, self._connection.answers = self._connection.answers, {}
        if not self._in_flight:
            self._answered_s = now
        for mid, reason in answers.items():
            if sent := self._in_flight.pop(mid, None):
                self._answered_s = now
                self._settle(sent, reason)
        if now - self._answered_s > self._connection.timeout_s:
            raise self._connection.silence()
        self._read_outbox()
        if self._held and now > self._retry_s and not self._in_flight:
            self._retry_wait_s = min(2 * self._retry_wait_s, _LAST_RETRY_S)
            self._retry_s = now + self._retry_wait_s
            self._retries = deque(self._held.values())
        while len(self._in_flight) < self._connection.window and self._send_next():
            pass

    def _rewind(self) -> None:
        self._stream, self._revision = self._outbox.stream, -1
        self._position = self._alarms_through = self._previewed_through = 0
        self._more = True
        self._ready: deque[Letter] = deque()
        self._ahead: deque[Letter] = deque()
        self._unsaved: deque[Letter] = deque()
        self._retries: deque[Letter] = deque()

    def _read_outbox(self) -> None:
        outbox = self._outbox
        changed = outbox.revision != self._revision
        # With nothing under way, a fresh look from the start also finds notices left behind the position.
        if outbox.stream != self._stream or (changed and self.idle and not self._held):
            self._rewind()
        if changed:
            self._revision, self._more = outbox.revision, True
            self._unsaved = deque(outbox.unsaved())
            if len(outbox) > LONG_BACKLOG:
                current = [letter for letter in outbox.current() if letter.seq > self._previewed_through]
                self._ahead = deque(outbox.alarms(self._alarms_through) + current)
        if self._more and not self._ready:
            letters, position = outbox.after(self._position, _CHUNK)
            self._ready, self._more, self._position = deque(letters), position > self._position, position

    def _send_next(self) -> bool:
        if self._retries:
            self._send(self._retries.popleft())
        elif self._ahead and self._ahead[0].kind != "alarm":
            # A preview: it goes again in its turn, so that the backlog does not end on an older value.
            letter = self._ahead.popleft()
            self._previewed_through = letter.seq
            if letter.seq > self._position and self._topic(letter) not in self.denied:
                self._send(letter, preview=True)
        elif self._ahead:
            self._offer(self._ahead.popleft())
        elif self._retained and (not self._ready or len(self._outbox) > LONG_BACKLOG):
            name = next(iter(self._retained))
            self._in_flight[self._publish(name, self._retained.pop(name), retain=True)] = _Sent(name, None)
        elif self._unsaved and (not self._ready or len(self._outbox) > LONG_BACKLOG):
            self._offer(self._unsaved.popleft())
        elif self._ready:
            self._offer(self._ready.popleft())
        else:
            return False
        return True

    def _offer(self, letter: Letter) -> None:
        if letter.kind == "alarm" and letter.stream == self._stream:
            if letter.seq <= self._alarms_through:
                return
            self._alarms_through = letter.seq
        sent = _Sent(self._topic(letter), letter)
        if sent.topic not in self._held and sent not in self._in_flight.values():
            self._send(letter)

    def _send(self, letter: Letter, preview: bool = False) -> None:
        name, payload = self._topic(letter), letter.payload
        if self._fits(name, payload) or letter.kind == "notice":
            self._in_flight[self._publish(name, payload)] = _Sent(name, None if preview else letter)
        elif not preview:
            self._give_up(letter)

    def _give_up(self, letter: Letter) -> None:
        self.too_large.append(letter)
        self._send(letter.given_up("too_large"))

    def _settle(self, sent: _Sent, reason: ReasonCode | None) -> None:
        name, letter = sent
        if reason is None or not reason.is_failure:
            if letter:
                self._outbox.acknowledge(letter)
                if self._held.pop(name, None):
                    del self.denied[name]
                    self._retry_wait_s = _FIRST_RETRY_S
                    self._rewind()
        elif letter and reason.value == PACKET_TOO_LARGE and letter.kind != "notice":
            self._give_up(letter)
        else:
            self.denied[name] = str(reason)
            if letter:
                self._held.setdefault(name, letter)

    def _topic(self, letter: Letter) -> str:
        return topic(self._site, letter.kind, letter.mode)

    def _fits(self, name: str, payload: bytes) -> bool:
        return len(name.encode()) + len(payload) <= self._connection.max_bytes

    def _publish(self, name: str, payload: bytes, qos: int = 1, retain: bool = False) -> int:
        self.largest_bytes = max(self.largest_bytes, len(name.encode()) + len(payload))
        return self._connection.client.publish(name, payload, qos, retain).mid
