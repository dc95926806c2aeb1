"""A batch's predictions as a table to write."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from naively.analysis.explanation import explain
from naively.analysis.labels.explanation import explain_labels, label_thresholds
from naively.analysis.thresholds import decide_by, threshold_places
from naively.arrays import Array
from naively.columns.cells import spell
from naively.errors import InputError
from naively.model.model import Model
from naively.model.tagger import Tagger
from naively.readers.data_file import Batch
from naively.readers.request import Request
from naively.workflows.examples import Reader, find_column


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    # List this many classes in order, in place of a column for each.
    top: int | None = None
    # Below this probability, the prediction is left empty.
    min_confidence: float = 0.0
    reasons: int = 0
    # By class, the probability from which it is the answer.
    thresholds: Mapping[str, float] = field(default_factory=dict)


def predict_files(model: Model, paths: Sequence[str], request: Request, wanted: Wanted) -> Iterator[pa.Table]:
    if isinstance(model, Tagger):
        yield from _predict_labels(model, Reader(model, request).batches(paths), wanted)
        return
    n_overridden = 0
    thresholds = threshold_places(wanted.thresholds, model.classes)
    for batch in Reader(model, request).batches(paths):
        probabilities = model.predictor.probabilities(batch.table)
        chosen = decide_by(thresholds, probabilities, model.predictor.costs)
        confidence = probabilities[np.arange(len(chosen)), chosen]
        is_unsure = confidence < wanted.min_confidence
        is_unlikely = confidence < probabilities.max(axis=1)
        n_overridden += int(np.count_nonzero(is_unsure & is_unlikely))
        answers = _names(model.classes).take(pa.array(chosen, mask=is_unsure))
        found = explain(model.predictor, batch.table, chosen=chosen) if wanted.reasons else []
        yield _as_table(model.classes, batch, probabilities, answers, found, wanted)
    if n_overridden:
        cause = "--threshold" if thresholds else "the model's costs"
        cure = "leave it out" if thresholds else "train without --cost"
        request.tell(
            f"--min-confidence clashes with {cause}, which can choose an unlikely class. "
            f"It emptied {n_overridden:,} such answer(s). Lower it, or {cure}."
        )


def _predict_labels(model: Tagger, batches: Iterable[Batch], wanted: Wanted) -> Iterator[pa.Table]:
    if wanted.min_confidence:
        raise InputError('--min-confidence is for one class a row. With several labels, give --threshold "*=P".')
    predictor = model.label_predictor
    thresholds, names = label_thresholds(wanted.thresholds, predictor.labels), _names(predictor.labels)
    for batch in batches:
        probabilities = predictor.probabilities(batch.table)
        is_given = probabilities >= thresholds
        answers = pa.ListArray.from_arrays(
            np.append(0, is_given.sum(axis=1).cumsum()), names.take(is_given.nonzero()[1])
        )
        # As in the files that it learned from.
        answers = pc.binary_join(answers.cast(pa.list_(pa.string())), model.separator) if model.separator else answers
        found = explain_labels(predictor, batch.table, threshold=wanted.thresholds) if wanted.reasons else []
        yield _as_table(predictor.labels, batch, probabilities, answers, found, wanted)


def _names(classes: Array) -> pa.Array:
    return pa.array(classes if classes.dtype.kind in "iub" else [spell(label) for label in classes])


def _likeliest(probabilities: Array, top: int) -> Iterator[Array]:
    """Each row's likeliest class, then its next, and so on. With thousands of classes, sorting them all is slow."""
    left = probabilities.copy()
    for _ in range(min(top, left.shape[1])):
        yield (places := left.argmax(axis=1))
        left[np.arange(len(left)), places] = -1


def _as_table(
    classes: Array, batch: Batch, probabilities: Array, answers: pa.Array, explanations: list[Any], wanted: Wanted
) -> pa.Table:
    rows, labels = np.arange(batch.table.n_rows), [spell(label) for label in classes]
    names = _names(classes)
    columns: dict[str, Any] = {"prediction": answers}
    if wanted.top is None:
        columns |= {
            f"p_{label}": shares for label, shares in zip(labels, np.ascontiguousarray(probabilities.T), strict=True)
        }
    else:
        for rank, places in enumerate(_likeliest(probabilities, wanted.top), 1):
            columns |= {f"class_{rank}": names.take(places), f"probability_{rank}": probabilities[rows, places]}
    if wanted.reasons:
        # Each is dropped once it is read, since its evidence is large.
        columns["reasons"] = pa.array([explanations.pop().reasons(wanted.reasons) for _ in rows][::-1], pa.string())
    for keep in wanted.keep:
        name = str(find_column(replace(batch.table, names=batch.raw.column_names), keep))
        columns[f"input_{name}" if name in columns else name] = batch.raw.column(name)
    return pa.table(columns)
