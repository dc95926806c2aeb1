"""Tallies whose first class is every row, and whose others are labels. What a label lacks follows by subtraction."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
import scipy

from naively.arrays import Array, frozen
from naively.columns.label_sets import EVERY_ROW
from naively.kernels import moments
from naively.tallies import Counts, Histogram, Moments
from naively.tallies.tally import ROUNDING


def left_of(whole: Array, part: Array) -> Array:
    """A difference that is 0 where only rounding is left, or where a bounded tally has lost more of the whole."""
    return np.where(whole - part > ROUNDING * whole, whole - part, 0.0)


def no_and_yes(by_class: Array, place: int) -> Array:
    """The amounts without a label and with it, along the last axis."""
    return np.stack([left_of(by_class[..., EVERY_ROW], by_class[..., place]), by_class[..., place]], axis=-1)


def of_label(counts: Counts, place: int) -> Array:
    """Each key's count in one class."""
    cells = counts.cells
    is_own = cells.classes == place
    return np.bincount(cells.keys[is_own], cells.counts[is_own], counts.n_keys).astype(np.float64, copy=False)


def like(counts: Counts, matrix: Any, rows: Array) -> Counts:
    """Other counts of the same keys."""
    result = Counts.of_matrix(matrix, counts.vocabulary)
    result.rows, result.is_partial = rows, counts.is_partial
    return result


@singledispatch
def two_classes(tally: Any, place: int) -> Any:
    """The tally that a model of one label against the rest would have made."""
    raise NotImplementedError


@two_classes.register
def _of_counts(tally: Counts, place: int) -> Counts:
    table = no_and_yes(np.column_stack([of_label(tally, EVERY_ROW), of_label(tally, place)]), 1)
    return like(tally, scipy.sparse.csr_array(table), no_and_yes(tally.rows, place))


@two_classes.register
def _of_histogram(tally: Histogram, place: int) -> Histogram:
    return replace(tally, table=no_and_yes(tally.table, place), rows=no_and_yes(tally.rows, place))


@two_classes.register
def _of_moments(tally: Moments, place: int) -> Moments:
    sums = np.ascontiguousarray(tally.sums[[EVERY_ROW, place]])
    moments.add_sums(sums[:1], frozen(sums[1:]), -1.0)
    return Moments(sums * (no_and_yes(tally.by_class.weights.T, place).T > 0)[:, None])
