"""For each format: a fresh decoder, the bytes of so many samples, and what those samples are."""

import struct

import numpy as np

from firmware_bridge.protocol.dataq import DataqDecoder
from firmware_bridge.protocol.epson import EpsonDecoder
from firmware_bridge.protocol.framed import Descriptor, Format, FramedDecoder, encode
from firmware_bridge.protocol.iio import Element, IioDecoder
from firmware_bridge.protocol.text import TextDecoder


def epson_burst(counter, x, y, z):
    words = struct.pack(">HiiiiH", 0x8E00, 0x9A2, x, y, z, counter % 65536)
    return b"\x80" + words + struct.pack(">H", sum(struct.unpack(">10H", words)) % 65536) + b"\r"


def _counts(count, channels=3):
    return np.random.default_rng(count).integers(-30_000, 30_000, (count, channels))


def _framed(count):
    counts, board = _counts(count, 16), Descriptor(Format.INT24, 16, 1, 1000.0)
    wire = b"".join(encode(board, at, counts[at : at + 10]) for at in range(0, count, 10))
    return FramedDecoder(), wire, counts


def _text(*columns):
    def make(count):
        counts = _counts(count)
        form = ("{0}," if columns else "") + "{1:.4f},{2:.4f},{3:.4f}\r\n"
        wire = "\n" + "".join(form.format(at, *row) for at, row in enumerate((counts / 1e4).tolist()))
        return TextDecoder(200, columns), wire.encode(), np.float32(counts / 1e4)

    return make


def _epson(count):
    counts = _counts(count) * 256
    wire = b"".join(epson_burst(20 * at, *row) for at, row in enumerate(counts.tolist()))
    return EpsonDecoder(200), wire, counts * (9.80665 / 2**24)


def _dataq(count):
    return DataqDecoder(200, 3, 10), _counts(count).astype("<i2").tobytes(), _counts(count) * 10 / 32768


def _iio(count):
    elements = [Element(f"in_accel_{axis}", at, "le:s16/16>>0") for at, axis in enumerate("xyz")]
    wire = b"".join(struct.pack("<3h2xq", *row, at * 5_000_000) for at, row in enumerate(_counts(count)))
    return IioDecoder(200, [*elements, Element("in_timestamp", 3, "le:s64/64>>0")]), wire, _counts(count)


WIRES = {
    "modewatch": _framed,
    "text": _text(),
    "text with a counter": _text("counter"),
    "text with times": _text("time"),
    "epson": _epson,
    "dataq": _dataq,
    "iio": _iio,
}
