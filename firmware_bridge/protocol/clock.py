"""A device's true sample rate, from when its samples reach the host.

A sample can arrive late but never early, so the least-delayed arrivals lie on a line whose slope is the
true period. The recent arrivals are cut into stretches, and a robust line is put through the best of each.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

_STRETCHES = 8
_PAIRS = np.triu_indices(_STRETCHES, 1)
_KEPT = 2400  # ten minutes at four a second, short enough to follow an RC oscillator through the day
_RECENT = 40
_LEAST_DOUBT_S = 0.002
_SETTLED = 20e-6
_CREDIBLE = (0.01, 1.5)  # true rate over nominal. Outside this the sender is not sampling as it sends


@dataclass(frozen=True, slots=True)
class Line:
    """The sample at `index` was taken at `host_s` on the host's steady clock."""

    rate_hz: float
    host_s: float
    index: int

    def time_s(self, index: float) -> float:
        return self.host_s + (index - self.index) / self.rate_hz

    def index_at(self, host_s: float) -> float:
        return self.index + (host_s - self.host_s) * self.rate_hz


class ClockEstimator:
    """Keeps to the nominal rate until the arrivals prove it wrong."""

    def __init__(self, nominal_hz: float) -> None:
        self.nominal_hz = self.rate_hz = nominal_hz
        self.racing = False
        """Samples come much faster than they can have been taken, as in a replay. Time is then the data's."""
        self._doubt = 0.0  # relative; of the measured rate in use, or 0 while the nominal one stands
        self._fitted_hz: float | None = None  # the latest fit, whether or not it was good enough to use
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=_KEPT)
        self._recent: deque[tuple[int, float]] = deque(maxlen=_RECENT)
        self._first = (0, 0.0)
        self._until_fit = 2 * _STRETCHES

    def restart(self) -> None:
        """Forget the arrivals, because the count of samples was broken. The rate stands until disproved."""
        self._arrivals.clear()
        self._recent.clear()
        self._until_fit = 2 * _STRETCHES

    def observe(self, index: int, host_s: float) -> Line:
        """Note that all samples before `index` had arrived by `host_s`. Returns the best line so far."""
        if not self._arrivals:
            self._first = (index, host_s)
        self._arrivals.append((index, host_s))
        self._recent.append((index, host_s))
        first_index, first_s = self._first
        self.racing = (index - first_index) / self.nominal_hz > _CREDIBLE[1] * (host_s - first_s) + 1
        if self.racing:
            return Line(self.rate_hz, first_s, first_index)
        self._until_fit -= 1
        if self._until_fit <= 0:
            self._fit()
            self._until_fit = 4 + len(self._arrivals) // 40
        return Line(self.rate_hz, self._due_s(index, self.rate_hz), index)

    def lateness_s(self, index: int, host_s: float) -> float:
        """How far an arrival is behind those before it. 0 until there is a fit to judge by."""
        if self._fitted_hz is None or not self._recent or self.racing:
            return 0.0
        return host_s - max(self._due_s(index, self._fitted_hz), self._due_s(index, self.rate_hz))

    def _due_s(self, index: int, rate_hz: float) -> float:
        return min([host_s + (index - then) / rate_hz for then, host_s in self._recent])

    def _fit(self) -> None:
        arrivals = np.array(self._arrivals)[len(self._arrivals) % _STRETCHES :]
        indices, times_s = (arrivals - arrivals[0]).T.reshape(2, _STRETCHES, -1)
        period_s, rows = 1 / (self._fitted_hz or self.rate_hz), np.arange(_STRETCHES)
        for _ in range(3):  # which arrival was least delayed depends on the slope
            best = np.argmin(times_s - indices * period_s, axis=1)
            x, y = indices[rows, best], times_s[rows, best]
            period_s = float(np.median((y[_PAIRS[1]] - y[_PAIRS[0]]) / (x[_PAIRS[1]] - x[_PAIRS[0]])))
        if not 1 / _CREDIBLE[1] < period_s * self.nominal_hz < 1 / _CREDIBLE[0]:
            return
        self._fitted_hz = 1 / period_s
        # The worst stretch is left out: a stalled host spoils one, and says nothing about the device.
        delays_s = np.sort(y - x * period_s)
        doubt = (4 * (delays_s[-2] - delays_s[0]) + _LEAST_DOUBT_S) / ((x[-1] - x[0]) * period_s)
        if abs(math.log(self.rate_hz * period_s)) > doubt or doubt < max(self._doubt, _SETTLED):
            self.rate_hz, self._doubt = self._fitted_hz, float(doubt)
