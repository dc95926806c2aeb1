"""Changing what a store has learned, and its tuning with it."""

from __future__ import annotations

import sqlite3
from collections import Counter

from naively.mail.message.fields import TOKENIZER_VERSION
from naively.mail.message.texts import texts_of
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.entries import ADD_HAM, REMOVE_HAM
from naively.mail.scoring.keys import N_VIEWS, VIEW_MASK
from naively.mail.scoring.labels import LABELS, SENT, SPAM
from naively.mail.store import recent
from naively.mail.store.counting import recount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from naively.mail.scoring.engine import MessageKeys
    from naively.mail.store.database import Store
    from naively.mail.store.recent import Rank
    from naively.text.scanner import Buffer

    # Some messages with their label, or with None to forget them.
    Lesson = tuple[MessageKeys, int | None]

# Fewer keys are interpreted in less time than loading the compiled loops takes.
_KEYS_WORTH_COMPILING = 200_000


def lessons_of(engine: Engine, store: Store, messages: Iterable[bytes]) -> MessageKeys:
    named = (("", message) for message in messages)
    return engine.tokens(texts_of(named, are_lessons=True, with_former=store.has_former()))


def label_of(store: Store, tokens: MessageKeys, message: int = 0) -> int | None:
    """What a message was learned as, by this tokenizer or the former one."""
    label = store.label_of(tokens.digests[message])
    return store.label_of(tokens.former.digests[message], tokenizer=1) if label is None and tokens.former else label


def learn(engine: Engine, store: Store, lessons: Sequence[Lesson], tunes: bool = True) -> Counter[str]:
    """Returns how many messages were "learned", "moved", "forgotten", "unchanged" and "skipped".

    A message without tokens, as from a pipe that failed, is skipped. Without `tunes`, `retune` should follow.
    """

    def work() -> Counter[str]:
        change = _Change(engine, store)
        outcomes = Counter(change.note(tokens, at, label) for tokens, label in lessons for at in range(len(tokens)))
        change.write()
        if tunes:
            retune(engine, store)
        return outcomes

    return store.write(work)


class _Change:
    """What some lessons do to a store."""

    def __init__(self, engine: Engine, store: Store) -> None:
        self._engine, self._store, self._db = engine, store, store.db
        self._before = store.totals()
        self._totals = list(self._before)
        self._work: list[tuple[Buffer, int]] = []
        self._added: dict[int, int] = {}
        self._offered: list[dict[Rank, Buffer]] = [{} for _ in LABELS]
        # The newest message of each label that the present tuning rests on.
        self._edges = [
            recent.rank_after(self._db, label, n - recent.settled(n)) for label, n in enumerate(self._before)
        ]
        self._is_stale = False

    def note(self, tokens: MessageKeys, message: int, label: int | None) -> str:
        keys, digest = tokens.keys_of(message), tokens.digests[message]
        if not len(keys):
            return "skipped"
        rank = tokens.envelopes[message].arrival, digest
        held = before = self._added[digest] if digest in self._added else self._store.label_of(digest)
        if before is None and (former := tokens.former):
            # Learning it again brings it up to the present tokenizer.
            before = self._store.label_of(former.digests[message], tokenizer=1)
            if before is not None:
                self._remove(former.keys_of(message), former.digests[message], before)
                self._is_stale = True
        if SENT in (held, label):
            as_sent = self._engine.sent_keys(tokens, message)
        if held is not None and held != label:
            self._remove(as_sent if held == SENT else keys, digest, held)
            self._offered[held].pop(rank, None)
            self._touch(held, rank)
        if label is not None:
            keys = as_sent if label == SENT else keys
            self._offered[label][rank] = keys
            if held != label:
                self._added[digest] = label
                self._work.append((keys, ADD_HAM + (label == SPAM)))
                self._totals[label] += 1
                self._touch(label, rank)
        if before == label:
            return "unchanged"
        return "learned" if before is None else "forgotten" if label is None else "moved"

    def _remove(self, keys: Buffer, digest: int, label: int) -> None:
        self._added.pop(digest, None)
        for table in ("messages", "recent"):
            self._db.execute(f"DELETE FROM {table} WHERE digest = ?", (digest,))
        self._work.append((keys, REMOVE_HAM + (label == SPAM)))
        self._totals[label] -= 1

    def _touch(self, label: int, rank: Rank) -> None:
        edge = self._edges[label]
        self._is_stale |= edge is None or rank <= edge

    def write(self) -> None:
        rows = sorted(self._added.items())
        self._db.executemany(f"INSERT OR REPLACE INTO messages VALUES (?, ?, {TOKENIZER_VERSION})", rows)
        recount(self._engine, self._store, self._work)
        for label, offered in enumerate(self._offered):
            for rank in recent.keep(self._db, label, offered) if offered else ():
                self._touch(label, rank)
        self._is_stale |= list(map(recent.settled, self._before)) != list(map(recent.settled, self._totals))
        self._db.execute(
            "UPDATE totals SET ham = ?, spam = ?, sent = ?, is_stale = is_stale OR ?", (*self._totals, self._is_stale)
        )


def retune(engine: Engine, store: Store) -> None:
    """Derive the tuning again, if lessons have changed what it rests on."""

    def work() -> None:
        if store.db.execute("SELECT is_stale FROM totals").fetchone()[0]:
            store.db.execute("UPDATE totals SET tuning = ?, is_stale = 0", (_tuning_of(engine, store),))

    store.write(work)


def _tuning_of(engine: Engine, store: Store) -> bytes | None:
    newest = [recent.newest_keys(store.db, label) for label in range(len(LABELS))]
    if not all(newest[:SENT]):  # there is nothing to tell apart
        return None
    import numpy as np

    from naively.mail.scoring.tuner import tune

    kept = [[np.frombuffer(keys, np.int64, len(keys) // 8) for keys in of_label] for of_label in newest]
    every_key = np.concatenate([keys for of_label in kept for keys in of_label])
    views = every_key.astype(np.uint8) & VIEW_MASK
    if len(every_key) and (every_key.view(np.uint64).max() >> 61 or views.max() >= N_VIEWS):
        raise sqlite3.DatabaseError("a kept message is damaged")
    if len(every_key) > _KEYS_WORTH_COMPILING:
        from naively.mail.scoring.compiled import CompiledEngine

        engine = CompiledEngine()
    counts = store.counts(engine)
    live = np.concatenate([[0], counts.entries[1::2]]).astype(np.int64, copy=False)
    places = np.empty(len(every_key), np.int64)
    engine.look_up(engine.view(every_key), counts.bounds, counts.entries, True, engine.borrow(places))
    of_each = iter(np.split(places, np.cumsum([len(keys) for of_label in kept for keys in of_label])))
    placed = [[(keys, next(of_each)) for keys in of_label] for of_label in kept]
    return tune(engine, live, counts.totals, placed).to_bytes()
