"""The `[forecast]` table."""

from edge.config.section import Section
from edge.units import Duration


class ForecastConfig(Section, frozen=True, kw_only=True):
    horizons: tuple[Duration, ...] = (Duration(3600), Duration(21_600), Duration(86_400), Duration(604_800))
