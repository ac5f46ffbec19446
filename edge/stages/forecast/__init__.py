"""Forecasts each mode's frequency, with intervals, and has its own models trained as history grows."""

from edge.stages.forecast.forecaster import Forecaster, warm_up

__all__ = ["Forecaster", "warm_up"]
