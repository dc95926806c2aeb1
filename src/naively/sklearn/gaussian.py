"""The drop-in class for real numbers."""

from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.errors import InputError
from naively.export.formula import Formula
from naively.export.terms import parabola_scores
from naively.families import Gaussian
from naively.scoring.quadratic import add_parabolas, parabolas_of
from naively.sklearn.base import DropIn, Scorer, log_of
from naively.tallies import Moments

# Its square is finite.
_LARGEST_VALUE = 1e150
# Its inverse is finite.
_LEAST_VARIANCE = 1e-200


class GaussianNB(DropIn):
    """As `sklearn.naive_bayes.GaussianNB`."""

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _count(self, X: Array, labels: Labels, is_first: bool) -> None:
        moments = Moments.of(X, labels)
        if not moments.is_bounded or not np.allclose(moments.by_class.weights, labels.totals[:, None], 1e-12, 0):
            self._refuse_gaps(X)
        priors = None if self.priors is None else np.asarray(self.priors, float)
        if priors is not None and len(priors) != labels.n_classes:
            raise InputError("Number of priors must match number of classes.")
        if priors is not None and (not np.isclose(priors.sum(), 1) or (priors < 0).any()):
            raise InputError(
                "Priors must be non-negative." if np.isclose(priors.sum(), 1) else "The sum of the priors should be 1."
            )
        self._moments: Moments = moments if is_first else self._so_far(X.shape[1]).plus(moments)
        (weights, means, variances), spread = self._moments.by_class, self._moments.overall.variances[0]
        self.class_count_, self.theta_ = weights[:, 0].copy(), means.copy()
        if priors is None or is_first:
            self.class_prior_ = self.class_count_ / self.class_count_.sum() if priors is None else priors
        self.epsilon_ = self.var_smoothing * spread.max()
        # Where that would swamp a narrow column, the column's own scale stands in.
        is_swamped = (self.epsilon_ > 1e-2 * spread) & (spread > 0) & (self.var_smoothing <= 1e-9)
        self._smoothing = np.where(is_swamped, self.var_smoothing * spread, self.epsilon_)
        self.var_ = variances + self._smoothing

    def _so_far(self, n_features: int) -> Moments:
        """The exact sums, unless the fitted attributes have come to say otherwise."""
        means, variances = self._table("theta_", n_features), self._table("var_", n_features)
        counts = np.asarray(self.class_count_, np.float64).reshape(len(means))
        smoothing = getattr(self, "_smoothing", getattr(self, "epsilon_", 0.0))
        if hasattr(self, "_moments"):
            own = self._moments.by_class
            expected = own.weights[:, 0], own.means, own.variances + smoothing
            if all(map(np.array_equal, (counts, means, variances), expected)):
                return self._moments
        # Two rows of half the weight, a deviation to each side, have a class's mean and variance.
        deviations = np.sqrt(np.maximum(variances - smoothing, 0))
        labels = Labels(frozen(np.tile(range(len(means)), 2), np.int32), len(means), frozen(np.tile(counts / 2, 2)))
        return Moments.of(np.concatenate([means - deviations, means + deviations]), labels)

    def _scorer(self, X: Array) -> Scorer:
        sources = self._table("theta_", X.shape[1]), self._table("var_", X.shape[1])
        limits, parabolas = self._from("parabolas", sources, lambda: _parabolas(*sources))
        prior = np.asarray(self.class_prior_)
        log_prior = np.log(prior) if prior.all() else log_of(prior)

        def add(rows: slice, scores: Array) -> None:
            self._refuse_gaps(X[rows])
            add_parabolas(X[rows], limits, parabolas, scores)
            scores += log_prior

        return add

    def _formula(self, X: Formula) -> Formula:
        curves = _parabolas(self._table("theta_", X.width), self._table("var_", X.width))
        return parabola_scores(X, *curves) + log_of(np.asarray(self.class_prior_))


def _parabolas(means: Array, variances: Array) -> tuple[Array, Array]:
    limits = np.tile([-_LARGEST_VALUE, _LARGEST_VALUE], (means.shape[1], 1))
    variances = np.where(variances.any(axis=0), np.maximum(variances, _LEAST_VARIANCE), 0)
    return limits, parabolas_of(**Gaussian.parabolas(means, variances))
