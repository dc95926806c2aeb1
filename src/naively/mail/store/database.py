"""The SQLite file that holds what the filter has learned. Many processes can use it at once."""

from __future__ import annotations

import os
import sqlite3
import stat
import sys
import time
from _thread import RLock
from contextlib import closing, suppress

from naively.errors import AccessDenied, NaivelyError
from naively.mail.message.fields import TOKENIZER_VERSION
from naively.mail.scoring.entries import BUCKETS
from naively.mail.scoring.evidence import N_WEIGHTS
from naively.mail.scoring.tuning import MailTuning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, TypeVar

    from naively.mail.scoring.engine import Engine, MessageKeys
    from naively.mail.scoring.labels import Totals
    from naively.text.scanner import Buffer

    Result = TypeVar("Result")

_ASKED_OFTEN = 20
_APPLICATION_ID = int.from_bytes(b"naiv")
# What brings a store to each format from the one before.
_MIGRATIONS = (
    (
        "CREATE TABLE totals (tokenizer INT NOT NULL, ham INT NOT NULL, spam INT NOT NULL, pruned INT NOT NULL)",
        "CREATE TABLE buckets (id INTEGER PRIMARY KEY, entries BLOB NOT NULL)",
        "CREATE TABLE messages (digest INTEGER PRIMARY KEY, label INTEGER NOT NULL)",
        # What `imap` knows of each account.
        "CREATE TABLE watched (account TEXT, name TEXT, state TEXT NOT NULL, PRIMARY KEY (account, name))"
        " WITHOUT ROWID",
        "INSERT INTO totals VALUES (1, 0, 0, 0)",
        f"PRAGMA application_id = {_APPLICATION_ID}",
    ),
    (
        "ALTER TABLE totals ADD sent INT NOT NULL DEFAULT 0",
        "ALTER TABLE totals ADD tuning BLOB",
        "ALTER TABLE totals ADD is_stale INT NOT NULL DEFAULT 0",
        "UPDATE totals SET tokenizer = 2",
        "ALTER TABLE messages ADD tokenizer INT NOT NULL DEFAULT 1",
        "CREATE INDEX former ON messages (digest) WHERE tokenizer = 1",
        "CREATE TABLE recent (digest INTEGER PRIMARY KEY, label INT, arrival INT, keys BLOB NOT NULL)",
        "CREATE INDEX newest ON recent (label, arrival, digest)",
    ),
)
FORMAT_VERSION = len(_MIGRATIONS)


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


def _is_there(path: str) -> bool:
    try:
        os.stat(path)
    except PermissionError:
        raise AccessDenied(f"Cannot use the store {path}: this user may not enter its folder.") from None
    except OSError:
        return False
    return True


class StoredCounts:
    """What the store held at one moment: its totals, its tuning, and the entries of some buckets."""

    def __init__(self, totals: Totals, tuning: MailTuning, bounds: Buffer, entries: Buffer) -> None:
        self.totals, self.tuning = totals, tuning
        self.bounds, self.entries = bounds, entries


