"""Boards that send their samples unasked."""

import math
import random
from typing import Protocol

from firmware_bridge.protocol import framed
from firmware_bridge.protocol.batch import Samples


class Board(Protocol):
    """The firmware of an emulated device."""

    rate_hz: float
    sampling: bool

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
