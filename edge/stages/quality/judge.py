"""Judges each channel of a stretch: by itself, beside the others, and beside its own past."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.dsp.decimate import Leveller
from edge.jit import kernel
from edge.samples import Samples

Vector = NDArray[np.float64]

_MISSING_SHARE = 0.02
_CLIPPED_SHARE = 0.005
_STUCK_S = 2.0
_SPIKE_S = 5.0
_PROBES = 2000  # rows that stand for the stretch in the channels' covariance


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
    means, rms, noise, kurtosis, still, clipped, probes = _measure(
        rows, count, max(1, round(count / rate_hz / _SPIKE_S))
    )
    # A door that slams beside a sensor gives spikes too, but not in most parts of a stretch.
    kurtosis = np.sort(kurtosis, axis=1)[:, (kurtosis.shape[1] - 1) // 2]
    offsets = np.nan_to_num(offsets) + means
    faults: list[tuple[str | None, str]] = [(None, "")] * len(rows)
    held = (still >= _STUCK_S * rate_hz) & (still > 20 * _peers(still))
    for c in np.flatnonzero(
        (missing > _MISSING_SHARE * count) | (still >= count - 1) | held | (clipped > _CLIPPED_SHARE)
    ):
        if missing[c] > min(_MISSING_SHARE * count, still[c] / 2):
            faults[c] = "missing", f"{missing[c] / count:.0%} of its values are absent"
        elif still[c] >= count - 1 or held[c]:
            zero = np.count_nonzero(np.abs(rows[c, :count] + (offsets[c] - means[c])) < 1e-7) >= still[c]
            faults[c] = (
                "dead" if zero else "stuck",
                f"its value did not change for {still[c] / rate_hz:.0f} s",
            )
        else:
            faults[c] = "clipped", f"{clipped[c]:.1%} of its values are at the end of its range"

    traits = np.full((2, len(rows)), np.nan)
    live = np.flatnonzero([fault in (None, "clipped") for fault, _ in faults])
    if len(live) > 1:
        level, spikes = rms[live] / _peers(rms[live]), kurtosis[live] / _peers(kurtosis[live])
        shared = _explained(probes[live])
        traits[:, live] = level, shared
        rattles = (kurtosis[live] > 15) & (spikes > 5)
        company = _peers(shared)
        # A channel is at fault if it moved with the others and no longer does, while they still do.
        # With no past, it has to stand far apart: a vertical channel may rightly share nothing with the rest.
        was_level, was_shared = usual[:, live]
        apart = (shared < 0.3) & (company > 0.6)
        changed = apart & (was_shared > 0.7) & (shared < 0.35 * was_shared * company)
        white = noise[live] > 0.9 * rms[live]
        loud = (white | apart) & (level > np.where(np.isnan(was_level), 4, 4 * np.fmax(was_level, 1)))
        faint = white & (shared < 0.3) & (level < 0.03 * np.fmin(was_level * 5, 1))
        for at in np.flatnonzero(rattles | changed | loud | faint):
            c, ratio = live[at], level[at] / np.nan_to_num(was_level[at], nan=1.0)
            if faults[c][0]:
                continue
            if rattles[at]:
                faults[c] = "loose", "it shows sharp spikes that the other channels do not"
            elif loud[at] or (changed[at] and ratio > 1.5):
                faults[c] = (
                    "noisy",
                    f"it reads {level[at]:.1f} times the other channels, and not their motion",
                )
            elif faint[at] or white[at]:
                faults[c] = "dead", "it shows only faint noise while the other channels move"
            else:
                faults[c] = "loose", "it no longer moves with the other channels"
    figures = zip(faults, offsets.tolist(), rms.tolist(), noise.tolist(), strict=True)
    return [ChannelState(*fault, *rest) for fault, *rest in figures], traits


def _peers(values: Vector) -> Vector:
    """For each channel, a median of the others."""
    if len(values) == 1:
        return values
    ordered, middle = np.sort(values), (len(values) - 1) // 2
    return np.where(values <= ordered[middle], ordered[middle + 1], ordered[middle]) + 1e-300


def _explained(probes: Samples) -> Vector:
    """The share of each channel's variance that a regression on the others explains, less chance."""
    channels, count = probes.shape
    covariance = (probes @ probes.T).astype(float)
    scale = np.sqrt(covariance.diagonal()) + 1e-30
    left = 1 / np.linalg.inv(covariance / scale / scale[:, None] + 1e-4 * np.eye(channels)).diagonal()
    return 1 - left * count / max(1, count - channels)


@kernel
def _measure(
    rows: Samples, count: int, parts: int
) -> tuple[Vector, Vector, Vector, Vector, Vector, Vector, Samples]:
    channels = len(rows)
    means, rms, noise = np.empty(channels), np.empty(channels), np.empty(channels)
    kurtosis, still, clipped = np.empty((channels, parts)), np.zeros(channels), np.zeros(channels)
    probes = np.empty((channels, min(count, _PROBES)), np.float32)
    for c in range(channels):
        row, probe = rows[c, :count], probes[c]
        steps, repeats = 0.0, 0
        for part in range(parts):
            earlier = row[part * count // parts :]
            later = earlier[1 : count // parts + 1]
            squares = fourths = 0.0
            for i in range(later.size):
                step = float(later[i] - earlier[i])
                squares += step * step
                fourths += step * step * step * step
                repeats += step == 0
            steps += squares
            kurtosis[c, part] = fourths * later.size / (squares * squares + 1e-300)
        noise[c] = np.sqrt(steps / (2 * count))

        # Taken about a straight line, so that drift passes for neither motion nor noise.
        total = moment = lever = power = 0.0
        for i in range(probe.size):
            probe[i] = row[i * count // probe.size]
            total += probe[i]
            moment += probe[i] * (i - (probe.size - 1) / 2)
            lever += (i - (probe.size - 1) / 2) ** 2
        means[c] = total / probe.size
        for i in range(probe.size):
            probe[i] -= means[c] + moment / (lever + 1e-300) * (i - (probe.size - 1) / 2)
            power += float(probe[i]) ** 2
        rms[c] = np.sqrt(power / probe.size)
        still[c] = 1
        if repeats >= 3:
            still[c], clipped[c] = _flat_runs(row)
    return means, rms, noise, kurtosis, still, clipped, probes


@kernel
def _flat_runs(row: Samples) -> tuple[int, float]:
    """The longest run of one value, and the share of values that sit on a rail."""
    lowest = highest = row[0]
    finest = np.float32(np.inf)
    run = longest = 1
    for i in range(1, row.size):
        lowest, highest = min(lowest, row[i]), max(highest, row[i])
        step = abs(row[i] - row[i - 1])
        finest = min(finest, step if step > 0 else finest)
        run = run + 1 if step == 0 else 1
        longest = max(longest, run)
    if highest - lowest < 12 * finest:
        return longest, 0.0  # a quiet signal on a coarse converter has few values, and rests on them all
    on_rail = beside = 0
    margin = np.float32(1.5) * finest
    for i in range(row.size):
        on_rail += (row[i] == lowest) | (row[i] == highest)
        beside += (row[i] < lowest + margin) | (row[i] > highest - margin)
    # A rail holds far more values than the level next to it. The crest of a slow, steady tone does not.
    return longest, on_rail / row.size if on_rail >= 8 and on_rail > 4 * (beside - on_rail) else 0.0
