"""One pass over an account: learn what the user has done since the last, and move new spam.

The store remembers where each message was last seen, by its digest, which a move or a new UIDVALIDITY leaves
alone. Each lesson is committed with that record, and each move is recorded before it is made. So a pass can be
killed anywhere, and a move of ours is never taken for the user's.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from naively.mail.engine import Engine, Tokens
from naively.mail.imap.folders import Fetched, Folders
from naively.mail.labels import HAM, SPAM
from naively.mail.learning import learn
from naively.mail.stamp import header_end
from naively.mail.store import Store
from naively.mail.texts import Texts, texts_of
from naively.mail.verdict import DERIVED, Cutoffs, judge_stored

_WORTH_COMPILING = 100
_FILTERED = rb"(?m)^x-(naively-verdict|spam-flag|spam-status|spam|bogosity): *(?:spam|yes)"


@dataclass
class Cursor:
    """How far a folder has been read. Up to `settled`, it held what it held on the first run."""

    validity: int
    done: int
    settled: int


@dataclass
class Whereabouts:
    """A message's last [UIDVALIDITY, UID] in each folder, if it is still taken to be there."""

    inbox: list[int] | None = None
    junk: list[int] | None = None
    # Where it was in the Inbox when we decided to move it.
    moved_from: list[int] | None = None


