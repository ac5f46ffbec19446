"""Keeps the shapes of overlapping modes apart, from correlations pooled over many windows."""

from collections.abc import Sequence

import numpy as np

from edge.dsp.cluster import Band
from edge.dsp.resonance import Resonance, mac
from edge.dsp.spectrum import Spectrum
from edge.stages.tracking.track import Channels, Track

_MEMORY = 60  # windows


class Pool:
    """For one cluster of tracks, on one set of live channels."""

    def __init__(self, guesses: Sequence[Resonance], duration_s: float) -> None:
        self._band = Band.around(guesses, duration_s)
        self._lagged = np.zeros((self._band.lags, len(guesses[0].shape), len(guesses[0].shape)), complex)
        self._windows = 0
        self._offsets_hz: dict[Track, float] = {}

    def add(self, tracks: Sequence[Track], spectrum: Spectrum, live: Channels) -> None:
        """Take in a window, and from time to time renew the tracks' shapes."""
        self._windows += 1
        rate = 1 / min(self._windows, _MEMORY)
        centre_hz = (min(t.frequency_hz for t in tracks) + max(t.frequency_hz for t in tracks)) / 2
        self._lagged += rate * (self._band.correlations(spectrum, centre_hz) - self._lagged)
        # The poles are in the order that the tracks had over these same windows, not the last one alone.
        for track in tracks:
            offset_hz = self._offsets_hz.get(track, 0.0)
            self._offsets_hz[track] = offset_hz + rate * (track.sought_hz - centre_hz - offset_hz)
        tracks = sorted(tracks, key=self._offsets_hz.__getitem__)
        # A young pool, as after a restart, knows less than an old track does.
        age = min(track.windows for track in tracks)
        if self._windows < min(age / 2, 15) or (self._windows > 8 and self._windows % 4):
            return
        modes = self._band.modes(self._lagged, centre_hz, len(tracks))
        if not modes:
            return
        widths_hz = [mode.width_hz(spectrum.duration_s) for mode in modes]
        resolved = np.diff([mode.frequency_hz for mode in modes]).min() > 0.7 * np.mean(widths_hz)
        for track, mode, width_hz in zip(tracks, modes, widths_hz, strict=True):
            guess = track.guess(live)
            resolved &= (
                abs(mode.frequency_hz - centre_hz - self._offsets_hz[track])
                < 2 * width_hz + 0.005 * centre_hz
            )
            resolved &= guess is not None and (age < 15 or mac(guess.shape, mode.shape) > 0.6)
        for track, mode in zip(tracks, modes, strict=True) if resolved else ():
            track.reshape(mode.shape, live)
