"""Numbers that count events."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.columns.reading import Kind
from naively.families.family import check_amount, refuse_negative
from naively.families.gaussian import OfMoments
from naively.families.smoothing import VANISHING
from naively.tallies import Moments
from naively.tallies.moments import LARGEST_VALUE, Summary
from naively.terms import Curve


@dataclass(frozen=True, kw_only=True, repr=False)
class Poisson(OfMoments):
    """P(count | class) is Poisson, with the rate (the class's total + alpha) / its rows."""

    name = "poisson"

    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            object.__setattr__(self, "alpha", check_amount("alpha", self.alpha))

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha) if self.alpha is None else self

    def reads(self, kind: Kind) -> Kind:
        return Kind.NUMBER

    def check(self, data: Array) -> None:
        refuse_negative(data, self.name)

    def rates(self, by_class: Summary, overall: Summary) -> Array:
        """Each class's rate. A class with no values takes the column's."""
        alpha = np.float64(1.0 if self.alpha is None else self.alpha)
        own, shared = (summary.means + safe_ratio(np.array(alpha), summary.weights) for summary in (by_class, overall))
        return np.maximum(np.where(by_class.weights > 0, own, shared), VANISHING)

    def coefficients(self, by_class: Summary, overall: Summary) -> dict[str, Array]:
        rates = self.rates(by_class, overall)
        return {"constant": -rates, "linear": np.log(rates)}

    def term(self, tally: Moments) -> Curve:
        zeros = np.zeros(tally.sums.shape[2])
        return Curve.of(zeros, zeros + LARGEST_VALUE, **self.coefficients(tally.by_class, tally.overall))
