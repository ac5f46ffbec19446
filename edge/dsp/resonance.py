"""Measures one mode in the spectra of many channels.

Two steps alternate. A spatial filter passes the mode's shape and cancels what else is in its band, and
a resonance is fitted to what comes out. Each step raises the same likelihood.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge.dsp import whittle
from edge.dsp.spectrum import Spectrum

Shape = NDArray[np.complex128]

MAX_DAMPING = 0.12
_HALF_WIDTHS = 18  # the band on each side; the skirts beyond hold 7% of the information on frequency
_LOADING = 0.1
_MOST_NOISE_GAIN = 20.0


@dataclass(slots=True, eq=False)
class Resonance:
    """A mode as one stretch shows it, or a guess at it."""

    frequency_hz: float
    damping: float
    shape: Shape
    """One value a channel, of unit length."""
    slope: float = 0.0
    """Of the load's spectrum, on logarithmic axes."""
    slope_precision: float = 0.25
    height: float = 0.0
    """The density at the peak, summed over channels."""
    floor: float = 0.0
    evidence: float = 0.0
    """The log-likelihood that the mode adds. Noise alone seldom reaches 10."""
    sigma_hz: float = math.inf
    """The standard error under a steady load."""
    weights: Shape | None = None
    """The spatial filter."""

    def width_hz(self, duration_s: float) -> float:
        """The peak's half-width, with what a stretch of this length adds."""
        return self.damping * self.frequency_hz + 1 / (2 * math.pi * duration_s)


def mac(one: Shape, other: Shape) -> float:
    """The modal assurance criterion: 1 for shapes that differ only in scale, 0 for orthogonal ones."""
    sizes = np.vdot(one, one).real * np.vdot(other, other).real
    return float(min(1.0, abs(np.vdot(one, other)) ** 2 / sizes)) if sizes > 0 else 0.0


def real_shape(shape: Shape) -> NDArray[np.float64]:
    """The real shape nearest to a complex one, with its largest value 1."""
    turned = (shape * np.exp(-0.5j * np.angle(shape @ shape))).real
    return turned / turned[np.abs(turned).argmax()]


def measure(
    spectrum: Spectrum, guess: Resonance, others: Sequence[Resonance], parted: Sequence[Resonance] = ()
) -> Resonance | None:
    """The resonance nearest to `guess`, beside known `others`. None when the band holds no peak.

    `parted` are those of the others that overlap it, and whose shapes are known from more than this fit.
    They are cancelled outright: left to itself, the filter would mix them in wherever one force drives both.
    """
    duration_s, step_hz = spectrum.duration_s, spectrum.step_hz
    frequency_hz, width_hz, shape = guess.frequency_hz, guess.width_hz(duration_s), guess.shape
    nulls, shares = _nulls(guess, parted)
    # Modes further off are cancelled too, but only as far as that costs little noise.
    beside = [0.1 * other.shape for other in others if 0.5 < other.frequency_hz / frequency_hz < 2]
    avoided = np.array([*nulls, *beside])
    for done in range(4):
        reach_hz = min(max(_HALF_WIDTHS * width_hz, 12 / duration_s), 0.4 * frequency_hz)
        bins = spectrum.bins(frequency_hz - reach_hz, frequency_hz + reach_hz)
        band = spectrum.values[bins]
        if len(band) < 12:
            return None
        offset = (np.arange(bins.start, bins.stop) * step_hz - frequency_hz) / width_hz
        detuning = 1 + offset * offset
        weights = _spatial_filter(band, detuning / (1 + detuning / 200), shape, avoided, step_hz * duration_s)
        coordinate = band @ weights.conj().astype(np.complex64)
        power = np.square(np.abs(coordinate), dtype=float)
        if not 0 < power.sum() < math.inf:
            return None
        leaks = _leaks(others, weights, frequency_hz, width_hz, reach_hz, power, detuning, duration_s)
        theta, variance, evidence, own, whole = whittle.fit_resonance(
            power, bins.start, step_hz, duration_s, frequency_hz, width_hz / frequency_hz,
            guess.slope, guess.slope_precision, leaks,
        )  # fmt: skip
        last_hz, last_width_hz, last_shape = frequency_hz, width_hz, shape
        frequency_hz = math.exp(theta[whittle.FREQUENCY])
        width_hz = math.exp(theta[whittle.DAMPING]) * frequency_hz
        if not evidence > 2 or width_hz > 1.5 * MAX_DAMPING * frequency_hz:
            return None
        height = float(own.max())
        near = own * own / (whole * (own + 0.1 * height))
        shape = ((near * coordinate.conj()).astype(np.complex64) @ band).astype(complex) / (near @ power)
        if len(nulls):
            shape -= (shares @ shape) @ nulls
        size = float(np.vdot(shape, shape).real)
        shape /= math.sqrt(size)
        settled = abs(frequency_hz - last_hz) < width_hz and 0.55 < width_hz / last_width_hz < 1.8
        if settled and mac(shape, last_shape) > (0.98 if done == 0 else 0.95):
            break

    damping = max(0.0, width_hz - 1 / (2 * math.pi * duration_s)) / frequency_hz
    inside = bins.start * step_hz + width_hz < frequency_hz < (bins.stop - 1) * step_hz - width_hz
    if not inside or damping > MAX_DAMPING:
        return None
    peak = own.argmax()
    # A steep slope bends the corner of an anti-alias filter into something like a resonance.
    if abs(theta[whittle.SLOPE]) > 12 and abs(theta[whittle.SLOPE]) * damping > 0.15:
        return None
    return Resonance(
        frequency_hz, damping, shape, theta[whittle.SLOPE], 1 / variance[whittle.SLOPE],
        height * size, (whole[peak] - height) * size, evidence,
        frequency_hz * math.sqrt(variance[whittle.FREQUENCY]), weights / np.vdot(shape, weights),
    )  # fmt: skip


