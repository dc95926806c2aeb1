"""Terms that sum over the keys of a row: the tokens of a text, or the cells of a matrix of counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.bags.bag import Bag
from naively.bags.cells import Cells
from naively.columns.spans import Spans
from naively.columns.table import Name
from naively.kernels.blending import add_at_unit_length, inverse_length
from naively.scoring.bag_encoders import MatrixCells, Tokens
from naively.scoring.bag_weights import BagWeights, RarelyRead
from naively.scoring.term import Effect, RowEvidence, Term, evenly_by_weight, size_of, value_of
from naively.scoring.words import Words

ABSENT = "(absent words)"
ZEROS = "(columns that are 0)"
# A wider matrix is told as one block, and its columns that are 0 make one item.
_MOST_COLUMNS = 200
# The mean size of a contribution is taken over about so many made-up rows, of at most so many keys in all.
_TYPICAL_ROWS, _MOST_TYPICAL_KEYS = 500, 500_000
_MOST_RANKED = 2000
_LARGEST_LINEAR = 1e30


@dataclass(frozen=True, kw_only=True)
class BagTerm(Term):
    """It is never centred: a row without a word already stands for one that says nothing."""

    encoder: Tokens | MatrixCells
    weights: BagWeights
    # The training counts of the keys, and the weight of each class's rows.
    counts: Cells
    rows: Array
    # What a row without keys scores, unless it is missing; and what the absence of each key adds to that.
    when_empty: Array | None = None
    absences: BagWeights | RarelyRead | None = None
    # Given these for each key, a row's score is divided by the length of its keys' strengths.
    squared_strengths: Array | None = None

    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        for place, bag in self.encoder.bags(data, rows):
            self._add_bag(bag, scores[place])
        if self.when_empty is not None:
            missing = getattr(data, "missing", None)
            np.add(scores, self.when_empty, out=scores, where=True if missing is None else ~missing[rows, None])

    def _add_bag(self, bag: Bag, scores: Array) -> None:
        if self.squared_strengths is None:
            self.weights.add(bag, scores)
        else:
            self.weights.add(bag, sums := np.zeros_like(scores))
            add_at_unit_length(bag.indptr, bag.ids, self.squared_strengths, sums, scores)

    def weighted(self, weights: Array) -> Self:
        scaled = replace(self, weights=self.weights.times(weights[0]))
        if self.when_empty is None or self.absences is None:
            return scaled
        return replace(scaled, when_empty=weights[0] * self.when_empty, absences=self.absences.times(weights[0]))

    def _absence(self, keys: Array) -> Array:
        """What each key adds to each class by not being there."""
        if self.absences is None:
            return np.zeros((len(keys), len(self.rows)))
        return self.absences.of_keys(keys)

    def _presence(self, keys: Array, row_keys: Array | None = None) -> Array:
        """What each key adds by being once in a row of these distinct keys, or else in an average row."""
        weights = self.weights.of_keys(keys)
        if (squares := self.squared_strengths) is not None:
            weights *= self._usual_scale if row_keys is None else inverse_length(squares[row_keys].sum())
        return weights + self._absence(keys)

    @cached_property
    def _usual_scale(self) -> float:
        return float(inverse_length(safe_ratio(self.counts.key_totals @ self.squared_strengths, self.rows.sum())))

    def of_absent(self, keys: Array) -> Array:
        """What all keys but these add by not being there."""
        others: Array = self.when_empty - self._absence(keys).sum(axis=0)
        return others

    def means(self) -> Array:
        return np.zeros((len(self.columns), len(self.rows)))

    def importances(self) -> Array:
        """The model keeps no rows, so each class's counts are dealt out to make some."""
        total = self.counts.counts.sum()
        if not total or not self.rows.any():
            return np.zeros(1)
        # Sparse counts may be fractions or huge, so the dealt keys carry an amount.
        length = total / self.rows.sum()
        n_keys = int(np.clip(_TYPICAL_ROWS * length, _TYPICAL_ROWS, _MOST_TYPICAL_KEYS))
        n_rows = int(np.clip(n_keys / length, 1, _TYPICAL_ROWS))
        cells = evenly_by_weight(self.counts.counts, n_keys)
        cells = cells[np.argsort(self.counts.classes[cells], kind="stable")]
        classes = self.counts.classes[cells]
        rows_of = np.ceil(n_rows * self.rows / self.rows.sum()).astype(np.int64)
        rows = (np.cumsum(rows_of) - rows_of)[classes] + np.arange(n_keys) % np.maximum(rows_of, 1)[classes]
        order = np.argsort(rows, kind="stable")
        indptr = np.searchsorted(rows[order], np.arange(rows_of.sum() + 1))
        amounts = np.full(n_keys, length * rows_of.sum() / n_keys)
        scores = np.zeros((rows_of.sum(), len(self.rows)))
        self._add_bag(Bag.of(indptr, self.counts.keys[cells[order]], amounts), scores)
        if self.when_empty is not None:
            scores += self.when_empty
        return np.array([size_of(scores).mean()])

    def table(self, column: int, most: int | None) -> Effect:
        """The keys that are both common and strong, as each would count in an average row."""
        totals = self.counts.key_totals
        keys = np.argsort(-totals, kind="stable")[: max(most, _MOST_RANKED) if most else None]
        keys = keys[np.argsort(-np.sqrt(totals[keys]) * size_of(self._presence(keys)), kind="stable")[:most]]
        return Effect(self.encoder.names(keys), self._presence(keys), totals[keys])


