"""The likeliest values for missing samples, given their neighbours in time and on other channels.

A two-sided filter needs inputs across holes and past both ends of a record. Its taps are large and
nearly cancel, so a zero or a repeated value there would throw it far off.
"""

import numpy as np
from scipy import linalg

from edge.dsp.frf import ROWS_PER_UNKNOWN, Array, Mask, window_products

MAX_ORDER = 24
_MAX_UNKNOWNS = 400
_FLOOR = 1e-7  # of the variance: keeps the equations well conditioned on band-limited data
_MARGIN = 128


def near(rows: Mask, before: int, after: int) -> Mask:
    """For each row, whether one from `before` earlier to `after` later is set."""
    total = np.cumsum(np.pad(rows, (before + 1, after)))
    return total[before + after + 1 :] > total[: len(rows)]


def fit_precision(samples: Array) -> Array:
    """The inverse covariance of a vector autoregression, by lag: (order + 1, channels, channels).

    `samples` is (samples, channels), z-scored, with NaN in the holes.
    """
    count = samples.shape[1]
    missing = np.isnan(samples).any(axis=1)
    for order in range(min(MAX_ORDER, _MAX_UNKNOWNS // count), -1, -1):
        use = ~near(missing, 0, order)[: len(samples) - order]
        if use.sum() >= ROWS_PER_UNKNOWN * (order + 1) * count:
            break
    upper = window_products(np.nan_to_num(samples), use, order + 1) / max(int(use.sum()), 1)
    factor = linalg.cholesky(upper + _FLOOR * np.eye(len(upper)))
    # The last columns of the inverse factor turn a window into its newest row's white innovations.
    whiten = linalg.solve_triangular(factor, np.eye(len(upper))[:, -count:]).reshape(order + 1, count, count)
    return np.array(
        [np.einsum("kic,kjc->ij", whiten[: order + 1 - lag], whiten[lag:]) for lag in range(order + 1)]
    )


def extend(samples: Array, precision: Array, count: int) -> Array:
    """The `count` rows after the last of `samples`, which is finite."""
    known = samples[-len(precision) :]
    unknown = np.full((count + _MARGIN, samples.shape[1]), np.nan)
    return _solved(np.concatenate([known, unknown]), precision)[len(known) :][:count]


def extend_back(samples: Array, precision: Array, count: int) -> Array:
    """The `count` rows before the first of `samples`, which is finite."""
    return extend(samples[::-1], precision.transpose(0, 2, 1), count)[::-1]


def fill(samples: Array, precision: Array) -> Array:
    """`samples` with a value in place of every NaN. Deep inside a gap, that is the mean."""
    missing = np.isnan(samples)
    if not missing.any():
        return samples
    padded = np.pad(samples, ((_MARGIN, _MARGIN), (0, 0)), constant_values=np.nan)
    padded[~near(~np.isnan(padded).all(axis=1), _MARGIN, _MARGIN)] = 0
    result = padded[_MARGIN:-_MARGIN].copy()
    step = int(np.clip(4e6 // precision.size, _MARGIN, 4096))
    for start in range(0, len(samples), step):
        if np.isnan(result[start : start + step]).any():
            part = _solved(padded[start : start + step + 2 * _MARGIN], precision)
            result[start : start + step] = part[_MARGIN:-_MARGIN]
    return result


def _solved(samples: Array, precision: Array) -> Array:
    """Sets the NaNs so that the innovations are least. Rows outside `samples` count as zero."""
    rows, columns = np.nonzero(np.isnan(samples))
    result = np.nan_to_num(samples)
    pull = result @ precision[0]
    for lag in range(1, min(len(precision), len(result))):
        pull[:-lag] += result[lag:] @ precision[lag].T
        pull[lag:] += result[:-lag] @ precision[lag]
    width = int((np.searchsorted(rows, rows + len(precision)) - np.arange(len(rows))).max())
    bands = np.zeros((width, len(rows)))
    reach = np.concatenate([precision, np.zeros_like(precision[:1])])
    for offset, band in enumerate(bands):
        end = len(rows) - offset
        lags = np.minimum(rows[offset:] - rows[:end], len(precision))
        band[:end] = reach[lags, columns[:end], columns[offset:]]
    factor = linalg.cholesky_banded(bands, lower=True)
    result[rows, columns] = linalg.cho_solve_banded((factor, True), -pull[rows, columns])
    return result
