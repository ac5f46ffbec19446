"""Turns lines of a known dialect into columns: through Arrow, and cell by cell where Arrow balks."""

import math
import re

import numpy as np
import pyarrow as pa
from pyarrow import csv

from edge.sources.files.text.cells import MISSING, Kind, kind_of, number_in
from edge.sources.files.text.dialect import Dialect, is_remark, split

Parsed = tuple[dict[int, np.ndarray], dict[int, np.ndarray]]
"""By field: the columns of numbers, and those of dates, still as bytes."""

_CELL_BY_CELL_BYTES = 1 << 13
_MAX_STAMP_BYTES = 64
_SUMMARY = re.compile(r"(total|sum|mean|average|min|max|std)\w*:?", re.I)


class Faults:
    """The cells and lines that could not be read."""

    def __init__(self) -> None:
        self.clear()

    def __bool__(self) -> bool:
        return self._count > 0

    def clear(self) -> None:
        self._count, self._first = 0, ""

    def add(self, line: int, text: str, problem: str) -> None:
        self._count += 1
        self._first = self._first or f"line {line + 1}: {text[:60]!r} {problem}"

    def describe(self) -> str:
        return self._first + (f", and so are {self._count - 1:,} more." if self._count > 1 else ".")


class Parser:
    def __init__(self, dialect: Dialect, preamble: list[str]) -> None:
        self._dialect = dialect
        self.faults = Faults()
        self._numbers = [
            place for place, kind in enumerate(dialect.kinds) if kind in (Kind.NUMBER, Kind.EMPTY)
        ]
        self._dates = [place for place, kind in enumerate(dialect.kinds) if kind is Kind.DATE]
        # Loggers repeat their header after a restart, and LabVIEW before each segment.
        starts = (split(line, dialect.delimiter)[:1] for line in preamble)
        self._headings = {cells[0] for cells in starts if cells and kind_of(cells[0]) is Kind.TEXT}
        marks = {dialect.decimals[place] for place in self._numbers}
        self._one_mark = len(marks) == 1
        types = {str(place): pa.float64() for place in self._numbers}
        types |= {str(place): pa.binary() for place in self._dates}
        self._convert = csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=MISSING, decimal_point=marks.pop()
        )

    def parse(self, data: bytes, line: int) -> Parsed:
        """The rows in `data`, whose first line has the number `line`, from 0."""
        if self._one_mark:
            try:
                return self._through_arrow(data)
            except pa.ArrowInvalid:
                pass
        # Halving keeps a stray line from slowing down its many neighbours.
        middle = data.find(b"\n" if b"\n" in data else b"\r", len(data) // 2) + 1
        if not self._one_mark or len(data) < _CELL_BY_CELL_BYTES or middle in (0, len(data)):
            return self._cell_by_cell(data, line)
        first = self.parse(data[:middle], line)
        second = self.parse(
            data[middle:], line + (data.count(b"\n", 0, middle) or data.count(b"\r", 0, middle))
        )
        numbers, stamps = (
            {place: np.concatenate((one[place], two[place])) for place in one}
            for one, two in zip(first, second, strict=True)
        )
        return numbers, stamps

    def _through_arrow(self, data: bytes) -> Parsed:
        dialect = self._dialect
        if dialect.delimiter == " ":
            data = _single_spaced(data)
        if self._dates and (b"#" in data or b"%" in data) and re.search(rb"(?m)^\s*[#%]", data):
            raise pa.ArrowInvalid("a comment would pass for a row with a bad date")
        fields = [str(place) for place in range(len(dialect.kinds))]
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=fields, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=dialect.delimiter),
            self._convert,
        ).combine_chunks()
        if table.num_rows == 0:
            return self._cell_by_cell(b"", 0)
        numbers = {place: _floats(table[str(place)].chunk(0)) for place in self._numbers}
        return numbers, {place: _strings(table[str(place)].chunk(0)) for place in self._dates}

    def _cell_by_cell(self, data: bytes, first_line: int) -> Parsed:
        dialect, width = self._dialect, len(self._dialect.kinds)
        numbers, stamps = [], []
        for line, raw in enumerate(data.splitlines(), first_line):
            text = raw.decode(errors="replace").replace("\0", "")
            cells = split(text, dialect.delimiter)
            if (is_remark(text) and text.strip() != '""') or cells[0] in self._headings:
                continue
            if len(cells) < width and not any(cells):
                continue
            has_value = any(kind_of(cell) in (Kind.NUMBER, Kind.DATE) for cell in cells)
            if (len(cells) < width and not has_value) or (
                dialect.kinds[0] is not Kind.TEXT and _SUMMARY.fullmatch(cells[0])
            ):
                self.faults.add(line, text, "is no row of data, and is left out")
                continue
            if any(kind_of(cell) is Kind.NUMBER for cell in cells[width:]):
                self.faults.add(line, text, "has too many cells, and is taken as missing")
                cells = []
            cells += [""] * (width - len(cells))
            row = []
            for place in self._numbers:
                value = number_in(cells[place], dialect.decimals[place])
                if value is None and dialect.kinds[place] is Kind.NUMBER:
                    self.faults.add(line, cells[place], "is not a number, and is taken as missing")
                row.append(math.nan if value is None else value)
            numbers.append(row)
            stamps.append([cells[place].encode()[:_MAX_STAMP_BYTES] for place in self._dates])
        values = np.array(numbers, np.float64).reshape(len(numbers), len(self._numbers))
        texts = np.array(stamps, np.bytes_).reshape(len(stamps), len(self._dates))
        return dict(zip(self._numbers, values.T, strict=True)), dict(zip(self._dates, texts.T, strict=True))


def _single_spaced(data: bytes) -> bytes:
    """Aligned columns with one space between cells, and none at the ends of a line."""
    letters = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = letters != ord(" ")
    keep[:-1] |= letters[1:] > ord(" ")  # of each run of spaces, the one just before a cell
    letters = letters[keep]
    keep = letters != ord(" ")
    keep[1:] |= letters[:-1] > ord(" ")
    return letters[keep].tobytes()


# Arrow's own conversions to NumPy import pandas, which takes longer than reading most files.
def _floats(array: pa.Array) -> np.ndarray:
    validity, data = array.buffers()
    values = np.frombuffer(data, np.float64, len(array))
    if array.null_count == 0:
        return values
    present = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(array), bitorder="little")
    return np.where(present, values, np.nan)


def _strings(array: pa.Array) -> np.ndarray:
    _, offsets, data = array.buffers()
    lengths = np.diff(np.frombuffer(offsets, np.int32, len(array) + 1))
    longest = max(int(lengths.max()), 1)
    if longest > _MAX_STAMP_BYTES:
        raise pa.ArrowInvalid("a cell is too long for a date")
    letters = np.frombuffer(data, np.uint8, int(lengths.sum()))
    if lengths.min() < longest:
        padded = np.zeros((len(array), longest), np.uint8)
        padded[np.arange(longest) < lengths[:, None]] = letters
        letters = padded.reshape(-1)
    return letters.view(f"S{longest}")
