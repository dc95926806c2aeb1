"""Which rows of a sample to score, and how much of each to hold out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.schema import Part
from naively.tallies import Counts, Histogram, Tally
from naively.tuning.sample import Sample


@dataclass(frozen=True)
class Trials:
    """The rows to score. `labels.weights` is how much of each to hold out, and `weights` is how much it counts."""

    rows: Array
    labels: Labels
    weights: Array
    # Those that the estimate of accuracy rests on.
    is_strict: Array

    @classmethod
    def none(cls, n_classes: int) -> "Trials":
        return cls(
            np.empty(0, np.int64), Labels(np.empty(0, np.int32), n_classes, np.empty(0)), np.empty(0), np.empty(0, bool)
        )

    @classmethod
    def of(cls, sample: Sample, parts: Sequence[Part], tallies: Sequence[Tally]) -> "Trials":
        rows, weights = np.arange(len(sample)), sample.stands_for
        repeated = np.flatnonzero(sample.weights > 1)
        are_copies = len(repeated) > 0 and _are_distinctive(parts, tallies, len(sample))
        # The total says how much there is to go on, to which a copy adds little.
        weights *= np.minimum(sample.weights, 3 if are_copies else 1000).sum() / weights.sum()
        amounts, is_strict = np.minimum(sample.weights, 1.0), np.ones(len(rows), bool)
        if are_copies:
            # Such rows do not repeat by chance. A copy left in flatters the score, yet copies may come again:
            # so each is tried both with its copies and without them.
            weights[repeated] /= 2
            is_strict[repeated] = False
            rows, weights = np.append(rows, repeated), np.append(weights, weights[repeated])
            amounts, is_strict = np.append(amounts, sample.weights[repeated]), np.append(is_strict, repeated >= 0)
        return cls(
            rows,
            Labels(frozen(sample.classes[rows], np.int32), len(sample.offered), frozen(amounts)),
            weights,
            is_strict,
        )


def _are_distinctive(parts: Sequence[Part], tallies: Sequence[Tally], n_rows: int) -> bool:
    """Whether the columns could make far more different rows than there are."""
    entropy: Any = 0.0
    for part, tally in zip(parts, tallies, strict=True):
        if isinstance(tally, Histogram) or (isinstance(tally, Counts) and not part.family.pools_columns):
            sizes = tally.table.sum(axis=1) if isinstance(tally, Histogram) else tally.cells.key_totals
            shares = sizes[sizes > 0] / sizes.sum() if sizes.any() else np.ones(1)
            entropy -= shares @ np.log(shares)
        else:
            entropy += np.inf if part.kind is Kind.TEXT else len(part.columns) / 2
    return bool(entropy > 2 * np.log(n_rows) + 5)
