"""What is kept on disk. `Store` is the one writer; `edge.store.history.History` reads."""

from edge.store.writer import Store

__all__ = ["Store"]
