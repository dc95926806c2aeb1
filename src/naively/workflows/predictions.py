"""A batch's predictions as a table to write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from naively.analysis.explanation import explain
from naively.arrays import Array
from naively.columns.cells import spell
from naively.model.model import Model
from naively.readers.data_file import Batch
from naively.readers.request import Request
from naively.scoring.predictor import Predictor
from naively.workflows.examples import Reader, find_column


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    # List this many classes in order, in place of a column for each.
    top: int | None = None
    # Below this probability, the prediction is left empty.
    min_confidence: float = 0.0
    reasons: int = 0


def predict_files(model: Model, paths: Sequence[str], request: Request, wanted: Wanted) -> Iterator[pa.Table]:
    n_overridden = 0
    for batch in Reader(model, request).batches(paths):
        probabilities = model.predictor.probabilities(batch.table)
        chosen = model.predictor.decide(probabilities)
        confidence = probabilities[np.arange(len(chosen)), chosen]
        is_unsure = confidence < wanted.min_confidence
        is_unlikely = confidence < probabilities.max(axis=1)
        n_overridden += int(np.count_nonzero(is_unsure & is_unlikely))
        yield _as_table(model.predictor, batch, probabilities, pa.array(chosen, mask=is_unsure), wanted)
    if n_overridden:
        request.tell(
            "--min-confidence clashes with the model's costs, which choose an unlikely class where missing it is dear. "
            f"It emptied {n_overridden:,} such answer(s). Lower it, or train without --cost."
        )


def _likeliest(probabilities: Array, top: int) -> Iterator[Array]:
    """Each row's likeliest class, then its next, and so on. With thousands of classes, sorting them all is slow."""
    left = probabilities.copy()
    for _ in range(min(top, left.shape[1])):
        yield (places := left.argmax(axis=1))
        left[np.arange(len(left)), places] = -1


def _as_table(predictor: Predictor, batch: Batch, probabilities: Array, chosen: pa.Array, wanted: Wanted) -> pa.Table:
    rows, labels = np.arange(batch.table.n_rows), [spell(label) for label in predictor.classes]
    names = pa.array(predictor.classes if predictor.classes.dtype.kind in "iub" else labels)
    columns: dict[str, Any] = {"prediction": names.take(chosen)}
    if wanted.top is None:
        columns |= {
            f"p_{label}": shares for label, shares in zip(labels, np.ascontiguousarray(probabilities.T), strict=True)
        }
    else:
        for rank, places in enumerate(_likeliest(probabilities, wanted.top), 1):
            columns |= {f"class_{rank}": names.take(places), f"probability_{rank}": probabilities[rows, places]}
    if wanted.reasons:
        found = explain(predictor, batch.table)
        # Each is dropped once it is read, since its evidence is large.
        columns["reasons"] = pa.array([found.pop().reasons(wanted.reasons) for _ in rows][::-1], pa.string())
    for keep in wanted.keep:
        name = str(find_column(replace(batch.table, names=batch.raw.column_names), keep))
        columns[f"input_{name}" if name in columns else name] = batch.raw.column(name)
    return pa.table(columns)
