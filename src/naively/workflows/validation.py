"""Cross-validation: judging each row by a model that never learned it."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.columns.label_sets import LabelSets, united
from naively.columns.labels import encode_labels, unite_classes
from naively.columns.table import fold_name
from naively.errors import InputError, Notice
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.readers.request import Request
from naively.workflows.examples import Examples, Reader
from naively.workflows.folds import RandomFolds
from naively.workflows.judging import evaluation_for, judge


def _some(examples: Examples, rows: Array) -> Examples:
    weights = None if examples.weights is None else examples.weights[rows]
    return Examples(examples.table.take(rows), examples.labels.take(rows), weights)


def _classes_with(model: Model, examples: Examples) -> Array:
    if isinstance(model, Tagger):
        return united(model.classes, LabelSets.of(examples.labels, examples.table.n_rows).classes)
    return unite_classes(model.classes, encode_labels(examples.labels)[0])


def cross_validate(blank: Model, batches: Callable[[], Iterable[Examples]], folds: RandomFolds, **asked: Any) -> Any:
    """One pass trains every fold's model, and another tests each. The `folds` have surveyed the rows already."""
    models = [type(blank)(blank.settings, target=blank.target) for _ in range(folds.n_folds)]
    for examples, dealt in folds.deal(batches()):
        blank.classes = _classes_with(blank, examples)
        for fold, model in enumerate(models):
            if not model.schema.names:  # kinds are read off all the rows, which takes no labels
                model.schema = blank.schema = blank.schema.extended(examples.table, blank.settings)
            taught = _some(examples, folds.trains(dealt, fold))
            model.learn(taught.table, taught.labels, taught.weights)
    if not all(len(model.classes) for model in models):
        raise InputError("Cross-validation needs at least two rows, and some weight for every fold to learn from.")
    blank.settings.check_labels(blank.classes)
    evaluation = evaluation_for(blank, **asked)
    with warnings.catch_warnings():
        # A fold is meant to hold groups and times that its model never saw.
        warnings.filterwarnings("ignore", "The model knows none", Notice)
        for examples, dealt in folds.deal(batches()):
            for fold, model in enumerate(models):
                judge(evaluation, model, _some(examples, np.flatnonzero(dealt == fold)))
    evaluation.check()
    return evaluation


def cross_validate_files(
    blank: Model,
    paths: Sequence[str],
    request: Request,
    weight: str | None,
    folds: RandomFolds,
    by: str | None,
    **asked: Any,
) -> Any:
    """`by` names the column that the `folds` go by, if there is one."""
    if by and fold_name(by) in map(fold_name, filter(None, [blank.target, weight])):
        raise InputError(f'Folds cannot go by "{by}", which holds the labels or the weights.')
    reader = Reader(blank, replace(request, wanted=[by] if by else []))

    def batches() -> Iterable[Examples]:
        yield from reader.examples(paths, weight)
        # Later passes would say it all again.
        reader.request = replace(reader.request, tell=lambda _: None)

    if note := folds.survey(batches()):
        request.tell(note)
    evaluation = cross_validate(blank, batches, folds, **asked)
    if by and fold_name(by) in map(fold_name, blank.schema.needed):
        request.tell(f'"{by}" is also a feature, as it is in train. To judge without it, give --column "{by}=ignore".')
    return evaluation
