"""The few things that the filter does to a mailbox. It never marks a message as read, and never deletes one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from naively.errors import NaivelyError
from naively.mail.mime import LARGEST_MESSAGE

_UIDS_A_COMMAND, _BYTES_A_FETCH = 500, 1 << 23


@dataclass(frozen=True)
class Fetched:
    uid: int
    data: bytes
    # Replied to or flagged.
    is_valued: bool
    is_deleted: bool


class Folders:
    def __init__(self, client: Any, is_dry: bool) -> None:
        self._client, self._is_dry = client, is_dry
        if not client.has_capability("MOVE") and not client.has_capability("UIDPLUS"):
            raise NaivelyError("This server has neither MOVE nor UIDPLUS, so moving one message could delete others.")

    def open(self, folder: str, to_move: bool = False) -> tuple[int, int]:
        """Select a folder. Returns its UIDVALIDITY, and the last UID that it has given out."""
        found = self._client.select_folder(folder, readonly=self._is_dry or not to_move)
        last = found[b"UIDNEXT"] - 1 if b"UIDNEXT" in found else max(self._client.search("ALL"), default=0)
        return int(found[b"UIDVALIDITY"]), int(last)

    def between(self, after: int, last: int, *criteria: str) -> list[int]:
        return sorted(self._client.search(["UID", f"{after + 1}:{last}", *criteria])) if last > after else []

    def fetch(self, uids: Sequence[int]) -> Iterator[list[Fetched]]:
        for start in range(0, len(uids), _UIDS_A_COMMAND):
            some, size = [], 0
            sizes = self._client.fetch(wanted := uids[start : start + _UIDS_A_COMMAND], ["RFC822.SIZE"])
            for uid in wanted:
                some.append(uid)
                size += sizes.get(uid, {}).get(b"RFC822.SIZE") or 0
                if size > _BYTES_A_FETCH or uid == wanted[-1]:
                    yield self._fetch(some)
                    some, size = [], 0

    def _fetch(self, uids: list[int]) -> list[Fetched]:
        found, fetched = self._client.fetch(uids, ["FLAGS", f"BODY.PEEK[]<0.{LARGEST_MESSAGE}>"]), []
        for uid in uids:  # any of them may have gone meanwhile
            if data := found.get(uid, {}).get(b"BODY[]<0>") or found.get(uid, {}).get(b"BODY[]"):
                flags = set(found[uid].get(b"FLAGS", ()))
                fetched.append(Fetched(uid, data, bool(flags & {rb"\Answered", rb"\Flagged"}), rb"\Deleted" in flags))
        return fetched

    def move(self, uid: int, target: str, is_copied: bool) -> None:
        """`is_copied` finishes a move that was cut short after its copy."""
        if self._is_dry:
            return
        if self._client.has_capability("MOVE") and not (is_copied and self._client.has_capability("UIDPLUS")):
            self._client.move([uid], target)
            return
        if not is_copied:
            self._client.copy([uid], target)
        self._client.delete_messages([uid], silent=True)
        self._client.uid_expunge([uid])
