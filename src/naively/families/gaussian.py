"""Numbers that are normally distributed in each class."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import LARGEST_VALUE, Array, safe_ratio
from naively.columns.checks import refuse_huge
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.display import number
from naively.errors import InputError
from naively.families.family import Family
from naively.families.working import Factor, Likelihoods
from naively.scoring.quadratic import QuadraticTerm, parabolas_of
from naively.scoring.term import value_of
from naively.tallies import Moments
from naively.tallies.moments import Summary
from naively.tallies.tally import require

# Relative to the column's own variance, so that a column in millions cannot drown one in thousandths.
_VARIANCE_FLOOR = 1e-9
# Values are held this many deviations from the mean: as decisive as any, while classes can still be told apart.
_FARTHEST = 1e8
_CELLS_A_PIECE = 1 << 16
# It fits in single precision.
_LOWEST_SCORE = -1e30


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
        """Of each class's parabola in each column, as `parabolas_of` takes them."""

    @abstractmethod
    def limits(self, overall: Summary) -> tuple[Array, Array]:
        """The least and the greatest value of each column that is scored as it stands."""

    @abstractmethod
    def working(self, by_class: Summary, overall: Summary, value: float) -> tuple[list[str], Array] | None:
        """Each class's density at a value of one column, in words and as a logarithm; or None if it is skipped."""

    def n_weights(self, width: int) -> int:
        return width

    def term(self, tally: Moments, source: Source, weights: Array) -> QuadraticTerm:
        limits = np.stack(self.limits(tally.overall), axis=1)
        parabolas = parabolas_of(**self.coefficients(tally.by_class, tally.overall))
        return QuadraticTerm(source=source, limits=limits, parabolas=parabolas, moments=tally.by_class).weighted(
            weights
        )

    def factors(self, tally: Moments, values: Any, term: Any, data: Any, row: int) -> Iterator[Factor | str]:
        # The last "class" is the column as a whole.
        both = np.concatenate([tally.by_class, tally.overall], axis=1)
        for column, name in enumerate(term.columns):
            shown, mine = value_of(data, term.source.kind, row, column), both[..., column]
            value = float(np.clip(float(data[row, column]), -LARGEST_VALUE, LARGEST_VALUE))
            if shown is None or not (found := self.working(Summary(*mine), Summary(*mine[:, -1:]), value)):
                yield str(name)
                continue
            workings, logs = found
            shown = shown if isinstance(shown, str) else number(shown)
            yield Factor(f"{name} = {shown}", workings[:-1], logs[:-1], float(logs[-1]))

    def held_out(self, tally: Moments, data: Array, labels: Labels) -> Array:
        is_large = data.size > _CELLS_A_PIECE
        scores = np.empty((len(data), labels.n_classes, data.shape[1]), np.float32 if is_large else float)
        for rows in threads.even_slices(len(data), 1 + scores.size // _CELLS_A_PIECE):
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
            scores[rows] = is_present * np.maximum(heights - heights.max(axis=1, keepdims=True), _LOWEST_SCORE)
        return scores

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Moments:
        moments = Moments.from_arrays(arrays, n_classes)
        require(moments.sums.shape[2] == len(source.columns), "sums and columns differ")
        return moments


@dataclass(frozen=True, kw_only=True, repr=False)
class Gaussian(OfMoments):
    """P(value | class) is the normal density with the class's mean and variance.

    ddof : 1 for the sample variance, which divides by n - 1.

    Both classes have variance 1. The value 1 is at one mean and 2 from the other, so the odds are e² to 1:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Gaussian(), tune=False).fit([[0], [2], [2], [4]], [0, 0, 1, 1])
    >>> model.predict_proba([[1]]).round(3).tolist()
    [[0.881, 0.119]]
    """

    name = "gaussian"

    ddof: int = 0

    def __post_init__(self) -> None:
        if self.ddof not in (0, 1):
            raise InputError(f"ddof is {self.ddof!r}. Give 0 to divide by n, or 1 to divide by n - 1.")

    def gaussians(self, by_class: Summary, overall: Summary) -> tuple[Array, Array]:
        """Each class's mean and variance. A class with no values takes the column's; a constant column gets 0."""
        is_seen, variances = by_class.weights > 0, by_class.variances
        if self.ddof:
            variances = variances * np.where(
                by_class.weights >= 2, by_class.weights / np.maximum(by_class.weights - 1, 1), 1
            )
        variances = np.maximum(variances, _VARIANCE_FLOOR * overall.variances) * (overall.variances > 0)
        return np.where(is_seen, by_class.means, overall.means), np.where(is_seen, variances, overall.variances)

    def coefficients(self, by_class: Summary, overall: Summary) -> dict[str, Array]:
        return self.parabolas(*self.gaussians(by_class, overall))

    @staticmethod
    def parabolas(means: Array, variances: Array) -> dict[str, Array]:
        """The logarithms of normal densities. A variance of 0 adds no evidence."""
        varies = variances > 0
        variances = np.where(varies, variances, 1.0)
        constant = -0.5 * np.log(2 * np.pi * variances)
        return {"centre": means, "constant": varies * constant, "quadratic": varies * -0.5 / variances}

    def limits(self, overall: Summary) -> tuple[Array, Array]:
        reach = _FARTHEST * np.sqrt(overall.variances[0])
        return overall.means[0] - reach, overall.means[0] + reach

    def working(self, by_class: Summary, overall: Summary, value: float) -> tuple[list[str], Array] | None:
        if not overall.variances.any():
            return None
        means, variances = self.gaussians(by_class, overall)
        pairs = zip(map(number, means), map(number, variances), strict=True)
        logs = -0.5 * (np.log(2 * np.pi * variances) + safe_ratio((value - means) ** 2, variances))
        return [f"normal(mean {mean}, variance {variance})" for mean, variance in pairs], logs

    def likelihoods(self, tally: Moments, source: Source, column: int, most: int | None) -> Likelihoods:
        means, variances = self.gaussians(tally.by_class, tally.overall)
        table = np.array([means[:, column], np.sqrt(variances[:, column])])
        return Likelihoods(["mean", "standard deviation"], table, is_gaussian=True)
