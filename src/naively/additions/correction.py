"""A linear correction to a text column's counts: one more weight for each word, or pair of words, and class.

Tokens are scaled by what their counts say of the classes, and then fitted for a wide margin (Wang and Manning, 2012).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from naively.additions.addition import Addition, Data, Description, Fetch, digest
from naively.arrays import Array, frozen, safe_ratio
from naively.bags.cells import Cells
from naively.bags.vocabulary import Vocabulary
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.columns.spans import Spans
from naively.kernels import margins
from naively.scoring.bag_encoders import Tokens
from naively.scoring.bag_weights import BagWeights
from naively.scoring.driver import score_rows
from naively.scoring.term import Term
from naively.scoring.token_weights import TextTerm
from naively.tallies import Counts
from naively.tallies.tally import moved, require, stored_counts
from naively.text.options import TextOptions

WORDS_AND_PAIRS = TextOptions(split="marks", ngrams=2)
# The squared length of an average row, beside which the least length that `inverse_length` allows is small.
_USUAL_LENGTH = 4.0


@dataclass(frozen=True)
class Correction(Addition):
    """A cell's weight is its `sums` times its token's squared strength, which follows from the counts."""

    name = "correction"
    components = ("correction",)
    # Each is one more reading of the text at every prediction.
    most_kept = 3
    is_counted = False

    source: Source
    vocabulary: Vocabulary
    # Of the rows that it was fitted to, where a usual row counts 1: each token's counts, and each class's.
    cells: Cells
    rows: Array
    sums: Array
    # The weight of the rows that it was offered in each class.
    sizes: Array

    @cached_property
    def id(self) -> str:
        # Sorted, since tokens are numbered as they arrive.
        return digest(self.name.encode(), str(self.source.columns[0]).encode(), np.sort(self.sums).tobytes())

    @property
    def sources(self) -> list[Source]:
        return [self.source]

    def class_sizes(self) -> Array:
        return self.sizes

    def terms(self, weights: Array) -> list[Term]:
        cells, squares = self.cells, squared_strengths(self.cells, self.rows)
        by_cell = weights[0] * np.repeat(squares, np.diff(cells.indptr)) * self.sums
        no_baselines = np.empty((len(squares), 0)), np.empty((0, len(self.rows)))
        term = TextTerm(
            source=self.source,
            view=self.name,
            encoder=Tokens(WORDS_AND_PAIRS, self.vocabulary, is_binary=True),
            weights=BagWeights.of(cells.indptr, cells.classes, by_cell, *no_baselines),
            counts=cells,
            rows=self.rows,
            squared_strengths=squares,
        )
        return [term]

    def scores(self, texts: Spans) -> Array:
        """The (rows, classes) scores of new rows, under a weight of 1."""
        (term,) = self.terms(np.ones(1))
        shape = len(texts), len(self.rows)
        return score_rows(shape, int(texts.lengths.sum()), partial(term.add_scores, texts), None)

    def held_out(self, data: Data, labels: Labels) -> Array:
        """It never learns later rows, so they are held out as they are."""
        return self.scores(data[self.source]).astype(np.float32)[..., None]

    def without_rows(self, data: Data, labels: Labels) -> None:
        """A row has moved the weights of every row near it, and only those rows could move them back.

        Clearing its rarer tokens leaves over half of a mislabelled row's pull, and subtracting it misses as widely.
        """

    def with_classes(self, places: Array, n_classes: int) -> Self:
        classes = places.astype(np.int32)[self.cells.classes]
        return replace(
            self,
            cells=cells_where(replace(self.cells, classes=classes), classes >= 0),
            rows=moved(self.rows, places, n_classes),
            sums=self.sums[classes >= 0],
            sizes=moved(self.sizes, places, n_classes),
        )

    def describe(self) -> Description:
        words, word_offsets = self.vocabulary.packed()
        cells = {"indptr": self.cells.indptr, "classes": self.cells.classes, "counts": self.cells.counts}
        others = {"words": words, "word_offsets": word_offsets, "rows": self.rows, "sums": self.sums}
        return {"column": self.source.columns[0], "arrays": cells | others | {"sizes": self.sizes}}

    @classmethod
    def restore(cls, stored: Mapping[str, Any], fetch: Fetch, n_classes: int) -> Self:
        arrays = {name: fetch(array) for name, array in stored["arrays"].items()}
        counts = Counts.from_arrays(arrays | {"is_partial": np.zeros(1)}, n_classes)
        if counts.vocabulary is None:
            raise ValueError("a correction has no words")
        require(isinstance(stored["column"], str | int), "a correction has no column")
        sums = arrays["sums"]
        is_valid = sums.dtype == np.float32 and sums.shape == counts.cells.counts.shape and np.isfinite(sums).all()
        require(is_valid, "a correction's weights are not valid")
        sizes = stored_counts(arrays["sizes"]).reshape(n_classes)
        return cls(Source((stored["column"],), Kind.TEXT), counts.vocabulary, counts.cells, counts.rows, sums, sizes)


def cells_where(cells: Cells, is_kept: Array) -> Cells:
    starts = np.searchsorted(np.flatnonzero(is_kept), cells.indptr)
    return Cells(starts, cells.classes[is_kept], cells.counts[is_kept].astype(np.float64, copy=False))


def squared_strengths(cells: Cells, rows: Array) -> Array:
    """For each token, the root of its classes' divergence from the classes overall, times its IDF."""
    by_class = cells.class_totals(len(rows))
    divergences, totals = np.empty((2, len(cells.indptr) - 1))
    given = frozen(cells.indptr), frozen(cells.classes), frozen(cells.counts)
    margins.measure_tokens(*given, safe_ratio(by_class, by_class.sum()), divergences, totals)
    rarities = np.log1p(np.maximum(rows.sum() - totals, 0) / (totals + 1))
    squares = np.sqrt(divergences) * rarities
    scaled: Array = squares * safe_ratio(_USUAL_LENGTH * rows.sum(), (squares * totals).sum())
    return scaled