def _nulls(guess: Resonance, parted: Sequence[Resonance]) -> tuple[Shape, Shape]:
    """The shapes that can be cancelled without losing the guess's, and rows that read off their shares."""
    shapes = shares = guess.shape[None]
    for other in sorted(parted, key=lambda other: abs(other.frequency_hz - guess.frequency_hz)):
        more = np.vstack([shapes, other.shape])
        inverse = np.linalg.inv(more.conj() @ more.T + 1e-6 * np.eye(len(more)))
        if inverse[0, 0].real < _MOST_NOISE_GAIN:
            shapes, shares = more, inverse @ more.conj()
    return shapes[1:], shares[1:]


def _spatial_filter(
    band: NDArray[np.complex64], emphasis: NDArray[np.float64], shape: Shape, nulls: Shape, per_bin: float
) -> Shape:
    """Passes `shape` unchanged, and as little else as it can where `emphasis` is high."""
    channels = len(shape)
    if channels == 1:
        return shape
    scaled = band * np.sqrt(emphasis, dtype=np.float32)[:, None]
    covariance = (scaled.T @ scaled.conj()).astype(complex)
    # The loading stops a filter with many channels and few bins from cancelling the mode's own randomness.
    diagonal = covariance.reshape(-1)[:: channels + 1]
    diagonal *= 1 + _LOADING * channels**2 / (len(band) * per_bin) + 1e-4
    diagonal += 1e-12 * diagonal.real.max() + 1e-300
    if len(nulls):
        covariance += 300 * diagonal.real.sum() * (nulls.T @ nulls.conj())
    weights = np.linalg.solve(covariance, shape)
    return weights / np.vdot(shape, weights)


def _leaks(
    others: Sequence[Resonance],
    weights: Shape,
    frequency_hz: float,
    width_hz: float,
    reach_hz: float,
    power: NDArray[np.float64],
    detuning: NDArray[np.float64],
    duration_s: float,
) -> NDArray[np.float64]:
    """Frequency and damping of the few neighbours that the filter lets through most."""
    height = float(power @ (1 / detuning) / np.sum(detuning**-2))
    leaks = []
    for other in others:
        apart_hz, other_width_hz = abs(other.frequency_hz - frequency_hz), other.width_hz(duration_s)
        if not 0.6 * (width_hz + other_width_hz) < apart_hz < 2.5 * reach_hz:
            continue
        within_hz = min(apart_hz, reach_hz)
        theirs = other.height * abs(np.vdot(weights, other.shape)) ** 2
        theirs /= 1 + ((apart_hz - within_hz) / other_width_hz) ** 2
        share = theirs * (1 + (within_hz / width_hz) ** 2) / height
        if share > 0.7:
            leaks.append((share, other.frequency_hz, other_width_hz / other.frequency_hz))
    return np.array([leak[1:] for leak in sorted(leaks)[-3:]]).reshape(-1, 2)
