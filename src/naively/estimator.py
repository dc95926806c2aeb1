"""`NaiveBayes`: the scikit-learn front on a model."""

import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from naively.analysis.contributions import contributions
from naively.analysis.drift import FIELDS, Drift
from naively.analysis.evaluation import Evaluation
from naively.analysis.explanation import Explanation, explain
from naively.analysis.frames import frame
from naively.analysis.inspection import Inspection
from naively.analysis.mistakes import MISTAKES_KEPT
from naively.analysis.steps import Steps, steps
from naively.analysis.thresholds import decide_by, threshold_places
from naively.arrays import Array
from naively.columns.cells import to_arrow
from naively.columns.containers import as_table
from naively.columns.labels import check_weights, encode_labels
from naively.columns.table import Table
from naively.display import ByRow
from naively.errors import InputError, Notice
from naively.model import forgetting, tagger
from naively.model.answers import set_answers_aside
from naively.model.model import Model
from naively.model.notes import notes_on, notes_on_leaks
from naively.model.settings import Settings
from naively.multilabel import MultiLabelNaiveBayes, wrap_tagger
from naively.storage import model_file

Fitted = TypeVar("Fitted", "NaiveBayes", MultiLabelNaiveBayes)


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes on any mix of numbers, categories, dates and text.

    `X` is a pandas, Polars or Arrow table, an array, a sparse matrix, a list of dicts, or a list of strings.

    Parameters
    ----------
    columns : family, or dict of them by column name
        A family is a name, such as "gaussian" or "ignore", or an object, such as `Multinomial(ngrams=2)`.
        The key "*" stands for every column that is not named. Columns without a family are inferred.
    alpha : float
        Added to every count. Unless it is given, tuning chooses the smoothing; without tuning it is 1.
    tune : bool
        Whether to choose bins, smoothing, column weights and calibration from the data. False is the textbook model.
    priors : "uniform", dict by class, or sequence in the order of `classes_`
        By default, the frequency of each class.
    costs : dict of (true, predicted) to float
        `predict` then gives the class of least expected cost. Other mistakes cost 1.
    joins : "auto", False, or list of tuples of column names
        What tuning may add to the sum over single columns. "auto" looks for columns that matter together, and corrects
        the weights of a text's words. A list joins those columns and no others. False adds nothing.

    >>> model = NaiveBayes(tune=False).fit(["win a prize", "lunch at noon"], ["spam", "ham"])
    >>> model.predict(["a big prize"]).tolist()
    ['spam']
    """

    def __init__(
        self,
        columns: Any = None,
        *,
        alpha: float | None = None,
        tune: bool = True,
        priors: Any = None,
        costs: Any = None,
        joins: Any = "auto",
    ) -> None:
        self.columns = columns
        self.alpha = alpha
        self.tune = tune
        self.priors = priors
        self.costs = costs
        self.joins = joins

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone.

        `X` has shape (rows, columns), and `y` and `sample_weight` (rows,). A weight of 2 equals a repeated row.
        """
        model = Model(self._settings())
        _learn(model, table := as_table(X), y, sample_weight, None)
        model.settings.check_labels(model.classes)
        model.snapshot()
        for note in notes_on_leaks(model, table.origin, table.n_rows):
            warnings.warn(note, Notice, stacklevel=2)
        self.__dict__.pop("_shown_names", None)
        self.model_ = model
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows, given as to `fit`.

        New classes, categories and words are welcome, so `classes` is never needed.
        """
        model = self.model_ if hasattr(self, "model_") else Model(self._settings())
        _learn(model, as_table(X), y, sample_weight, classes)
        self.model_ = model
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Undo rows that were learned, given as to `fit`.

        If the counts show that they never were, the model stays as it was.
        """
        if note := forgetting.forget(self._fitted(), as_table(X), _flat(y), sample_weight):
            warnings.warn(note, Notice, stacklevel=2)
        return self

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, *, mistakes: int = MISTAKES_KEPT, positive: Any = None
    ) -> Evaluation:
        """The figures, curves, thresholds and so many confident `mistakes` on rows `X` labelled `y`.

        F1, average precision and the thresholds are about the class `positive`: by default, the second of two.
        """
        predictor = self._fitted().predictor
        evaluation = Evaluation(predictor.classes, predictor.costs, mistakes, positive)
        evaluation.add(predictor, as_table(X), _flat(y), sample_weight)
        if note := evaluation.check():
            warnings.warn(note, Notice, stacklevel=2)
        return evaluation

    def cross_validate(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        folds: int = 5,
        group: Any = None,
        time: Any = None,
        mistakes: int = MISTAKES_KEPT,
        positive: Any = None,
    ) -> Evaluation:
        """As `evaluate`, but each row is judged by a new model with these settings that never learned it.

        The rows of one `group` stay in one fold. With `time`, each period is judged by a model of its past.
        Either is the name of a column of `X`, or a value for each row. This model is neither read nor changed.
        """
        # These bring in the readers of files, which nothing else here needs.
        from naively.workflows.examples import Examples
        from naively.workflows.folds import folds_for
        from naively.workflows.validation import cross_validate

        table, (classes, codes) = as_table(X), encode_labels(_flat(y))
        if len(codes) != table.n_rows:
            raise InputError(f"X has {table.n_rows:,} rows, but y has {len(codes):,} labels. Give one label a row.")
        weights = None if sample_weight is None else check_weights(sample_weight, table.n_rows)
        batches = [Examples(table, classes[codes], weights)]
        dealer = folds_for(folds, _name_or_values(group), _name_or_values(time))
        dealer.survey(batches)
        if note := set_answers_aside(blank := Model(self._settings()), table, y):
            warnings.warn(note, Notice, stacklevel=2)
        found: Evaluation = cross_validate(blank, lambda: batches, dealer, mistakes=mistakes, positive=positive)
        return found

    def drift(self, X: Any) -> Any:
        """A frame of how each `column` of `X` differs from training, most shifted first.

        `unseen` is the share of its values or words that are new. `missing` and `missing_in_training` are shares of
        the rows. `shift`, from 0 to 1, is the share of it that has moved, beyond what chance explains.
        """
        (found := Drift(self._fitted().snapshot())).add(as_table(X))
        return frame(found.records(), columns=FIELDS)

    def predict(self, X: Any, threshold: Any = None) -> Array:
        """The (rows,) most probable classes; or, with `costs`, those of least expected cost.

        With a `threshold` such as {"yes": 0.3}, that class is the answer just where its probability is at least that.
        A bare number is for the second of two classes.
        """
        predictor = self._fitted().predictor
        thresholds = {} if threshold is None else threshold_places(threshold, predictor.classes)
        return predictor.classes.take(decide_by(thresholds, predictor.probabilities(as_table(X)), predictor.costs))

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, of shape (rows, classes), in the order of `classes_`."""
        return self._fitted().predictor.probabilities(as_table(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`, of shape (rows, classes)."""
        return self._fitted().predictor.log_probabilities(as_table(X))

    def explain(self, X: Any, against: Any = None) -> list[Explanation]:
        """For each row of `X`, the evidence for its prediction against the runner-up, or the class `against`."""
        return ByRow(explain(self._fitted().predictor, as_table(X), against))

    def contributions(self, X: Any, of: Any = None) -> Any:
        """A frame of shape (rows, terms + 1): each column's and join's part of the log-odds, and last the `baseline`.

        A row sums to the log-odds of the class `of` against the likeliest other. By default that is `classes_[1]` if
        there are two, and otherwise the row's prediction.
        """
        return frame(
            contributions(self._fitted().predictor, as_table(X), of), index=X.index if hasattr(X, "iloc") else None
        )

    def steps(self, X: Any) -> list[Steps]:
        """For each row of `X`, its calculation as a textbook sets it out: counts, fractions, product and posterior."""
        return ByRow(steps(self._fitted().snapshot(), as_table(X)))

    def inspect(self, top: int = 10) -> Inspection:
        """Priors, each column's importance and effects, and the `top` most telling values of each class."""
        return Inspection(self._fitted().snapshot(), top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, for `naively.load` and the command line. An old file stays whole meanwhile."""
        model_file.save(self._fitted(), path)

    def to_sql(self, table: str, dialect: str = "duckdb", keep: Sequence[str] = ()) -> str:
        """One SELECT that scores the rows of `table`: the columns in `keep`, `prediction`, and each `p_<class>`."""
        from naively.export.sql import to_sql

        return to_sql(self._fitted().predictor, table, dialect, keep)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write a graph to `path`, with an input for each column, and the outputs `label` and `probabilities`."""
        from naively.export.onnx import write_onnx

        write_onnx(self._fitted().predictor, path)

    @property
    def classes_(self) -> Array:
        """The (classes,) labels, sorted."""
        return self._fitted().classes

    @property
    def class_count_(self) -> Array:
        """The weight of the rows learned in each class."""
        return self._fitted().class_weights.copy()

    @property
    def class_prior_(self) -> Array:
        """The (classes,) probabilities before any evidence."""
        return self._fitted().prior

    @property
    def estimated_accuracy_(self) -> float:
        """The accuracy to expect on new rows like the training ones, from leave-one-out scores. Needs tuning.

        It is NaN once a stored model has been joined to classes that it lacked.
        """
        if (tuning := self._fitted().tuned()) is None:
            raise AttributeError("Only a tuned model estimates its accuracy.")
        return np.nan if (accuracy := tuning.accuracy) is None else accuracy

    @property
    def n_features_in_(self) -> int:
        """How many columns it learned from."""
        return len(self._fitted().schema.names)

    @property
    def feature_names_in_(self) -> Any:
        """The (columns,) names, if they had any. Tools such as SHAP assign to it, which changes no matching."""
        if "_shown_names" in vars(self):
            return self._shown_names
        if isinstance(names := self._fitted().schema.names, range):
            raise AttributeError("The columns that this model learned from had no names.")
        return np.array(names, object)

    @feature_names_in_.setter
    def feature_names_in_(self, names: Any) -> None:
        self._shown_names = names

    @property
    def columns_(self) -> dict[str | int, str]:
        """The name of each column's family, or "ignore"."""
        schema = self._fitted().schema
        families = {name: part.family.name for part in reversed(schema.parts) for name in part.columns}
        return {schema.title or name: families.get(name, "ignore") for name in schema.names}

    def _settings(self) -> Settings:
        return Settings.of(self.columns, self.alpha, self.tune, self.priors, self.costs, self.joins)

    def _fitted(self) -> Model:
        try:
            return self.model_
        except AttributeError:
            raise NotFittedError("This NaiveBayes has not learned anything yet. Call fit first.") from None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def _flat(y: Any) -> Any:
    if getattr(y, "shape", (0,))[1:] != (1,):
        return y
    message = "A column-vector y was passed when a 1d array was expected. It was read as one label a row."
    warnings.warn(message, DataConversionWarning, stacklevel=3)
    return np.asarray(y)[:, 0]


def _name_or_values(given: Any) -> str | Table | None:
    if given is None or isinstance(given, str):
        return given
    return as_table(pa.table({"folds": to_arrow(given, "folds")}))


def _learn(model: Model, table: Table, y: Any, weights: Any, classes: Any) -> None:
    if y is None:
        raise InputError("NaiveBayes requires y to be passed, but the target y is None.")
    if not model.schema.names and not (table.n_rows and table.names):
        lacking = "feature" if table.n_rows else "sample"
        shape = table.n_rows, len(table.names)
        raise InputError(f"Found X with 0 {lacking}(s) (shape={shape}) while a minimum of 1 is required.")
    y = _flat(y)
    if model.target is None and isinstance(name := getattr(y, "name", None), str) and name:
        model.target = name
    schema_before, classes_before = model.schema, model.classes
    if note := set_answers_aside(model, table, y):
        warnings.warn(note, Notice, stacklevel=3)
    model.learn(table, y, weights, classes)
    if not len(model.classes):
        raise InputError("Every sample_weight is zero, which leaves nothing to learn from.")
    for note in notes_on(model, table.origin, schema_before, classes_before):
        warnings.warn(note, Notice, stacklevel=3)


def merge(models: Iterable[Fitted]) -> Fitted:
    """A new model, as if it had seen the data of all these `models`. Their settings must agree."""
    merged: Fitted = _front_of(tagger.merge([model._fitted() for model in models]))
    return merged


def load(path: str | os.PathLike[str]) -> Any:
    """Read the model that `save` or the command line wrote at `path`. It holds only data, and is checked first.

    It is a `NaiveBayes` or a `MultiLabelNaiveBayes`, whichever was saved.
    """
    return _front_of(model_file.load(path))


def _front_of(model: Model) -> Any:
    return wrap_tagger(model) if isinstance(model, tagger.Tagger) else wrap(model)


def wrap(model: Model) -> NaiveBayes:
    settings = model.settings
    estimator = NaiveBayes(
        settings.columns,
        alpha=settings.alpha,
        tune=settings.tune,
        priors=settings.priors,
        costs=settings.costs or None,
        joins=list(settings.joins) if isinstance(settings.joins, tuple) else settings.joins,
    )
    estimator.model_ = model
    return estimator
