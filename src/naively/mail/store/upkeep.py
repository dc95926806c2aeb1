"""Looking after a store: what it holds, bounding it, and copying it as text."""

import sqlite3
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from struct import iter_unpack, pack
from typing import Any, TextIO

import numpy as np

from naively.arrays import Array
from naively.mail.explanation import cutoff_figures
from naively.mail.message.fields import FIELDS, TOKENIZER_VERSION
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.entries import BUCKET_SHIFT, LOW_HALF
from naively.mail.scoring.keys import VIEW_MASK
from naively.mail.scoring.labels import LABELS
from naively.mail.scoring.verdict import why_unready
from naively.mail.store.database import FORMAT_VERSION, Store, StoreError
from naively.mail.store.learning import retune
from naively.unpacking import damage

# The format and the tokenizer of each released dump, and last the present ones.
_HEADINGS = ("naively mail store\t1\t1", f"naively mail store\t{FORMAT_VERSION}\t{TOKENIZER_VERSION}")


def _entries(store: Store) -> Array:
    """A row for each token: its key and its counts."""
    data = b"".join(entries for (entries,) in store.db.execute("SELECT entries FROM buckets ORDER BY id"))
    return np.frombuffer(data, np.int64, len(data) // 16 * 2).reshape(-1, 2)


def stats(store: Store) -> dict[str, Any]:
    totals, tuning, entries, (pruned,) = store.read(
        lambda: (
            store.totals(),
            store.tuning(),
            _entries(store),
            store.db.execute("SELECT pruned FROM totals").fetchone(),
        )
    )
    ham, spam, sent = totals
    by_field = np.bincount((entries[:, 0] & VIEW_MASK) // 2, minlength=len(FIELDS))
    weights = np.reshape(tuning.weights, (len(FIELDS), 2, 2)).tolist()
    return {
        "store": store.path,
        "exists": store.exists,
        "bytes": Path(store.path).stat().st_size if store.exists else 0,
        "ham": ham + sent,
        "spam": spam,
        "sent": sent,
        "not_ready": why_unready(totals),
        **cutoff_figures(tuning.cutoff, tuning.reason),
        "weights": {
            field: {
                kind: {"spam": to_spam, "ham": to_ham}
                for kind, (to_spam, to_ham) in zip(("words", "pairs"), own, strict=True)
            }
            for field, own in zip(FIELDS, weights, strict=True)
        },
        "tokens": len(entries),
        "tokens_by_field": dict(zip(FIELDS, by_field.tolist(), strict=False)),
        "pruned": bool(pruned),
    }


def prune(store: Store, most_tokens: int) -> int:
    """Keep the tokens that were seen in most messages. Returns how many went."""

    def drop() -> int:
        entries = _entries(store)
        if len(entries) <= most_tokens:
            return 0
        seen = (entries[:, 1] & LOW_HALF) + (entries[:, 1] >> 32)
        kept = entries[np.sort(np.argsort(-seen, kind="stable")[:most_tokens])]
        buckets, starts = np.unique(kept[:, 0] >> BUCKET_SHIFT, return_index=True)
        store.db.execute("DELETE FROM buckets")
        store.put_buckets(zip(buckets.tolist(), (part.tobytes() for part in np.split(kept, starts[1:])), strict=False))
        store.db.execute("UPDATE totals SET pruned = 1, is_stale = 1")
        retune(Engine(), store)
        return len(entries) - most_tokens

    dropped = store.write(drop)
    with suppress(sqlite3.OperationalError):  # if others are busy with it, later learning reuses the freed room
        store.db.execute("VACUUM")
    return dropped


def dump(store: Store, file: TextIO) -> None:
    def write() -> None:
        query = store.db.execute
        file.write(f"{_HEADINGS[-1]}\npruned\t{query('SELECT pruned FROM totals').fetchone()[0]}\n")
        for digest, label, *tokenizer in query("SELECT * FROM messages ORDER BY digest"):
            file.write(f"{LABELS[label]}\t{digest:x}\t{(*tokenizer, 1)[0]}\n")
        if query("SELECT 1 FROM sqlite_master WHERE name = 'recent'").fetchone():
            for digest, arrival, keys in query("SELECT digest, arrival, keys FROM recent ORDER BY digest"):
                file.write(f"recent\t{digest:x}\t{arrival}\t{b64encode(keys).decode()}\n")
        for row in query("SELECT * FROM watched ORDER BY account, name"):
            file.write("\t".join(["watched", *(cell.encode("unicode_escape").decode() for cell in row)]) + "\n")
        for (entries,) in query("SELECT entries FROM buckets ORDER BY id"):
            file.writelines(f"token\t{key:x}\t{ham}\t{spam}\n" for key, ham, spam in iter_unpack("<qII", entries))
        file.write("end\n")

    store.read(write)


def restore(store: Store, lines: Iterable[str], replace: bool) -> None:
    """All of a dump, or nothing."""

    def fill() -> None:
        if any(store.totals()) and not replace:
            raise StoreError(
                f"{store.path} has already learned messages. Give --replace to discard them, or another --db."
            )
        for table in ("buckets", "messages", "recent", "watched"):
            store.db.execute(f"DELETE FROM {table}")
        for bucket, entries in groupby(_restore_lines(store, lines), lambda entry: entry[0] >> BUCKET_SHIFT):
            store.put_buckets([(bucket, b"".join(entry for _, entry in entries))])
        for label, name in enumerate(LABELS):
            store.db.execute(f"UPDATE totals SET {name} = (SELECT count(*) FROM messages WHERE label = {label})")
        store.db.execute("UPDATE totals SET is_stale = 1")
        retune(Engine(), store)

    store.write(fill)


def _restore_lines(store: Store, lines: Iterable[str]) -> Iterator[tuple[int, bytes]]:
    """Enters all but the tokens, which it yields in order."""
    last, number, has_ended = -1, 0, False
    try:
        for number, line in enumerate(lines, 1):
            kind, *cells = line.rstrip("\r\n").split("\t")
            if number == 1:
                if line.rstrip() not in _HEADINGS:
                    raise ValueError("it is not from `naively mail dump`, or is from a newer naively")
            elif kind == "token":
                key, ham, spam = int(cells[0], 16), int(cells[1]), int(cells[2])
                if not (last < key < 1 << 61 and 0 <= ham < 1 << 31 and 0 <= spam < 1 << 31):
                    raise ValueError("a token is out of order or out of range")
                yield (last := key), pack("<qII", key, ham, spam)
            elif kind in LABELS:
                digest, tokenizer, *_ = *cells, "1"
                row = int(digest, 16), LABELS.index(kind), int(tokenizer)
                store.db.execute("INSERT INTO messages VALUES (?, ?, ?)", row)
            elif kind == "recent":
                kept = int(cells[0], 16), int(cells[1]), b64decode(cells[2], validate=True)
                store.db.execute("INSERT INTO recent SELECT ?1, label, ?2, ?3 FROM messages WHERE digest = ?1", kept)
            elif kind == "watched":
                store.db.execute(
                    "INSERT INTO watched VALUES (?, ?, ?)", [cell.encode().decode("unicode_escape") for cell in cells]
                )
            elif kind == "pruned":
                store.db.execute("UPDATE totals SET pruned = ?", (int(cells[0]),))
            elif kind == "end":
                has_ended = True
            elif line.strip():
                raise ValueError("it is of no known kind")
        if not has_ended:
            raise ValueError("the dump stops short")
    except damage(ValueError, IndexError, OverflowError, sqlite3.IntegrityError, sqlite3.ProgrammingError) as error:
        raise StoreError(f"Cannot restore from line {number}: {error}. The store is as it was.") from None
