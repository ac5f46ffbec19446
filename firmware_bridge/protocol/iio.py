"""The scans of a Linux IIO buffer."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.errors import DeviceError
from firmware_bridge.protocol.batch import Batch
from firmware_bridge.protocol.numbering import Numbering

_TYPE = re.compile(r"(be|le):([suSU])(\d\d?)/(8|16|32|64)(?:X1)?(?:>>(\d\d?))?")


class Element(NamedTuple):
    """One enabled channel. Its value is (raw + offset) × scale."""

    name: str
    position: int
    """What its `_index` file holds."""
    type: str
    scale: float = 1.0
    offset: float = 0.0


class _Field:
    def __init__(self, element: Element, after: int) -> None:
        found = _TYPE.fullmatch(element.type)
        if not found or not 0 < int(found[3]) <= int(found[4]) - int(found[5] or 0):
            raise DeviceError(f"{element.name} has the type {element.type!r}, which cannot be read.")
        self.element, self.size = element, int(found[4]) // 8
        self.start = after + -after % self.size
        self._dtype = np.dtype(f"{'>' if found[1] == 'be' else '<'}u{self.size}")
        self._signed, self._bits, self._shift = found[2] in "sS", int(found[3]), int(found[5] or 0)

    def values(self, data: bytes, count: int, scan_size: int) -> NDArray[np.float64]:
        stored: NDArray = np.ndarray(count, self._dtype, data, self.start, scan_size)
        top = stored.astype(np.uint64) << (64 - self._bits - self._shift)
        raw = (top.view(np.int64) if self._signed else top) >> (64 - self._bits)
        return (raw.astype(float) + self.element.offset) * self.element.scale


class IioDecoder:
    """Bytes, cut anywhere, to batches. Channels come in the order of their names."""

    def __init__(self, rate_hz: float, elements: Sequence[Element]) -> None:
        fields, end = [], 0
        for element in sorted(elements, key=lambda element: element.position):
            fields.append(_Field(element, end))
            end = fields[-1].start + fields[-1].size
        self.scan_size = end + -end % max(field.size for field in fields)
        self._fields = sorted(fields, key=lambda f: (f.element.name != "in_timestamp", f.element.name))
        self._numbering = Numbering() if self._fields[0].element.name == "in_timestamp" else None
        self._rate_hz = rate_hz
        self._tail = b""
        self._lost: int | None = None

    def feed(self, data: bytes) -> list[Batch]:
        """The samples of the scans that `data` completes."""
        data = self._tail + data
        count = len(data) // self.scan_size
        self._tail = data[count * self.scan_size :]
        if not count:
            return []
        rows = np.column_stack([field.values(data, count, self.scan_size) for field in self._fields])
        if self._numbering:
            runs = self._numbering.split(rows)
            return [Batch(r[:, 1:].astype(np.float32), self._rate_hz, lost, exact) for r, lost, exact in runs]
        lost, self._lost = self._lost, 0
        return [Batch(rows.astype(np.float32), self._rate_hz, lost, counted=False)]
