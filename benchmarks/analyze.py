"""`modewatch analyze` on the simulated frame: 16 channels at 1000 Hz, six modes, from an `.npy` file.

The speed is in processor time, less what a two-second file takes, which is the start-up.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import Figure, command_usage
from edge.sources.simulator import Frame, Simulator

MODES = "9.4,11.8,16.4,25.5,32,38.7"


def run():
    with tempfile.TemporaryDirectory() as folder:

        def recording(seconds):
            path = Path(folder, f"{seconds}.npy")
            samples = np.lib.format.open_memmap(path, "w+", np.float32, (seconds * 1000, 16))
            for block in Simulator(Frame(), 1000).blocks(seconds, 2):
                samples[block.index : block.index + len(block.samples)] = block.samples
            return path

        def best(*arguments):
            return min(
                (command_usage("analyze", *arguments, "--rate", 1000) for _ in range(3)),
                key=lambda u: u.cpu_s,
            )

        start = best(recording(2), "--modes", MODES)
        yield Figure("a small file", f"{start.wall_s:.2f} s, {start.peak_mb:.0f} MB", goal="2 s")
        paths = {seconds: recording(seconds) for seconds in (720, 7200)}
        for seconds, what, options, goal in (
            (720, "", ("--modes", MODES), "3,000×, aim 10,000×"),
            (7200, "", ("--modes", MODES), "3,000×, aim 10,000×"),
            (7200, ", modes found from the data", (), ""),
            (7200, ", printing `instant` too", ("--modes", MODES, "--kinds", "mode,instant"), ""),
        ):
            used = best(paths[seconds], "--json", *options)
            speed = f"{seconds / (used.cpu_s - start.cpu_s):,.0f}× real time, {used.peak_mb:.0f} MB"
            yield Figure(f"{seconds // 60} min{what}", speed, goal=goal)
        helps = min(command_usage("--help").wall_s for _ in range(5))
        yield Figure("`modewatch --help`", f"{helps:.2f} s", goal="0.3 s")
