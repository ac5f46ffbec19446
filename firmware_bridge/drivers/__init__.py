"""One module a kind of device. Each has a class that meets `Driver`, and that is imported only when used."""

from typing import NamedTuple, Protocol

from firmware_bridge.protocol.batch import Batch

READ_S = 0.25
"""About how long one `Driver.read` takes. Decoding so much at once is what keeps acquisition cheap."""


class Reading(NamedTuple):
    batches: list[Batch]
    host_s: float
    """When the last of the samples was at hand, by `host_clock.steady_s`."""


class Driver(Protocol):
    """A driver may be opened again after it was closed. Failures are DeviceError or OSError."""

    def open(self) -> None:
        """Take hold of the device, and set it sampling."""

    def read(self) -> Reading:
        """Wait about `READ_S`, and give what came."""

    def explain_silence(self) -> str:
        """The likely cause and the remedy, when reads have given no samples for some seconds."""

    def close(self) -> None:
        """Stop the device and let go of it, however far `open` got."""
