"""MATLAB's `.mat`. Version 7.3 is HDF5, and streams. The older versions are read whole."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from edge.sources.files.part import Part, Warn
from edge.sources.files.variables import from_variables


def read(path: Path, warn: Warn) -> Part:
    from scipy.io import matlab

    if matlab.matfile_version(str(path), appendmat=False)[0] < 2:
        variables = matlab.loadmat(str(path), appendmat=False, simplify_cells=True)
        return from_variables(str(path), dict(_flatten("", variables)), warn)

    import h5py

    datasets = {}

    def collect(name: str, item: Any) -> None:
        # Text is stored as 16-bit numbers, and what cell arrays hold is kept under "#refs#".
        if isinstance(item, h5py.Dataset) and item.attrs.get("MATLAB_class") != b"char" and name[0] != "#":
            datasets[name.replace("/", ".")] = item

    h5py.File(path).visititems(collect)  # the file stays open for as long as its datasets are held
    return from_variables(str(path), datasets, warn)


def _flatten(prefix: str, struct: dict[str, Any]) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _flatten(f"{prefix}{name}.", value)
        elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
            # A cell array, or an array of structs: each member's arrays get its number.
            for number, member in enumerate(value if isinstance(value, list) else value.ravel(), 1):
                for inner, array in _flatten(prefix, {name: member}):
                    yield (f"{inner}{number}" if array.size > 1 else f"{number}.{inner}"), array
        elif isinstance(value, np.ndarray | int | float):
            yield prefix + name, np.asarray(value)
