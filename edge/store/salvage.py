"""Sets a damaged database aside, and copies what can still be read of it into a new one.

The copying goes in short steps, each a transaction that notes how far it got, so that monitoring
need not wait for years of history, and a power cut only pauses it.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from edge.store import tables
from edge.store.database import PAGE_BYTES, empty_image, get_meta, set_meta

SOURCE_NAME = "salvaging.db"
KEPT_NAME = "damaged.db"
_DAMAGE = (sqlite3.DatabaseError, UnicodeDecodeError)
_STEP = 2000
_SPAN = 2**40  # more numbers than any stream uses: salvaged history moves down by this, to below seq 1
_FIRST, _LAST = -16 * _SPAN, 16 * _SPAN


def set_aside(path: Path) -> None:
    _move(path, path.with_name(SOURCE_NAME))


def _move(source: Path, target: Path) -> None:
    with suppress(FileNotFoundError):
        Path(f"{source}-shm").unlink()
    Path(f"{target}-wal").unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        Path(f"{source}-wal").replace(f"{target}-wal")
    source.replace(target)


def _open(source: Path) -> sqlite3.Connection:
    # The first page holds the schema, and is the same in every database but for the count of pages.
    # A sound one takes its place, since one wrong byte there hides everything behind it.
    page = bytearray(empty_image()[:PAGE_BYTES])
    page[28:32] = bytes(4)  # with no count, SQLite goes by the file's size
    with source.open("r+b") as file:
        file.write(page)
    old = sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)
    old.text_factory = lambda text: text.decode(errors="replace")
    old.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short
    return old


def _readable(old: sqlite3.Connection, query: str, after: int) -> Iterator[Any]:
    """The rows of `query`, which takes the key to start after and gives the key first, bad pages left out."""

    def next_row(key: int) -> list[Any] | None:
        """None where the page is bad."""
        with suppress(*_DAMAGE):
            rows = old.execute(f"{query} LIMIT 1", (key,)).fetchall()
            if not rows or (isinstance(rows[0][0], int) and key < rows[0][0] < _LAST):
                return rows
        return None

    while after < _LAST:
        with suppress(*_DAMAGE):
            for row in old.execute(query, (after,)):
                if not (isinstance(row[0], int) and after <= row[0] < _LAST):
                    break
                after = row[0]
                yield row
        # Python reads a row ahead, and so holds back the one before a bad page.
        if (rows := next_row(after)) is None:
            after = _past_damage(after, lambda key: next_row(key) is not None)
        elif rows:
            after = rows[0][0]
            yield rows[0]
        else:
            return


def _past_damage(bad: int, is_good: Callable[[int], bool]) -> int:
    """The nearest good key above `bad`. The leaps grow slowly, so as not to pass over much that is good."""
    limit = _LAST if bad >= 0 else (bad // _SPAN + 1) * _SPAN  # where a generation's keys begin
    leap = 1
    while (good := min(bad + leap, limit)) < limit and not is_good(good):
        bad, leap = good, leap + 1 + leap // 16
    return bad + 1 + bisect_left(range(bad + 1, good), True, key=is_good)


def rescue_memory(source: Path) -> dict[str, bytes]:
    """The remembered values that pass their checksums: baselines, models and standing alarms."""
    with closing(_open(source)) as old:
        rows = _readable(old, "SELECT rowid, key, crc, value FROM memory WHERE rowid > ? ORDER BY 1", 0)
        return {str(key): value for _, key, crc, value in rows if tables.is_intact(crc, value)}


def copy_step(db: sqlite3.Connection, source: Path, publishing: bool) -> None:
    """Copy the next records. Those not yet sent join the new stream. The last step renames `source`."""
    after = get_meta(db, "salvaged_through")
    with closing(_open(source)) as old, db:
        query = "SELECT seq, crc, body FROM records WHERE seq > ? ORDER BY 1"
        found = _readable(old, query, _FIRST if after is None else after)
        rows = list(islice(found, _STEP))
        if rows:
            intact = {seq: body for seq, crc, body in rows if tables.is_intact(crc, body)}
            unsent = [intact.pop(seq) for seq in list(intact) if _is_unsent(old, seq)]
            tables.insert(db, [(seq - _SPAN, body) for seq, body in intact.items()])
            tables.append(db, unsent, publishing)
            set_meta(db, "salvaged_through", rows[-1][0])
            return
        _copy_hours(db, old)
    _move(source, source.with_name(KEPT_NAME))


def _is_unsent(old: sqlite3.Connection, seq: int) -> bool:
    try:
        return bool(old.execute("SELECT 1 FROM outbox WHERE seq = ? AND given_up ISNULL", (seq,)).fetchone())
    except _DAMAGE:
        return seq > 0  # a repeat is better than a loss


def _copy_hours(db: sqlite3.Connection, old: sqlite3.Connection) -> None:
    """Take the old hourly values wherever they cover more windows than the salvaged records do."""
    db.executemany(
        f"""INSERT OR REPLACE INTO hours SELECT {", ".join(f"?{n}" for n in range(1, 14))}
        WHERE typeof(?2) = 'text' AND typeof(?3) = 'integer'
        AND ?3 > ifnull((SELECT windows FROM hours WHERE time_ms = ?1 AND mode = ?2), 0)""",
        _readable(old, "SELECT * FROM hours WHERE time_ms > ? ORDER BY 1", -1),
    )
    with suppress(*_DAMAGE):
        set_meta(db, "thinned_until_ms", get_meta(old, "thinned_until_ms"))
