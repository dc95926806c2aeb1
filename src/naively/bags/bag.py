"""Rows of numbered tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively import threads
from naively.arrays import ONES, Array, frozen
from naively.kernels.counting import keep_distinct, keep_nonzero

_CELLS_A_BAG = 1 << 18


@dataclass(slots=True)
class Bag:
    """Row r holds `ids[indptr[r]:indptr[r + 1]]`, with repeats, each as often as its value says. -1 is unknown."""

    indptr: Array
    ids: Array
    values: Array

    @classmethod
    def of(cls, indptr: Array, ids: Array, values: Array = ONES) -> "Bag":
        values = frozen(values, None if values.dtype in (np.int64, np.float32) else np.float64)
        return cls(frozen(indptr, np.int64), frozen(ids, np.int32), values)

    @classmethod
    def of_codes(cls, codes: Array) -> "Bag":
        """One token a row."""
        return cls.of(np.arange(len(codes) + 1), codes)

    @classmethod
    def joined(cls, bags: Iterable["Bag"]) -> "Bag":
        bags = list(bags)
        indptr = np.cumsum(np.concatenate([[0], *(np.diff(bag.indptr) for bag in bags)]))
        return cls.of(indptr, np.concatenate([bag.ids for bag in bags]), np.concatenate([bag.values for bag in bags]))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def rows(self) -> Array:
        """The row of each token."""
        return np.repeat(np.arange(len(self)), np.diff(self.indptr))

    def counted(self) -> tuple[Array, Array, Array]:
        """The row, id and total value of each known token, once a row."""
        known, span = self.ids >= 0, int(self.ids.max(initial=0)) + 1
        pairs, inverse = np.unique(self.rows[known] * span + self.ids[known], return_inverse=True)
        values = np.bincount(inverse, self.values[known] if len(self.values) else None, len(pairs))
        return pairs // span, pairs % span, values.astype(np.float64)

    def distinct(self) -> "Bag":
        """With each known token once a row."""
        seen = np.zeros(2 + self.ids.max(initial=0) // 8, np.uint8)
        indptr, ids = np.empty_like(self.indptr), np.empty(len(self.ids) + 1, np.int32)
        keep_distinct(self.indptr, self.ids, seen, indptr, ids)
        return Bag.of(indptr, ids[: indptr[-1]])


def matrix_bags(matrix: Any, rows: slice) -> Iterator[tuple[slice, Bag]]:
    """Some rows of a dense or CSR matrix, a few at a time, with their place among those rows."""
    start, stop, _ = rows.indices(matrix.shape[0])
    if not isinstance(matrix, np.ndarray):
        first, last = matrix.indptr[start], matrix.indptr[stop]
        bag = Bag.of(matrix.indptr[start : stop + 1] - first, matrix.indices[first:last], matrix.data[first:last])
        yield slice(0, stop - start), bag
        return
    for piece in threads.even_slices(stop - start, 1 + (stop - start) * matrix.shape[1] // _CELLS_A_BAG):
        dense = frozen(matrix[start:stop][piece], np.float64)
        indptr = np.empty(len(dense) + 1, np.int64)
        ids, values = np.empty(dense.size + 1, np.int32), np.empty(dense.size + 1)
        keep_nonzero(dense, indptr, ids, values)
        yield piece, Bag.of(indptr, ids[: indptr[-1]], values[: indptr[-1]])
