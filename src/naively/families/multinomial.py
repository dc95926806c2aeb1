"""Families that count how often each token occurs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.families.bagged import Bagged


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Bagged):
    """P(token | class) is the token's smoothed share of the class's tokens. Each occurrence is scored.

    alpha, m, prior : the smoothing, as `Smoothed` describes it.
    split, ngrams and the other options for text : as `TextOptions` and `Bagged` describe them.

    "win" is (2 + 1) / (3 + 3) of class 0 and (0 + 1) / (1 + 3) of class 1:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Multinomial(), tune=False).fit(["win win cash", "lunch"], [0, 1])
    >>> model.predict_proba(["win"]).round(3).tolist()
    [[0.667, 0.333]]
    """

    name = "multinomial"


@dataclass(frozen=True, kw_only=True, repr=False)
class Complement(Bagged):
    """A token counts against a class by its smoothed share of all the other classes' tokens (Rennie et al., 2003).

    alpha, m, prior : the smoothing, as `Smoothed` describes it.
    split, ngrams and the other options for text : as `TextOptions` and `Bagged` describe them.

    "win" is 1/4 of what is not class 0 and 3/6 of what is not class 1, so the odds are 4 to 2:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Complement(), tune=False).fit(["win win cash", "lunch"], [0, 1])
    >>> model.predict_proba(["win"]).round(3).tolist()
    [[0.667, 0.333]]
    """

    name = "complement"
    sign = -1.0

    def numerator(self, counts: Any, key_totals: Any) -> Any:
        return np.maximum(key_totals - counts, 0.0)

    def denominator(self, class_totals: Array, class_rows: Array) -> Array:
        others: Array = np.maximum(class_totals.sum(axis=-1, keepdims=True) - class_totals, 0.0)
        return others
