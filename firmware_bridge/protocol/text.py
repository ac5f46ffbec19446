"""Lines of numbers, as a sketch prints them."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.protocol.batch import MAX_CHANNELS, Batch
from firmware_bridge.protocol.numbering import Numbering, Run

MAX_LINE_BYTES = 2048
_FIRST_ALIKE, _LATER_ALIKE = 8, 50  # lines in a row that set the layout, and that change it
_BANNER_LINES = 3
_SEPARATORS = bytes.maketrans(b",;|()[]{}<>\"'_", b" " * 13 + b"?")  # float() would read 1_0 as 10
_LABEL = re.compile(
    rb"""(?<![\w.])[A-Za-z][\w/]*+(?: ?\([^)]*\))?["']?\s*+[:=]|m/s(?:\^?2|\xc2\xb2)|(?<=[\d ])m?g\b"""
)
_WORD = re.compile(rb"(?<![\w.])(?!nan|inf|ovf)[A-Za-z]\w*+(?=[\s,;])", re.I)
_PROSE = re.compile(rb"(?!nan|inf|ovf)(?<![A-Za-z])[A-Za-z]{3}|[A-Za-z]\s*[:=]", re.I)
_DIGIT = re.compile(rb"\d")
_DECIMAL_COMMA = re.compile(rb"(?<=\d),(?=\d)")
_SPACED_COMMAS = re.compile(rb"\s*(?:[-+]?\d++(?:,\d++)? ++)++[-+]?\d++(?:,\d++)?\s*")
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_FRACTION, _PADDED = re.compile(rb"\.0*"), re.compile(rb"\.\d+0(?!\d)")
_FIXED_AFTER, _MOST_UNLIKE = 150, 5  # lines in a row
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a\x80-\xff]")

Shape = tuple[int, tuple[bytes, ...]]
"""How many numbers a line has, and the labels among them."""


def _parse_line(line: bytes) -> tuple[list[float], Shape] | None:
    """The numbers of a line, or None if it holds anything but numbers, separators and labels."""
    if len(line) > MAX_LINE_BYTES:
        return None
    pointless = b"." not in line and b"," in line
    if pointless and (b";" in line.rstrip(b"; ") or b"\t" in line or _SPACED_COMMAS.fullmatch(line)):
        line = _DECIMAL_COMMA.sub(b".", line)
    labels: tuple[bytes, ...] = ()
    # A bare word labels only a line of three numbers or more: "Calibrating 7" is no sample.
    for label, fewest in (None, 1), (_LABEL, 1), (_WORD, 3):
        if label:
            labels, line = labels + tuple(label.findall(line)), label.sub(b" ", line)
        try:
            numbers = list(map(float, line.translate(_SEPARATORS).split()))
        except ValueError:
            continue
        return (numbers, (len(numbers), labels)) if len(numbers) >= fewest else None
    return None


class _Decimals:
    """Once a board is seen to print each column to fixed places, a line with others has lost a byte."""

    def __init__(self) -> None:
        self._places: list[bytes] = []
        self._alike = self._unlike = 0
        self._padded = False  # formats of varying length never end a fraction such as .120 with a zero

    def accept(self, line: bytes) -> bool:
        places = _FRACTION.findall(line.translate(_DIGITS_AS_ZERO))
        if places == self._places:
            self._alike, self._unlike = self._alike + 1, 0
            self._padded = self._padded or bool(_PADDED.search(line))
            return True
        if self._padded and self._alike >= _FIXED_AFTER:
            if b"nan" in line or b"inf" in line:
                return True
            self._unlike += 1
            if self._unlike <= _MOST_UNLIKE:
                return False
        self._places, self._alike, self._unlike, self._padded = places, 0, 0, False
        return True


def _find_marks(table: NDArray[np.float64], rate_hz: float) -> list[str]:
    """The roles of the columns of a few lines: those that rise by 1, or by one period, are no channels."""
    whole = (table == np.rint(table)).all(axis=0)
    roles = ["value"] * len(whole)
    for at, steps in enumerate(np.diff(table.clip(-1e18, 1e18), axis=0).T):
        # Raw counts can rise evenly for a while, so among whole numbers only the first may be a mark.
        if roles.count("value") == 1 or (at and (whole.all() or not whole[at])):
            continue
        periods = [ticks / rate_hz for ticks in ((1e3, 1e6) if whole[at] else (1,))]
        timed = [np.abs(steps - period) < max(period / 4, whole[at]) for period in periods]
        # Milliseconds at about 1000 Hz look like a counter, but may jitter.
        for role, fits in *(("time", fit) for fit in timed), ("counter", steps == 1):
            if fits.mean() > 0.8 and steps.min() >= 0 and steps.any() and roles[at] == "value":
                roles[at] = "skip" if role in roles else role
    return roles


