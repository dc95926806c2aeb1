"""A term that sums over the tokens of a row."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen
from naively.bags.bag import Bag
from naively.kernels import scoring
from naively.kernels.blending import add_at_unit_length, inverse_length
from naively.terms.term import Term

# With no more classes than this, a whole row for every key costs no more room than listing its cells.
_FEW_CLASSES = 5
# OpenBLAS starts threads of its own for more multiplications than about this, and they contend with ours.
_SMALL_PRODUCT = 250_000


def add_product(matrix: Array, table: Array, scores: Array) -> None:
    """`scores += matrix @ table`, a few rows at a time unless the table is too large for that to pay."""
    step = rows if (rows := _SMALL_PRODUCT // table.size) >= 32 else len(matrix) + 1
    for start in range(0, len(matrix), step):
        scores[start : start + step] += matrix[start : start + step] @ table


@dataclass(frozen=True)
class BagWeights:
    """A token's weight in a class is its strengths times the class's baselines, plus its cell if it has one.

    Only the cells need storing, and they are as sparse as the counts.
    """

    places: Array
    classes: Array
    weights: Array
    # (keys, rank) and (rank, classes)
    strengths: Array
    baselines: Array

    @classmethod
    def of(cls, indptr: Array, classes: Array, weights: Array, strengths: Array, baselines: Array) -> Self:
        baselines = np.atleast_2d(baselines)
        strengths = np.concatenate([strengths.reshape(len(indptr) - 1, len(baselines)), np.zeros((1, len(baselines)))])
        # A key that is in many classes gets a cell in all: adding a whole row at once is faster than picking.
        sizes, width = np.diff(indptr), baselines.shape[1]
        places, is_dense = np.zeros(len(indptr) + 1, np.int64), width <= _FEW_CLASSES
        np.cumsum(np.where((6 * sizes > width) | is_dense, width, sizes), out=places[1:-1])
        places[-1] = places[-2] + width * is_dense
        spread = np.zeros(places[-1] + scoring.SPILL, np.int32), np.zeros(places[-1] + scoring.SPILL)
        shared = frozen(strengths, np.float64), frozen(baselines)
        scoring.spread_cells(frozen(indptr), frozen(classes), frozen(weights), *shared, places, *spread)
        return cls(places[:0].copy() if is_dense else places, *spread, *shared)

    @classmethod
    def of_table(cls, table: Array) -> Self:
        keys, width = table.shape
        places, weights = np.empty(0, np.int64), np.zeros(table.size + width + scoring.SPILL)
        weights[: table.size].reshape(table.shape)[:] = table
        return cls(
            places, np.empty(0, np.int32), weights, frozen(np.empty((keys + 1, 0))), frozen(np.empty((0, width)))
        )

    def add(self, bag: Bag, scores: Array) -> None:
        mine = (self.places, self.classes, self.weights, self.strengths, self.baselines)
        scoring.add_bags(bag.indptr, bag.ids, bag.values, *mine, scores)

    def of_keys(self, keys: Array) -> Array:
        """The (keys, classes) weights of some keys."""
        table = np.zeros((len(keys), self.baselines.shape[1]))
        self.add(Bag.of_codes(keys), table)
        return table


@dataclass(frozen=True)
class BagTerm(Term):
    # Some rows of the data as bags, each with its place among those rows.
    encode: Callable[[Any, slice], Iterator[tuple[slice, Bag]]]
    weights: BagWeights
    # What a row without tokens scores, unless it is missing.
    when_empty: Array | None = None
    # Given these for each key, a row's score is divided by the length of its tokens' strengths.
    squared_strengths: Array | None = None
    # For explanations: what numbers the tokens of a text, and what the absence of some keys adds to `when_empty`.
    number: Callable[[Any], Array] | None = None
    absence: Callable[[Array], Array] | None = None
    # Whether a matrix's cells are scored as they stand, so that a dense one needs only a product.
    is_linear: bool = False

    @cached_property
    def _table(self) -> Array:
        return self.weights.of_keys(np.arange(len(self.weights.strengths) - 1))

    @classmethod
    def of_codes(cls, encode: Callable[[Any], Array], weights: BagWeights) -> Self:
        """For a column with one key a row."""
        return cls(lambda data, rows: iter([(slice(None), Bag.of_codes(encode(data[rows])))]), weights)

    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        if (
            self.is_linear
            and isinstance(data, np.ndarray)
            and (data.dtype.kind != "f" or data[rows].max(initial=0) < 1e30)
        ):
            add_product(data[rows], self._table, scores)
            return
        for place, bag in self.encode(data, rows):
            if self.squared_strengths is None:
                self.weights.add(bag, scores[place])
            else:
                self.weights.add(bag, sums := np.zeros_like(scores[place]))
                add_at_unit_length(bag.indptr, bag.ids, self.squared_strengths, sums, scores[place])
        if self.when_empty is not None:
            missing = getattr(data, "missing", None)
            np.add(scores, self.when_empty, out=scores, where=True if missing is None else ~missing[rows, None])

    def of_row(self, keys: Array) -> Array:
        """What each of a row's distinct keys adds to each class by being there once."""
        weights = self.weights.of_keys(keys)
        if self.squared_strengths is not None:
            weights *= inverse_length(self.squared_strengths[keys[keys < len(self.squared_strengths)]].sum())
        return weights if self.absence is None else weights + self.absence(keys)

    def of_absent(self, keys: Array) -> Array:
        """What all other keys add by not being there."""
        assert self.when_empty is not None and self.absence is not None
        others: Array = self.when_empty - self.absence(keys).sum(axis=0)
        return others

    def weighted(self, weights: Array) -> Self:
        old, factor = self.weights, weights[0]
        scaled = replace(old, weights=factor * old.weights, baselines=frozen(factor * old.baselines))
        if self.when_empty is None or (absence := self.absence) is None:
            return replace(self, weights=scaled)
        return replace(
            self, weights=scaled, when_empty=factor * self.when_empty, absence=lambda keys: factor * absence(keys)
        )