class Store:
    """Without `create`, a store that does not exist reads as an empty one and stays absent."""

    def __init__(self, path: str | None = None, create: bool = False, patience: float = 120.0) -> None:
        self.path = os.path.abspath(path or default_path()) if path != ":memory:" else path
        self.exists = create or _is_there(self.path)
        self.is_on_disk = self.exists
        self._patience, self._version, self._asked = patience, (-1, -1), 0
        self._whole: StoredCounts | None = None
        self._lock = RLock()
        if create and path != ":memory:" and not os.path.exists(self.path):
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            # SQLite gives its journal the same permissions.
            os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            self._check_access()
            self.db = self._connect(self.path if self.exists else ":memory:")
            if not self.db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                if not create:
                    self.close()
                    self.db, self.is_on_disk = self._connect(":memory:"), False
                self._create()
            self._check()
        except sqlite3.Error as error:
            raise self._explained(error) from None

    def _check_access(self) -> None:
        """Even a reader makes files beside the store, and those of a user who cannot write would lock its owner out."""
        if not self.exists or self.path == ":memory:":
            return
        folder = os.path.dirname(os.path.realpath(self.path))
        for path in (self.path, folder):
            if not os.access(path, os.W_OK, effective_ids=os.access in os.supports_effective_ids):
                raise AccessDenied(
                    f"Cannot use the store {self.path}: this user may not write to {path}, which even reading needs. "
                    "To share a store between users, run `naively mail serve` as its owner."
                )
        status = os.stat(self.path)
        if os.name == "posix" and os.geteuid() not in (0, status.st_uid) and not status.st_mode & stat.S_IWOTH:
            made_for = os.stat(folder).st_gid if os.stat(folder).st_mode & stat.S_ISGID else os.getegid()
            if made_for != status.st_gid:
                raise AccessDenied(
                    f"Cannot use the store {self.path}: the files that this user would make beside it would lock its "
                    f"owner out. Give {folder} the store's group, and `chmod g+s` it."
                )

    def _connect(self, path: str) -> sqlite3.Connection:
        db = sqlite3.connect(path, timeout=self._patience, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA journal_size_limit = 16000000")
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
        self.write(lambda: None)

    def _migrate(self) -> None:
        for version in range(self._pragma("user_version"), FORMAT_VERSION):
            for statement in (*_MIGRATIONS[version], f"PRAGMA user_version = {version + 1}"):
                self.db.execute(statement)

    def _pragma(self, name: str) -> Any:
        return self.db.execute(f"PRAGMA {name}").fetchone()[0]

    def _check(self) -> None:
        if self._pragma("application_id") != _APPLICATION_ID:
            raise StoreError(f"{self.path} is a database of something else, not a naively mail store. Check --db.")
        if self._pragma("user_version") > FORMAT_VERSION:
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

    def checkpoint(self) -> None:
        """Move what is committed from the log to the file, as closing would. Another thread can go on writing."""
        if self.is_on_disk:
            # If this fails, the log still holds it all.
            with suppress(sqlite3.Error), closing(self._connect(self.path)) as db:
                db.execute("PRAGMA wal_checkpoint")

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
        """Do some work as the only writer: all of it, or none. A store of an earlier format is migrated first."""

        def prepared() -> Result:
            # Room for the buckets of a few messages, which would otherwise spill. A reader is quicker without it.
            self.db.execute("PRAGMA cache_size = -16000")
            self._migrate()
            return work()

        return self._transaction("BEGIN IMMEDIATE", prepared)

    def _summary(self) -> dict[str, Any]:
        """The one row of `totals`, which has fewer columns in a store that has not been migrated."""
        cursor = self.db.execute("SELECT * FROM totals")
        return dict(zip((column[0] for column in cursor.description), cursor.fetchone(), strict=True))

    def totals(self) -> Totals:
        summary = self.read(self._summary)
        return summary["ham"], summary["spam"], summary.get("sent", 0)

    def tuning(self) -> MailTuning:
        summary = self.read(self._summary)
        if (data := summary.get("tuning")) is None:
            return MailTuning.blind(summary["ham"])
        if type(data) is not bytes or len(data) not in (8 * (N_WEIGHTS + 1), 8 * (N_WEIGHTS + 5)):
            raise self._explained(sqlite3.DatabaseError("its tuning is damaged"))
        return MailTuning.from_bytes(data)

    def has_former(self) -> bool:
        """Whether it holds any message that tokenizer 1 read."""
        query = "SELECT 1 FROM messages" + " WHERE tokenizer = 1" * (self.read(self._summary)["tokenizer"] > 1)
        return self.read(lambda: self.db.execute(f"{query} LIMIT 1").fetchone()) is not None

    def label_of(self, digest: int, tokenizer: int = TOKENIZER_VERSION) -> int | None:
        row = self.db.execute("SELECT * FROM messages WHERE digest = ?", (digest,)).fetchone()
        return int(row[1]) if row and (*row, 1)[2] == tokenizer else None

    def counts(self, engine: Engine, buckets: Sequence[int] | None = None) -> StoredCounts:
        """For some buckets, or for all."""
        chosen = "" if buckets is None else f"WHERE id IN ({','.join(map(str, buckets))})"

        def gather() -> StoredCounts:
            bounds, data = memoryview(bytearray(16 * BUCKETS)).cast("q"), bytearray()
            for bucket, entries in self.db.execute(f"SELECT id, entries FROM buckets {chosen} ORDER BY id"):
                if not 0 <= bucket < BUCKETS or type(entries) is not bytes or len(entries) % 16:
                    raise sqlite3.DatabaseError("a bucket is damaged")
                bounds[2 * bucket] = len(data) >> 4
                data += entries
                bounds[2 * bucket + 1] = len(data) >> 4
            return StoredCounts(self.totals(), self.tuning(), engine.view(bounds), engine.view(data))

        return self.read(gather)

    def counts_for(self, engine: Engine, tokens: MessageKeys) -> StoredCounts:
        """For these tokens. A store that is asked often without changing is kept in memory whole."""
        return self.read(lambda: self._counts_for(engine, tokens))

    def _counts_for(self, engine: Engine, tokens: MessageKeys) -> StoredCounts:
        version = self._pragma("data_version"), self.db.total_changes
        if version != self._version:
            self._version, self._asked, self._whole = version, 0, None
        self._asked += 1
        if self._asked == _ASKED_OFTEN:
            self._whole = self.counts(engine)
        return self._whole or self.counts(engine, engine.buckets_of(tokens.keys))

    def put_buckets(self, buckets: Iterable[tuple[int, bytes]]) -> None:
        self.db.executemany("INSERT INTO buckets VALUES (?1, ?2) ON CONFLICT DO UPDATE SET entries = ?2", buckets)
