"""What `modewatch virtual` takes with all four models, on a simulated crack, where none stops early."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import Figure, command_usage
from tests.support.nonlinear import chain


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "crack.npy"
        for minutes in (0.25, 5, 50):
            np.save(path, chain("crack", 60 * minutes))
            used = command_usage(
                "virtual", path, "--rate", 100, "--target", 4, "--out", path.with_stem("out")
            )
            if minutes >= 5:  # the first run only fills the kernel cache
                yield Figure(
                    f"`virtual` on {minutes} min of 5 channels at 100 Hz",
                    f"{used.wall_s:.1f} s ({used.cpu_s:.1f} s of processor), {used.peak_mb:.0f} MB",
                    goal="under 30 s" if minutes == 5 else "",
                )
