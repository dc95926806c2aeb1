"""The SQLite file that holds what the filter has learned. Many processes can use it at once."""

from __future__ import annotations

import os
import sqlite3
import sys
import time
from _thread import RLock

from naively.errors import NaivelyError
from naively.mail.entries import ADD_HAM, BUCKET_SHIFT, BUCKETS, REMOVE_HAM
from naively.mail.keys import TOKENIZER_VERSION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    from naively.mail.engine import Engine, Tokens
    from naively.text.scanner import Buffer

    Result = TypeVar("Result")

HAM, SPAM = 0, 1
LABELS = ("ham", "spam")
FORMAT_VERSION = 1
_ASKED_OFTEN = 20
_APPLICATION_ID = int.from_bytes(b"naiv")
_TABLES = (
    "CREATE TABLE totals (tokenizer INT NOT NULL, ham INT NOT NULL, spam INT NOT NULL, pruned INT NOT NULL)",
    "CREATE TABLE buckets (id INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
    "CREATE TABLE messages (digest INTEGER PRIMARY KEY, label INTEGER NOT NULL)",
    # What `imap` knows of each account.
    "CREATE TABLE watched (account TEXT, name TEXT, state TEXT NOT NULL, PRIMARY KEY (account, name)) WITHOUT ROWID",
    f"INSERT INTO totals VALUES ({TOKENIZER_VERSION}, 0, 0, 0)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class StoreError(NaivelyError):
    """The store cannot be used as it is."""


def default_path() -> str:
    """NAIVELY_DB, or else the platform's place for a user's application data."""
    home = os.path.expanduser("~")
    if sys.platform == "win32":
        folder = os.environ.get("LOCALAPPDATA") or home
    elif sys.platform == "darwin":
        folder = f"{home}/Library/Application Support"
    else:
        folder = os.environ.get("XDG_DATA_HOME") or f"{home}/.local/share"
    return os.environ.get("NAIVELY_DB") or os.path.join(folder, "naively", "mail.db")


def _outcome(before: int | None, label: int | None) -> str:
    if before == label:
        return "unchanged"
    return "learned" if before is None else "forgotten" if label is None else "moved"


class Counts:
    """What the store held at one moment: how many messages of each class, and the entries of some buckets."""

    def __init__(self, ham: int, spam: int, bounds: Buffer, entries: Buffer) -> None:
        self.ham, self.spam, self.bounds, self.entries = ham, spam, bounds, entries


class Store:
    """Without `create`, a store that does not exist reads as an empty one and stays absent."""

    def __init__(self, path: str | None = None, create: bool = False, patience: float = 120.0) -> None:
        self.path = os.path.abspath(path or default_path()) if path != ":memory:" else path
        self.exists = create or os.path.exists(self.path)
        self.is_on_disk = self.exists
        self._patience, self._version, self._asked = patience, (-1, -1), 0
        self._whole: Counts | None = None
        self._lock = RLock()
        if create and path != ":memory:" and not os.path.exists(self.path):
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            # SQLite gives its journal the same permissions.
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            self.db = self._connect(self.path if self.exists else ":memory:")
            if not self.db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                if not create:
                    self.close()
                    self.db, self.is_on_disk = self._connect(":memory:"), False
                self._create()
            self._check()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _connect(self, path: str) -> sqlite3.Connection:
        db = sqlite3.connect(path, timeout=self._patience, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA journal_size_limit = 16000000")
        # Room for a bulk commit, which would otherwise spill to the disk page by page.
        db.execute("PRAGMA cache_size = -100000")
        db.execute("PRAGMA wal_autocheckpoint = 12000")
        return db

    def _create(self) -> None:
        self.db.execute("PRAGMA page_size = 8192")
        deadline = time.monotonic() + self._patience
        while True:
            # Changing the journal does not wait for a lock as other statements do.
            try:
                self.db.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)
        self.write(lambda: [self.db.execute(statement) for statement in _TABLES if not self._pragma("user_version")])

    def _pragma(self, name: str) -> Any:
        return self.db.execute(f"PRAGMA {name}").fetchone()[0]

    def _check(self) -> None:
        if self._pragma("application_id") != _APPLICATION_ID:
            raise StoreError(f"{self.path} is a database of something else, not a naively mail store. Check --db.")
        if self._pragma("user_version") > FORMAT_VERSION or self.db.execute(
            "SELECT tokenizer FROM totals"
        ).fetchone() != (TOKENIZER_VERSION,):
            raise StoreError(f"{self.path} comes from a newer naively. Upgrade naively to use it.")

    def _explained(self, error: Exception) -> StoreError:
        is_damaged = type(error) is sqlite3.DatabaseError
        return StoreError(
            f"Cannot use the store {self.path}: {error}." + " Restore it from a dump, or check --db." * is_damaged
        )

    def scratch_copy(self) -> Store:
        """In memory, for trying things out."""
        copy = Store(":memory:", create=True)
        self.db.backup(copy.db)
        return copy

    def close(self) -> None:
        self.db.close()

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _transaction(self, begin: str, work: Callable[[], Result]) -> Result:
        with self._lock:  # threads take turns with a connection
            if self.db.in_transaction:
                return work()
            try:
                self.db.execute(begin)
                with self.db:  # commits, or rolls back
                    return work()
            except sqlite3.Error as error:
                raise self._explained(error) from None

    def read(self, work: Callable[[], Result]) -> Result:
        """Do some work on one consistent view of the store."""
        return self._transaction("BEGIN", work)

    def write(self, work: Callable[[], Result]) -> Result:
        """Do some work as the only writer: all of it, or none."""
        return self._transaction("BEGIN IMMEDIATE", work)

    def totals(self) -> tuple[int, int]:
        ham, spam = self.read(lambda: self.db.execute("SELECT ham, spam FROM totals").fetchone())
        return ham, spam

    def label_of(self, digest: int) -> int | None:
        row = self.db.execute("SELECT label FROM messages WHERE digest = ?", (digest,)).fetchone()
        return None if row is None else int(row[0])

    def counts(self, engine: Engine, buckets: Sequence[int] | None = None) -> Counts:
        """For some buckets, or for all."""
        chosen = "" if buckets is None else f"WHERE id IN ({','.join(map(str, buckets))})"
        totals, rows = self.read(
            lambda: (self.totals(), self.db.execute(f"SELECT id, entries FROM buckets {chosen}").fetchall())
        )
        bounds, done = memoryview(bytearray(16 * BUCKETS)).cast("q"), 0
        for bucket, entries in rows:
            if not 0 <= bucket < BUCKETS or type(entries) is not bytes or len(entries) % 16:
                raise self._explained(sqlite3.DatabaseError("a bucket is damaged"))
            bounds[2 * bucket] = done
            bounds[2 * bucket + 1] = done = done + (len(entries) >> 4)
        return Counts(*totals, engine.view(bounds), engine.view(b"".join([entries for _, entries in rows])))

    def counts_for(self, engine: Engine, tokens: Tokens) -> Counts:
        """For these tokens. A store that is asked often without changing is kept in memory whole."""
        return self.read(lambda: self._counts_for(engine, tokens))

    def _counts_for(self, engine: Engine, tokens: Tokens) -> Counts:
        version = self._pragma("data_version"), self.db.total_changes
        if version != self._version:
            self._version, self._asked, self._whole = version, 0, None
        self._asked += 1
        if self._asked == _ASKED_OFTEN:
            self._whole = self.counts(engine)
        return self._whole or self.counts(engine, engine.buckets_of(tokens.keys))

    def learn(self, engine: Engine, lessons: Sequence[tuple[Tokens, int | None]]) -> dict[str, int]:
        """Give each batch of messages its label, or with None forget it. Returns how many met with each outcome.

        A message without tokens, as from a pipe that failed, is skipped.
        """
        return self.write(lambda: self._learn(engine, lessons))

    def _learn(self, engine: Engine, lessons: Sequence[tuple[Tokens, int | None]]) -> dict[str, int]:
        outcomes = dict.fromkeys(("learned", "moved", "forgotten", "unchanged", "skipped"), 0)
        work, gained = [], [0, 0]
        for tokens, label in lessons:
            for message, digest in enumerate(tokens.digests):
                before = self.label_of(digest)
                span = tokens.keys, tokens.bounds[message], tokens.bounds[message + 1]
                outcome = "skipped" if span[1] == span[2] else _outcome(before, label)
                outcomes[outcome] += 1
                if outcome in ("skipped", "unchanged"):
                    continue
                if before is not None:
                    self.db.execute("DELETE FROM messages WHERE digest = ?", (digest,))
                    work.append((*span, REMOVE_HAM + before))
                    gained[before] -= 1
                if label is not None:
                    self.db.execute("INSERT INTO messages VALUES (?, ?)", (digest, label))
                    work.append((*span, ADD_HAM + label))
                    gained[label] += 1
        for changes in engine.changes(work):
            self._apply(engine, changes)
        self.db.execute("UPDATE totals SET ham = ham + ?, spam = spam + ?", gained)
        return outcomes

    def _apply(self, engine: Engine, changes: Buffer) -> None:
        # With more changes than buckets nearly all are touched, and one pass over the table is quicker.
        touched = None if len(changes) > 2 * BUCKETS else [change >> BUCKET_SHIFT + 2 for change in changes[::2]]
        counts = self.counts(engine, touched)
        at, new, written = 0, engine.empty(len(counts.entries) + len(changes)), []
        while at < len(changes):
            bucket = int(changes[at]) >> BUCKET_SHIFT + 2
            old = counts.entries[2 * counts.bounds[2 * bucket] : 2 * counts.bounds[2 * bucket + 1]]
            at, size = engine.apply_changes(old, changes, at, new)
            written.append((bucket, new[:size].tobytes()))
        self.put_buckets(written)

    def put_buckets(self, buckets: Iterable[tuple[int, bytes]]) -> None:
        self.db.executemany("INSERT INTO buckets VALUES (?1, ?2) ON CONFLICT DO UPDATE SET entries = ?2", buckets)
