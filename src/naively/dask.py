"""`NaiveBayes` on Dask data frames."""

import warnings
from typing import Any

from naively.columns.cells import spell
from naively.columns.containers import as_table
from naively.columns.table import Origin
from naively.errors import InputError, Notice, suggest
from naively.estimator import NaiveBayes, wrap
from naively.model.model import Model
from naively.model.notes import notes_on
from naively.model.schema import Schema
from naively.model.settings import Settings
from naively.workflows.cluster import Shard, delayed, merged


def _extended(partition: Any, aside: list[str], so_far: tuple[Schema, Settings]) -> Schema:
    schema, settings = so_far
    return schema.extended(as_table(partition.drop(columns=aside)), settings) if len(partition) else schema


def _tally(partition: Any, aside: list[str], blank: Shard) -> Shard:
    model = Model(**blank)
    model.learn(as_table(partition.drop(columns=aside)), *(partition[name] for name in aside))
    return vars(model)


def fit(estimator: NaiveBayes, frame: Any, target: str, weight: str | None = None) -> NaiveBayes:
    """A new, fitted `NaiveBayes` with the estimator's settings. A column's first values decide its kind."""
    if hasattr(target, "shape") or hasattr(weight, "shape"):
        raise InputError("target and weight are names of columns. Keep those columns in the frame, and name them.")
    settings, aside = Settings.of(**estimator.get_params(deep=False)), [target, *filter(None, [weight])]
    for name in set(aside) - set(frame.columns):
        raise InputError(f'The frame has no column "{name}". {suggest(name, frame.columns)}')
    partitions = frame.to_delayed()
    schema = Schema()
    for partition in partitions:
        if schema.is_settled:
            break
        schema = delayed(_extended)(partition, aside, delayed((schema, settings), traverse=False)).compute()
    blank = delayed(vars(Model(settings, schema, target=target)), traverse=False)
    model = merged([delayed(_tally)(partition, aside, blank) for partition in partitions])
    settings.check_labels(model.classes)
    for note in notes_on(model, Origin(), Schema(), model.classes[:0]):
        warnings.warn(note, Notice, stacklevel=2)
    return wrap(model)


def _predict(partition: Any, model: Model) -> Any:
    import pandas

    probabilities = model.predictor.probabilities(as_table(partition))
    answers = pandas.DataFrame(probabilities, partition.index, [f"p_{spell(label)}" for label in model.classes])
    answers.insert(
        0, "prediction", pandas.Series(model.classes, dtype=None).take(model.predictor.decide(probabilities)).array
    )
    return answers


def predict(model: NaiveBayes, frame: Any) -> Any:
    """A lazy frame of `prediction` and then `p_<class>` for each class, with the input's index."""
    from dask.dataframe.utils import make_meta

    fitted = model.model_
    return frame.map_partitions(_predict, delayed(fitted, traverse=False), meta=_predict(make_meta(frame), fitted))
