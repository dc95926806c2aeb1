"""A term that looks up one row of a table for each value."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from naively.arrays import Array
from naively.kernels.scoring import add_lookups
from naively.terms.term import Term


@dataclass(frozen=True)
class Lookup(Term):
    # A larger table is mostly alike from row to row, and is kept as a sparse bag of one token.
    MOST_CELLS: ClassVar[int] = 1 << 21

    # Values to rows of the table; -1 for a missing or unseen one.
    encode: Callable[[Any], Array]
    table: Array

    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        add_lookups(self.encode(data[rows]), self.table, scores)

    def weighted(self, weights: Array) -> Self:
        return replace(self, table=weights[0] * self.table)
