"""The numbers that a store derives from its own mail: the weights of the fields, and the spam cut-off."""

from __future__ import annotations

from array import array
from math import sqrt

from naively.mail.scoring.evidence import N_WEIGHTS

# `python -m benchmarks.mail_constants` fits all of these.
# For each field, of its words and of its pairs. Headers repeat each other, so that each weighs little.
STARTING_WEIGHTS = (
    *(3.81, 3.22, 1.5, 1.91, 0.11, 0.11, 0.17, 0.22, 0.15, 0.21, 0.07, 0.12, 0.02, 0.03, 0.18, 0.22, 0.14, 0.16),
    *(2.32, 0.1, 0.09, 0.1, 2.0, 0.1, 0.1, 0.1),
)
# The log-odds before any token, once there is plenty of both kinds; and how far they lean to ham until then.
PRIOR, EARLY_LEAN = 0.68, 1.16
# The three bounds on the cut-off that `spam_cutoff` describes. Each pair is a + b / sqrt(ham).
CUTOFF_RULE = {"floor": (3.14, 8.19), "margin": (11.99, 15.75), "share": (0.41, 7.19)}
# The same for a store that has too few held-out scores.
BLIND_CUTOFF = (6.4, 31.7)

_PLENTY = 30
# The share of held-out ham that lies below its tail.
TAIL = 0.98


def prior(ham: int, spam: int) -> float:
    return PRIOR - EARLY_LEAN * scarcity(ham, spam) if ham or spam else 0.0


def scarcity(ham: int, spam: int) -> float:
    return _PLENTY / (_PLENTY + min(ham, spam))


def spam_cutoff(ham: int, ham_tail: float, usual_spam: float, rule: dict[str, tuple[float, float]]) -> float:
    """The log-odds from which a message is spam, given held-out scores and how much ham was received.

    Kinds of good mail that were never seen score above the tail, so it keeps a margin from that. Where spam stands
    close to ham, such mail is close too, and a share of a usual spam's score is enough. It is never below a floor or
    the tail itself. All three fall as ham is learned.
    """
    floor, margin, share = (a + b / sqrt(max(ham, 10)) for a, b in rule.values())
    return max(floor, ham_tail, min(ham_tail + margin, share * usual_spam))


class MailTuning:
    """`held_out` is how many ham and spam were scored, then the tail of those ham and the median of those spam."""

    def __init__(self, weights: list[float], cutoff: float, held_out: tuple[float, ...] = ()) -> None:
        self.weights, self.cutoff, self.held_out = weights, cutoff, held_out

    @classmethod
    def blind(cls, ham: int, weights: list[float] | None = None) -> MailTuning:
        starting = [weight for weight in STARTING_WEIGHTS for _ in ("spam", "ham")]
        return cls(weights or starting, BLIND_CUTOFF[0] + BLIND_CUTOFF[1] / sqrt(max(ham, 1)))

    @classmethod
    def from_bytes(cls, data: bytes) -> MailTuning:
        numbers = array("d", data).tolist()
        return cls(numbers[:N_WEIGHTS], numbers[N_WEIGHTS], tuple(numbers[N_WEIGHTS + 1 :]))

    def to_bytes(self) -> bytes:
        return array("d", [*self.weights, self.cutoff, *self.held_out]).tobytes()

    @property
    def reason(self) -> str:
        """Why the cut-off is what it is."""
        if not self.held_out:
            return "from the amount of ham alone, until more mail is learned or the same folders are learned again"
        n_ham, n_spam, ham_tail, usual_spam = self.held_out
        return (
            f"{TAIL:.0%} of {n_ham:,.0f} held-out ham, outliers aside, scored below {ham_tail:+.1f}, "
            f"and half of {n_spam:,.0f} spam above {usual_spam:+.1f}; "
            "the margin for unseen kinds of ham shrinks as more is learned"
        )
