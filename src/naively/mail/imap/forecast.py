"""What a dry run tells a new user to expect."""

from collections.abc import Iterator

from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import HAM, SPAM
from naively.mail.scoring.verdict import Cutoffs, Judge, Verdict
from naively.mail.store.database import Store


def _held_out(engine: Engine, store: Store, label: int) -> Iterator[tuple[int, Verdict]]:
    """The digest of each of a label's newest messages, and its verdict if it alone had not been learned."""
    counts = store.counts(engine)
    ham, spam, sent = counts.totals
    others = ham - (label == HAM), spam - (label == SPAM), sent
    for digest, data in store.db.execute("SELECT digest, keys FROM recent WHERE label = ?", (label,)):
        keys = engine.view(data)
        found = engine.counts_of(keys, counts)
        engine.take_out(engine.numbers(list(range(len(keys)))), label == SPAM, found, found)
        yield digest, Judge(engine, keys, found, others, counts.tuning).verdict(0, len(keys))


class Forecast:
    def __init__(self, engine: Engine, store: Store, cutoffs: Cutoffs) -> None:
        ham, spam = (dict(_held_out(engine, store, label)) for label in (HAM, SPAM))
        # The probability of spam of each ham that would be moved, by digest.
        self.lost = {digest: one.probability for digest, one in ham.items() if one.label(cutoffs) == "spam"}
        n_caught = sum(one.label(cutoffs) == "spam" for one in spam.values())
        self.summary = (
            f"Judging each message as if it were new, it would move {n_caught:,} of {len(spam):,} spam to Junk, "
            f"and lose {len(self.lost):,} of {len(ham):,} ham there."
        )
