"""The `[web]` table."""

from edge.config.section import Section


class WebConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: int = 8765
