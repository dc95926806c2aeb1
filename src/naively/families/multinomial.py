"""Families that count how often each token occurs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.families.bagged import Bagged


@dataclass(frozen=True, kw_only=True, repr=False)
class Multinomial(Bagged):
    """P(token | class) is the token's smoothed share of the class's tokens. Each occurrence is scored."""

    name = "multinomial"


@dataclass(frozen=True, kw_only=True, repr=False)
class Complement(Bagged):
    """A token counts against a class by its smoothed share of all the other classes' tokens (Rennie et al., 2003)."""

    name = "complement"
    sign = -1.0

    def numerator(self, counts: Any, key_totals: Any) -> Any:
        return np.maximum(key_totals - counts, 0.0)

    def denominator(self, class_totals: Array, class_rows: Array) -> Array:
        others: Array = np.maximum(class_totals.sum(axis=-1, keepdims=True) - class_totals, 0.0)
        return others
