"""A sparse table of keys by classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.kernels import counting


@dataclass(frozen=True)
class Cells:
    """The counts that are not zero: key k has `classes[indptr[k]:indptr[k + 1]]`, and as many `counts`."""

    indptr: Array
    classes: Array
    counts: Array

    @classmethod
    def gather(cls, layers: list[tuple[Array, Array, Array]], n_keys: int, n_classes: int) -> Self:
        """The sum of layers of keys, classes and counts. Each is taken off the list once used, to free its memory."""
        indptr = np.zeros(n_keys + 2, np.int64)
        for keys, _, _ in layers:
            counting.count_keys(frozen(keys), indptr[2:])
        np.cumsum(indptr, out=indptr)
        classes, counts = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        while layers:
            counting.place_cells(*map(frozen, layers.pop()), indptr[1:], classes, counts)  # type: ignore[call-arg]
        kept = counting.sum_repeats(indptr[:-1], classes, counts, np.full(n_classes, -1, np.int64))
        classes.resize(kept, refcheck=False)
        counts.resize(kept, refcheck=False)
        return cls(indptr[:-1], classes, counts)

    @cached_property
    def keys(self) -> Array:
        return np.arange(len(self.indptr) - 1, dtype=np.int32).repeat(self.indptr[1:] - self.indptr[:-1])

    def of_keys(self, keys: Array) -> tuple[Array, Array]:
        """The cells of some keys, in their order, and where each key's cells start among those."""
        sizes = self.indptr[keys + 1] - self.indptr[keys]
        starts = np.concatenate([[0], np.cumsum(sizes)])
        return np.arange(starts[-1]) + np.repeat(self.indptr[keys] - starts[:-1], sizes), starts

    def rows_of(self, keys: Array, n_classes: int) -> Array:
        """The (keys, classes) counts of some keys."""
        cells, starts = self.of_keys(keys)
        table = np.zeros((len(keys), n_classes))
        table[np.repeat(np.arange(len(keys)), np.diff(starts)), self.classes[cells]] = self.counts[cells]
        return table

    def places(self, keys: Array, classes: Array) -> Array:
        """Where each (key, class) pair is among the cells, or -1."""
        places = np.empty(len(keys), np.int64)

        def find(share: slice) -> None:
            wanted = frozen(keys[share], np.int32), frozen(classes[share], np.int32)
            counting.find_cells(self.indptr, self.classes, *wanted, places[share])

        threads.run(find, threads.look_ups(len(keys)))
        return places

    def at(self, keys: Array, classes: Array) -> Array:
        """The count of each (key, class) pair."""
        places, found = self.places(keys, classes), np.zeros(len(keys))
        found[places >= 0] = self.counts[places[places >= 0]]
        return found

    def class_totals(self, n_classes: int) -> Array:
        totals = np.zeros(n_classes)
        counting.add_up(frozen(self.classes), frozen(self.counts), totals)
        return totals

    @cached_property
    def key_totals(self) -> Array:
        return np.bincount(self.keys, self.counts, len(self.indptr) - 1).astype(np.float64, copy=False)
