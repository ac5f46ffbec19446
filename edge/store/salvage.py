"""Sets a damaged database aside, and copies what can still be read of it into a new one.

The copying goes in short steps, each a transaction that notes how far it got, so that monitoring
need not wait for years of history, and a power cut only pauses it.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edge.store import tables
from edge.store.database import PAGE_BYTES, empty_image, get_meta, set_meta

SOURCE_NAME = "salvaging.db"
KEPT_NAME = "damaged.db"
_STEP = 2000
_SPAN = 2**40  # more numbers than any stream uses: salvaged history moves down by this, to below seq 1
_FIRST = -(2**62)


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
    def connect() -> sqlite3.Connection:
        old = sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)
        old.text_factory = lambda text: text.decode(errors="replace")
        old.execute("PRAGMA writable_schema = ON")  # lets SQLite read a file that was cut short
        return old

    with suppress(sqlite3.DatabaseError), closing(connect()) as old:
        old.execute("SELECT 1 FROM memory, records, outbox, hours LIMIT 0")
        return connect()
    # The first page holds the schema, and is the same in every database but for the count of pages.
    page = bytearray(empty_image()[:PAGE_BYTES])
    page[28:32] = bytes(4)  # with no count, SQLite goes by the file's size
    with source.open("r+b") as file:
        file.write(page)
    return connect()


def _readable(old: sqlite3.Connection, query: str, after: int, unit: int = 1) -> Iterator[Any]:
    """The rows of `query`, which takes the key to start after and gives the key first, bad pages left out."""
    leap = unit
    while after < 2**62:
        try:
            for row in old.execute(query, (after,)):
                if isinstance(row[0], int) and row[0] >= after:
                    after, leap = row[0], unit
                    yield row
            return
        except sqlite3.DatabaseError:
            # Python reads a row ahead, and so loses the one before a bad page: ask for that one alone.
            with suppress(sqlite3.DatabaseError):
                for row in old.execute(f"{query} LIMIT 1", (after,)).fetchall():
                    if isinstance(row[0], int) and row[0] > after:
                        after, leap = row[0], unit
                        yield row
                        break
                else:
                    raise
                continue
            # Keys are dense from 0 up, and from each multiple of _SPAN below it.
            after = min(after + leap, 0) if after < 0 else after + leap
            leap += max(unit, leap // 16)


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
        rows = [row for _, row in zip(range(_STEP), found, strict=False)]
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
    except sqlite3.DatabaseError:
        return seq > 0  # a repeat is better than a loss


def _copy_hours(db: sqlite3.Connection, old: sqlite3.Connection) -> None:
    """Take the old hourly values wherever they cover more windows than the salvaged records do."""
    db.executemany(
        f"""INSERT OR REPLACE INTO hours SELECT {", ".join(f"?{n}" for n in range(1, 14))}
        WHERE typeof(?2) = 'text'
        AND ?3 > ifnull((SELECT windows FROM hours WHERE time_ms = ?1 AND mode = ?2), 0)""",
        _readable(old, "SELECT * FROM hours WHERE time_ms > ? ORDER BY 1", -1, tables.HOUR_MS),
    )
    with suppress(sqlite3.DatabaseError):
        set_meta(db, "thinned_until_ms", get_meta(old, "thinned_until_ms"))
