"""Precision of `mode` records, in 60 s windows.

Simulated: structures drawn at random, with two modes 3.5% apart and a third, 1 to 2% damping, 4 to 16
channels and 400 windows each. The physical limit is √(ζ / 2πfT). Each row is the worst of all modes.

Palisaden (Aloisio, Pasca, Tomasi and Fragiacomo, 2020): beside pyOMA2's SSI-cov on the same 90 windows,
in processor time, the whole pipeline against the peer's identification. DROPBEAR: Vereen, Downey, Dodson
and Moura, 2023.
"""

import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks import RECORDINGS, Figure, best_seconds, peer_python
from tests.reference.structures import ambient, physical_limit
from tests.support.tracking import block, field, instants, track

PALISADEN_HZ = [1.882, 2.421, 2.689]


def run():
    yield from _simulated()
    if RECORDINGS.exists():
        yield from _palisaden()
        rows = np.loadtxt(RECORDINGS / "dropbear.txt", skiprows=9)
        at_s, hz, _ = instants(track(block(rows[:, :1], 5000), [30], instant=True))
        correlation = np.corrcoef(hz, np.interp(at_s, rows[:, 3], rows[:, 2]))[0, 1]
        yield Figure(
            "DROPBEAR: correlation of instant frequency with the roller", f"{correlation:.3f}", goal="0.97"
        )


def _simulated():
    scatter, bias, honesty, observed = [], [], [], []
    for seed in range(100, 110):
        rng = np.random.default_rng(seed)
        hz, damping = (
            np.exp(rng.uniform(np.log(2), np.log(20))) * np.array([1, 1.035, 1.7]),
            rng.uniform(0.01, 0.02, 3),
        )
        samples = ambient(rng, hz, damping, rng.normal(size=(rng.integers(4, 17), 3)), 100, 24_000)
        records = track(block(samples, 100), hz.round(1) + np.array([-0.02, 0.02, 0]))
        found_hz = field(records)
        scatter += list(np.nanstd(found_hz, axis=0) / hz / physical_limit(hz, damping, 60))
        bias += list(np.nanmean(found_hz, axis=0) / hz - 1)
        honesty += list(np.nanmean(field(records, "sigma_hz"), axis=0) / np.nanstd(found_hz, axis=0))
        observed.append(np.isfinite(found_hz).mean())
    yield Figure(
        "simulated: scatter ÷ physical limit", f"{max(scatter):.2f} (mean {np.mean(scatter):.2f})", goal="1.2"
    )
    yield Figure("simulated: bias", f"{np.abs(bias).max():.3%}", goal="0.1%")
    yield Figure(
        "simulated: sigma_hz ÷ scatter", f"{min(honesty):.2f} to {max(honesty):.2f}", goal="0.75 to 1.33"
    )
    yield Figure("simulated: windows observed", f"{min(observed):.1%}")


def _palisaden():
    path = RECORDINGS / "palisaden.npy"
    whole = block(np.load(path), 100)
    ours_hz = field(track(whole, [1.85, 2.45, 2.7]))
    ours_s = best_seconds(lambda: track(whole, [1.85, 2.45, 2.7])) / len(ours_hz)
    script, request = Path(__file__).with_name("_pyoma.py"), json.dumps([str(path), 100, 60, PALISADEN_HZ])
    peer = json.loads(
        subprocess.run(
            [peer_python("pyoma-2==1.4.3"), script, request], capture_output=True, check=True
        ).stdout
    )
    ours, theirs = (np.nanstd(hz, axis=0) / np.nanmean(hz, axis=0) for hz in (ours_hz, peer["hz"]))

    def listed(values, spec):
        return ", ".join(format(value, spec) for value in values)

    medians = (listed(np.nanmedian(hz, axis=0), ".3f") for hz in (ours_hz, peer["hz"]))
    yield Figure("Palisaden: medians (Hz)", *medians, f"within 0.5% of {listed(PALISADEN_HZ, '.3f')}")
    yield Figure("Palisaden: scatter", listed(ours, ".2%"), listed(theirs, ".2%"))
    yield Figure("Palisaden: scatter ÷ the peer's", listed(ours / theirs, ".2f"), goal="1.05")
    speed = f"{ours_s * 1e3:.2f} ms, {peer['seconds'] / ours_s:.0f}× the peer"
    yield Figure("Palisaden: time a window", speed, f"{peer['seconds'] * 1e3:.0f} ms", "50×")
