"""What an emulated device must do, and the boards that send their samples unasked."""

import math
import random
from typing import Protocol

from firmware_bridge.protocol import framed
from firmware_bridge.protocol.batch import Samples

_BANNER = b"\r\nreset: power-on\r\nEmulated accelerometer\r\nReady\r\n"
_MOST_WRECKS = 100


class Board(Protocol):
    """The firmware of an emulated device."""

    rate_hz: float

    @property
    def sampling(self) -> bool:
        """Whether it is sending samples."""

    def answer(self, data: bytes) -> bytes:
        """The reply to bytes from the host."""

    def encode(self, samples: Samples, index: int, temperature_c: float | None) -> bytes:
        """The bytes for (samples, channels) in m/s², from sampling instant `index` on."""

    def mark_break(self) -> bytes:
        """Tell the host, as well as the format can, that the next sample does not follow from the last."""


class FramedBoard:
    """Speaks the project's own protocol, in floats, so that every sample arrives as it was given."""

    sampling = True

    def __init__(self, rate_hz: float, first_counter: int = 0) -> None:
        self.rate_hz = rate_hz
        self._first_counter = first_counter
        self._boot_id = random.SystemRandom().getrandbits(32)

    def answer(self, data: bytes) -> bytes:
        return b""

    def encode(self, samples: Samples, index: int, temperature_c: float | None) -> bytes:
        descriptor = framed.Descriptor(framed.Format.FLOAT32, samples.shape[1], self._boot_id, self.rate_hz)
        celsius = math.nan if temperature_c is None else temperature_c
        return framed.encode(descriptor, self._first_counter + index, samples, celsius)

    def mark_break(self) -> bytes:
        self._boot_id = (self._boot_id + 1) % (1 << 32)
        return b""


class TextBoard:
    """Prints a banner and then a line a sample, with a counter in front if asked."""

    sampling = True

    def __init__(self, rate_hz: float, counter: bool = False) -> None:
        self.rate_hz = rate_hz
        self._counter = counter
        self._banner = _BANNER
        self._boot_index: int | None = None
        self._next_index = 0

    def answer(self, data: bytes) -> bytes:
        return b""

    def encode(self, samples: Samples, index: int, temperature_c: float | None) -> bytes:
        if self._boot_index is None:
            self._boot_index = self._next_index = index
        form = ",".join(["%.9g"] * samples.shape[1]) + "\r\n"  # nine figures hold any float32
        lines = [form % tuple(row) for row in samples.tolist()]
        if self._counter:
            lines = [f"{number},{line}" for number, line in enumerate(lines, index - self._boot_index)]
        else:  # all that a host can see of a lost line is its wreck
            lines[:0] = ["?" + lines[0][1:]] * min(index - self._next_index, _MOST_WRECKS)
        self._next_index = index + len(samples)
        banner, self._banner = self._banner, b""
        return banner + "".join(lines).encode()

    def mark_break(self) -> bytes:
        self._boot_index = None
        return _BANNER
