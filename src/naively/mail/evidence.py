"""Turning the counts of a message's tokens into log-odds of spam.

As for any tuned text, a token's smoothed log-likelihood ratio is weighted by how well it tells the classes apart,
and divided by the total strength of its neighbours. Here the weights are fixed, since a store that tuned itself
would depend on the order of learning and could not forget exactly.
"""

from __future__ import annotations

from math import log, sqrt

from naively.mail.entries import LOW_HALF
from naively.mail.keys import VIEW_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

# For each field, of its words and of its pairs. Headers repeat each other, so that each weighs little.
WEIGHTS = (4.5, 3.6, 1.5, 2.4, 0.16, 0.05, 0.03, 0.03, 0.15, 0.46, 0.04, 0.04, 0.03, 0.03, 0.07, 0.38, 0.02, 0.02)
# The views of the subject and the body are one text, and share one total strength.
_PROSE_VIEWS = 4
_ALPHA = 0.05
# Added to a total strength, so that a few tokens cannot speak with the weight of many.
_SHORTEST = 5.0


def prior(ham: int, spam: int) -> float:
    """The log-odds before any token. It leans to ham until there is plenty of both."""
    return 0.63 - 1.4 * 30 / (30 + min(ham, spam)) if ham or spam else 0.0


def weigh(
    keys: Buffer, counts: Buffer, start: int, stop: int, ham: int, spam: int, strengths: Buffer, parts: Buffer
) -> float:
    """Write each token's part of the log-odds, and return their sum. `strengths` has room for every view."""
    balance = sqrt(max(spam, 0.5) / max(ham, 0.5))
    # The class with fewer messages gets a little more smoothing, since its zeros say less.
    ham_alpha, spam_alpha = _ALPHA * balance**0.3, _ALPHA * balance**-0.3
    for view in range(len(strengths)):
        strengths[view] = _SHORTEST
    for place in range(start, stop):
        parts[place] = 0.0
        if counts[place] > 0:
            in_ham, in_spam = (counts[place] & LOW_HALF) * balance, (counts[place] >> 32) / balance
            view, contrast = keys[place] & (1 << VIEW_BITS) - 1, ((in_spam - in_ham) / (in_spam + in_ham)) ** 2
            parts[place] = WEIGHTS[view] * contrast * log((in_spam + spam_alpha) / (in_ham + ham_alpha))
            strengths[view * (view >= _PROSE_VIEWS)] += contrast * contrast
    total = 0.0
    for place in range(start, stop):
        view = keys[place] & (1 << VIEW_BITS) - 1
        parts[place] /= strengths[view * (view >= _PROSE_VIEWS)]
        total += parts[place]
    return total
