"""Boards that send unasked: those that speak the project's own protocol, and those that print text."""

from collections.abc import Callable

from firmware_bridge.drivers import Reading
from firmware_bridge.protocol.framed import FramedDecoder
from firmware_bridge.protocol.text import TextDecoder
from firmware_bridge.serial_link import SerialLink

FRAMED_BAUD = 921_600
TEXT_BAUD = 115_200


class Listener:
    """`decoder` gives the decoder for each new connection."""

    def __init__(self, link: SerialLink, decoder: Callable[[], FramedDecoder | TextDecoder]) -> None:
        self._link, self._next_decoder = link, decoder

    def open(self) -> None:
        self._decoder = self._next_decoder()
        self._link.open()

    def read(self) -> Reading:
        return self._link.decode(self._decoder.feed)

    def explain_silence(self) -> str:
        return self._decoder.refusal or self._link.explain_silence()

    def close(self) -> None:
        self._link.close()
