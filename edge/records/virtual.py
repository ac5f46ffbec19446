"""What the daemon shows of its virtual sensors."""

import msgspec


class TwinStatus(msgspec.Struct, frozen=True, kw_only=True):
    """One channel's twin. Errors are root mean squares, as a share of the channel's own."""

    channel: str
    virtual: bool = False
    """Whether the twin stands in for the channel now."""
    model: str | None = None
    """None when the other channels say too little about this one."""
    fitted_error: float | None = None
    """On healthy data."""
    error: float | None = None
    """At the last comparison with the channel. A failed channel has none."""
    rms: float | None = None
    """The level of the stand-in, in m/s²."""
    delay_s: float | None = None
    """How far the stand-in looks ahead, and so how late it is."""

    def describe(self) -> str:
        """A few words for a table."""
        if self.model is None:
            return "no twin"
        if self.virtual:
            return f"virtual ({self.model}, {self.fitted_error:.0%} error)"
        if self.error is None:
            return f"twin ready ({self.fitted_error:.0%} error)"
        return f"twin error {self.error:.0%} ({self.fitted_error:.0%} when fitted)"
