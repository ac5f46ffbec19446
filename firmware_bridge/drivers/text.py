"""A board that prints lines of numbers."""

from collections.abc import Sequence

from firmware_bridge.drivers import Reading
from firmware_bridge.protocol.text import TextDecoder
from firmware_bridge.serial_link import SerialLink

BAUD = 115_200


class TextDriver:
    def __init__(self, link: SerialLink, rate_hz: float, columns: Sequence[str] = ()) -> None:
        self._link, self._rate_hz, self._columns = link, rate_hz, columns

    def open(self) -> None:
        self._decoder = TextDecoder(self._rate_hz, self._columns)
        self._link.open()

    def read(self) -> Reading:
        return self._link.decode(self._decoder.feed)

    def explain_silence(self) -> str:
        return self._decoder.refusal or self._link.explain_silence()

    def close(self) -> None:
        self._link.close()
