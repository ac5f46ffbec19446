"""Structures with known answers, made apart from the product's own simulator."""

import numpy as np
from scipy import signal


def ambient(rng, hz, damping, shapes, rate_hz, seconds, noise=0.05, slope=2, forces=None):
    """Accelerations (samples, channels) of modes under white load, from their exact frequency responses.

    `shapes` is (channels, modes), and each modal coordinate has unit variance near its resonance.
    `slope` is 2 for acceleration, 0 for velocity and -2 for displacement. With a number of `forces`, those
    drive all the modes; without, each mode has its own.
    """
    samples = round(seconds * rate_hz)
    size = samples + samples // 4
    f = np.fft.rfftfreq(size, 1 / rate_hz)[1:, None]
    hz, damping = np.asarray(hz, float), np.asarray(damping, float)
    ratio = f / hz
    response = ratio ** (1 + slope / 2) / (1 - ratio**2 + 2j * damping * ratio)
    response *= np.sqrt(2 * damping * rate_hz / (np.pi * hz))
    load = np.fft.rfft(rng.normal(size=(size, forces or len(hz))), axis=0)
    if forces:
        mixing = rng.normal(size=(forces, len(hz)))
        load = load @ (mixing / np.linalg.norm(mixing, axis=0))
    load[0] = 0
    load[1:] *= response
    motion = np.fft.irfft(load, size, axis=0)[:samples] @ np.asarray(shapes).T
    return (motion + noise * rng.normal(size=motion.shape)).astype(np.float32)


def driven(hz, damping, load, rate_hz):
    """Modal accelerations (samples, modes) under a `load` of that shape, from each mode's own poles."""
    poles = np.exp(2 * np.pi * np.asarray(hz) / rate_hz * (-damping + 1j * np.sqrt(1 - damping**2)))
    filters = ([1, -2 * pole.real, abs(pole) ** 2] for pole in poles)
    return np.column_stack([signal.lfilter([1, -2, 1], a, u) for a, u in zip(filters, load.T, strict=True)])


def traffic(rng, hz, damping, shapes, rate_hz, seconds):
    """A country road: a vehicle of any weight every 40 s or so, for 2 to 5 s, and a light wind."""
    level = np.full(round(seconds * rate_hz), 0.03)
    for start in rng.integers(0, len(level), round(seconds / 40)):
        passing = level[start : start + round(rng.uniform(2, 5) * rate_hz)]
        passing += rng.lognormal() * np.hanning(len(passing))
    load = (level[:, None] * rng.normal(size=(len(level), 2))) @ rng.normal(size=(2, len(hz)))
    motion = driven(hz, damping, load, rate_hz) @ np.asarray(shapes).T
    return 0.01 * (motion / motion.std() + 0.01 * rng.normal(size=motion.shape))


def random_structure(rng):
    """Frequencies from 0.3 to 80 Hz, damping from 0.2 to 5%, and shapes on 2 to 16 channels."""
    first = np.exp(rng.uniform(np.log(0.3), np.log(20)))
    hz = first * np.cumprod([1, *np.exp(rng.uniform(np.log(1.035), np.log(2.2), rng.integers(1, 8)))])
    hz = hz[hz < 80]
    damping = np.exp(rng.uniform(np.log(0.002), np.log(0.05), len(hz)))
    shapes = rng.normal(size=(rng.integers(2, 17), len(hz))) * np.exp(rng.uniform(-1.2, 0, len(hz)))
    return hz, damping, shapes


def physical_limit(hz, damping, seconds):
    """The least relative standard error that any estimate of a frequency can have under ambient load."""
    return np.sqrt(np.asarray(damping) / (2 * np.pi * np.asarray(hz) * seconds))


def tally(hz, damping, listed_hz):
    """How many true modes have a listed one of their own within 1%, or 0.7 of their half-width if more."""
    left = list(listed_hz)
    for true_hz, ratio in zip(hz, damping, strict=True):
        nearest = min(left, key=lambda f: abs(f - true_hz), default=0)
        if abs(nearest / true_hz - 1) < max(0.01, 0.7 * ratio):
            left.remove(nearest)
    return len(listed_hz) - len(left)
