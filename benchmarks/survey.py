"""How many modes `survey` finds in 80 simulated structures, and how long the command takes.

Each has 2 to 8 modes from 0.3 to 80 Hz, 0.2 to 5% damping, 2 to 16 channels and 10 minutes of data. One
force, three, or one for each mode drives it. Half have a mains line and a machine's. A listed mode is true
if it is the only one matched within 1% of a real one, or within 0.7 of that one's half-width.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import Figure, command_usage
from tests.reference.structures import ambient, random_structure, tally
from tests.support.tracking import survey


def run():
    counts = np.zeros(3)
    for seed in range(2000, 2080):
        rng = np.random.default_rng(seed)
        hz, damping, shapes = random_structure(rng)
        samples = ambient(
            rng, hz, damping, shapes, 200, 600, rng.choice([0.02, 0.1, 0.4]), forces=(None, 1, 3)[seed % 3]
        )
        hum = np.sin(2 * np.pi * np.arange(len(samples))[:, None] / 200 * [50, rng.uniform(5, 40)])
        samples += seed % 2 * hum @ rng.normal(0, 0.5, (2, len(shapes)))
        listed_hz = [mode.frequency_hz for mode in survey(samples, 200).records()]
        counts += len(hz), len(listed_hz), tally(hz, damping, listed_hz)
    real, listed, matched = counts
    yield Figure(f"modes found, of {real:.0f}", f"{matched / real:.1%}", goal="90%")
    yield Figure("listed modes that are false", f"{1 - matched / listed:.1%}", goal="10%")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recording.npy")
        for minutes in 5, 60:
            shapes = rng.normal(size=(16, 4))
            np.save(path, ambient(rng, [3, 8, 21, 47], [0.01] * 4, shapes, 1000, 60 * minutes))
            used = command_usage("survey", path, "--rate", 1000)
            yield Figure(
                f"`survey`, {minutes} min of 16 × 1000 Hz", f"{used.wall_s:.1f} s, {used.peak_mb:.0f} MB"
            )
