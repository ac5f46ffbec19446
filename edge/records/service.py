"""Records of the running daemon."""

from edge.records.base import Record


class Health(Record, frozen=True, kw_only=True):
    """Samples count sampling instants since the daemon started."""

    time_ms: int
    samples_received: int
    samples_lost: int
    queued: int
