"""Ham, unsure or spam."""

from __future__ import annotations

from math import exp, log

from naively.mail.message.texts import texts_of
from naively.mail.scoring.evidence import N_WEIGHTS
from naively.mail.scoring.tuning import prior

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.mail.scoring.engine import Engine, MessageKeys
    from naively.mail.scoring.labels import Totals
    from naively.mail.scoring.tuning import MailTuning
    from naively.mail.store.database import Store, StoredCounts
    from naively.text.scanner import Buffer

# The probabilities below which a message is ham, and from which it is spam, where the user has given them.
Cutoffs = tuple[float | None, float | None]
DERIVED: Cutoffs = (None, None)

FEWEST_OF_EACH = 10
# A message is not ham if one passage of it, with its headers, reaches these log-odds.
_SUSPECT_PASSAGE = 3.0
# Trust in a source discounts only what lies above these log-odds, so it can make spam unsure but never ham.
_TRUSTED_DOWN_TO = 2.0
# In a shared store a user's own lesson counts as this many, since it is about their mail.
_OWN_WEIGHT = 3
_NEARLY_CERTAIN = 1e-12


def why_unready(totals: Totals) -> str | None:
    ham, spam, sent = totals
    if min(ham + sent, spam) >= FEWEST_OF_EACH:
        return None
    return f"it has learned {ham + sent} ham and {spam} spam, and needs {FEWEST_OF_EACH} of each"


def probability_of(log_odds: float) -> float:
    return 1 / (1 + exp(min(-log_odds, 700)))


def relief(log_odds: float, doubt: float) -> float:
    """What trust in a message's source adds to its log-odds."""
    return (doubt - 1) * max(log_odds - _TRUSTED_DOWN_TO, 0.0)


class Verdict:
    """`cutoff` is the store's own, in log-odds. `reason` says why the filter cannot judge, if it cannot."""

    __slots__ = ("cutoff", "is_padded", "log_odds", "reason")

    def __init__(self, log_odds: float, cutoff: float, reason: str | None = None, is_padded: bool = False) -> None:
        self.log_odds, self.cutoff = log_odds, cutoff
        self.reason, self.is_padded = reason, is_padded

    @property
    def probability(self) -> float:
        return probability_of(self.log_odds)

    def spam_from(self, cutoffs: Cutoffs = DERIVED) -> float:
        """The spam cut-off in force, in log-odds."""
        ham, spam = (p if p is None else log(max(p, _NEARLY_CERTAIN) / max(1 - p, _NEARLY_CERTAIN)) for p in cutoffs)
        return max(self.cutoff, ham or 0.0) if spam is None else spam

    def label(self, cutoffs: Cutoffs = DERIVED) -> str:
        ham, spam = cutoffs
        if self.reason:
            return "unsure"
        if self.log_odds >= self.spam_from(cutoffs) if spam is None else self.probability >= spam:
            return "spam"
        is_ham = self.log_odds < 0 and not self.is_padded if ham is None else self.probability < ham
        return "ham" if is_ham else "unsure"


class Judge:
    """Weighs messages whose keys have these counts. It leaves each token's part of the log-odds in `parts`."""

    def __init__(self, engine: Engine, keys: Buffer, found: Buffer, totals: Totals, tuning: MailTuning) -> None:
        self._engine, self._keys, self.found = engine, keys, found
        self._totals, self.tuning = totals, tuning
        self._weights = engine.floats(tuning.weights)
        self.parts, self._strengths = engine.empty(len(keys), "d"), engine.empty(len(keys), "d")
        self.sums = engine.empty(N_WEIGHTS, "d")
        self.prior, self.reason = prior(totals[0] + totals[2], totals[1]), why_unready(totals)
        # The counts by which a source may be trusted.
        self.records = [found]

    def verdict(self, start: int, stop: int) -> Verdict:
        engine, keys, scratch = self._engine, self._keys, (self.parts, self._strengths)
        evidence, strength = engine.weigh(
            keys, self.found, start, stop, self._totals, self._weights, *scratch, self.sums
        )
        log_odds = self.prior + evidence
        doubt, source = min(engine.doubt(keys, record, start, stop) for record in self.records)
        if discount := relief(log_odds, doubt):
            self.parts[source] += discount
        is_padded = (
            log_odds < 0
            and doubt * (log_odds + engine.worst_passage(keys, start, stop, *scratch, strength)) > _SUSPECT_PASSAGE
        )
        return Verdict(log_odds + discount, self.tuning.cutoff, self.reason, is_padded)

    def verdicts(self, tokens: MessageKeys) -> list[Verdict]:
        return list(map(self.verdict, tokens.bounds, tokens.bounds[1:]))


def judge_of(engine: Engine, tokens: MessageKeys, counts: StoredCounts, own: StoredCounts | None = None) -> Judge:
    """A user's `own` counts add to the shared ones. The store with more ham gives the tuning."""
    found = engine.counts_of(tokens.keys, counts)
    if own is None:
        return Judge(engine, tokens.keys, found, counts.totals, counts.tuning)
    tuning, times = (counts.tuning, _OWN_WEIGHT) if counts.totals[0] >= own.totals[0] else (own.tuning, 1)

    def summed(times: int) -> Totals:
        ham, spam, sent = (shared + times * added for shared, added in zip(counts.totals, own.totals, strict=True))
        return ham, spam, sent

    # Only `serve` has users, and its buffers are arrays.
    own_found = times * engine.counts_of(tokens.keys, own)
    judge = Judge(engine, tokens.keys, found + own_found, summed(times), tuning)
    judge.reason = why_unready(summed(1))
    judge.records.append(own_found)
    return judge


def tokens_of(engine: Engine, message: bytes) -> MessageKeys:
    return engine.tokens(texts_of([("", message)]))


def judge_stored(engine: Engine, tokens: MessageKeys, store: Store, own: Store | None = None) -> Judge:
    return judge_of(engine, tokens, store.counts_for(engine, tokens), own.counts_for(engine, tokens) if own else None)


def judge_one(engine: Engine, message: bytes, store: Store, own: Store | None = None) -> Verdict:
    tokens = tokens_of(engine, message)
    return judge_stored(engine, tokens, store, own).verdict(*tokens.bounds)
