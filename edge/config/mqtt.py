"""The `[mqtt]` and `[store]` tables."""

from edge.config.section import Section


class MqttConfig(Section, frozen=True, kw_only=True):
    url: str
    temperature_topic: str | None = None


class StoreConfig(Section, frozen=True, kw_only=True):
    pass
