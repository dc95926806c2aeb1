"""A term that looks up one row of a table for each value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.bags.bag import Bag
from naively.kernels.scoring import add_lookups, add_stairs, add_stairs_of_row
from naively.scoring.bag_weights import BagWeights
from naively.scoring.encoders import Bins, Encoder
from naively.scoring.term import Effect, RowEvidence, Term, evenly_by_weight, size_of

# A larger table is mostly alike from row to row, and is kept sparse.
MOST_CELLS = 1 << 21
MISSING = "(missing)"
_CELLS_A_PIECE = 1 << 17
# A value that more than this share of the training rows have sets no row apart.
_COMMONPLACE = 0.8


@dataclass(frozen=True, kw_only=True)
class TableTerm(Term):
    encoder: Encoder
    # (keys + 1, classes), with the last row for a gap; and the weight of the training rows at each.
    scores: Array | BagWeights
    rows: Array
    scores_gaps: bool = False

    def _of_keys(self, keys: Array) -> Array:
        return self.scores[keys] if isinstance(self.scores, np.ndarray) else self.scores.of_keys(keys)

    def _keys(self, values: Any) -> Array:
        return self.encoder.keys_or_gap(values, len(self.rows) - 1) if self.scores_gaps else self.encoder.keys(values)

    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        keys = self._keys(data[rows])
        if isinstance(self.scores, np.ndarray):
            add_lookups(keys, self.scores, scores)
        else:
            self.scores.add(Bag.of_codes(keys), scores)

    def recognises(self, data: Any) -> bool:
        return self.encoder.recognises(data)

    def explain(self, data: Any, found: RowEvidence) -> None:
        super().explain(data, found)
        if self.is_centred and not self.view and self._commonplace_key is not None:
            keys = self._keys(data[found.row : found.row + 1])
            found.commonplace.update(self.columns if keys[0] == self._commonplace_key else ())

    @cached_property
    def _commonplace_key(self) -> int | None:
        return int(self.rows.argmax()) if self.rows.max() > _COMMONPLACE * self.rows.sum() else None

    def weighted(self, weights: Array) -> Self:
        scores = self.scores
        return replace(self, scores=weights[0] * scores if isinstance(scores, np.ndarray) else scores.times(weights[0]))

    @cached_property
    def _summary(self) -> tuple[Array, Array]:
        """The means and the importance. A sparse table is summed over a sample of its keys."""
        keys, rows = np.arange(len(self.rows)), self.rows
        if not isinstance(self.scores, np.ndarray):
            keys = evenly_by_weight(rows, MOST_CELLS // self.scores.baselines.shape[1])
            rows = np.ones(len(keys))
        scores = self._of_keys(keys)
        speaking = rows * scores.any(axis=1)
        means = safe_ratio(speaking @ scores, speaking.sum())
        return means[None], safe_ratio(speaking @ size_of(scores - means), rows.sum())[None]

    def means(self) -> Array:
        return self._summary[0]

    def importances(self) -> Array:
        return self._summary[1]

    def table(self, column: int, most: int | None) -> Effect:
        """A number's values are spread evenly over its rows, and a category's are the commonest."""
        gap, positions = len(self.rows) - 1, self.encoder.positions
        keys = np.flatnonzero(self.rows[:gap])
        if most and len(keys) > most:
            commonest = np.argsort(-self.rows[:gap], kind="stable")[:most]
            keys = commonest if positions is None else np.unique(evenly_by_weight(self.rows[:gap], most))
        names = self.encoder.names(keys) + [MISSING] * self.scores_gaps
        keys = np.append(keys, gap) if self.scores_gaps else keys
        placed = None if positions is None else np.append(positions, np.nan)[keys]
        return Effect(names, self._of_keys(keys), self.rows[keys], placed)


class Stairs:
    """The tables of many numbers side by side, so that one pass scores them all. `terms` share its memory."""

    @staticmethod
    def can_take(term: Term) -> bool:
        if not (isinstance(term, TableTerm) and isinstance(term.encoder, Bins) and isinstance(term.scores, np.ndarray)):
            return False
        return not term.encoder.is_date and len(term.scores) == len(term.encoder.edges) + 2

    def __init__(self, terms: Sequence[Any]) -> None:
        # Where each column's rows start; and beside each bin, the edge above it.
        self._starts = np.cumsum([0, *(len(term.scores) for term in terms)])
        self._edges = frozen(np.concatenate([part for term in terms for part in (term.encoder.edges, [np.inf] * 2)]))
        self._scores = np.concatenate([term.scores for term in terms])
        own = [self._scores[start:stop] for start, stop in pairwise(self._starts.tolist())]
        self.terms = [replace(term, scores=scores) for term, scores in zip(terms, own, strict=True)]

    def add_scores(self, data: Array, rows: slice, scores: Array) -> None:
        if len(scores) == 1:
            add_stairs_of_row(frozen(data[rows.start], np.float64), self._starts, self._edges, self._scores, scores[0])
            return
        # A few columns at a time, so that turning them on their side stays in the cache.
        for first in range(0, data.shape[1], step := 1 + _CELLS_A_PIECE // len(scores)):
            columns = frozen(data[rows, first : first + step].T, np.float64)
            add_stairs(columns, self._starts[first:], self._edges, self._scores, scores)
