"""The `[[device]]` tables."""

from edge.config.section import Section


class DeviceConfig(Section, frozen=True, kw_only=True):
    name: str
    driver: str = "modewatch"
    port: str = ""
    rate_hz: float | None = None
