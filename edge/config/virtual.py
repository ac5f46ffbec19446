"""The `[virtual]` table."""

from edge.config.section import Section


class VirtualConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