class TextDecoder:
    """Bytes, cut anywhere, to batches.

    `columns` gives the role of the first columns; the rest are values. Without it, a counter and a time are
    looked for in the first lines.
    """

    def __init__(self, rate_hz: float, columns: Sequence[str] = ()) -> None:
        self.refusal: str | None = None
        """Why lines of numbers are not being used, if they are not."""
        self._rate_hz, self._stated = rate_hz, bool(columns)
        self._set_columns(list(columns))
        self._tail = b""
        self._joined = False  # the first line may have lost its start
        self._shape: Shape | None = None
        self._rival: tuple[Shape | None, list[list[float]]] = (None, [])
        self._decimals = _Decimals()
        self._line_bytes = 1
        self._damaged_bytes = self._messages = 0
        self._words = b""  # of the first of those messages
        self._banner: bytes | None = None

    def feed(self, data: bytes) -> list[Batch]:
        """The samples of the lines that `data` completes."""
        return [batch for table, lost in self.rows(data) for batch in self._batches(table, lost)]

    def rows(self, data: bytes) -> list[tuple[NDArray[np.float64], int | None]]:
        """All the numbers of those lines, as (lines, columns), each table with the lines lost before it."""
        *lines, tail = (self._tail + data).replace(b"\r", b"\n").split(b"\n")
        self._tail = tail[: MAX_LINE_BYTES + 1]
        if lines and not self._joined:
            self._joined, lines = True, lines[1:]
        runs: list[tuple[list[list[float]], int | None]] = [([], 0)]
        for line in filter(None, lines):
            parsed = _parse_line(line)
            if parsed and parsed[1] == self._shape and not self._decimals.accept(line):
                parsed = None
            if parsed is None or parsed[1] != self._shape:
                self._note_other(line, parsed)
                shape, rivals = self._rival
                if len(rivals) < (_LATER_ALIKE if self._shape else _FIRST_ALIKE):
                    continue
                self._shape = shape
                runs.append((rivals, None))
                self._forget_others()
            else:
                if self._damaged_bytes or self._messages:
                    # The same few lines over and over are a report. If it did reboot, its samples come late.
                    if self._mark is None and self._messages >= _BANNER_LINES and self._words != self._banner:
                        self._banner = self._words
                        runs.append(([], None))
                    elif self._mark is None and self._damaged_bytes:
                        runs.append(([], max(1, round(self._damaged_bytes / (self._line_bytes + 1)))))
                    self._forget_others()
                runs[-1][0].append(parsed[0])
            self._line_bytes = len(line)
        return [(np.array(rows), lost) for rows, lost in runs if rows]

    def _set_columns(self, columns: list[str]) -> None:
        self._columns = columns
        self._mark = next((columns.index(role) for role in ("counter", "time") if role in columns), None)
        self._numbering = Numbering(1 if "counter" in columns else None, min(32, int(self._rate_hz)), tick=1)

    def _forget_others(self) -> None:
        self._damaged_bytes = self._messages = 0
        self._rival, self._words = (None, []), b""

    def _note_other(self, line: bytes, parsed: tuple[list[float], Shape] | None) -> None:
        """A line that is no sample is a remark, a message, or what is left of damaged samples."""
        if line.lstrip()[:1] in (b"", b"#"):
            return
        wordy = _PROSE.search(line) or not _DIGIT.search(line)
        own = self._shape[1] if self._shape else ()
        ours = any(label in line if len(label) > 1 else label in line.split() for label in own)
        if wordy and not ours and not _NOT_TEXT.search(line):
            self._messages += 1
            self._words = self._words or b"".join(_PROSE.findall(line))
        else:
            self._damaged_bytes += min(len(line), MAX_LINE_BYTES) + 1
        if parsed:
            if parsed[1] != self._rival[0]:
                self._rival = (parsed[1], [])
            self._rival[1].append(parsed[0])
        else:
            self._rival = (None, [])

    def _batches(self, table: NDArray[np.float64], lost: int | None) -> list[Batch]:
        width = table.shape[1]
        if lost is None and not self._stated and width != len(self._columns):  # the first lines of a layout
            self._set_columns(_find_marks(table, self._rate_hz))
        elif lost is None:
            self._set_columns(self._columns)  # its marks start afresh
        roles = self._columns + ["value"] * (width - len(self._columns))
        if len(roles) > width or not 0 < roles.count("value") <= MAX_CHANNELS:
            self.refusal = (
                f"the lines have {width} numbers, which must cover `columns` and give 1 to {MAX_CHANNELS} "
                "channels. `modewatch probe` shows what they hold."
            )
            return []
        runs: list[Run] = [(table, lost, lost == 0)]
        if self._mark is not None:
            marked = self._numbering.split(np.column_stack([table[:, self._mark], table]))
            runs = [(run[:, 1:], lost, exact) for run, lost, exact in marked]
        self.refusal = None if runs else f"the {roles[self._mark or 0]} does not rise. Correct `columns`."
        values = [at for at, role in enumerate(roles) if role == "value"]
        celsius = math.nan
        if "temperature" in roles:  # a damaged digit must not pass for weather
            celsius = float(np.sort(table[:, roles.index("temperature")])[len(table) // 2])
        with np.errstate(over="ignore"):
            return [
                Batch(
                    run[:, values].astype(np.float32), self._rate_hz, lost, exact, self._mark is not None,
                    celsius if math.isfinite(celsius) else None,
                )
                for run, lost, exact in runs
            ]  # fmt: skip
