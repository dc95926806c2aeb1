"""Rows that were learned before a column had any value, or by a model that lacked it, are its gaps."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Source, read
from naively.columns.table import Table, fold_name
from naively.families.part import Part
from naively.model.schema import Schema
from naively.tallies import Tally
from naively.tuning.sample import Sample


def with_gaps(part: Part, tally: Tally, models: Iterable[tuple[Schema, Array]]) -> Tally:
    """With the rows of those models that had no value for this part. Each is a schema and its classes' weights."""
    for schema, weights in models:
        if len(classes := np.flatnonzero(weights)) and fold_name(part.columns[0]) not in schema.filled:
            labels = Labels(frozen(classes, np.int32), len(weights), frozen(weights[classes]))
            empty = Table([], len(classes), pa.nulls)
            tally = tally.plus(part.family.tally(read(empty, *part.source), labels))
    return tally


def with_data(sample: Sample, data: Mapping[Source, Any]) -> Sample:
    """The same rows as they will be read from now on, so that they are known again when they are forgotten."""
    # Fingerprints decide which rows stay, so new ones would thin out a sample that has already left some out.
    if np.isfinite(sample.thresholds).any():
        return replace(sample, data=data)
    labels = Labels(frozen(sample.classes, np.int32), len(sample.offered), frozen(sample.weights))
    return replace(sample, data=data, prints=Sample.of(data, labels, range(labels.n_classes)).prints)


def sample_with_gaps(sample: Sample, parts: Iterable[Part]) -> Sample:
    empty = Table([], len(sample), pa.nulls)
    gaps = {part.source: read(empty, *part.source) for part in parts if part.source not in sample.data}
    return with_data(sample, {**sample.data, **gaps}) if gaps and len(sample) else sample
