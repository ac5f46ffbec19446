"""Holds the database under its cap, by giving up the oldest records. Their hourly values stay."""

import sqlite3
from itertools import groupby

from edge.store.database import LOG_PAGES, PAGE_BYTES, get_meta, set_meta
from edge.store.tables import HOUR_MS, KEPT_KINDS

_STEP = 1000  # rows given up in one transaction
_HEADROOM_BYTES = 3 * LOG_PAGES * PAGE_BYTES  # the log, and what one transaction adds
_OLDEST = f"""
SELECT seq, time_ms, outbox.seq NOTNULL AND given_up ISNULL FROM records LEFT JOIN outbox USING (seq)
WHERE kind NOT IN {KEPT_KINDS} AND seq NOT IN (SELECT seq FROM latest) ORDER BY seq LIMIT {_STEP}
"""


def step_towards_cap(db: sqlite3.Connection, cap_bytes: int) -> bool:
    """Do a short piece of the work. False when none is left."""
    allowed = (cap_bytes - _HEADROOM_BYTES) // PAGE_BYTES
    pages, free = db.execute("SELECT * FROM pragma_page_count, pragma_freelist_count").fetchone()
    if pages - free > allowed:
        with db:
            return _thin(db, db.execute(_OLDEST).fetchall()) or _drop_hours(db)
    if pages > allowed + LOG_PAGES:  # the cap was lowered
        db.executescript(f"PRAGMA incremental_vacuum({LOG_PAGES // 2}); PRAGMA wal_checkpoint(PASSIVE);")
        return True
    return False


def make_room(db: sqlite3.Connection) -> None:
    """On a full disk, free space inside the files, at no cost to what is unsent or under a month old."""
    db.execute("PRAGMA wal_checkpoint(PASSIVE)")  # the log then starts again from its beginning
    (newest_ms,) = db.execute("SELECT ifnull(max(time_ms), 0) FROM hours").fetchone()
    if db.execute("PRAGMA freelist_count").fetchone()[0] < LOG_PAGES:
        rows = db.execute(_OLDEST).fetchall()
        with db:
            _thin(db, [row for row in rows if row[1] < newest_ms - 30 * 24 * HOUR_MS and not row[2]])


def _thin(db: sqlite3.Connection, rows: list[tuple[int, int, bool]]) -> bool:
    """Delete the records. Each run of unsent ones leaves a notice in the outbox."""
    if not rows:
        return False
    db.executemany("DELETE FROM records WHERE seq = ?", [row[:1] for row in rows])
    unsent = [seq for seq, _, waiting in rows if waiting]
    for _, run in groupby(enumerate(unsent), lambda pair: pair[1] - pair[0]):
        seqs = [seq for _, seq in run]
        db.execute("DELETE FROM outbox WHERE seq BETWEEN ? AND ?", (seqs[0], seqs[-1]))
        db.execute("INSERT INTO outbox VALUES (?, ?, 'disk_cap')", (seqs[-1], seqs[0]))
    set_meta(db, "thinned_until_ms", max(rows[-1][1], get_meta(db, "thinned_until_ms") or 0))
    return True


def _drop_hours(db: sqlite3.Connection) -> bool:
    """The last resort, when hourly values and alarms fill the cap by themselves."""
    query = f"DELETE FROM hours WHERE time_ms < (SELECT time_ms FROM hours ORDER BY 1 LIMIT 1 OFFSET {_STEP})"
    return db.execute(query).rowcount > 0
