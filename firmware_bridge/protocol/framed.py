"""The project's own protocol, which docs/protocol.md specifies: COBS frames, each with a CRC-32."""

import math
import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from cobs import cobs
from numpy.typing import NDArray

from firmware_bridge.protocol.batch import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ, Batch, Samples

VERSION = 1
MAX_PAYLOAD_BYTES = 4096
MAX_FRAME_SAMPLES = 255
_HEADER = struct.Struct("<BBBBIIfff")
_MAX_WIRE_BYTES = cobs.max_encoded_length(_HEADER.size + MAX_PAYLOAD_BYTES + 4)
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any message followed by its own CRC-32
_WRAP = 1 << 32


class Format(IntEnum):
    """How one value is stored."""

    INT16 = 2
    INT24 = 3
    FLOAT32 = 4

    @property
    def size(self) -> int:
        return int(self)


class Descriptor(NamedTuple):
    """What every frame says about its samples."""

    format: Format
    channels: int
    boot_id: int
    rate_hz: float
    scale: float = 1.0
    """m/s² for a stored value of 1."""


def encode(descriptor: Descriptor, counter: int, values: NDArray, temperature_c: float = math.nan) -> bytes:
    """Frames for `values`, shape (samples, channels), the first of which is sample number `counter`."""
    form, channels, boot_id, rate_hz, scale = descriptor
    most = min(MAX_FRAME_SAMPLES, MAX_PAYLOAD_BYTES // (channels * form.size))
    wire = bytearray()
    for start in range(0, len(values), most):
        part = np.ascontiguousarray(values[start : start + most], "<f4" if form is Format.FLOAT32 else "<i4")
        first = (counter + start) % _WRAP
        body = _HEADER.pack(VERSION, form, channels, len(part), boot_id, first, rate_hz, scale, temperature_c)
        body += part.view(np.uint8).reshape(-1, 4)[:, : form.size].tobytes()
        wire += b"\0" + cobs.encode(body + zlib.crc32(body).to_bytes(4, "little")) + b"\0"
    return bytes(wire)


def _samples(descriptor: Descriptor, payload: bytes) -> Samples:
    if descriptor.format == Format.INT24:
        # Each value is read as the top three bytes of a word, so that the shift extends its sign.
        values: NDArray = np.ndarray(len(payload) // 3, "<i4", b"\0" + payload, strides=3) >> 8
    else:
        values = np.frombuffer(payload, "<i2" if descriptor.format == Format.INT16 else "<f4")
    with np.errstate(all="ignore"):
        return np.multiply(values, descriptor.scale, dtype=np.float32).reshape(-1, descriptor.channels)


class FramedDecoder:
    """Bytes, cut anywhere, to batches. Counting carries on over a reconnection to the same boot."""

    def __init__(self) -> None:
        self.refusal: str | None = None
        """Why the latest undamaged frame could not be used, if it could not."""
        self._tail = b""
        self._fields: tuple = ()  # those of the latest descriptor
        self._next_counter = 0

    def feed(self, data: bytes) -> list[Batch]:
        """The samples of the frames that `data` completes."""
        *frames, tail = (self._tail + data).split(b"\0")
        self._tail = tail[: _MAX_WIRE_BYTES + 1]  # one byte too long to pass for a frame
        runs: list[tuple[Descriptor, int | None, bool, list[bytes]]] = []
        temperature_c = math.nan
        for frame in frames:
            if not _HEADER.size < len(frame) <= _MAX_WIRE_BYTES:
                continue
            try:
                body = cobs.decode(frame)
            except cobs.DecodeError:
                continue
            if len(body) < _HEADER.size + 4 or zlib.crc32(body) != _CRC_RESIDUE:
                continue
            version, form, channels, count, boot_id, counter, rate_hz, scale, celsius = _HEADER.unpack_from(
                body
            )
            fields = (form, channels, boot_id, rate_hz, scale)
            payload = body[_HEADER.size : -4]
            same = fields == self._fields
            if not (same and version == VERSION and 0 < len(payload) == count * channels * form):
                self.refusal = _refusal(version, count, len(payload), *fields)
                if self.refusal:
                    continue
            skipped = (counter - self._next_counter) % _WRAP
            if skipped or not same or not runs:
                # A change of scale alone, as of a range, leaves the timeline whole.
                exact = fields[:4] == self._fields[:4] and skipped < _WRAP // 2
                lost = skipped if exact or (self._fields and not skipped) else None
                runs.append((Descriptor(Format(form), channels, boot_id, rate_hz, scale), lost, exact, []))
            runs[-1][3].append(payload)
            self._fields, self._next_counter, temperature_c = fields, counter + count, celsius
        known_c = temperature_c if math.isfinite(temperature_c) else None
        return [
            Batch(_samples(descriptor, b"".join(payloads)), descriptor.rate_hz, lost, exact, True, known_c)
            for descriptor, lost, exact, payloads in runs
        ]


def _refusal(
    version: int, count: int, size: int, form: int, channels: int, boot_id: int, rate_hz: float, scale: float
) -> str | None:
    if version != VERSION:
        return f"the board speaks version {version} of the protocol, not {VERSION}. Upgrade modewatch."
    if form not in list(Format) or not 0 < size == count * channels * form:
        fault = f"{size} bytes for {count} samples of {channels} channels in format {form}"
    elif channels > MAX_CHANNELS:
        fault = f"{channels} channels, and the limit is {MAX_CHANNELS}"
    elif not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        fault = f"a rate of {rate_hz:g} Hz, outside {MIN_RATE_HZ:g} to {MAX_RATE_HZ:g}"
    elif not math.isfinite(scale) or scale == 0:
        fault = f"a scale of {scale:g}"
    else:
        return None
    return f"the board's frames state {fault}. Correct its firmware."
