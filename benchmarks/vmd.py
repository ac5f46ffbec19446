"""`edge.vmd` beside fast-vmdpy, the fastest Python package: four modes, 499 iterations, one thread.

The signal is four tones in noise. Times are the best processor time of several calls, compilation aside.
"""

from functools import partial

import numpy as np
from fast_vmdpy import VMD

from benchmarks import Figure, best_seconds
from edge import vmd


def run():
    rng = np.random.default_rng(0)
    ours = partial(vmd, rate_hz=200, modes=4, max_iterations=499, tolerance=0, start="uniform")
    for samples in 1000, 6000, 60_000:
        tones = np.cos(2 * np.pi * np.arange(samples)[:, None] / 200 * [7.5, 21, 44, 70])
        many = tones @ rng.uniform(0.3, 1, (4, 16)) + 0.1 * rng.normal(size=(samples, 16))
        one = many[:, 0].copy()
        # A negative tolerance makes the peer run every iteration too.
        peer = partial(VMD, one, 2000, 0, 4, False, 1, -1)
        modes, _, centres = peer()
        assert len(centres) == 499
        error = np.abs(ours(one).modes - modes[np.argsort(centres[-1])]).max() / np.abs(one).max()
        theirs_s, one_s = best_seconds(peer, 2), best_seconds(partial(ours, one), 30)
        many_s = best_seconds(partial(ours, many), 15)
        speed = f"{one_s * 1e3:.2f} ms, {theirs_s / one_s:.0f}× the peer"
        yield Figure(f"{samples:,} samples", speed, f"{theirs_s * 1e3:.0f} ms", "100×, aim 200×")
        yield Figure("  largest difference ÷ peak", f"{error:.1e}", goal="1e-3")
        yield Figure("  16 channels ÷ one", f"{many_s / one_s:.1f}", goal="4")
