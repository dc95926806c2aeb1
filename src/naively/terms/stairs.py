"""A term that cuts each of some numbers into bins, and looks up a row of scores for each bin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from naively.arrays import Array, frozen
from naively.kernels.scoring import add_stairs
from naively.terms.term import Term

_CELLS_A_PIECE = 1 << 17


@dataclass(frozen=True)
class Stairs(Term):
    # Where each column's rows of the table start: one for each bin, then one for a gap.
    starts: Array
    # Beside each bin, the edge above it.
    edges: Array
    table: Array

    @classmethod
    def of(cls, edges: Array, by_bin: Array, for_gap: Array) -> Self:
        table = np.vstack([by_bin if len(by_bin) else 0 * for_gap, for_gap])
        return cls(np.array([0, len(table)]), np.append(edges, [np.inf, np.inf]), np.ascontiguousarray(table))

    @classmethod
    def side_by_side(cls, columns: Sequence[Self]) -> tuple[Self, list[Self]]:
        """One term for all the columns, and each column's own again, sharing its memory."""
        starts = np.cumsum([0, *(len(column.table) for column in columns)])
        edges, table = (np.concatenate([getattr(column, name) for column in columns]) for name in ("edges", "table"))
        return cls(starts, edges, table), [cls(starts[at : at + 2], edges, table) for at in range(len(columns))]

    def add_scores(self, data: Array, rows: slice, scores: Array) -> None:
        # A few columns at a time, so that turning them on their side stays in the cache.
        for first in range(0, data.shape[1], step := 1 + _CELLS_A_PIECE // len(scores)):
            columns = frozen(data[rows, first : first + step].T, np.float64)
            add_stairs(columns, self.starts[first:], frozen(self.edges), self.table, scores)

    def weighted(self, weights: Array) -> Self:
        return replace(self, table=weights[0] * self.table)
