"""A batch's predictions as a table to write."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from naively.analysis.explanation import explain
from naively.columns.cells import spell
from naively.files.data_file import Batch
from naively.files.examples import find_column
from naively.model import Model


@dataclass(frozen=True)
class Wanted:
    keep: Sequence[str] = ()
    # List this many classes in order, in place of a column for each.
    top: int | None = None
    # Below this probability, the prediction is left empty.
    min_confidence: float = 0.0
    reasons: int = 0


def predictions(model: Model, batch: Batch, wanted: Wanted) -> pa.Table:
    probabilities, rows = model.probabilities(batch.table), np.arange(batch.table.n_rows)
    labels, chosen = [spell(label) for label in model.classes], model.decide(probabilities)
    names = pa.array(model.classes if model.classes.dtype.kind in "iub" else labels)
    columns: dict[str, Any] = {
        "prediction": names.take(pa.array(chosen, mask=probabilities[rows, chosen] < wanted.min_confidence))
    }
    if wanted.top is None:
        columns |= {
            f"p_{label}": shares for label, shares in zip(labels, np.ascontiguousarray(probabilities.T), strict=True)
        }
    else:
        for rank, places in enumerate(np.argsort(-probabilities, axis=1, kind="stable").T[: wanted.top], 1):
            columns |= {f"class_{rank}": names.take(places), f"probability_{rank}": probabilities[rows, places]}
    if wanted.reasons:
        found = explain(model, batch.table)
        # Each is dropped once it is read, since its evidence is large.
        columns["reasons"] = pa.array([found.pop().reasons(wanted.reasons) for _ in rows][::-1], pa.string())
    for keep in wanted.keep:
        name = str(find_column(replace(batch.table, names=batch.raw.column_names), keep))
        columns[f"input_{name}" if name in columns else name] = batch.raw.column(name)
    return pa.table(columns)