@dataclass(frozen=True, kw_only=True)
class TextTerm(BagTerm):
    encoder: Tokens

    def explain(self, data: Spans, found: RowEvidence) -> None:
        (name,), options = self.columns, self.encoder.options
        if data.missing is not None and data.missing[found.row]:
            return
        tokens, keys = self.encoder.of_row(data, found.row)
        tokens, keys = tokens[keys >= 0], keys[keys >= 0]
        distinct, which, repeats = np.unique(keys, return_inverse=True, return_counts=True)
        weights = self._presence(distinct, distinct) @ found.contrast
        if name not in found.texts:
            found.texts[name] = Words(data[found.row : found.row + 1])
        # A token that counts once shares its weight among the places where it stands.
        shares = (weights / repeats if self.encoder.is_binary else weights)[which]
        found.texts[name].credit(options, tokens, shares, is_by_word=bool(self.view) or options.split == "characters")
        if self.when_empty is not None:
            found.by_value[name, ABSENT] += self.of_absent(distinct) @ found.contrast


@dataclass(frozen=True, kw_only=True)
class CountsTerm(BagTerm):
    encoder: MatrixCells

    @property
    def _is_wide(self) -> bool:
        return len(self.source.columns) > _MOST_COLUMNS

    @property
    def columns(self) -> Sequence[Name]:
        return [f"{len(self.source.columns):,} columns"] if self._is_wide else self.source.columns

    @cached_property
    def _dense_weights(self) -> Array:
        return self.weights.of_keys(np.arange(len(self.source.columns)))

    def add_scores(self, data: Any, rows: slice, scores: Array) -> None:
        is_product = isinstance(data, np.ndarray) and not self.encoder.is_binary
        if is_product and (data.dtype.kind != "f" or data[rows].max(initial=0) < _LARGEST_LINEAR):
            scores += data[rows] @ self._dense_weights
        else:
            super().add_scores(data, rows, scores)

    def _by_key(self, data: Any, row: int) -> tuple[Array, Array]:
        """One row's keys, and the (keys, classes) scores of its cells."""
        ((_, bag),) = self.encoder.bags(data, slice(row, row + 1))
        _, keys, amounts = bag.counted()
        return keys, amounts[:, None] * self._presence(keys, keys)

    def contributions(self, data: Any, rows: slice) -> Array:
        if self._is_wide:
            return super().contributions(data, rows)
        width = len(self.columns)
        scores = np.tile(self._absence(np.arange(width)), (rows.stop - rows.start, 1, 1))
        for row, of_row in enumerate(scores, rows.start):
            keys, of_keys = self._by_key(data, row)
            of_row[keys % width] = of_keys
        return scores

    def importances(self) -> Array:
        if self._is_wide:
            return super().importances()
        keys = np.arange(len(self.columns))
        amounts = safe_ratio(self.counts.key_totals[keys], self.rows.sum())
        sizes: Array = amounts * size_of(self._presence(keys)) + np.maximum(1 - amounts, 0) * size_of(
            self._absence(keys)
        )
        return sizes

    def table(self, column: int, most: int | None) -> Effect:
        if self._is_wide:
            return super().table(column, most)
        key = np.array([column])
        return Effect(
            ["present" if self.encoder.is_binary else "each one"], self._presence(key), self.counts.key_totals[key]
        )

    def explain(self, data: Any, found: RowEvidence) -> None:
        names = self.source.columns
        keys, scores = self._by_key(data, found.row)
        columns = keys % len(names)
        if self.when_empty is not None and self._is_wide:
            found.by_value[ZEROS, 0.0] += self.of_absent(keys) @ found.contrast
        elif self.when_empty is not None:
            zeros = np.setdiff1d(np.arange(len(names)), columns)
            columns, scores = np.append(columns, zeros), np.vstack([scores, self._absence(zeros)])
        for column, log_odds in zip(columns.tolist(), (scores @ found.contrast).tolist(), strict=True):
            found.by_value[names[column], value_of(data, self.source.kind, found.row, column)] += log_odds
