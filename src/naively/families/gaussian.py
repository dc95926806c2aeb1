"""Numbers that follow a bell curve in each class."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import Array
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.errors import InputError
from naively.families.family import Family, refuse_huge
from naively.tallies import Moments
from naively.tallies.moments import LARGEST_VALUE, Summary
from naively.tallies.tally import require
from naively.terms import Curve

# Relative to the column's own variance, so that a column in millions cannot drown one in thousandths.
_VARIANCE_FLOOR = 1e-9
# Values are held this many deviations from the mean: as decisive as any, while classes can still be told apart.
_FARTHEST = 1e8


@dataclass(frozen=True, kw_only=True, repr=False)
class OfMoments(Family):
    """A family that needs only the moments of its columns."""

    pools_columns = True

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE if kind is Kind.DATE else Kind.NUMBER

    def tally(self, data: Array, labels: Labels) -> Moments:
        moments = Moments.of(data, labels)
        if not moments.is_bounded:
            refuse_huge(data, LARGEST_VALUE)
        return moments

    @abstractmethod
    def coefficients(self, by_class: Summary, overall: Summary) -> dict[str, Array]:
        """Of each class's parabola in each column, as `Curve.of` takes them."""

    def usual_weights(self, width: int) -> Array:
        return np.ones(width)

    def held_out(self, tally: Moments, data: Array, labels: Labels) -> Array:
        scores = np.empty((len(data), labels.n_classes, data.shape[1]), np.float32 if data.size > 1 << 16 else float)
        for rows in threads.even_slices(len(data), 1 + scores.size // (1 << 16)):
            is_present = ~np.isnan(data[rows, None])
            values, amounts = np.where(is_present, data[rows, None], 0.0), is_present * labels.weights[rows, None, None]
            is_own = labels.codes[rows, None, None] == np.arange(labels.n_classes)[:, None]
            terms = self.coefficients(
                tally.by_class.without(values, is_own * amounts), tally.overall.without(values, amounts)
            )
            distances = values - terms.get("centre", 0.0)
            heights = terms["constant"] + distances * (
                terms.get("linear", 0.0) + distances * terms.get("quadratic", 0.0)
            )
            scores[rows] = is_present * np.maximum(heights - heights.max(axis=1, keepdims=True), -1e30)
        return scores

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Moments:
        moments = Moments.from_arrays(arrays, n_classes)
        require(moments.sums.shape[2] == width, "sums and columns differ")
        return moments


@dataclass(frozen=True, kw_only=True, repr=False)
class Gaussian(OfMoments):
    """P(value | class) is the normal density with the class's mean and variance.

    ddof: 1 for the sample variance, which divides by n - 1.
    """

    name = "gaussian"

    ddof: int = 0

    def __post_init__(self) -> None:
        if self.ddof not in (0, 1):
            raise InputError(f"ddof is {self.ddof!r}. Give 0 to divide by n, or 1 to divide by n - 1.")

    def bells(self, by_class: Summary, overall: Summary) -> tuple[Array, Array]:
        """Each class's mean and variance. A class with no values takes the column's; a constant column gets 0."""
        is_seen, variances = by_class.weights > 0, by_class.variances
        if self.ddof:
            variances = variances * np.where(
                by_class.weights >= 2, by_class.weights / np.maximum(by_class.weights - 1, 1), 1
            )
        variances = np.maximum(variances, _VARIANCE_FLOOR * overall.variances) * (overall.variances > 0)
        return np.where(is_seen, by_class.means, overall.means), np.where(is_seen, variances, overall.variances)

    def coefficients(self, by_class: Summary, overall: Summary) -> dict[str, Array]:
        return self.parabolas(*self.bells(by_class, overall))

    @staticmethod
    def parabolas(means: Array, variances: Array) -> dict[str, Array]:
        """The logarithms of normal densities. A variance of 0 adds no evidence."""
        varies = variances > 0
        variances = np.where(varies, variances, 1.0)
        constant = -0.5 * np.log(2 * np.pi * variances)
        return {"centre": means, "constant": varies * constant, "quadratic": varies * -0.5 / variances}

    def term(self, tally: Moments) -> Curve:
        middle, reach = tally.overall.means[0], _FARTHEST * np.sqrt(tally.overall.variances[0])
        return Curve.of(middle - reach, middle + reach, **self.coefficients(tally.by_class, tally.overall))
