"""The few things that the filter does to a mailbox. It never marks a message as read, and never deletes one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError
from naively.mail.imap.account import PassingFault
from naively.mail.message.mime import LARGEST_MESSAGE

UNSURE_KEYWORD = b"NaivelyUnsure"
DELETED, DRAFT = rb"\deleted", rb"\draft"
_UIDS_A_COMMAND, _BYTES_A_FETCH = 500, 1 << 23
# The answer to a search is one line, which Python's imaplib cuts off at a megabyte.
_UIDS_A_SEARCH = 50_000


@dataclass(frozen=True)
class Status:
    validity: int
    # The last UID that the folder has given out.
    last: int
    size: int
    # It grows with every change, or is 0 on a server without CONDSTORE.
    modseq: int
    takes_keywords: bool


@dataclass(frozen=True)
class Fetched:
    uid: int
    data: bytes
    # In lower case.
    flags: frozenset[bytes]
    delivered: float


def _flags(found: dict[bytes, Any]) -> frozenset[bytes]:
    return frozenset(flag.lower() for flag in found.get(b"FLAGS", ()) if isinstance(flag, bytes))


class Folders:
    """Only the Inbox is opened for writing."""

    def __init__(self, client: Any, inbox: str, is_dry: bool) -> None:
        self._client, self._inbox, self._is_dry = client, inbox, is_dry
        self._selected: str | None = None
        self._validities: dict[str, int] = {}
        if not client.has_capability("MOVE") and not client.has_capability("UIDPLUS"):
            raise NaivelyError("This server has neither MOVE nor UIDPLUS, so moving one message could delete others.")
        self._has_modseq = client.has_capability("ENABLE") and client.has_capability("CONDSTORE")
        if self._has_modseq:
            client.enable("CONDSTORE")

    def status(self, folder: str) -> Status:
        """As it is now. It leaves the folder selected."""
        found = self._client.select_folder(folder, readonly=self._is_dry or folder != self._inbox)
        self._selected, size = folder, found[b"EXISTS"]
        last = found[b"UIDNEXT"] - 1 if b"UIDNEXT" in found else max(self._client.search("*") if size else [0])
        allowed = {flag.lower() for flag in found.get(b"PERMANENTFLAGS", [rb"\*"])}
        takes_keywords = not allowed.isdisjoint([rb"\*", UNSURE_KEYWORD.lower()])
        return Status(
            found[b"UIDVALIDITY"], last, size, found.get(b"HIGHESTMODSEQ", 0) * self._has_modseq, takes_keywords
        )

    def begin(self, folder: str) -> Status:
        """The status, under whose UIDVALIDITY all further work on the folder is done."""
        status = self.status(folder)
        self._validities[folder] = status.validity
        return status

    def _open(self, folder: str) -> Any:
        if self._selected != folder and self.status(folder).validity != self._validities[folder]:
            raise PassingFault(f"The server renumbered {folder} while it was being read.")
        return self._client

    def search(self, folder: str, after: int, last: int, *criteria: str, most: int | None = None) -> list[int]:
        """The UIDs in a range, in order; or only so many of the newest."""
        found: set[int] = set()
        wanted = ["UID", f"{after + 1}:{last}", *criteria]
        if last - after > _UIDS_A_SEARCH:
            # UIDs can be far apart, so this goes by position. From the top, an expunge can only repeat a message.
            self._selected = None
            self._open(folder)
            for top in range(self.status(folder).size, 0, -_UIDS_A_SEARCH):
                found.update(self._client.search([f"{max(top - _UIDS_A_SEARCH, 0) + 1}:{top}", *wanted]))
                if most and len(found) >= most:
                    break
        elif last > after:
            found.update(self._open(folder).search(wanted))
        return sorted(found)[-most if most else 0 :]

    def _items(self, folder: str, uids: Sequence[int], item: str) -> Iterator[tuple[int, dict[bytes, Any]]]:
        """Any of the messages may have gone meanwhile."""
        for start in range(0, len(uids), _UIDS_A_COMMAND):
            found = self._open(folder).fetch(some := uids[start : start + _UIDS_A_COMMAND], [item])
            yield from ((uid, found[uid]) for uid in some if uid in found)

    def flags(self, folder: str, uids: Sequence[int]) -> dict[int, frozenset[bytes]]:
        return {uid: _flags(found) for uid, found in self._items(folder, uids, "FLAGS")}

    def sizes(self, folder: str, uids: Sequence[int]) -> Iterator[tuple[int, int]]:
        """How much of each message would be downloaded."""
        found = self._items(folder, uids, "RFC822.SIZE")
        return ((uid, min(items.get(b"RFC822.SIZE") or 0, LARGEST_MESSAGE)) for uid, items in found)

    def fetch(self, folder: str, uids: Sequence[int]) -> Iterator[list[Fetched]]:
        some: list[int] = []
        total = 0
        for uid, size in self.sizes(folder, uids):
            some.append(uid)
            total += size
            if total > _BYTES_A_FETCH or len(some) == _UIDS_A_COMMAND:
                yield self._fetch(folder, some)
                some, total = [], 0
        yield self._fetch(folder, some)

    def _fetch(self, folder: str, uids: list[int]) -> list[Fetched]:
        items = ["FLAGS", "INTERNALDATE", f"BODY.PEEK[]<0.{LARGEST_MESSAGE}>"]
        found, fetched = self._open(folder).fetch(uids, items) if uids else {}, []
        for uid in uids:
            if data := found.get(uid, {}).get(b"BODY[]<0>") or found.get(uid, {}).get(b"BODY[]"):
                delivered = found[uid].get(b"INTERNALDATE")
                fetched.append(Fetched(uid, data, _flags(found[uid]), delivered.timestamp() if delivered else 0.0))
        return fetched

    def mark_unsure(self, uids: list[int]) -> None:
        if uids and not self._is_dry:
            self._open(self._inbox).add_flags(uids, [UNSURE_KEYWORD], silent=True)

    def move(self, uids: list[int], target: str, are_copied: bool = False) -> None:
        """Out of the Inbox. `are_copied` finishes a move that was cut short after its copy."""
        if self._is_dry or not uids:
            return
        client = self._open(self._inbox)
        if client.has_capability("MOVE") and not (are_copied and client.has_capability("UIDPLUS")):
            client.move(uids, target)
            return
        if not are_copied:
            client.copy(uids, target)
        client.delete_messages(uids, silent=True)
        client.uid_expunge(uids)
