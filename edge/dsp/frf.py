"""The frequency response from several inputs to one output, as a two-sided filter.

The textbook estimate divides averaged cross-spectra, bin by bin. On a lightly damped structure its
windows leak more than a good sensor's noise. The same equations are solved here for the impulse
response, from cross-spectra of the whole record with the ends of each stretch counted exactly.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, linalg

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

ROWS_PER_UNKNOWN = 6
RIDGE = 1e-11  # keeps the equations solvable when one input repeats another
_CAUTION = 1.5  # real errors come in bursts, which a filter fits more readily than white noise
_BLOCK = 1 << 14


def apply_filter(inputs: Array, taps: Array) -> Array:
    """`output[t]` is the sum of `inputs[t : t + len(taps)] * taps`, for every `t` where that fits.

    `inputs` is (samples, inputs) and `taps` is (span, inputs).
    """
    span = len(taps)
    size = fft.next_fast_len(min(len(inputs), _BLOCK + span), real=True)
    response = fft.rfft(taps[::-1], size, axis=0)
    output = np.empty(len(inputs) - span + 1)
    for start in range(0, len(output), size - span + 1):
        part = inputs[start : start + size]
        spectrum = np.einsum("fi,fi->f", fft.rfft(part, size, axis=0), response)
        output[start : start + size - span + 1] = fft.irfft(spectrum, size)[span - 1 : len(part)]
    return output


def correlate(left: Array, inputs: Array, span: int) -> Array:
    """The sum over `t` of `left[t, i] * inputs[t + lag, j]`, shape (i, span, j), from cross-spectra."""
    size = fft.next_fast_len(max(8 * span, 1024), real=True)
    hop = size - span + 1
    cross = np.zeros((size // 2 + 1, left.shape[1], inputs.shape[1]), complex)
    for start in range(0, len(left), hop):
        first = fft.rfft(left[start : start + hop], size, axis=0)
        cross += first.conj()[:, :, None] * fft.rfft(inputs[start : start + size], size, axis=0)[:, None]
    return fft.irfft(cross, size, axis=0)[:span].transpose(1, 0, 2)


def window_products(inputs: Array, use: Mask, span: int) -> Array:
    """`rows.T @ rows`, where `rows` would hold `inputs[t : t + span].ravel()` for each `t` in `use`.

    `use` has `len(inputs) - span + 1` values. Only the upper triangle of the result is right.
    """
    count = inputs.shape[1]
    # One step down a diagonal moves every window on by a sample, which changes the sum only at the ends
    # of each stretch of used rows.
    ends = np.flatnonzero(np.diff(use, prepend=False, append=False))
    windows = sliding_window_view(np.pad(inputs, ((1, 1), (0, 0))).ravel(), span * count)[::count]
    products = np.zeros((span * count, span * count))
    for sign, rows in ((-1.0, ends[::2]), (1.0, ends[1::2])):
        for start in range(0, len(rows), 512):
            edge = windows[rows[start : start + 512]]
            linalg.blas.dsyrk(sign, edge.T, 1.0, products.T, lower=True, overwrite_c=True)
    products[:count] = correlate(inputs[: len(use)] * use[:, None], inputs, span).reshape(count, -1)
    for row in range(count, span * count, count):
        products[row : row + count, row:] += products[row - count : row, row - count : -count]
    return products


def fit_filter(inputs: Array, target: Array, max_ahead: int, unknowns: int) -> tuple[Array, int]:
    """Taps for `apply_filter`, and how many of them lie after the predicted sample.

    `inputs` is (samples, inputs), finite and z-scored. `target` is (samples,), NaN where it is not to be
    used. The filter is as long as the data can support, up to `unknowns` taps over all inputs.
    """
    count = inputs.shape[1]
    span = max(1, min(unknowns, int(np.isfinite(target).sum()) // ROWS_PER_UNKNOWN) // count)
    ahead = min(max_ahead, (span - 1) // 2)
    behind = min(span - 1 - ahead, 4 * max_ahead)
    span = behind + 1 + ahead
    wanted = target[behind : len(target) - ahead]
    use = np.isfinite(wanted)
    wanted = np.where(use, wanted, 0.0)

    # With the lags nearest first, one factorisation holds the solution for every shorter filter too.
    lags = np.argsort(np.abs(np.arange(span) - behind), kind="stable")
    order = (lags[:, None] * count + np.arange(count)).ravel()
    products = _reordered(window_products(inputs, use, span), order)
    products[np.diag_indices(len(order))] += RIDGE * len(inputs)
    factor = linalg.cholesky(products.T, lower=True, overwrite_a=True, check_finite=False)
    cross = correlate(wanted[:, None], inputs, span).ravel()[order]
    gains = linalg.solve_triangular(factor, cross, lower=True, check_finite=False)

    explained = float(gains @ gains)
    unexplained = max(float(wanted @ wanted) - explained, 0.0)
    gains *= _shares(gains, unexplained / max(int(use.sum()) - len(gains), 1), count)
    # Drift and knocks pass for signal in that test. So the worse the fit, the more its far lags fade out.
    fade = min(10 * unexplained / (explained or 1.0), 1.0)
    gains *= 1 - fade * np.clip(1.25 * np.arange(len(gains)) / len(gains) - 0.25, 0, 1)
    taps = np.zeros(span * count)
    taps[order] = linalg.solve_triangular(factor, gains, lower=True, trans="T", check_finite=False)
    kept = lags[: np.flatnonzero(gains).max(initial=0) // count + 1]
    return taps.reshape(span, count)[kept.min() : kept.max() + 1], int(kept.max() - behind)


def _reordered(upper: Array, order: NDArray[np.intp]) -> Array:
    """A symmetric matrix, given by its upper triangle, with rows and columns in `order`. In place."""
    for row in range(len(upper)):
        upper[row + 1 :, row] = upper[row, row + 1 :]
        upper[row] = upper[row, order]
    for start in range(0, len(upper), 128):
        upper[:, start : start + 128] = upper[order, start : start + 128]
    return upper


def _shares(gains: Array, noise: float, count: int) -> Array:
    """James-Stein factors for ever longer groups of lags. They reach 0 where only noise is left to fit."""
    edges = [0]
    while edges[-1] < len(gains):
        edges.append(edges[-1] + max(edges[-1] // 2, 32) // count * count + count)
    shares = np.zeros_like(gains)
    for start, stop in pairwise(edges):
        group = gains[start:stop]
        by_chance = _CAUTION * noise * len(group)
        if group @ group > by_chance + 2 * noise * np.sqrt(2 * len(group)):
            shares[start:stop] = 1 - by_chance / (group @ group)
    return np.maximum.accumulate(shares[::-1])[::-1]
