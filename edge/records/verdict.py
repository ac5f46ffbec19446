"""Records that judge the structure, or the monitor itself."""

from typing import Literal

from edge.records.base import Record


class Alarm(Record, frozen=True, kw_only=True):
    """Something that needs a person, or the end of it."""

    id: str
    """The same in an alarm's `raised` and `cleared` records, such as `sudden_drop/m1` or `channel/3`."""
    time_ms: int
    category: Literal["structure", "sensor", "system"]
    state: Literal["raised", "cleared"] = "raised"
    cause: str
    message: str
    mode: str | None = None
    channel: str | None = None
    device: str | None = None
    test: bool = False


class Trend(Record, frozen=True, kw_only=True):
    """Where a mode's compensated frequency is heading."""

    mode: str
    time_ms: int
