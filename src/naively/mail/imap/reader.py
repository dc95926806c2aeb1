"""Finding the messages that are new in a folder or have new marks, and fetching only those."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from naively.mail.imap.folders import DELETED, Fetched, Folders, Status
from naively.mail.imap.ledger import Copy, Cursor, Ledger, Place, Whereabouts
from naively.mail.imap.rules import IS_JUNK, NOT_JUNK, READ, marks_of
from naively.mail.message.fields import SUBJECT
from naively.mail.message.folder_names import ARCHIVE, INBOX, JUNK, SENT
from naively.mail.message.texts import texts_of
from naively.mail.scoring.engine import Engine, MessageKeys
from naively.mail.store.database import Store

# Of each folder, when it is first read.
FIRST_MESSAGES, FIRST_BYTES = 3000, 300_000_000
# A server without CONDSTORE cannot say whose flags have changed, so the flags of so many of the newest are read.
_WATCHED_FLAGS = 500
_WORTH_COMPILING = 100


@dataclass
class Folder:
    name: str
    role: str
    status: Status
    cursor: Cursor

    def place_of(self, uid: int) -> Place:
        return [self.status.validity, uid] + [self.name] * (self.role == ARCHIVE)

    def copy_name(self, uid: int) -> str:
        return f"copy {self.name} {self.status.validity} {uid}"


@dataclass(eq=False)
class Sighting:
    """A message in a folder, and what we knew of it."""

    folder: Folder
    message: Fetched
    tokens: MessageKeys
    subject: str
    known: Whereabouts

    def __post_init__(self) -> None:
        self.place = self.folder.place_of(self.message.uid)
        self.marks = marks_of(self.message.flags)
        self.is_deleted = DELETED in self.message.flags
        self.is_stranger = self.known == Whereabouts()


class FolderReader:
    """It serves one pass."""

    def __init__(self, store: Store, folders: Folders, ledger: Ledger) -> None:
        self._store, self._folders, self._ledger = store, folders, ledger
        self.engine = Engine()
        self._begun: dict[str, Folder] = {}

    def begin(self, name: str, role: str, is_first_run: bool) -> Folder:
        """A folder that is new to us, or renumbered, is read from its newest few thousand."""
        status, cursor = self._folders.begin(name), self._ledger.get(Cursor, f"folder {name}")
        if cursor is None or cursor.validity != status.validity:
            sizes = dict(
                self._folders.sizes(name, self._folders.search(name, 0, status.last, most=FIRST_MESSAGES)[::-1])
            )
            wanted = [uid for uid, total in zip(sizes, accumulate(sizes.values()), strict=True) if total <= FIRST_BYTES]
            is_first = cursor.done < cursor.settled if cursor else is_first_run or role != JUNK
            done = min(wanted, default=status.last + 1) - 1
            cursor = Cursor(status.validity, done, status.last * is_first, status.last, status.modseq)
        self._begun[name] = Folder(name, role, status, cursor)
        return self._begun[name]

    def with_new_marks(self, folder: Folder) -> list[int]:
        """The messages that were read before, and now need another look."""
        cursor, search = folder.cursor, partial(self._folders.search, folder.name, 0, folder.cursor.done)
        if folder.role == SENT or cursor.modseq == folder.status.modseq != 0:
            changed = []
        elif cursor.modseq and folder.status.modseq:
            changed = search("MODSEQ", str(cursor.modseq + 1), most=FIRST_MESSAGES)
        else:
            changed = search(most=_WATCHED_FLAGS) if folder.role != ARCHIVE else []
        due = {int(uid) for uid, when in cursor.waiting.items() if when <= time.time()}
        flags = self._folders.flags(folder.name, sorted({*changed, *due}))
        for uid in due - {uid for uid in flags if DELETED not in flags[uid]}:
            del cursor.waiting[str(uid)]
        kept = (uid for uid in flags if DELETED not in flags[uid])
        return [uid for uid in kept if uid in due or self._can_teach(folder, uid, marks_of(flags[uid]))]

    def _can_teach(self, folder: Folder, uid: int, marks: set[str]) -> bool:
        copy = self._ledger.get(Copy, folder.copy_name(uid))
        if copy is None:  # it is older than what was downloaded, and "mark all as read" must not fetch it
            return bool(marks - {READ})
        changed = marks.symmetric_difference(copy.marks)
        is_unlearned = folder.role == INBOX and self._store.label_of(copy.digest) is None
        return bool(changed & {IS_JUNK, NOT_JUNK} or (changed and is_unlearned))

    def sightings(self, folder: Folder, uids: Sequence[int]) -> Iterator[list[Sighting]]:
        if len(uids) > _WORTH_COMPILING:
            from naively.mail.scoring.compiled import CompiledEngine

            self.engine = CompiledEngine()
        for batch in filter(None, self._folders.fetch(folder.name, uids)):
            texts = texts_of((("", one.data) for one in batch), are_lessons=True, with_former=True)
            each = map(self.engine.tokens(texts).one, range(len(batch)))
            yield [
                Sighting(folder, message, tokens, texts.field(at, SUBJECT), self._known(tokens))
                for at, (message, tokens) in enumerate(zip(batch, each, strict=True))
            ]

    def _known(self, tokens: MessageKeys) -> Whereabouts:
        digests = [*tokens.digests, *(tokens.former.digests if tokens.former else ())]
        return next(filter(None, (self._ledger.get(Whereabouts, digest) for digest in digests)), Whereabouts())

    def folder_at(self, role: str, place: Place) -> Folder | None:
        """The folder that a place is in, unless it has been renumbered since."""
        return next((one for one in self._begun.values() if one.role == role and one.place_of(place[1]) == place), None)

    def is_at(self, role: str, place: Place | None) -> bool:
        """Whether a message is still where it was seen."""
        if place and (folder := self.folder_at(role, place)):
            return any(DELETED not in flags for flags in self._folders.flags(folder.name, place[1:2]).values())
        return False
