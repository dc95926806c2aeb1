"""Ham, unsure or spam."""

from __future__ import annotations

from math import exp

from naively.mail.engine import Engine, Texts, Tokens
from naively.mail.evidence import WEIGHTS, prior

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.mail.store import Counts, Store
    from naively.text.scanner import Buffer

# Of the probability of spam. Losing good mail is the worst error, so the upper one is high.
HAM_CUTOFF, SPAM_CUTOFF = 0.5, 0.99
FEWEST_OF_EACH = 10


def why_unready(ham: int, spam: int) -> str | None:
    if min(ham, spam) >= FEWEST_OF_EACH:
        return None
    return f"it has learned {ham} ham and {spam} spam, and needs {FEWEST_OF_EACH} of each"


class Verdict:
    """`reason` says why the filter cannot judge, if it cannot."""

    __slots__ = ("log_odds", "reason")

    def __init__(self, log_odds: float, reason: str | None = None) -> None:
        self.log_odds, self.reason = log_odds, reason

    @property
    def probability(self) -> float:
        return 1 / (1 + exp(min(-self.log_odds, 700)))

    def label(self, ham_cutoff: float = HAM_CUTOFF, spam_cutoff: float = SPAM_CUTOFF) -> str:
        if self.reason:
            return "unsure"
        return "spam" if self.probability >= spam_cutoff else "ham" if self.probability < ham_cutoff else "unsure"


def weigh_all(engine: Engine, counts: Counts, tokens: Tokens) -> tuple[list[Verdict], Buffer, Buffer]:
    """Each message's verdict; and each token's counts and its part of the log-odds."""
    found, parts, strengths = (
        engine.empty(len(tokens.keys)),
        engine.empty(len(tokens.keys), "d"),
        engine.empty(len(WEIGHTS), "d"),
    )
    engine.look_up(tokens.keys, 0, len(tokens.keys), counts.bounds, counts.entries, found)
    totals = counts.ham, counts.spam
    before, reason = prior(*totals), why_unready(*totals)
    spans = zip(tokens.bounds, tokens.bounds[1:], strict=False)
    return (
        [
            Verdict(before + engine.weigh(tokens.keys, found, *span, *totals, strengths, parts), reason)
            for span in spans
        ],
        found,
        parts,
    )


def judge(engine: Engine, counts: Counts, tokens: Tokens) -> list[Verdict]:
    return weigh_all(engine, counts, tokens)[0]


def tokens_of(engine: Engine, message: bytes) -> Tokens:
    return engine.tokens(Texts([("", message)]))


def judge_one(engine: Engine, store: Store, tokens: Tokens) -> Verdict:
    return judge(engine, store.counts_for(engine, tokens), tokens)[0]
