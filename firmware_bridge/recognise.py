"""Tells which device is on a serial port, and at what speed. It listens first, and asks only if it must."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.drivers import dataq, epson
from firmware_bridge.drivers.listener import FRAMED_BAUD
from firmware_bridge.errors import DeviceError
from firmware_bridge.host_clock import steady_s
from firmware_bridge.protocol.dataq import INPUTS, RANGES_V
from firmware_bridge.protocol.epson import BAUDS as EPSON_BAUDS
from firmware_bridge.protocol.epson import EpsonDecoder
from firmware_bridge.protocol.framed import FramedDecoder
from firmware_bridge.protocol.text import TextDecoder
from firmware_bridge.serial_link import SerialLink

USUAL_BAUDS = (115_200, 921_600, 460_800, 230_400, 57_600, 38_400, 19_200, 9_600,
               1_000_000, 2_000_000, 500_000, 250_000)  # fmt: skip
_GLANCE_S = 0.3
_BOOT_S = 3.0
_TIMED_S = 2.5
_PATIENCE_S = 0.4
_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"


class Recognised(NamedTuple):
    driver: str
    baud: int
    product: str
    channels: int
    rate_hz: float | None = None
    lines: NDArray[np.float64] | None = None
    """What a text board printed, (lines, columns)."""


def recognise(link: SerialLink, baud: int | None = None) -> Recognised:
    """The device on an open link, trying only `baud` if that is given. DeviceError says why there is none."""
    bauds = (baud,) if baud else USUAL_BAUDS
    booted_s = steady_s() + _BOOT_S
    heard = _listen(link, _GLANCE_S)
    if not heard:
        if found := _ask(link, bauds):
            return found
        link.set_baud(bauds[0])
        heard = link.receive(max(booted_s - steady_s(), _GLANCE_S))
    if not heard:
        raise DeviceError("nothing is sent, and nothing answers. Check the sensor's power and its cable.")
    words = b""
    for speed in bauds:
        with suppress(ValueError):  # an adapter need not have every speed
            if speed != link.baud:
                link.set_baud(speed)
                heard = b""
            heard += _listen(link, _GLANCE_S)
            if _is_text(heard):
                if found := _text(link):
                    return found
                banner, heard = heard, _listen(link, _GLANCE_S)  # the words may have been only a banner
                if not heard or _is_text(heard):
                    words = heard or banner
                    break
            if found := _framed(link, heard, may_change=not baud):
                return found
            if EpsonDecoder(1000).feed(heard):
                break  # left streaming, so it will answer
    if words:
        raise DeviceError(f"it prints text that is not lines of numbers: {words[-60:].decode('latin-1')!a}.")
    if found := _ask(link, bauds):
        return found
    raise DeviceError(
        "it sends bytes that no driver can read, at any baud rate tried. If you know the rate, give --baud."
    )


def _listen(link: SerialLink, seconds: float) -> bytes:
    heard, end_s = b"", steady_s() + seconds
    while (remaining_s := end_s - steady_s()) > 0 and len(heard) < 1 << 20:
        heard += link.receive(remaining_s)
    return heard


def _is_text(heard: bytes) -> bool:
    # Judged by its end, for a board may print its boot messages at another speed.
    return len(heard) > 5 and len(heard[-200:].translate(None, _PRINTABLE)) < 0.05 * len(heard[-200:])


def _framed(link: SerialLink, heard: bytes, may_change: bool) -> Recognised | None:
    decoder = FramedDecoder()
    batches = decoder.feed(heard)
    if not batches and b"\0" in heard and link.baud == FRAMED_BAUD:  # a frame may hold a second or more
        batches = decoder.feed(_listen(link, 4 * _GLANCE_S))
    if decoder.refusal:
        raise DeviceError(decoder.refusal)
    if not batches:
        return None
    baud = link.baud
    if may_change and baud != FRAMED_BAUD:  # over USB any speed works, and the default needs no setting
        link.set_baud(FRAMED_BAUD)
        baud = FRAMED_BAUD if FramedDecoder().feed(_listen(link, 2 * _GLANCE_S)) else baud
    last = batches[-1]
    return Recognised("modewatch", baud, "modewatch protocol", last.samples.shape[1], last.rate_hz)


def _text(link: SerialLink) -> Recognised | None:
    decoder = TextDecoder(rate_hz=0)
    tables: list[NDArray[np.float64]] = []
    arrivals: list[tuple[float, int]] = []
    end_s = steady_s() + _BOOT_S
    while (remaining_s := end_s - steady_s()) > 0:
        for run, _ in decoder.rows(link.receive(remaining_s)):
            if not tables:
                end_s = steady_s() + _TIMED_S
            if not tables or run.shape[1] == tables[0].shape[1]:
                tables.append(run)
                arrivals.append((steady_s(), len(run)))
    if len(arrivals) < 2:
        return None
    times_s, counts = np.array(arrivals).T
    counts = np.cumsum(counts)
    # Lines come late and never early, so time them by the promptest arrival in the first and last third.
    rate_hz = (counts[-1] - counts[0]) / (times_s[-1] - times_s[0])
    third = max(len(counts) // 3, 1)
    for _ in range(3):
        delays_s = times_s - counts / rate_hz
        first, last = np.argmin(delays_s[:third]), np.argmin(delays_s[-third:]) - third
        rate_hz = (counts[last] - counts[first]) / (times_s[last] - times_s[first])
    lines = np.concatenate(tables)
    return Recognised("text", link.baud, "lines of numbers", lines.shape[1], float(rate_hz), lines)


def _ask(link: SerialLink, bauds: tuple[int, ...]) -> Recognised | None:
    link.set_baud(bauds[0])
    model = ""
    with suppress(DeviceError):
        model = dataq.DataqDriver(link, patience_s=_PATIENCE_S).identify()
    if model in RANGES_V:
        return Recognised("dataq", dataq.BAUD, f"DATAQ DI-{model}", INPUTS)
    if model.isalnum():
        raise DeviceError(f"it is a DATAQ DI-{model}, and only the DI-2108 and DI-4108 can be read.")
    for baud in (each for each in EPSON_BAUDS if each in bauds):
        link.set_baud(baud)
        try:
            product = epson.EpsonDriver(link, patience_s=_PATIENCE_S).identify(tries=2)
        except DeviceError:
            continue
        if not product.startswith("A352"):
            raise DeviceError(f"it is an Epson {product!a}, and only the M-A352 can be read.")
        return Recognised("epson", baud, "Epson M-A352", 3)
    return None
