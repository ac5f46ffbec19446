"""CSV, other delimited text, and LabVIEW's `.lvm`."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from edge.sources.files.part import Part, Warn
from edge.sources.files.quantities import seconds_in
from edge.sources.files.text.dates import DateReader
from edge.sources.files.text.rows import TextFile

_NUMBER = r"(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?)"
_GIVEN_AS = (
    r"""\s*(?:[(\[](\w+)[)\]])?[\s"]*[-:=]?[\s"]*[,;]?[\s"]*""" + _NUMBER + r"(?![.,:/]?\d) *([a-zµ/]*)"
)
_RATE = re.compile(
    r"(?<![a-z])(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs|rate)(?:_hz)?" + _GIVEN_AS, re.I
)
_STEP = re.compile(r"(?<![a-z])(?:sampl(?:e|ing)[ _]?(?:interval|period)|time[ _]step|dt)" + _GIVEN_AS, re.I)
_HERTZ = {"": 1.0, "hz": 1.0, "sps": 1.0, "s/s": 1.0, "samples/s": 1.0, "khz": 1e3, "ks/s": 1e3}


def first_dates(paths: Sequence[Path]) -> np.ndarray:
    """Where each file starts, as it spells it."""
    return np.array([date for path in paths for date in TextFile(path, lambda _: None).first_dates])


def read(path: Path, warn: Warn, dates_around: Callable[[], np.ndarray] | None) -> Part:
    text = TextFile(path, warn, dates_around)
    if text.date_doubt:
        warn(f"{text.date_doubt} It is read with the day first. Frequencies do not depend on it.")
    units, start_s = text.units, None
    if text.preamble and text.preamble[0].startswith("LabVIEW Measurement"):
        # Each key's last row is in the segment's header, with a cell above each channel.
        rows = {cells[0]: cells for line in text.preamble if (cells := line.split(text.delimiter))}
        labels = dict(enumerate(rows.get("Y_Unit_Label", [])))
        units = [labels.get(place, "") if place else "s" for place in text.places]
        rate_hz, error = _rate_of_step(rows["Delta_X"][1], 1.0) if "Delta_X" in rows else (None, 0.0)
        if "Date" in rows and "Time" in rows:
            stamp = np.array([f"{rows['Date'][1]} {rows['Time'][1]}".encode()])
            start_s = float(np.nan_to_num(DateReader(stamp).seconds(stamp)[0])) or None
    else:
        rate_hz, error = _stated_rate(text.preamble)
    return Part(str(path), text.names, units, text.chunks, text.head, rate_hz, error, start_s)


def _rate_of_step(text: str, unit_s: float) -> tuple[float | None, float]:
    """The rate, and the share by which the step's last digit leaves it open."""
    step = Decimal(text.replace(",", "."))
    if step <= 0:
        return None, 0.0
    return float(1 / (step * Decimal(str(unit_s)))), 0.5 * 10.0 ** int(step.as_tuple().exponent) / float(step)


def _stated_rate(lines: list[str]) -> tuple[float | None, float]:
    """From a line such as `# Sampling rate: 200 Hz` or `dt = 5 ms`."""
    for line in lines:
        found = _RATE.search(line)
        # "Baud rate" is no sampling rate, and 1,000 may be one or a thousand.
        if found and not re.fullmatch(r"\d{1,3},\d{3}", found[2]):
            hertz = _HERTZ.get((found[1] or found[3]).lower())
            bare = found[0].lower().startswith("rate") and re.search(r"\w", line[: found.start()])
            if hertz and not bare and (rate_hz := float(found[2].replace(",", ".")) * hertz):
                return rate_hz, 0.0
        if (found := _STEP.search(line)) and (unit_s := seconds_in(found[1] or found[3])):
            return _rate_of_step(found[2], unit_s)
    return None, 0.0
