"""A board that speaks the project's own protocol."""

from firmware_bridge.drivers import Reading
from firmware_bridge.protocol.framed import FramedDecoder
from firmware_bridge.serial_link import SerialLink

BAUD = 921_600


class FramedDriver:
    def __init__(self, link: SerialLink) -> None:
        self._link = link
        self._decoder = FramedDecoder()  # outlives a reconnection, so that the loss is counted exactly

    def open(self) -> None:
        self._link.open()

    def read(self) -> Reading:
        return self._link.decode(self._decoder.feed)

    def explain_silence(self) -> str:
        return self._decoder.refusal or self._link.explain_silence()

    def close(self) -> None:
        self._link.close()
