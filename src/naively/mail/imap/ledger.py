"""What the store remembers of an account between passes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from naively.mail.store.database import Store

Record = TypeVar("Record")
# A UIDVALIDITY and a UID; then, in the Archive, the folder's name.
Place = list[Any]


@dataclass
class Cursor:
    """A folder has been read up to the UID `done`. Up to `settled`, it holds what it held when it was first read."""

    validity: int
    done: int
    settled: int
    # Whatever is missing up to this UID had gone before the folder was listed.
    listed: int = 0
    # Changes of flags have been read up to this (RFC 7162).
    modseq: int = 0
    # When each message that was read will count as kept, by UID.
    waiting: dict[str, float] = field(default_factory=dict)


@dataclass
class Whereabouts:
    """Where a message was last seen in each kind of folder. It goes by its digest, which no move changes."""

    inbox: Place | None = None
    junk: Place | None = None
    archive: Place | None = None
    # Where it was in the Inbox when we decided to move it.
    moved_from: Place | None = None
    marks: list[str] | None = None


@dataclass
class Copy:
    """What stands at one place."""

    digest: int
    marks: list[str]


class Ledger:
    def __init__(self, store: Store, account: str) -> None:
        self._store, self._account = store, account

    def get(self, kind: type[Record], name: object) -> Record | None:
        query = "SELECT state FROM watched WHERE account = ? AND name = ?"
        row = self._store.db.execute(query, (self._account, str(name))).fetchone()
        return kind(**json.loads(row[0])) if row else None

    def put(self, records: Mapping[Any, object]) -> None:
        """All of them by name, or none."""
        rows = [(self._account, str(name), json.dumps(vars(record))) for name, record in records.items()]
        self._store.write(lambda: self._store.db.executemany("INSERT OR REPLACE INTO watched VALUES (?, ?, ?)", rows))
