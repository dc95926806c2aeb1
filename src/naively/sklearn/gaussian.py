"""The drop-in class for real numbers."""

from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.labels import Labels
from naively.errors import InputError
from naively.families import Gaussian
from naively.scoring.quadratic import add_parabolas, parabolas_of
from naively.sklearn.base import DropIn, log_of
from naively.tallies import Moments

# Its square is finite.
_LARGEST_VALUE = 1e150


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
        self._moments: Moments = moments if is_first else self._moments.plus(moments)
        (weights, means, variances), spread = self._moments.by_class, self._moments.overall.variances[0]
        self.class_count_, self.theta_ = weights[:, 0], means
        self.class_prior_ = self.class_count_ / self.class_count_.sum() if priors is None else priors
        self.epsilon_ = self.var_smoothing * spread.max()
        # Where that would swamp a narrow column, the column's own scale stands in.
        is_swamped = (self.epsilon_ > 1e-2 * spread) & (spread > 0) & (self.var_smoothing <= 1e-9)
        self.var_ = variances + np.where(is_swamped, self.var_smoothing * spread, self.epsilon_)

    def _parabolas(self) -> tuple[Array, Array]:
        limits = np.tile([-_LARGEST_VALUE, _LARGEST_VALUE], (self.var_.shape[1], 1))
        variances = np.where(self.var_.any(axis=0), np.maximum(self.var_, 1e-200), 0)
        return limits, parabolas_of(**Gaussian.parabolas(self.theta_, variances))

    def _add_scores(self, X: Array, rows: slice, scores: Array) -> None:
        self._refuse_gaps(X[rows])
        limits, parabolas = self._from("parabolas", (self.theta_, self.var_), self._parabolas)
        add_parabolas(X[rows], limits, parabolas, scores)
        scores += np.log(self.class_prior_) if self.class_prior_.all() else log_of(self.class_prior_)
