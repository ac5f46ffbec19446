"""What every table of the config file shares."""

import msgspec


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table. Bounds go in `msgspec.Meta`; a rule across keys raises ValueError in `__post_init__`."""
