"""The weights of many keys in each class, stored as sparsely as their counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from naively.arrays import Array, frozen
from naively.bags.bag import Bag
from naively.kernels import scoring

# With no more classes than this, a whole row for every key costs no more room than listing its cells.
_FEW_CLASSES = 5
# Picking one cell takes as long as adding this many of a whole row.
_WHOLE_ROW_GAIN = 6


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
        is_dense = width <= _FEW_CLASSES
        places = np.zeros(len(indptr) + 1, np.int64)
        np.cumsum(np.where((_WHOLE_ROW_GAIN * sizes > width) | is_dense, width, sizes), out=places[1:-1])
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

    def times(self, factor: float) -> Self:
        return replace(self, weights=factor * self.weights, baselines=frozen(factor * self.baselines))


@dataclass(frozen=True)
class RarelyRead:
    """The arguments of `BagWeights.of`. Only explanations read these, so they are laid out on first use."""

    indptr: Array
    classes: Array
    weights: Array
    strengths: Array
    baselines: Array

    @cached_property
    def _laid_out(self) -> BagWeights:
        return BagWeights.of(self.indptr, self.classes, self.weights, self.strengths, self.baselines)

    def of_keys(self, keys: Array) -> Array:
        return self._laid_out.of_keys(keys)

    def times(self, factor: float) -> Self:
        return replace(self, weights=factor * self.weights, baselines=factor * self.baselines)
