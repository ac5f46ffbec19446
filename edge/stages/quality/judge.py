"""Judges each channel of a stretch: by itself, beside the others, and beside its own past."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.dsp.decimate import Leveller
from edge.jit import kernel
from edge.samples import Samples
from edge.stages.quality.figures import (
    CLIPPED,
    KURTOSIS,
    NOISE,
    RMS,
    STILL,
    Vector,
    echo,
    explained,
    low_median,
    measure_channels,
)

_MISSING_SHARE = 0.02
_CLIPPED_SHARE = 0.005
_STUCK_S = 2.0
_SPIKE_S = 5.0
_MISSING, _STUCK, _CLIPPED, _RATTLING, _NOISY, _FAINT, _ADRIFT = range(1, 8)
_FAULTS = (
    (None, ""),
    ("missing", "{absent:.0%} of its values are absent"),
    ("stuck", "its value did not change for {seconds:.0f} s"),
    ("clipped", "{clipped:.1%} of its values are at the end of its range"),
    ("loose", "it shows sharp spikes that the other channels do not"),
    ("noisy", "it reads {level:.1f} times the other channels, and not their motion"),
    ("dead", "it shows only faint noise while the other channels move"),
    ("loose", "it no longer moves with the other channels"),
)


@dataclass(frozen=True, slots=True)
class ChannelState:
    """One channel over one stretch, in m/s²."""

    fault: str | None
    """`missing`, `dead`, `stuck`, `clipped`, `noisy` or `loose`."""
    evidence: str
    offset: float
    rms: float
    noise: float
    """The root mean square of white noise that would step as far from sample to sample: an upper bound."""


def judge_channels(samples: Samples, rate_hz: float) -> list[ChannelState]:
    """The state of each channel of (samples, channels), with no past to go by."""
    leveller = Leveller(samples.shape[1])
    rows, missing = leveller.push(np.ascontiguousarray(samples, np.float32))
    return judge(rows, len(samples), missing, leveller.offsets, rate_hz, np.full((2, len(rows)), np.nan))[0]


def judge(
    rows: Samples, count: int, missing: NDArray[np.int64], offsets: Samples, rate_hz: float, usual: Vector
) -> tuple[list[ChannelState], Vector]:
    """States from the first `count` columns of `rows`, and the traits to learn `usual` from.

    The traits, (2, channels), are each channel's level over that of its peers, and the share of its
    motion that the others explain. They are NaN where unknown.
    """
    figures, probes = measure_channels(rows, count, max(1, round(count / rate_hz / _SPIKE_S)))
    verdicts, traits = _verdicts(rows, figures, probes, missing, usual, count, _STUCK_S * rate_hz)
    states = []
    for c, (mean, rms, noise, _, still, clipped) in enumerate(figures.T.tolist()):
        offset = 0.0 if math.isnan(offsets[c]) else float(offsets[c])
        fault, evidence = _FAULTS[verdicts[c]]
        if fault:
            evidence = evidence.format(
                absent=missing[c] / count, seconds=still / rate_hz, clipped=clipped, level=traits[0, c]
            )
            if fault == "stuck" and np.count_nonzero(np.abs(rows[c, :count] + offset) < 1e-7) >= still:
                fault = "dead"
        states.append(ChannelState(fault, evidence, offset + mean, rms, noise))
    return states, traits


@kernel
def _verdicts(
    rows: Samples,
    figures: Vector,
    probes: Samples,
    missing: NDArray[np.int64],
    usual: Vector,
    count: int,
    stuck: float,
) -> tuple[NDArray[np.int64], Vector]:
    """Each channel's place in `_FAULTS`, and the traits."""
    channels = len(probes)
    rms, noise, kurtosis, still = figures[RMS], figures[NOISE], figures[KURTOSIS], figures[STILL]
    verdicts, live = np.zeros(channels, np.int64), np.ones(channels, np.bool_)
    for c in range(channels):
        held = still[c] >= count - 1 or (still[c] >= stuck and still[c] > 20 * _peers(still, live, c))
        if missing[c] > _MISSING_SHARE * count or (held and missing[c] > still[c] / 2):
            verdicts[c] = _MISSING
        elif held:
            verdicts[c] = _STUCK
        elif figures[CLIPPED, c] > _CLIPPED_SHARE:
            verdicts[c] = _CLIPPED
    for c in range(channels):
        live[c] = verdicts[c] == 0 or verdicts[c] == _CLIPPED

    traits = np.empty((2, channels))
    shared = explained(probes, live)
    for c in range(channels):
        level, company = rms[c] / _peers(rms, live, c), _peers(shared, live, c)
        traits[0, c], traits[1, c] = level, shared[c]
        if verdicts[c] or math.isnan(company):
            continue
        # A channel is at fault if it moved with the others and no longer does, while they still do.
        # With no past, it has to stand far apart: a vertical channel may rightly share nothing with the rest.
        was_level, was_shared = 1.0 if math.isnan(usual[0, c]) else usual[0, c], usual[1, c]
        apart = shared[c] < 0.3 and company > 0.6
        changed = apart and was_shared > 0.7 and shared[c] < 0.35 * was_shared * company
        white = noise[c] > 0.9 * rms[c]
        if (
            kurtosis[c] > 15
            and kurtosis[c] > 5 * _peers(kurtosis, live, c)
            and echo(rows, count, live, c) < 4
        ):
            verdicts[c] = _RATTLING
        elif ((white or apart) and level > 4 * max(was_level, 1.0)) or (changed and level > 1.5 * was_level):
            verdicts[c] = _NOISY
        elif white and (changed or (shared[c] < 0.3 and level < 0.03 * min(5 * was_level, 1.0))):
            verdicts[c] = _FAINT
        elif changed:
            verdicts[c] = _ADRIFT
    return verdicts, traits


@kernel
def _peers(values: Vector, live: NDArray[np.bool_], channel: int) -> float:
    """The median over the other live channels. NaN with none."""
    others, count = np.empty(values.size), 0
    for c in range(values.size):
        if live[c] and c != channel:
            others[count] = values[c]
            count += 1
    return low_median(others[:count]) + 1e-300 if count else math.nan