@dataclass
class Sorter:
    store: Store
    folders: Folders
    account: str
    inbox: str
    junk: str
    on_move: Callable[[str, float], None]
    cutoffs: Cutoffs = DERIVED
    engine: Engine = field(default_factory=Engine)
    outcomes: Counter[str] = field(default_factory=Counter)

    def _get(self, name: object) -> Any:
        row = self.store.db.execute(
            "SELECT state FROM watched WHERE account = ? AND name = ?", (self.account, str(name))
        ).fetchone()
        return row and json.loads(row[0])

    def _put(self, name: object, state: Any) -> None:
        self.store.db.execute(
            "INSERT OR REPLACE INTO watched VALUES (?, ?, ?)",
            (self.account, str(name), json.dumps(state, default=vars)),
        )

    def _cursor(self, folder: str) -> tuple[Cursor, int]:
        validity, last = self.folders.open(folder)
        stored = self._get(f"folder {folder}")
        cursor = Cursor(**stored) if stored else Cursor(validity, 0, last)
        if cursor.validity != validity:
            cursor = Cursor(validity, 0, last if cursor.done < cursor.settled else 0)
        return cursor, last

    def _save(self, folder: str, cursor: Cursor, done: int) -> None:
        cursor.done = max(cursor.done, done)
        self.store.write(lambda: self._put(f"folder {folder}", cursor))

    def _read(self, uids: Sequence[int]) -> Iterator[tuple[list[Fetched], Texts, Tokens]]:
        if len(uids) > _WORTH_COMPILING:
            from naively.mail.compiled import CompiledEngine

            self.engine = CompiledEngine()
        for batch in filter(None, self.folders.fetch(uids)):
            yield (
                batch,
                (texts := texts_of((("", one.data) for one in batch), True, self.store.has_former())),
                self.engine.tokens(texts),
            )

    def _learn(self, tokens: Tokens, messages: list[int], label: int) -> None:
        if messages:
            found = learn(self.engine, self.store, [(tokens.one(message), label) for message in messages])
            self.outcomes["spam" if label == SPAM else "ham"] += found["learned"] + found["moved"]

    def run(self) -> Counter[str]:
        """Returns how many messages were learned as "ham" and "spam", and how many were "moved"."""
        self.outcomes = Counter()
        # The Inbox's end is fixed first, so whatever the user rescues during this pass waits for the next.
        inbox, inbox_last = self._cursor(self.inbox)
        arrived = self.folders.between(inbox.done, inbox_last, "UNDELETED")
        vanished = (
            inbox_last - inbox.done - len(arrived)
            if inbox.done >= inbox.settled and self._get(f"folder {self.inbox}") == vars(inbox)
            else 0
        )
        junk, junk_last = self._cursor(self.junk)
        self._save(self.inbox, inbox, 0)
        self._save(self.junk, junk, 0)
        in_junk = self.folders.between(0, junk_last, "UNDELETED")
        for batch, _, tokens in self._read([uid for uid in in_junk if uid > junk.done]):
            vanished = self.store.write(partial(self._note_junk, batch, tokens, junk, vanished))
        self._save(self.junk, junk, junk_last)
        if self.folders.open(self.inbox, to_move=True)[0] == inbox.validity:
            still_junk = {(junk.validity, uid) for uid in in_junk}
            for batch, texts, tokens in self._read(self.folders.between(inbox.done, inbox_last)):
                moves = self.store.write(partial(self._note_inbox, batch, tokens, inbox, still_junk))
                for message, is_copied, probability in moves:
                    self.folders.move(batch[message].uid, self.junk, is_copied)
                    self.on_move(texts.field(message, 0), probability)
                self.outcomes["moved"] += len(moves)
                self._save(self.inbox, inbox, batch[-1].uid)
            self._save(self.inbox, inbox, inbox_last)
            self._learn_valued(inbox)
        return self.outcomes

    def _note_junk(self, batch: list[Fetched], tokens: Tokens, cursor: Cursor, vanished: int) -> int:
        """`vanished` is how many messages came to the Inbox and left it unseen by us. Returns what is left of it."""
        lessons = []
        for message, (one, digest) in enumerate(zip(batch, tokens.digests, strict=True)):
            known = Whereabouts(**self._get(digest) or {})
            is_stranger = known == Whereabouts()
            # A stranger may be the user's quick move, or the work of a filter on the server, which may be us.
            marks = re.findall(_FILTERED, one.data[: header_end(one.data)].lower())
            is_quick_move = is_stranger and vanished > 0 and not marks
            is_old = one.uid <= cursor.settled and is_stranger and b"naively-verdict" not in marks
            if is_old or is_quick_move or (known.inbox and not known.junk and not known.moved_from):
                lessons.append(message)
            vanished -= is_quick_move
            self._put(digest, Whereabouts(None, [cursor.validity, one.uid], known.moved_from))
        self._learn(tokens, lessons, SPAM)
        self._save(self.junk, cursor, batch[-1].uid)
        return vanished

    def _note_inbox(
        self, batch: list[Fetched], tokens: Tokens, cursor: Cursor, still_junk: set[tuple[int, int]]
    ) -> list[tuple[int, bool, float]]:
        """Returns the moves to make: each message, whether Junk has a copy already, and its probability of spam."""
        lessons, moves, verdicts = [], [], None
        if batch[-1].uid > cursor.settled:
            verdicts = judge_stored(self.engine, tokens, self.store).verdicts(tokens)
        for message, (one, digest) in enumerate(zip(batch, tokens.digests, strict=True)):
            known, here = Whereabouts(**self._get(digest) or {}), [cursor.validity, one.uid]
            is_in_junk = known.junk is not None and tuple(known.junk) in still_junk
            is_new = (
                known == Whereabouts()
                and one.uid > cursor.settled
                and not one.is_deleted
                and self.store.label_of(digest) != HAM
            )
            if (
                verdicts
                and not one.is_valued
                and (known.moved_from == here or (is_new and verdicts[message].label(self.cutoffs) == "spam"))
            ):
                moves.append((message, is_in_junk, verdicts[message].probability))
                self._put(digest, Whereabouts(None, known.junk, here))
                continue
            # Under a new UIDVALIDITY, a move that we never made looks like one that was undone.
            is_undone = (
                known.moved_from is not None
                and known.moved_from[0] == cursor.validity
                and known.moved_from[1] < one.uid
            )
            is_rescued = not is_in_junk and not known.inbox and (known.junk is not None or is_undone)
            if not one.is_deleted and (is_rescued or (one.uid <= cursor.settled and not is_in_junk)):
                lessons.append(message)
            if not one.is_deleted:
                self._put(digest, Whereabouts(here, known.junk if is_in_junk else None))
        self._learn(tokens, lessons, HAM)
        return moves

    def _learn_valued(self, cursor: Cursor) -> None:
        """A reply or a flag marks ham, once."""
        name, valued = (
            f"valued {self.inbox}",
            self.folders.between(0, cursor.done, "UNDELETED", "OR", "ANSWERED", "FLAGGED"),
        )
        validity, before = self._get(name) or (None, [])
        for batch, _, tokens in self._read(sorted(set(valued) - set(before if validity == cursor.validity else ()))):
            self._learn(tokens, list(range(len(batch))), HAM)
        if [validity, before] != [cursor.validity, valued]:
            self.store.write(lambda: self._put(name, [cursor.validity, valued]))
