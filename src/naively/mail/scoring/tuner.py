"""Deriving the tuning from the newest messages, each scored on the counts of the mail that came before it.

The result depends only on which messages the store holds, and not on when or in what order they were learned.
"""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Array
from naively.mail.message.fields import SOURCE
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.evidence import N_WEIGHTS
from naively.mail.scoring.labels import HAM, SENT, SPAM, Totals
from naively.mail.scoring.tuning import CUTOFF_RULE, TAIL, MailTuning, prior, spam_cutoff
from naively.mail.scoring.verdict import relief
from naively.mail.store.recent import MOST_SCORED, settled

# A message's keys, and the place of each in an array of counts.
Kept = tuple[Array, Array]

# The oldest third is left to score the rest on.
_SCORED_SHARE = 2 / 3
# With this many of a class, held-out scores speak for it even if the store holds older ones that cannot be scored.
_ENOUGH_SCORED = 200
# The prior on each weight. It is tight, since headers may part ham from spam today and not tomorrow.
_WEIGHT_DEVIATION = 0.15
# Softened scores let near misses teach the weights too, and not only the few errors.
_INVERSE_TEMPERATURE = 0.55
_FAR_OUT = 3.0
# The weight of a sender or list whose record points to ham.
_SOURCE_FOR_HAM = 4 * SOURCE + 1
_MOST_STEPS, _MOST_HALVINGS, _LEAST_GAIN = 25, 10, 1e-4
# The last bits of a sum can vary with the number of threads.
_DECIMALS = 4


def fit_weights(sums: Array, is_spam: Array, offsets: Array, means: Array, deviations: Array | float) -> Array:
    """Logistic regression by projected Newton steps, with a Gaussian prior on weights that are never negative."""
    precision = np.ones(len(means)) / np.square(deviations)

    def loss(weights: Array) -> float:
        margins = np.where(is_spam, 1, -1) * (sums @ weights + offsets)
        return float(np.logaddexp(0, -margins).sum() + precision @ np.square(weights - means) / 2)

    weights = means
    for _ in range(_MOST_STEPS):
        chances = (1 + np.tanh((sums @ weights + offsets) / 2)) / 2
        gradient = sums.T @ (chances - is_spam) + precision * (weights - means)
        hessian = (sums.T * chances * (1 - chances)) @ sums + np.diag(precision)
        is_free = (weights > 0) | (gradient < 0)
        step = np.zeros(len(weights))
        step[is_free] = np.linalg.solve(hessian[is_free][:, is_free], gradient[is_free])
        before = loss(weights)
        trials = (np.maximum(weights - step / 2**halvings, 0) for halvings in range(_MOST_HALVINGS))
        if (better := next((trial for trial in trials if loss(trial) < before - _LEAST_GAIN), None)) is None:
            break
        weights = better
    return weights.round(_DECIMALS)


def _n_scored(count: int) -> int:
    return min(int(_SCORED_SHARE * settled(count)), MOST_SCORED)


class HeldOut:
    """A row for each message that was scored: its `sums` by weight, its `priors`, `doubts`, and `is_spam`.

    `kept` has the newest messages of each label, newest first. They are taken out of `counts`, which is spent.
    """

    def __init__(self, engine: Engine, counts: Array, totals: Totals, kept: Sequence[Sequence[Kept]]) -> None:
        turns = []
        for label, messages in enumerate(kept):
            n_waiting = totals[label] - settled(totals[label])
            scored = messages[n_waiting:][: _n_scored(totals[label])]
            turns += [(-1.0, label, message) for message in messages[:n_waiting]]
            # Folders cover different years, so the classes take turns by rank and not by date.
            turns += [((rank + 0.5) / len(scored), label, message) for rank, message in enumerate(scored)]
        turns.sort(key=lambda turn: turn[:2])
        room = max((len(keys) for _, _, (keys, _) in turns), default=0)
        found, scratch = engine.empty(room), (engine.empty(room, "d"), engine.empty(room, "d"))
        sums, ones, live = engine.empty(N_WEIGHTS, "d"), engine.floats([1.0] * N_WEIGHTS), engine.borrow(counts)
        left, rows = list(totals), []
        for turn, label, (keys, places) in turns:
            engine.take_out(engine.borrow(places), label == SPAM, live, found)
            left[label] -= 1
            if turn >= 0 and label != SENT:
                keys = engine.view(keys)
                engine.weigh(keys, found, 0, len(keys), (left[HAM], left[SPAM], left[SENT]), ones, *scratch, sums)
                doubt, _ = engine.doubt(keys, found, 0, len(keys))
                rows.append([label, prior(left[HAM] + left[SENT], left[SPAM]), doubt, *sums.tolist()])
        table = np.array(rows).reshape(-1, 3 + N_WEIGHTS)
        self.is_spam, self.priors, self.doubts, self.sums = table[:, 0] == SPAM, table[:, 1], table[:, 2], table[:, 3:]

    def scores(self, weights: Array) -> Array:
        log_odds = (self.priors + self.sums @ weights).tolist()
        return np.array([score + relief(score, doubt) for score, doubt in zip(log_odds, self.doubts, strict=True)])


def _tail(ham: Array, is_known: Array, usual_spam: float) -> float:
    """Far outliers (Tukey, 1977) are left out if they may be overlooked spam, or if trust will cover them."""
    lower, upper = np.quantile(ham, [0.25, 0.75])
    is_left_out = (ham > upper + _FAR_OUT * (upper - lower)) & (is_known | (ham > usual_spam / 2))
    return float(np.quantile(ham[~is_left_out], TAIL))


def tune(engine: Engine, counts: Array, totals: Totals, kept: Sequence[Sequence[Kept]]) -> MailTuning:
    n_ham = settled(totals[HAM])
    if not kept[HAM] or not kept[SPAM]:
        return MailTuning.blind(n_ham)
    held_out = HeldOut(engine, counts, totals, kept)
    softened = _INVERSE_TEMPERATURE * held_out.sums, held_out.is_spam, _INVERSE_TEMPERATURE * held_out.priors
    weights = fit_weights(*softened, np.array(MailTuning.blind(n_ham).weights), _WEIGHT_DEVIATION)
    scores = held_out.scores(weights)
    ham, spam = scores[~held_out.is_spam], scores[held_out.is_spam]
    is_thin = any(
        len(scored) < min(_n_scored(totals[label]), _ENOUGH_SCORED) for label, scored in ((HAM, ham), (SPAM, spam))
    )
    if is_thin or not len(ham) or not len(spam):
        return MailTuning.blind(n_ham, weights.tolist())
    usual_spam = round(float(np.median(spam)), _DECIMALS)
    is_known = held_out.sums[~held_out.is_spam, _SOURCE_FOR_HAM] < 0
    ham_tail = round(_tail(ham, is_known, usual_spam), _DECIMALS)
    cutoff = spam_cutoff(n_ham, ham_tail, usual_spam, CUTOFF_RULE)
    return MailTuning(weights.tolist(), cutoff, (len(ham), len(spam), ham_tail, usual_spam))
