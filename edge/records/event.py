"""The record of a shock or an earthquake."""

from typing import Literal

from edge.records.base import Record


class Event(Record, frozen=True, kw_only=True):
    """Shaking far above the usual, from `time_ms`. Each state repeats what the one before it said."""

    time_ms: int
    state: Literal["started", "ended", "assessed"] = "started"
    """`ended` once the capture is complete, and `assessed` once a whole window has followed the shaking."""
    peak_m_s2: float = 0.0
    """The largest acceleration so far, without gravity and offsets."""
    channel: str = ""
    """Where that was."""
    duration_s: float | None = None
    capture: str | None = None
    """The name of the file in which the daemon keeps the raw samples."""
    modes: tuple[str, ...] = ()
    before_hz: tuple[float | None, ...] = ()
    """For each of `modes`, its last frequency before the shaking."""
    after_hz: tuple[float | None, ...] = ()
    """Empty until `assessed`. None for a mode that the first window afterwards did not show."""
