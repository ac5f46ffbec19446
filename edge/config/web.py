"""The `[web]` table."""

import re
from typing import Annotated

from msgspec import Meta

from edge.config.section import Section

_NAME = r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?"
_IPV6 = r"[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(%[\w.-]+)?"


class WebConfig(Section, frozen=True, kw_only=True):
    enabled: bool = True
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535)] = 8765
    names: tuple[str, ...] = ()
    """Host names that a browser may reach the page by, besides addresses and this machine's own name."""

    def __post_init__(self) -> None:
        if not re.fullmatch(f"{_NAME}|{_IPV6}", self.host):
            raise ValueError(
                f'`host` takes an address alone, not {self.host!r}: "127.0.0.1" for this machine, '
                'or "0.0.0.0" for every network. The port has a key of its own'
            )
        for name in self.names:
            if not re.fullmatch(_NAME, name):
                raise ValueError(f'`names` takes host names alone, such as "deck.example.org", not {name!r}')
