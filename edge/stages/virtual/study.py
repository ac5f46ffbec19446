"""Fits a virtual sensor on the start of a recording, and scores it on the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.dsp import holes
from edge.dsp.frf import Array
from edge.models.metrics import metrics
from edge.records import Score
from edge.samples import Layout
from edge.stages.virtual.fitting import Fit, fit_sensors
from edge.stages.virtual.sensor import blind_rows, run_whole

TRAINING_PERCENT = 70
WEAK = 0.5


class Study(NamedTuple):
    fit: Fit
    scores: list[Score]
    """One for each model tried. Empty when the target has no values to score on."""
    prediction: Array
    """Of the chosen model, for every sample. NaN in a gap of all the inputs."""
    split: int
    """The first sample that took no part in the fit."""


def study(
    samples: np.ndarray,
    layout: Layout,
    target: int,
    model: str,
    delay_s: float,
    warn: Callable[[str], None],
    progress: Callable[[float], None] = lambda share: None,
) -> Study:
    """Predict column `target` of `samples` (samples, channels) from all the others."""
    name, split = layout.channels[target], len(samples) * TRAINING_PERCENT // 100
    others = [column for column in range(samples.shape[1]) if column != target]
    fit = fit_sensors(samples[:split], layout, target, others, model, delay_s, warn=warn, progress=progress)
    inputs = fit.chosen.standardised(samples)
    blind = blind_rows(inputs)
    if filled := int(np.isnan(inputs[~blind]).sum()):
        warn(f"Missing input values were estimated from their neighbours: {filled:,} in all.")
    if blind.any():
        warn(f"{blind.sum():,} samples have no prediction, because every input is missing there.")
    inputs = holes.fill(inputs, fit.chosen.forwards)
    scored = np.isfinite(samples[:, target]) & ~blind
    scored[:split] = False

    scores, prediction = [], np.where(blind, np.nan, run_whole(fit.chosen, inputs))
    for sensor in fit.tried if scored.any() else ():
        chosen = sensor is fit.chosen
        start = 0 if chosen else max(split - len(sensor.taps) - 256, 0)
        predicted = prediction if chosen else run_whole(sensor, inputs[start:])
        found = metrics(samples[scored, target], predicted[scored[start:]])._asdict()
        scores.append(
            Score(model=sensor.model, channel=name, chosen=chosen, validation_rmse=sensor.error, **found)
        )
    if not scores:
        warn(
            f"Channel {name} has no values in the last {100 - TRAINING_PERCENT}% to score the prediction on."
        )
    for remark in _doubts(fit, scores, name):
        warn(remark)
    return Study(fit, scores, prediction, split)


def _doubts(fit: Fit, scores: list[Score], name: str) -> list[str]:
    tested = [score.r2 for score in scores if score.chosen and score.r2 is not None]
    explained = max(tested[0], 0.0) if tested else fit.explained
    if explained >= WEAK:
        return []
    doubt = f"This is a weak prediction: it explains {explained:.0%} of channel {name}."
    if fit.explained_fast >= WEAK > fit.explained:
        return [
            f"{doubt} It explains {fit.explained_fast:.0%} of the fast vibration, so much of the error is "
            "slow drift that the other channels do not share. High-pass filter the recording first."
        ]
    if fit.explained >= WEAK:
        return [f"{doubt} A sensor may drift, or the load or the structure changed after the part fitted on."]
    return [f"{doubt} Add channels that lie nearer to it."]
