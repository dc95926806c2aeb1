"""What the drop-in classes share: scikit-learn's conventions and its checks of input."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from naively.arrays import Array, frozen
from naively.columns.containers import checked_csr
from naively.columns.labels import Labels, check_weights, encode_labels
from naively.errors import InputError
from naively.export.formula import Formula, Step
from naively.kernels import scoring
from naively.scoring.driver import score_rows, to_log_probabilities, to_probabilities
from naively.sklearn.parameters import RULES, Rule, check_parameters

_LEAST_ALPHA = 1e-10

# Adds the joint log-likelihoods of some rows to their scores.
Scorer = Callable[[slice, Array], None]


class DropIn(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    _takes_sparse: ClassVar[bool] = False
    _scores_no_negatives: ClassVar[bool] = False
    _rules: ClassVar[dict[str, list[Rule]]] = RULES
    classes_: Array

    @abstractmethod
    def _count(self, X: Any, labels: Labels, is_first: bool) -> None:
        """Add a batch, and assign the fitted attributes anew."""

    @abstractmethod
    def _scorer(self, X: Any) -> Scorer:
        """From the fitted attributes as they are now, since the user may have edited or set them."""

    @abstractmethod
    def _formula(self, X: Formula) -> Formula:
        """The same scores, for an export."""

    def _checked(self, X: Any, reset: bool) -> Any:
        """scikit-learn's own validation, unless it would plainly change nothing. Callers check the values."""
        if self._takes_sparse and hasattr(X, "tocsr") and X.ndim == 2:
            X = checked_csr(X)
        is_plain = type(X) is np.ndarray or (self._takes_sparse and getattr(X, "format", None) == "csr")
        if is_plain and X.ndim == 2 and X.dtype.kind in "fi" and all(X.shape) and "feature_names_in_" not in vars(self):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == vars(self).get("n_features_in_"):
                return X
        return validate_data(self, X, reset=reset, accept_sparse="csr" if self._takes_sparse else False)

    def _learn(self, X: Any, y: Any, classes: Any, weights: Any, is_first: bool) -> Self:
        """All or nothing. scikit-learn's validation notes the width and names of X before anything can fail."""
        before = vars(self).copy()
        try:
            self._add_batch(X, y, classes, weights, is_first)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _add_batch(self, X: Any, y: Any, classes: Any, weights: Any, is_first: bool) -> None:
        if is_first:
            check_parameters(self, self._rules)
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, is_first)
        # A model that was set by hand may lack it.
        self.n_features_in_ = X.shape[1]
        own, codes = encode_labels(y := y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True))
        if len(codes) != X.shape[0]:
            raise InputError(f"Found input variables with inconsistent numbers of samples: {[X.shape[0], len(codes)]}")
        known = (own if classes is None else np.unique(classes)) if is_first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise InputError(f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {known!r}")
        if known is not own and not np.array_equal(known, own):
            if not (is_known := np.isin(own, known)).all():
                raise InputError(
                    f"The target label(s) {own[~is_known]} in y do not exist in the initial classes {known}"
                )
            codes = frozen(np.searchsorted(known, own)[codes], np.int32)
        if len(weights := check_weights(weights, len(codes))) and not weights.any():
            raise InputError("Every sample_weight is zero, which leaves nothing to learn from.")
        self._count(X, Labels(codes, len(known), weights), is_first)
        self.classes_ = known
        self._derived: dict[str, Any] = {}

    def _from(self, name: str, sources: Sequence[Array], derive: Callable[[], Any]) -> Any:
        """Something derived, kept until the next fit or until one of its sources is edited."""
        derived = self.__dict__.setdefault("_derived", {})
        kept = derived.get(name)
        if kept is None or len(kept[0]) != len(sources) or not all(map(np.array_equal, kept[0], sources)):
            kept = derived[name] = [source.copy("K") for source in sources], derive()
        return kept[1]

    def __getstate__(self) -> dict[str, Any]:
        """What is derived is large, and is of classes that a later release may not have."""
        return {**super().__getstate__(), "_derived": {}}

    def _table(self, name: str, n_features: int) -> Array:
        """A fitted attribute of shape (classes, features). The kernels check no bounds."""
        table = np.asarray(getattr(self, name), np.float64)
        if table.shape != (shape := (len(self.classes_), n_features)):
            raise InputError(f"{name} has the shape {table.shape}, but classes_ and the features of X need {shape}.")
        return table

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from `X` of shape (rows, features), with `y` and `sample_weight` of shape (rows,)."""
        return self._learn(X, y, None, sample_weight, is_first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, given as to `fit`. The first call must list all the `classes`."""
        if classes is None and not hasattr(self, "classes_"):
            raise InputError("classes must be passed on the first call to partial_fit.")
        return self._learn(X, y, classes, sample_weight, is_first=not hasattr(self, "classes_"))

    def _check_fitted(self) -> None:
        if not hasattr(self, "classes_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")

    def _scores(self, X: Any, finish: Any = None) -> Array:
        self._check_fitted()
        X = self._checked(X, reset=False)
        return score_rows((X.shape[0], len(self.classes_)), X.size, self._scorer(X), finish)

    def predict_joint_log_proba(self, X: Any) -> Array:
        """log P(row, class) for each row of `X`, of shape (rows, classes)."""
        return self._scores(X)

    def predict_log_proba(self, X: Any) -> Array:
        """log P(class | row) for each row of `X`, of shape (rows, classes)."""
        return self._scores(X, to_log_probabilities)

    def predict_proba(self, X: Any) -> Array:
        """P(class | row) for each row of `X`, of shape (rows, classes)."""
        return self._scores(X, to_probabilities)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row of `X`, of shape (rows,)."""
        places = self._scores(X).argmax(axis=1)
        return np.asarray(np.take(self.classes_, places))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write a graph to `path`, from the (rows, features) float64 input `X` to `label` and `probabilities`."""
        from naively.export.onnx import MATRIX, write_graph
        from naively.export.terms import negatives, softmax

        self._check_fitted()
        if not hasattr(self, "n_features_in_"):
            raise InputError("A model that was set by hand needs n_features_in_ too.")
        scores = self._formula(X := Formula(Step.MATRIX, self.n_features_in_, detail=MATRIX))
        # Infinity times 0 is NaN too.
        probabilities = softmax(scores).unless((X * 0).if_gap(1, 0), "X has NaN or infinity")
        if self._scores_no_negatives:
            probabilities = probabilities.unless(negatives(X), "X has a negative value")
        write_graph(probabilities, scores, np.asarray(self.classes_), path)

    def _refuse_gaps(self, values: Array) -> None:
        # A sum is finite when all its terms are, and is the cheapest way to look at them all.
        is_summed = values.dtype in (np.float32, np.float64)
        if values.dtype.kind == "f" and not (is_summed and np.isfinite(scoring.total(values.ravel("K")))):
            assert_all_finite(values, input_name="X", estimator_name=type(self).__name__)


def log_of(values: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log(values)
    return logs


class Discrete(DropIn):
    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _check_alpha(self) -> Any:
        alpha: Any = self.alpha if isinstance(self.alpha, Real) else np.asarray(self.alpha, float)
        if np.ndim(alpha) and len(alpha) != self.n_features_in_:
            raise InputError(
                f"When alpha is an array, it should contains `n_features`: {self.n_features_in_}, not {len(alpha)}."
            )
        if np.min(alpha) < 0:
            raise InputError("All values in alpha must be greater than 0.")
        if np.min(alpha) < _LEAST_ALPHA and not self.force_alpha:
            warnings.warn(
                f"alpha too small will result in numeric errors, setting alpha = {_LEAST_ALPHA:.1e}.", stacklevel=2
            )
            return np.maximum(alpha, _LEAST_ALPHA)
        return alpha

    def _count_classes(self, labels: Labels, is_first: bool) -> None:
        if self.class_prior is not None and len(self.class_prior) != labels.n_classes:
            raise InputError("Number of priors must match number of classes.")
        self.class_count_: Array = labels.totals if is_first else self.class_count_ + labels.totals
        shares = self.class_count_ if self.fit_prior else np.ones(labels.n_classes)
        self.class_log_prior_ = log_of(
            shares / shares.sum() if self.class_prior is None else np.asarray(self.class_prior, float)
        )

    def _refuse_negative(self, values: Array) -> None:
        if values.size and values.min() < 0:
            raise InputError(f"Negative values in data passed to {type(self).__name__} (input X).")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.poor_score = self._takes_sparse, True
        tags.input_tags.positive_only = not hasattr(self, "binarize")
        return tags
