"""A board that speaks the project's own protocol."""

from firmware_bridge.drivers import Reading
from firmware_bridge.protocol.framed import FramedDecoder
from firmware_bridge.serial_link import SerialLink

BAUD = 921_600


class FramedDriver:
    def __init__(self, port: str, baud: int | None = None) -> None:
        self._link = SerialLink(port, baud or BAUD)
        self._decoder = FramedDecoder()

    def open(self) -> None:
        self._link.open()

    def read(self) -> Reading:
        data, host_s = self._link.collect()
        if batches := self._decoder.feed(data):
            self._link.bytes_read = 0
        return Reading(batches, host_s)

    def explain_silence(self) -> str:
        return self._decoder.refusal or self._link.explain_silence()

    def close(self) -> None:
        self._link.close()
