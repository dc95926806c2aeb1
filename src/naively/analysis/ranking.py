"""How well scores put a class's rows ahead of the rest: ROC and precision-recall curves, and their areas."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array

_MOST_KEPT = 1 << 23
# Each kept row holds its class and its weight, and then its scores.
_TRUTH, _WEIGHT, _SCORES = range(3)


@dataclass(frozen=True)
class Curves:
    """One class against the rest, with a point for each distinct score, highest first.

    Attributes
    ----------
    recall, precision, false_positive_rate : arrays of shape (points,)
    """

    recall: Array
    precision: Array
    false_positive_rate: Array

    @classmethod
    def of(cls, scores: Array, is_own: Array, weights: Array) -> Self | None:
        """None, unless there are rows both of the class and of others."""
        if is_own.all() or not is_own.any():
            return None
        order = np.argsort(-scores)
        ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
        found = np.cumsum((weights * is_own)[order])[ends]
        false = np.cumsum((weights * ~is_own)[order])[ends]
        return cls(found / found[-1], found / (found + false), false / false[-1])

    @property
    def auc(self) -> float:
        """The area under the ROC curve."""
        heights = (self.recall + np.append(0, self.recall[:-1])) / 2
        return float(np.diff(self.false_positive_rate, prepend=0) @ heights)

    @property
    def average_precision(self) -> float:
        """The mean of the precision at each of the class's rows, with no interpolation."""
        return float(np.diff(self.recall, prepend=0) @ self.precision)


class KeptScores:
    """Curves need the scores themselves. Past a limit, they get a random sample of the rows."""

    def __init__(self, n_classes: int) -> None:
        self._kept = np.empty((0, _SCORES + n_classes))
        self._is_binary = n_classes == 2
        self._share = 1.0
        self._random = np.random.default_rng(0)

    def add(self, truth: Array, weights: Array, logs: Array) -> None:
        is_kept = (truth >= 0) & (self._random.random(len(truth)) < self._share)
        self._kept = np.vstack([self._kept, np.column_stack([truth[is_kept], weights[is_kept], logs[is_kept]])])
        while self._kept.size > _MOST_KEPT:
            self._kept = self._kept[self._random.random(len(self._kept)) < 0.5]
            self._share /= 2

    def curves(self, place: int) -> Curves | None:
        logs = self._kept[:, _SCORES:]
        # The odds still differ where a probability has rounded to 1.
        scores = logs[:, place] - logs[:, 1 - place] if self._is_binary else logs[:, place]
        return Curves.of(scores, self._kept[:, _TRUTH] == place, self._kept[:, _WEIGHT])
