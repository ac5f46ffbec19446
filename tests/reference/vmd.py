"""VMD as its papers write it: complex spectra of the mirrored signal, one mode after another."""

import numpy as np


def plain_vmd(signal, centres, alpha, tau, iterations):
    """Modes (modes, samples, channels) and centres, in cycles a sample, of signal (samples, channels)."""
    samples = len(signal)
    spectrum = np.fft.fft(np.concatenate([signal, signal[::-1]]), axis=0)[:samples]
    frequency = (np.arange(samples) / (2 * samples))[:, None]
    centres = np.array(centres, float)
    modes = np.zeros((len(centres), *spectrum.shape), complex)
    multiplier = np.zeros_like(spectrum)
    for _ in range(iterations):
        for k in range(len(centres)):
            others = modes.sum(axis=0) - modes[k]
            modes[k] = (spectrum - others + multiplier / 2) / (1 + alpha * (frequency - centres[k]) ** 2)
            power = np.abs(modes[k]) ** 2
            centres[k] = (frequency * power).sum() / power.sum()
        multiplier += tau * (spectrum - modes.sum(axis=0))
    order = np.argsort(centres)
    return np.fft.irfft(modes, 2 * samples, axis=1)[order, :samples], centres[order]
