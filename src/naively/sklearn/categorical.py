"""The drop-in class for numbered categories."""

from typing import Any

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.errors import InputError
from naively.export.formula import Formula, Step, apply
from naively.families.working import VANISHING
from naively.kernels import counting, scoring
from naively.sklearn.base import Discrete, Scorer
from naively.sklearn.parameters import AMOUNT, RULES


class CategoricalNB(Discrete):
    """As `sklearn.naive_bayes.CategoricalNB`. A category beyond those that it learned adds no evidence."""

    _scores_no_negatives = True
    _rules = RULES | {"alpha": [AMOUNT]}

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories

    def _codes(self, X: Array) -> Array:
        """A contiguous row for each column."""
        self._refuse_gaps(X)
        self._refuse_negative(X)
        return frozen(np.minimum(X.T, 1 << 30) if X.itemsize >= 4 and X.max() > 1 << 30 else X.T, np.int32)

    def _count(self, X: Array, labels: Labels, is_first: bool) -> None:
        columns, least = self._codes(X), np.array(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu":
            raise InputError(f"'min_categories' should have integral type. Got {least.dtype} instead.")
        if least.shape not in ((), (len(columns),)):
            raise InputError(f"'min_categories' should have shape ({len(columns)},) when an array-like is provided.")
        alpha, before = max(self._check_alpha(), VANISHING), [] if is_first else self.category_count_
        self._count_classes(labels, is_first)
        self.n_categories_: Array = np.maximum(
            np.maximum(columns.max(axis=1) + 1, least), [table.shape[1] for table in before] or 0
        ).astype(np.int64)

        def count(column: int) -> Array:
            table = np.zeros((self.n_categories_[column], labels.n_classes))
            if before:
                table[: before[column].shape[1]] = before[column].T
            counting.count_codes(columns[column], labels.codes, labels.weights, table)
            return table.T

        self.category_count_: list[Array] = threads.run(
            count, range(len(columns)), X.size * (len(X) > threads.WORTH_MANY_CALLS)
        )
        self.feature_log_prob_ = [
            np.log((table + alpha) / (table + alpha).sum(axis=1, keepdims=True)) for table in self.category_count_
        ]

    def _tables(self, n_features: int) -> list[Array]:
        """The (categories, classes) log-likelihoods of each feature."""
        tables = [np.asarray(logs, np.float64, order="F").T for logs in self.feature_log_prob_]
        # The kernel checks no bounds.
        if [table.shape[1:] for table in tables] != [(len(self.classes_),)] * n_features:
            raise InputError("feature_log_prob_ needs an array of shape (classes, categories) for each feature.")
        return tables

    def _scorer(self, X: Array) -> Scorer:
        tables = self._tables(X.shape[1])

        def add(rows: slice, scores: Array) -> None:
            for codes, table in zip(self._codes(X[rows]), tables, strict=True):
                scoring.add_lookups(codes, table, scores)
            scores += self.class_log_prior_

        return add

    def _formula(self, X: Formula) -> Formula:
        # A last row of zeros stands for every category that it never learned.
        tables = [np.pad(table, ((0, 1), (0, 0))) for table in self._tables(X.width)]
        unseen = np.array([len(table) - 1 for table in tables])
        codes = X.if_above(-1, apply(Step.MINIMUM, X, unseen), unseen)
        parts = [codes.column(place).look_up(table) for place, table in enumerate(tables)]
        return apply(Step.SUM, *parts, np.asarray(self.class_log_prior_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags
