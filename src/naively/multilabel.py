"""`MultiLabelNaiveBayes`: the scikit-learn front on a model of several labels a row."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from naively.analysis.labels.evaluation import LabelEvaluation
from naively.analysis.labels.explanation import LabelExplanations, explain_labels, label_thresholds
from naively.analysis.labels.inspection import LabelInspection
from naively.analysis.mistakes import MISTAKES_KEPT
from naively.arrays import Array
from naively.columns.containers import as_table
from naively.display import ByRow
from naively.errors import InputError, Notice
from naively.model.answers import set_answers_aside
from naively.model.notes import notes_on
from naively.model.settings import Settings
from naively.model.tagger import Tagger
from naively.scoring.labelled import THRESHOLD
from naively.storage import model_file


class MultiLabelNaiveBayes(BaseEstimator):  # type: ignore[misc]
    """Naive Bayes for rows that each have any number of labels. Each label is weighed against its absence.

    `X` is whatever `NaiveBayes` takes. `y` has a list of labels for each row, which are strings or whole numbers; or it
    is an array, a sparse matrix or a frame of 0 and 1, with a column for each label.

    Parameters
    ----------
    columns, alpha, tune : as for `NaiveBayes`
    joins : "auto" or False
        Whether tuning may correct the weights of a text's words. Columns are never joined.

    >>> tagger = MultiLabelNaiveBayes(tune=False).fit(["lost card", "lost pin", "hi"], [["card", "lost"], ["lost"], []])
    >>> tagger.predict(["I lost my card", "hi"])
    [['card', 'lost'], []]
    """

    def __init__(
        self, columns: Any = None, *, alpha: float | None = None, tune: bool = True, joins: Any = "auto"
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.tune = tune
        self.joins = joins

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone. `sample_weight` has shape (rows,), and a weight of 2 equals a repeated row."""
        _learn(model := self._blank(), X, y, sample_weight)
        _ = model.label_predictor
        self.model_ = model
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from more rows, given as to `fit`. Earlier rows count as lacking any label that is new."""
        _learn(model := self.model_ if hasattr(self, "model_") else self._blank(), X, y, sample_weight)
        self.model_ = model
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undo rows that were learned, given as to `fit`. If the counts show that they never were, nothing changes."""
        if note := self._fitted().forget(as_table(X), y, sample_weight):
            warnings.warn(note, Notice, stacklevel=2)
        return self

    def predict(self, X: Any, threshold: Any = THRESHOLD) -> list[list[Any]]:
        """Each row's labels: those whose probability reaches the `threshold`, which is a number or a dict by label."""
        predictor = self._fitted().label_predictor
        return predictor.named(predictor.probabilities(as_table(X)) >= label_thresholds(threshold, predictor.labels))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each label, of shape (rows, labels), in the order of `classes_`. Rows do not sum to 1."""
        return self._fitted().label_predictor.probabilities(as_table(X))

    def explain(self, X: Any, labels: Any = ()) -> list[LabelExplanations]:
        """For each row, a dict of explanations by label: of these `labels`, or else of those that it gets.

        A row that gets none has that of its likeliest.
        """
        wanted = labels if isinstance(labels, Iterable) and not isinstance(labels, str) else [labels]
        return ByRow(explain_labels(self._fitted().label_predictor, as_table(X), wanted))

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None, *, mistakes: int = MISTAKES_KEPT) -> LabelEvaluation:
        """F1, precision and recall, in all and by label; thresholds; and so many confident `mistakes`."""
        predictor = self._fitted().label_predictor
        evaluation = LabelEvaluation(predictor.labels, mistakes)
        evaluation.add(predictor, as_table(X), y, sample_weight)
        if note := evaluation.check():
            warnings.warn(note, Notice, stacklevel=2)
        return evaluation

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The micro-F1 on rows `X` labelled `y`."""
        return float(self.evaluate(X, y, sample_weight, mistakes=0).to_dict()["micro_f1"] or 0)

    def inspect(self, top: int = 10) -> LabelInspection:
        """Each label's share of the rows and `top` most telling values, and each column's importance and effects."""
        return LabelInspection(self._fitted(), top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, for `naively.load` and the command line. An old file stays whole meanwhile."""
        model_file.save(self._fitted(), path)

    @property
    def classes_(self) -> Array:
        """The (labels,) labels, sorted."""
        return self._fitted().labels

    @property
    def class_count_(self) -> Array:
        """The weight of the rows learned with each label."""
        return self._fitted().class_weights[1:].copy()

    @property
    def n_features_in_(self) -> int:
        """How many columns it learned from."""
        return len(self._fitted().schema.names)

    def _blank(self) -> Tagger:
        return Tagger(Settings.of(self.columns, self.alpha, self.tune, joins=self.joins))

    def _fitted(self) -> Tagger:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError("This MultiLabelNaiveBayes has not learned anything yet. Call fit first.") from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


def _learn(model: Tagger, X: Any, y: Any, weights: Any) -> None:
    table, before = as_table(X), (model.schema, model.classes)
    if model.target is None and isinstance(name := getattr(y, "name", None), str) and name:
        model.target = name
    if note := set_answers_aside(model, table, y):
        warnings.warn(note, Notice, stacklevel=3)
    model.learn(table, y, weights)
    if not model.schema.names or not len(model.classes):
        raise InputError("There is nothing to learn from: X has no rows or no columns, or every weight is zero.")
    for note in notes_on(model, table.origin, *before):
        warnings.warn(note, Notice, stacklevel=3)


def wrap_tagger(model: Tagger) -> MultiLabelNaiveBayes:
    settings = model.settings
    estimator = MultiLabelNaiveBayes(settings.columns, alpha=settings.alpha, tune=settings.tune, joins=settings.joins)
    estimator.model_ = model
    return estimator
