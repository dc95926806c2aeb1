"""A batch's predictions as a table to write."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from naively.columns.cells import spell
from naively.files.data_file import Batch
from naively.files.examples import find_column
from naively.model import Model


def predictions(model: Model, batch: Batch, keep: Sequence[str]) -> pa.Table:
    probabilities = model.probabilities(batch.table)
    labels = [spell(label) for label in model.classes]
    columns = {"prediction": pa.DictionaryArray.from_arrays(model.decide(probabilities), pa.array(labels))}
    columns |= {
        f"p_{label}": shares for label, shares in zip(labels, np.ascontiguousarray(probabilities.T), strict=True)
    }
    for wanted in keep:
        name = str(find_column(replace(batch.table, names=batch.raw.column_names), wanted))
        columns[f"input_{name}" if name in columns else name] = batch.raw.column(name)
    return pa.table(columns)
