"""Where a number fell in each class, finely enough to cut into bins later."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from naively.arrays import ONES, Array, frozen
from naively.columns.labels import Labels
from naively.kernels import counting
from naively.scoring.encoders import bin_codes
from naively.tallies.tally import ROUNDING, CannotForget, Tally, moved, remainder, require, stored_counts

MOST_KNOTS = 512
# Just off the middle, so that no value of a regular grid sits on an edge, where rounding would decide its side.
_BETWEEN = 0.4999871


def edges_between(knots: Array) -> Array:
    counting.place_edges(frozen(knots), _BETWEEN, edges := np.empty(max(len(knots) - 1, 0)))
    return edges


def _choose_knots(values: Array, weights: Array) -> Array:
    """From sorted, distinct values: all of them if they fit, else quantiles, the ends and the common ones."""
    if len(values) <= MOST_KNOTS:
        return values
    reached = np.cumsum(weights)
    # With its neighbours as knots too, a very common value keeps a cell to itself.
    common = np.flatnonzero(weights >= reached[-1] * 16 / MOST_KNOTS)
    chosen = np.clip(np.concatenate([[0, len(values) - 1], common - 1, common, common + 1]), 0, len(values) - 1)
    if len(common):
        reached = np.cumsum(np.where(weights >= reached[-1] * 16 / MOST_KNOTS, 0, weights))
    spare = MOST_KNOTS - len(chosen)
    quantiles = np.searchsorted(reached, (np.arange(spare) + _BETWEEN) * (reached[-1] / spare))
    knots: Array = values[np.union1d(chosen, quantiles)]
    return knots


@dataclass(frozen=True)
class Histogram(Tally):
    """Each value counts at its nearest knot. Knots are values that were seen, so up to MOST_KNOTS it is exact."""

    knots: Array
    table: Array
    # The weight of each class's rows, with or without a value.
    rows: Array
    # Whether every value that was seen is a knot.
    is_exact: bool = False

    @classmethod
    def of(cls, values: Array, labels: Labels) -> Self:
        values = frozen(values, np.float64)
        weights: Array
        if len(labels.weights):
            distinct, inverse = np.unique(values, return_inverse=True)
            weights, size = np.bincount(inverse, labels.weights), len(distinct) - int(np.isnan(distinct[-1:]).sum())
        else:
            distinct, weights = np.sort(values), np.empty(len(values))
            size = counting.count_runs(distinct, weights)
        return cls.at(_choose_knots(distinct[:size], weights[:size]).copy(), values, labels, size <= MOST_KNOTS)

    @classmethod
    def at(cls, knots: Array, values: Array, labels: Labels, is_exact: bool = False) -> Self:
        table = np.zeros((len(knots), labels.n_classes))
        if len(knots):
            counting.count_codes(bin_codes(values, edges_between(knots)), labels.codes, labels.weights, table)
        return cls(knots, table, labels.totals, is_exact)

    def _table_at(self, knots: Array) -> Array:
        table = np.zeros((len(knots), self.table.shape[1]))
        counting.add_rows(frozen(self.table), bin_codes(self.knots, edges_between(knots)), ONES, table)
        return table

    def plus(self, other: Self) -> Self:
        knots = np.union1d(self.knots, other.knots)
        both = type(self)(
            knots,
            self._table_at(knots) + other._table_at(knots),
            self.rows + other.rows,
            self.is_exact and other.is_exact,
        )
        knots = _choose_knots(both.knots, both.table.sum(axis=1))
        return both if len(knots) == len(both.knots) else type(self)(knots, both._table_at(knots), both.rows)

    def minus(self, other: Self) -> Self:
        totals = remainder(sizes := self.class_sizes(), other.class_sizes())
        rows = remainder(self.rows, other.rows)
        if not len(other.knots):
            return replace(self, rows=rows)
        if self.is_exact and not np.isin(other.knots, self.knots, assume_unique=True, kind="sort").all():
            raise CannotForget("they hold values that were never learned")
        removed = other._table_at(self.knots)
        if self.is_exact:
            remainder(self.table, removed)
        # Once knots have moved, a row may have been counted beside its nearest one. Subtracting running totals
        # lets a cell that falls short borrow from the next.
        reached = np.cumsum(self.table - removed, axis=0)
        reached = np.minimum(np.maximum.accumulate(np.maximum(reached, 0), axis=0), totals)
        table = np.diff(reached, axis=0, prepend=0.0)
        table[table < ROUNDING * sizes] = 0
        kept = table.any(axis=1)
        return type(self)(self.knots[kept], table[kept], rows, self.is_exact)

    def with_classes(self, places: Array, n_classes: int) -> Self:
        return type(self)(
            self.knots, moved(self.table, places, n_classes, axis=1), moved(self.rows, places, n_classes), self.is_exact
        )

    def class_sizes(self) -> Array:
        sizes: Array = np.ones(len(self.table)) @ self.table  # faster than a sum down few columns
        return sizes

    def arrays(self) -> dict[str, Array]:
        return {
            "knots": self.knots,
            "table": self.table.ravel(),
            "rows": self.rows,
            "is_exact": np.array([self.is_exact], np.uint8),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_classes: int) -> Self:
        knots = arrays["knots"]
        is_valid = knots.dtype == np.float64 and np.isfinite(knots).all() and (knots[:-1] < knots[1:]).all()
        require(is_valid, "knots are out of order")
        table = stored_counts(arrays["table"]).reshape(len(knots), n_classes)
        return cls(knots, table, stored_counts(arrays["rows"]).reshape(n_classes), bool(arrays["is_exact"][0]))
