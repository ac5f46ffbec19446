"""The `[capture]` table."""

from edge.config.section import Section


class CaptureConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
