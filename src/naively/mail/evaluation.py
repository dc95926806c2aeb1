"""The online protocol: from an empty store, each message in turn is scored and then learned."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.errors import InputError
from naively.mail.bulk import tokenize
from naively.mail.scoring.engine import Engine
from naively.mail.scoring.labels import LABELS, SENT, Totals
from naively.mail.scoring.tuner import Kept, tune
from naively.mail.scoring.tuning import MailTuning
from naively.mail.scoring.verdict import Judge, Verdict
from naively.mail.store.recent import MOST_KEPT, settled

_CLASSES = LABELS[:SENT]


def read_index(path: str) -> list[tuple[str, str]]:
    """The label and the path on each line. TREC's own indexes part them with a space."""
    messages = []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(file, 1):
            if cells := line.strip().split(None, 1):
                if len(cells) != 2 or cells[0].lower() not in _CLASSES:
                    raise InputError(f'{path}, line {number}: write "ham" or "spam", a tab, and the path of a message.')
                messages.append((cells[0].lower(), os.path.join(os.path.dirname(path), cells[1])))
    return messages


class Replay:
    """A store in memory for a known list of messages, which are taken to have arrived in that order."""

    def __init__(self, paths: Sequence[str]) -> None:
        batches = list(tokenize([(paths, None)], is_single=True, are_lessons=True))
        if sum(len(tokens) for _, _, tokens in batches) != len(paths):
            raise InputError("Each line of an index must name one message, not a folder.")
        self._engine = batches[0][1] if batches else Engine()
        self._digests = [digest for _, _, tokens in batches for digest in tokens.digests]
        keys = [np.asarray(tokens.keys_of(at)) for _, _, tokens in batches for at in range(len(tokens))]
        distinct, places = np.unique(np.concatenate([np.empty(0, np.int64), *keys]), return_inverse=True)
        self._messages: list[Kept] = list(zip(keys, np.split(places, np.cumsum([*map(len, keys)])), strict=False))
        self._counts = np.zeros(len(distinct), np.int64)
        # For each label, its messages by digest, oldest first.
        self._learned: list[dict[int, Kept]] = [{} for _ in LABELS]
        self._tuning: MailTuning | None = None

    def _totals(self) -> Totals:
        ham, spam, sent = map(len, self._learned)
        return ham, spam, sent

    def learn(self, message: int, label: int) -> None:
        digest, (_, places) = self._digests[message], self._messages[message]
        if digest in self._learned[label] or not len(places):
            return
        if self._learned[1 - label].pop(digest, None):
            self._counts[places] -= 1 << 32 * (1 - label)
            self._tuning = None
        self._counts[places] += 1 << 32 * label
        self._learned[label][digest] = self._messages[message]
        if settled(count := len(self._learned[label])) == count:
            self._tuning = None

    def judge(self, message: int) -> Judge:
        if self._tuning is None:
            kept = [list(islice(reversed(learned.values()), MOST_KEPT)) for learned in self._learned]
            self._tuning = tune(self._engine, self._counts.copy(), self._totals(), kept)
        keys, places = self._messages[message]
        found = self._engine.borrow(self._counts[places])
        return Judge(self._engine, self._engine.view(keys), found, self._totals(), self._tuning)


def online(messages: Sequence[tuple[str, str]]) -> Iterator[tuple[str, Verdict]]:
    """Each message's label, and its verdict before it was learned."""
    replay = Replay([path for _, path in messages])
    for message, (label, _) in enumerate(messages):
        judge = replay.judge(message)
        yield label, judge.verdict(0, len(judge.found))
        replay.learn(message, LABELS.index(label))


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
            label: {verdict: outcomes[label, verdict] for verdict in ("ham", "unsure", "spam")} for label in _CLASSES
        },
    }
