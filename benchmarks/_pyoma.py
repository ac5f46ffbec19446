"""pyOMA2's SSI-cov on each window of a recording. Runs in the peers' environment, and prints JSON."""

import json
import logging
import sys
import time

import numpy as np
from pyoma2.algorithms.ssi import SSI
from pyoma2.setup.single import SingleSetup

logging.disable(logging.WARNING)
path, rate_hz, window_s, modes_hz = json.loads(sys.argv[1])
samples = np.load(path).astype(float)
length = round(rate_hz * window_s)
found, start = [], time.process_time()
for first in range(0, len(samples) - length + 1, length):
    setup = SingleSetup(samples[first : first + length], fs=rate_hz)
    setup.detrend_data()
    setup.decimate_data(q=5)
    ssi = SSI(name="ssi", method="cov", br=30, ordmax=30, step=2)
    setup.add_algorithms(ssi)
    setup.run_by_name("ssi")
    # For each mode, the median over model orders of the nearest pole within 4%.
    poles = np.nan_to_num(ssi.result.Fn_poles)
    nearest = [poles[np.abs(poles - hz).argmin(axis=0), np.arange(poles.shape[1])] for hz in modes_hz]
    found.append(
        [np.median(row[np.abs(row / hz - 1) < 0.04]) for row, hz in zip(nearest, modes_hz, strict=True)]
    )
print(json.dumps({"hz": found, "seconds": (time.process_time() - start) / len(found)}))
