"""Finds lost samples from the counter or time stamp that each sample carries."""

import numpy as np
from numpy.typing import NDArray

_BINARY_WRAPS = (1 << 8, 1 << 16, 1 << 32)
_WRAPS = (*_BINARY_WRAPS, 1 << 15, 1 << 24, 1 << 31, *(10**power for power in range(2, 10)))

Run = tuple[NDArray[np.float64], int | None, bool]
"""Consecutive rows, with the `lost` and `exact` of a Batch."""


class Numbering:
    """Marks may be in any unit, and may wrap. Without `period`, their step is learned from the first few.

    A mark out of sequence is believed only once the next one agrees with it, so a damaged mark costs one
    sample and not a false gap.
    """

    def __init__(self, period: float | None = None, learn_from: int = 32, tick: float = 0.0) -> None:
        """`tick` is what the marks are rounded to, if their clock is not the one that times the samples."""
        self._period, self._learn_from, self._tick = period, learn_from, tick
        self._jitter = 0.0
        self._last: float | None = None
        self._held: NDArray[np.float64] | None = None

    def split(self, rows: NDArray[np.float64]) -> list[Run]:
        """`rows` is (samples, columns), with the marks in column 0. Some may be kept for the next call."""
        rows = rows[np.abs(rows[:, 0]) < 2.0**63]
        if self._held is not None:
            rows, self._held = np.concatenate([self._held, rows]), None
        if self._period is None and len(rows) > self._learn_from:
            self._learn(np.diff(rows[:, 0]))
        if self._period is None or not len(rows):
            self._held = rows[-self._learn_from :]
            return []
        if self._last is not None and self._is_next(np.diff(rows[:, 0], prepend=self._last)).all():
            self._last = float(rows[-1, 0])
            return [(rows, 0, True)]
        marks = rows[:, 0].tolist()
        runs: list[tuple[list[int], int | None]] = []
        for at, mark in enumerate(marks):
            steps = self._steps(self._last, mark)
            if steps != 1:
                if at + 1 == len(marks):
                    self._held = rows[at:]
                    break
                onward = self._steps(mark, marks[at + 1])
                if self._jitter and steps and self._steps(self._last, marks[at + 1]) == 2:
                    steps = 1  # stamped late, but nothing is missing
                elif onward != 1 and not (steps and onward):
                    continue
            if steps != 1 or not runs:
                runs.append(([], steps - 1 if steps else None))
            runs[-1][0].append(at)
            self._last = mark
        return [(rows[kept], lost, lost == 0 or (bool(lost) and not self._jitter)) for kept, lost in runs]

    def _learn(self, steps: NDArray[np.float64]) -> None:
        deviations = np.abs(steps - np.median(steps))
        jitter = float(np.quantile(deviations, 0.8, method="lower"))
        if 0 < np.median(steps) <= 2 * self._tick and not (steps % 1).any():
            jitter = max(jitter, self._tick)  # a clock this coarse gains or drops a tick now and then
        period = float(steps[deviations <= 2 * jitter].mean())
        if period > 0:
            self._period, self._jitter = period, jitter if jitter > 1e-6 * period else 0.0

    def _is_next(self, step: NDArray[np.float64] | float) -> NDArray[np.bool_]:
        assert self._period is not None
        least = min(0.0, self._period - 1.5 * self._jitter)  # a coarse clock may stamp two samples alike
        return np.logical_and(step > least, step < 1.5 * self._period + self._jitter)

    def _steps(self, before: float | None, after: float) -> int | None:
        """How many periods lie between two marks, or None if the count has started again."""
        assert self._period is not None
        if before is None:
            return None
        step = after - before
        if self._is_next(step) or (step < 0 and any(self._is_next(step + wrap) for wrap in _WRAPS)):
            return 1
        if step < 0:
            wrap = next((wrap for wrap in _BINARY_WRAPS if wrap > -step), 0)
            step = step + wrap if step + wrap < min(wrap / 8, 1000 * self._period) else 0
        return max(2, round(step / self._period)) if 0 < step < self._period * 2**40 else None
