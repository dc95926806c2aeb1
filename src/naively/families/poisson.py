"""Numbers that count events."""

from dataclasses import dataclass, replace
from math import lgamma
from typing import Self

import numpy as np

from naively.arrays import LARGEST_VALUE, Array, safe_ratio
from naively.columns.reading import Kind, Source
from naively.display import number
from naively.families.family import check_amount
from naively.families.gaussian import OfMoments
from naively.families.working import VANISHING, Likelihoods
from naively.tallies import Moments
from naively.tallies.moments import Summary


@dataclass(frozen=True, kw_only=True, repr=False)
class Poisson(OfMoments):
    """P(count | class) is Poisson, with the rate (the class's total + alpha) / its rows.

    alpha : added to each class's total.

    The rates are 1 and 3, so a count of 0 has odds of e⁻¹ to e⁻³:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Poisson(), tune=False).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.predict_proba([[0]]).round(3).tolist()
    [[0.881, 0.119]]
    """

    name = "poisson"

    alpha: float | None = None

    def __post_init__(self) -> None:
        if self.alpha is not None:
            object.__setattr__(self, "alpha", check_amount("alpha", self.alpha))

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha) if self.alpha is None else self

    def reads(self, kind: Kind) -> Kind:
        return Kind.NUMBER

    def takes_only_counts(self, kind: Kind) -> bool:
        return True

    def rates(self, by_class: Summary, overall: Summary) -> Array:
        """Each class's rate. A class with no values takes the column's."""
        alpha = np.float64(1.0 if self.alpha is None else self.alpha)
        own, shared = (summary.means + safe_ratio(np.array(alpha), summary.weights) for summary in (by_class, overall))
        return np.maximum(np.where(by_class.weights > 0, own, shared), VANISHING)

    def coefficients(self, by_class: Summary, overall: Summary) -> dict[str, Array]:
        rates = self.rates(by_class, overall)
        return {"constant": -rates, "linear": np.log(rates)}

    def limits(self, overall: Summary) -> tuple[Array, Array]:
        return np.zeros_like(overall.means[0]), np.full_like(overall.means[0], LARGEST_VALUE)

    def working(self, by_class: Summary, overall: Summary, value: float) -> tuple[list[str], Array]:
        rates = self.rates(by_class, overall)
        return [f"Poisson(rate {number(rate)})" for rate in rates], value * np.log(rates) - rates - lgamma(value + 1)

    def likelihoods(self, tally: Moments, source: Source, column: int, most: int | None) -> Likelihoods:
        return Likelihoods(["rate"], self.rates(tally.by_class, tally.overall)[None, :, column])
