"""Turning the counts of a message's tokens into log-odds of spam.

As for any tuned text, a token's smoothed log-likelihood ratio is weighted by how well it tells the classes apart,
and divided by the total strength of its neighbours. The tokens of one view that point the same way then share a
weight: number `2 * view` if they point to spam, and the next if they point to ham.
"""

from __future__ import annotations

from math import log, sqrt

from naively.mail.message.fields import BODY, SOURCE
from naively.mail.scoring.entries import LOW_HALF
from naively.mail.scoring.keys import N_VIEWS, VIEW_MASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from naively.text.scanner import Buffer

N_WEIGHTS = 2 * N_VIEWS
# The views of the subject and the body are one text, and share one total strength.
PROSE_VIEWS = 2 * BODY + 2
_ALPHA = 0.02
# The class with fewer messages gets a little more smoothing, since its zeros say less.
_ALPHA_SKEW = 0.3
# Added to a total strength, so that a few tokens cannot speak with the weight of many.
_SHORTEST_PROSE, _SHORTEST_FIELD = 10.0, 3.0
# Words and pairs: about two sentences.
_PASSAGE = 50
# Each ham after a source's first divides the doubt in it by this.
_TRUST_GROWTH = 4.0


def weigh(
    keys: Buffer,
    counts: Buffer,
    start: int,
    stop: int,
    totals: tuple[int, int, int],
    weights: Buffer,
    parts: Buffer,
    strengths: Buffer,
    sums: Buffer,
) -> tuple[float, float]:
    """Write each token's part of the log-odds and its strength, and the sum that each weight multiplies.

    `totals` are the messages of ham, of spam, and sent. Returns the sum of the parts, and the strength of the prose.
    """
    ham, spam, sent = totals
    for weight in range(N_WEIGHTS):
        sums[weight] = 0.0
    total = prose_strength = 0.0
    while start < stop:
        # A field's keys are next to each other.
        is_prose = keys[start] & VIEW_MASK < PROSE_VIEWS
        last_view = PROSE_VIEWS - 1 if is_prose else keys[start] & VIEW_MASK | 1
        # Sent mail is ham, but its headers are not counted.
        balance = sqrt(max(spam, 0.5) / max(ham + sent * is_prose, 0.5))
        ham_alpha, spam_alpha = _ALPHA * balance**_ALPHA_SKEW, _ALPHA / balance**_ALPHA_SKEW
        end, of_words, of_pairs = start, 0.0, 0.0
        while end < stop and keys[end] & VIEW_MASK <= last_view:
            parts[end] = strengths[end] = 0.0
            if counts[end] > 0:
                in_ham, in_spam = (counts[end] & LOW_HALF) * balance, (counts[end] >> 32) / balance
                contrast = ((in_spam - in_ham) / (in_spam + in_ham)) ** 2
                parts[end] = contrast * log((in_spam + spam_alpha) / (in_ham + ham_alpha))
                strengths[end] = contrast * contrast
                of_words += strengths[end] * (1 - (keys[end] & 1))
                of_pairs += strengths[end] * (keys[end] & 1)
            end += 1
        of_words, of_pairs = of_words + _SHORTEST_FIELD, of_pairs + _SHORTEST_FIELD
        if is_prose:
            of_words = of_pairs = prose_strength = of_words + of_pairs - 2 * _SHORTEST_FIELD + _SHORTEST_PROSE
        for place in range(start, end):
            part = parts[place] / (of_pairs if keys[place] & 1 else of_words)
            weight = 2 * (keys[place] & VIEW_MASK) + (part < 0)
            sums[weight] += part
            parts[place] = weights[weight] * part
            total += parts[place]
        start = end
    return total, prose_strength


def worst_passage(
    keys: Buffer, start: int, stop: int, parts: Buffer, strengths: Buffer, prose_strength: float
) -> float:
    """How far the log-odds would rise if the body were only its most spam-like passage."""
    evidence, strength, whole, worst = 0.0, _SHORTEST_PROSE, 0.0, 0.0
    body = start
    for place in range(start, stop):
        if keys[place] & VIEW_MASK >= PROSE_VIEWS:
            break
        body += keys[place] & VIEW_MASK < 2 * BODY
        whole += parts[place]
        evidence, strength = evidence + parts[place], strength + strengths[place]
        if place - body >= _PASSAGE:
            evidence, strength = evidence - parts[place - _PASSAGE], strength - strengths[place - _PASSAGE]
        if place - body < _PASSAGE or evidence * prose_strength > worst * strength:
            worst = evidence * prose_strength / strength
    return max(worst - whole, 0.0)


def doubt(keys: Buffer, counts: Buffer, start: int, stop: int) -> tuple[float, int]:
    """How much of the evidence for spam stands, given the record of the message's sender or list; and its token."""
    least, token, place = 1.0, start, stop - 1
    while place >= start and keys[place] & VIEW_MASK >= 2 * SOURCE:
        ham, spam = counts[place] & LOW_HALF, counts[place] >> 32
        share = _TRUST_GROWTH ** (1.0 - ham) + spam / (spam + 1)
        if keys[place] & VIEW_MASK == 2 * SOURCE and share < least:
            least, token = share, place
        place -= 1
    return least, token
