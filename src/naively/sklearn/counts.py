"""The drop-in classes for matrices of counts.

Their large attributes are made when first asked for. Until then nobody can have edited them, so a small batch pays
for no logarithms and a prediction for no comparison.
"""

from functools import cached_property
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import ONES, Array, frozen, safe_ratio
from naively.bags.bag import Bag, matrix_bags
from naively.columns.labels import Labels
from naively.export.formula import Formula
from naively.families.working import VANISHING
from naively.kernels import counting
from naively.scoring.bag_weights import BagWeights
from naively.scoring.driver import SCORES_A_SLICE
from naively.sklearn.base import Discrete, Scorer


class MultinomialNB(Discrete):
    """As `sklearn.naive_bayes.MultinomialNB`."""

    _takes_sparse = True
    _made_on_demand = ("feature_count_", "feature_log_prob_", "feature_all_")
    _counts: Array
    _class_counts: Array

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from 0.1.0 has the public counts alone."""
        super().__setstate__(state)
        if {"_alpha", "_counts"} & state.keys() == {"_alpha"}:
            self._counts, self._class_counts = self.feature_count_.copy(), self.class_count_.copy()
            self._derived = {}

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
        self._alpha = np.maximum(self._check_alpha(), VANISHING)
        table, *others = threads.run(count, threads.even_slices(X.shape[0], shares))
        if not is_first:
            others.append(self.feature_count_ if "feature_count_" in vars(self) else self._counts)
        for other in others:
            table += other
        self._count_classes(labels, is_first)
        self._counts = table
        self._class_counts = self.class_count_.copy()
        for name in self._made_on_demand:
            self.__dict__.pop(name, None)

    @cached_property
    def feature_count_(self) -> Array:
        """The (classes, features) counts."""
        return self._counts.copy()

    @cached_property
    def feature_log_prob_(self) -> Array:
        """The (classes, features) log-likelihoods."""
        return self._log_likelihoods()

    def _log_shares(self, counts: Array, totals: Array | None = None) -> Array:
        smoothed = counts + self._alpha
        smoothed /= smoothed.sum(axis=1, keepdims=True) if totals is None else totals
        logs: Array = np.log(smoothed, out=smoothed)
        return logs

    def _log_likelihoods(self) -> Array:
        return self._log_shares(self._counts)

    def _linear(self, logs: Array) -> tuple[Array, Any]:
        """The (classes, features) weights, and what is added besides the prior."""
        return logs, 0.0

    def _scorer(self, X: Any) -> Scorer:
        is_dense = isinstance(X, np.ndarray)
        is_handed_out = "feature_log_prob_" in vars(self)
        table = self._table("feature_log_prob_" if is_handed_out else "_counts", X.shape[1])

        def derive() -> tuple[Any, Any]:
            weights, offset = self._linear(table.copy() if is_handed_out else self._log_likelihoods())
            return weights.T if is_dense else BagWeights.of_table(weights.T), offset

        weights, offset = self._from("dense" if is_dense else "sparse", [table] if is_handed_out else [], derive)

        def add(rows: slice, scores: Array) -> None:
            if is_dense:
                scores += self._values(X[rows], False) @ weights
            else:
                weights.add(self._bag(X, rows, False), scores)
            scores += offset + np.asarray(self._log_prior())

        return add

    def _formula(self, X: Formula) -> Formula:
        weights, offset = self._linear(self._table("feature_log_prob_", X.width))
        intercept: Array = offset + np.asarray(self._log_prior())
        return X @ weights.T + intercept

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

    @cached_property
    def feature_all_(self) -> Array:
        """The (features,) counts over all classes."""
        return np.asarray(self._counts.sum(axis=0))

    def _log_likelihoods(self) -> Array:
        logs = self._log_shares(self._counts.sum(axis=0) - self._counts)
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

    def _formula(self, X: Formula) -> Formula:
        return super()._formula(X if self.binarize is None else X.if_above(self.binarize, 1, 0))

    def _log_likelihoods(self) -> Array:
        return self._log_shares(self._counts, self._class_counts[:, None] + 2 * self._alpha)

    def _linear(self, logs: Array) -> tuple[Array, Any]:
        absent = np.log(np.maximum(1 - np.exp(logs), VANISHING))
        return logs - absent, absent.sum(axis=1)
