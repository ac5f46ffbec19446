"""The `[baseline]` and `[alarms]` tables."""

from edge.config.section import Section


class BaselineConfig(Section, frozen=True, kw_only=True):
    pass


class AlarmsConfig(Section, frozen=True, kw_only=True):
    limit_percent: float = 5.0
