"""Writes a recording, such as a capture, in the formats that other programs read."""

import csv
import io
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from edge.errors import InputError, ModewatchError
from edge.samples import Block, Clock
from edge.sources.files.quantities import acceleration_in, split_unit
from edge.sources.files.recording import Recording

_MSEED_BANDS = (
    (5000, "J"),
    (1000, "F"),
    (250, "C"),
    (80, "H"),
    (10, "B"),
    (0, "M"),
)  # by the least rate in Hz


def text_cell(text: str) -> str:
    """`text` as a CSV cell that a spreadsheet shows and does not run. Quoting is left to the CSV writer."""
    return (
        f"'{text}"
        if text.startswith(("\t", "\r")) or text.lstrip().startswith(tuple("=+-@＝＋－＠"))
        else text
    )


def write_recording(recording: Recording, path: Path) -> None:
    """Write it whole or not at all, in the format that the suffix of `path` names."""
    writers = {".csv": _write_csv, ".uff": _write_uff, ".unv": _write_uff, ".mseed": _write_mseed}
    if path.suffix.lower() not in writers:
        raise InputError(f"{path}: cannot tell the format. End the name in one of {', '.join(writers)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder. Make it, or choose another place.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(b"")
        writers[path.suffix.lower()](recording, partial)
        partial.replace(path)
    except ModuleNotFoundError as error:
        raise ModewatchError(f"{path} needs {error.name}: pip install 'modewatch[formats]'.") from None
    finally:
        partial.unlink(missing_ok=True)


def _blocks(recording: Recording) -> Iterator[Block]:
    return (item for item in recording if isinstance(item, Block))


def _time_s(clock: Clock, index: int | np.ndarray) -> float | np.ndarray:
    return clock.time_s + (index - clock.index) / clock.rate_hz


def _write_csv(recording: Recording, path: Path) -> None:
    """Unix seconds, then the channels. Lost rows are absent, and a lost value is an empty cell."""
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    # A name such as "deck (g)" must not claim a unit that the values no longer have.
    names = [
        f"{name} (m/s2)" if acceleration_in(split_unit(name)[1]) not in (None, 1) else name
        for name in recording.layout.channels
    ]
    header = io.StringIO()
    csv.writer(header, lineterminator="\r\n").writerow(["time_s", *map(text_cell, names)])
    with path.open("wb") as file:
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        for block in _blocks(recording):
            times_s = np.round(_time_s(block.clock, block.index + np.arange(len(block.samples))), 6)
            arrays = []
            for column in (times_s, *np.ascontiguousarray(block.samples.T)):
                # Through buffers, since pa.array would import pandas.
                present = np.packbits(~np.isnan(column), bitorder="little")
                buffers = [pa.py_buffer(present), pa.py_buffer(column)]
                arrays.append(pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), buffers))
            batch = pa.RecordBatch.from_arrays(arrays, names=list(map(str, range(len(arrays)))))
            arrow_csv.write_csv(batch, file, arrow_csv.WriteOptions(include_header=False))


def _write_uff(recording: Recording, path: Path) -> None:
    """A data set 58 for each channel, in ASCII, which every reader takes. A lost sample is NaN."""
    import pyuff

    from edge.sources.files.uff import ACCELERATION, DATE_FORMAT, TIME, TIME_RESPONSE

    samples, first = recording.read_all(), next(_blocks(recording), None)
    if first is None or len(samples) < 2:
        raise InputError("The recording has fewer than the two samples that UFF needs.")
    whole_s, fraction_s = divmod(float(_time_s(first.clock, 0)), 1)
    common = {
        "type": 58,
        "func_type": TIME_RESPONSE,
        "id3": f"{datetime.fromtimestamp(whole_s, UTC):{DATE_FORMAT}}" if whole_s else "NONE",
        "rsp_dir": 0,
        "ref_node": 0,
        "ref_dir": 0,
        "abscissa_spacing": 1,
        "abscissa_spec_data_type": TIME,
        "abscissa_axis_lab": "Time",
        "abscissa_axis_units_lab": "s",
        "ordinate_spec_data_type": ACCELERATION,
        "ordinate_len_unit_exp": 1,
        "ordinate_axis_lab": "Acceleration",
        "ordinate_axis_units_lab": "m/s2",
        "orddenom_spec_data_type": 0,
        "x": fraction_s + np.arange(len(samples)) / first.clock.rate_hz,
    }
    for column, name in enumerate(recording.layout.channels):
        # The title is one line of 80 bytes, and a run of spaces before -1 would end the data set.
        title = " ".join(name.split()).encode()[:80].decode(errors="ignore")
        data_set = common | {
            "id1": title,
            "rsp_node": column + 1,
            "data": samples[:, column].astype(np.float64),
        }
        pyuff.UFF(str(path)).write_sets(data_set, mode="add")


def _write_mseed(recording: Recording, path: Path) -> None:
    """Version 2, which ObsPy reads, with 32-bit floats. Its codes are short, so a channel goes by position."""
    from pymseed import DataEncoding, MS3TraceList, nslc2sourceid

    band = next(code for least_hz, code in _MSEED_BANDS if recording.layout.rate_hz >= least_hz)
    with path.open("wb") as file:
        for block in _blocks(recording):
            with MS3TraceList() as traces:
                for position, column in enumerate(np.ascontiguousarray(block.samples.T)):
                    edges = np.flatnonzero(np.diff(~np.isnan(column), prepend=False, append=False))
                    for first, last in edges.reshape(-1, 2).tolist():
                        traces.add_data(
                            nslc2sourceid("XX", "SHM", f"{position:02}", f"{band}N1"),
                            column[first:last],
                            "f",
                            block.clock.rate_hz,
                            starttime=round(float(_time_s(block.clock, block.index + first)) * 1e6) * 1000,
                        )
                file.writelines(traces.generate(encoding=DataEncoding.FLOAT32, format_version=2))
