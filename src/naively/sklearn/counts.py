"""The drop-in classes for matrices of counts."""

from typing import Any

import numpy as np

from naively import threads
from naively.arrays import ONES, Array, frozen, safe_ratio
from naively.bags.bag import Bag, matrix_bags
from naively.columns.labels import Labels
from naively.families.working import VANISHING
from naively.kernels import counting
from naively.scoring.bag_weights import BagWeights, add_product
from naively.scoring.driver import SCORES_A_SLICE
from naively.sklearn.base import Discrete


class MultinomialNB(Discrete):
    """As `sklearn.naive_bayes.MultinomialNB`."""

    _takes_sparse = True

    def _values(self, values: Array, is_learning: bool) -> Array:
        """What is counted and scored of these cells."""
        self._refuse_gaps(values)
        if is_learning:
            self._refuse_negative(values)
        return values

    def _bag(self, X: Any, rows: slice, is_learning: bool) -> Bag:
        ((_, bag),) = matrix_bags(X, rows)
        return Bag.of(bag.indptr, bag.ids, self._values(bag.values, is_learning))

    def _count(self, X: Any, labels: Labels, is_first: bool) -> None:
        def count(rows: slice) -> Array:
            table, own = np.zeros((labels.n_classes, X.shape[1])), labels[rows]
            if isinstance(X, np.ndarray):
                for piece in threads.even_slices(len(own), 1 + len(own) * X.shape[1] // SCORES_A_SLICE):
                    values = self._values(X[rows][piece], True)
                    counting.add_rows(frozen(values, np.float64), own[piece].codes, own[piece].weights, table)
            else:
                bag = self._bag(X, rows, True)
                counting.add_bag(bag.indptr, bag.ids, bag.values, own.codes, own.weights, table)
            return table

        # Each thread has a table of its own, which is only worth it if the data is larger.
        shares = threads.shares(X.size) if X.size > labels.n_classes * X.shape[1] else 1
        alpha, (table, *others) = self._check_alpha(), threads.run(count, threads.even_slices(X.shape[0], shares))
        for other in others if is_first else [*others, self.feature_count_]:
            table += other
        self._count_classes(labels, is_first)
        self.feature_count_: Array = table
        self._alpha = np.maximum(alpha, VANISHING)

    @property
    def feature_log_prob_(self) -> Array:
        """Worked out when first needed, so that a small batch does not pay for the whole table's logarithms."""
        if "logs" not in self._derived:
            self._derived["logs"] = self._log_likelihoods()
        logs: Array = self._derived["logs"]
        return logs

    @feature_log_prob_.setter
    def feature_log_prob_(self, logs: Array) -> None:
        self._derived = {"logs": logs}

    def _log_shares(self, counts: Array, totals: Array | None = None) -> Array:
        smoothed = counts + self._alpha
        smoothed /= smoothed.sum(axis=1, keepdims=True) if totals is None else totals
        logs: Array = np.log(smoothed, out=smoothed)
        return logs

    def _log_likelihoods(self) -> Array:
        return self._log_shares(self.feature_count_)

    def _linear(self) -> tuple[Array, Any]:
        """The (classes, features) weights, and what is added besides the prior."""
        return self.feature_log_prob_, 0.0

    def _add_scores(self, X: Any, rows: slice, scores: Array) -> None:
        weights, offset = self._from("linear", (self.feature_log_prob_,), self._linear)
        if isinstance(X, np.ndarray):
            add_product(self._values(X[rows], False), weights.T, scores)
        else:
            self._from("by key", (weights,), lambda: BagWeights.of_table(weights.T)).add(
                self._bag(X, rows, False), scores
            )
        scores += offset + self._log_prior()

    def _log_prior(self) -> Any:
        return self.class_log_prior_


class ComplementNB(MultinomialNB):
    """As `sklearn.naive_bayes.ComplementNB`, which leaves out the prior."""

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm

    @property
    def feature_all_(self) -> Array:
        """The (features,) counts over all classes."""
        return np.asarray(self.feature_count_.sum(axis=0))

    def _log_likelihoods(self) -> Array:
        logs = self._log_shares(self.feature_all_ - self.feature_count_)
        return -safe_ratio(logs, -logs.sum(axis=1, keepdims=True)) if self.norm else -logs

    def _log_prior(self) -> Any:
        return self.class_log_prior_ if len(self.classes_) == 1 else 0.0


class BernoulliNB(MultinomialNB):
    """As `sklearn.naive_bayes.BernoulliNB`."""

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def _values(self, values: Array, is_learning: bool) -> Array:
        self._refuse_gaps(values)
        if self.binarize is None:
            return values
        return (
            ONES
            if values.ndim == 1 and values.min(initial=1) > self.binarize
            else (values > self.binarize).astype(float)
        )

    def _log_likelihoods(self) -> Array:
        return self._log_shares(self.feature_count_, self.class_count_[:, None] + 2 * self._alpha)

    def _linear(self) -> tuple[Array, Any]:
        absent = np.log(np.maximum(1 - np.exp(self.feature_log_prob_), VANISHING))
        return self.feature_log_prob_ - absent, absent.sum(axis=1)
