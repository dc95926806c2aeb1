"""The keys of a store's newest messages, which tuning scores again whenever the counts beneath them change."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    import sqlite3

    from naively.text.scanner import Buffer

    # A message's arrival and digest, by which messages are ordered.
    Rank = tuple[int, int]

# Of each label. The spare ones take the place of those that are forgotten.
MOST_KEPT, MOST_SCORED = 5000, 2500
_LONGEST_WAIT, _LEADING_BITS = 256, 4
_NEWEST = "FROM recent WHERE label = ? ORDER BY arrival DESC, digest DESC"


def settled(count: int) -> int:
    """How many of a label's messages tuning uses. The newest few wait, so that most lessons need no new tuning."""
    return count - count % min(1 << max(count.bit_length() - _LEADING_BITS, 0), _LONGEST_WAIT)


def rank_after(db: sqlite3.Connection, label: int, newer: int) -> Rank | None:
    """That of the message than which so many are newer."""
    rank: Rank | None = db.execute(f"SELECT arrival, digest {_NEWEST} LIMIT 1 OFFSET ?", (label, newer)).fetchone()
    return rank


def keep(db: sqlite3.Connection, label: int, offered: dict[Rank, Buffer]) -> list[Rank]:
    """Keep those that are among the newest, and return the ones that were not kept already."""
    oldest, added = rank_after(db, label, MOST_KEPT - 1), []
    # In the table's own order, rows fill their pages.
    for rank in sorted(sorted(offered)[-MOST_KEPT:], key=lambda rank: rank[1]):
        if oldest is None or rank > oldest:
            row = *rank, label, offered[rank].tobytes()
            added += [rank] * db.execute("INSERT OR IGNORE INTO recent VALUES (?2, ?3, ?1, ?4)", row).rowcount
    if spare := rank_after(db, label, MOST_KEPT):
        db.execute("DELETE FROM recent WHERE label = ? AND (arrival, digest) <= (?, ?)", (label, *spare))
    return added


def newest_keys(db: sqlite3.Connection, label: int) -> list[bytes]:
    return [keys for (keys,) in db.execute(f"SELECT keys {_NEWEST} LIMIT ?", (label, MOST_SCORED + _LONGEST_WAIT))]
