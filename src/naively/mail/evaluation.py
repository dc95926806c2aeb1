"""The online protocol: from an empty store, each message in turn is scored and then learned."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.errors import InputError
from naively.mail.bulk import tokenize
from naively.mail.evidence import WEIGHTS, prior
from naively.mail.store import LABELS
from naively.mail.verdict import Verdict, why_unready


def read_index(path: str) -> list[tuple[str, str]]:
    """The label and the path on each line. TREC's own indexes part them with a space."""
    messages = []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if cells := line.strip().split(None, 1):
                if len(cells) != 2 or cells[0].lower() not in LABELS:
                    raise InputError(f'{path}, line {number}: write "ham" or "spam", a tab, and the path of a message.')
                messages.append((cells[0].lower(), os.path.join(os.path.dirname(path), cells[1])))
    return messages


def online(messages: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Verdict]]:
    """Each message's label, and its verdict before it was learned. The counts stay in memory."""
    batches = list(tokenize([([path for _, path in messages], None)], is_single=True))
    if sum(len(tokens) for _, _, tokens in batches) != len(messages):
        raise InputError("Each line of an index must name one message, not a folder.")
    distinct, ids = np.unique(
        np.concatenate([np.asarray(tokens.keys) for _, _, tokens in batches]), return_inverse=True
    )
    learned: dict[int, int] = {}
    counts, totals, labels = np.zeros(len(distinct), np.int64), [0, 0], (label for label, _ in messages)
    for _, engine, tokens in batches:
        scratch = engine.empty(len(WEIGHTS), "d"), engine.empty(len(tokens.keys), "d")
        for start, stop, digest, label in zip(tokens.bounds, tokens.bounds[1:], tokens.digests, labels, strict=False):
            mine, ids, place = ids[: stop - start], ids[stop - start :], LABELS.index(label)
            evidence = engine.weigh(
                tokens.keys[start:stop], counts[mine], 0, stop - start, totals[0], totals[1], *scratch
            )
            yield label, Verdict(prior(*totals) + float(evidence), why_unready(*totals))
            if (before := learned.get(digest)) is not None:
                counts[mine] -= 1 << 32 * before
                totals[before] -= 1
            counts[mine] += 1 << 32 * place
            totals[place] += 1
            learned[digest] = place


def figures(labels: Sequence[str], verdicts: Sequence[str], scores: Sequence[float] | Array) -> dict[str, Any]:
    is_spam, scores = np.array(labels) == "spam", np.asarray(scores)
    ham, spam = np.sort(scores[~is_spam]), scores[is_spam]
    if not len(ham) or not len(spam):
        raise InputError("The index needs both ham and spam.")
    # Of all pairs of a ham and a spam, the share that are the wrong way round. A tie is half.
    below = (np.searchsorted(ham, spam, "left") + np.searchsorted(ham, spam, "right")) / 2
    outcomes = Counter(zip(labels, verdicts, strict=True))
    return {
        "messages": {"ham": len(ham), "spam": len(spam)},
        "one_minus_auc_percent": float(100 * (1 - below.mean() / len(ham))),
        "spam_missed_percent": {
            f"{lost:g}": float(100 * (spam <= ham[-1 - int(lost / 100 * len(ham))]).mean()) for lost in (0.1, 1)
        },
        "verdicts": {
            label: {verdict: outcomes[label, verdict] for verdict in ("ham", "unsure", "spam")} for label in LABELS
        },
    }
