"""The names of a site's topics."""

from functools import lru_cache
from urllib.parse import quote


@lru_cache(maxsize=1024)
def topic(site: str, kind: str, mode: str | None = None) -> str:
    """`modewatch/<site>/<kind>`, and `/<mode>` if there is one."""
    return "/".join(["modewatch", *(_level(name) for name in (site, kind, mode) if name is not None)])


def _level(name: str) -> str:
    """A name as one level of a topic: what means something to a broker is percent-encoded."""
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)
