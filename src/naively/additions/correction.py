"""A linear correction to a text column's counts: one more weight for each word, or pair of words, and class.

Tokens are scaled by what their counts say of the classes, and then fitted for a wide margin (Wang and Manning, 2012).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.bags.cells import Cells
from naively.bags.vocabulary import Vocabulary
from naively.columns.reading import Source
from naively.kernels import margins
from naively.scoring.bag_encoders import Tokens
from naively.scoring.bag_weights import BagWeights
from naively.scoring.driver import score_rows
from naively.scoring.term import Term
from naively.scoring.token_weights import TextTerm
from naively.tallies import Counts
from naively.tallies.tally import moved, require
from naively.text.options import TextOptions

WORDS_AND_PAIRS = TextOptions(split="marks", ngrams=2)
# The squared length of an average row, beside which the least length that `inverse_length` allows is small.
_USUAL_LENGTH = 4.0


@dataclass(frozen=True)
class Correction:
    """A cell's weight is its `sums` times its token's squared strength, which follows from the counts."""

    source: Source
    vocabulary: Vocabulary
    # Of the rows that it was fitted to, where a usual row counts 1: each token's counts, and each class's.
    cells: Cells
    rows: Array
    sums: Array

    def _term(self, weight: float) -> TextTerm:
        cells, squares = self.cells, squared_strengths(self.cells, self.rows)
        weights = weight * np.repeat(squares, np.diff(cells.indptr)) * self.sums
        no_baselines = np.empty((len(squares), 0)), np.empty((0, len(self.rows)))
        return TextTerm(
            source=self.source,
            view="correction",
            encoder=Tokens(WORDS_AND_PAIRS, self.vocabulary, is_binary=True),
            weights=BagWeights.of(cells.indptr, cells.classes, weights, *no_baselines),
            counts=cells,
            rows=self.rows,
            squared_strengths=squares,
        )

    def scores(self, data: Mapping[Source, Any]) -> Array:
        texts, term = data[self.source], self._term(1.0)
        shape = len(texts), len(self.rows)
        return score_rows(shape, int(texts.lengths.sum()), lambda rows, out: term.add_scores(texts, rows, out), None)

    def terms(self, weight: float) -> list[Term]:
        return [self._term(weight)]

    def with_classes(self, places: Array, n_classes: int) -> Self:
        cells = replace(self.cells, classes=places.astype(np.int32)[self.cells.classes])
        return replace(self, cells=cells, rows=moved(self.rows, places, n_classes))

    def arrays(self) -> dict[str, Array]:
        words, word_offsets = self.vocabulary.packed()
        cells = {"indptr": self.cells.indptr, "classes": self.cells.classes, "counts": self.cells.counts}
        return cells | {"words": words, "word_offsets": word_offsets, "rows": self.rows, "sums": self.sums}

    @classmethod
    def restore(cls, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Self:
        counts = Counts.from_arrays({**arrays, "is_partial": np.zeros(1)}, n_classes)
        sums = arrays["sums"]
        is_valid = sums.dtype == np.float32 and sums.shape == counts.cells.counts.shape and np.isfinite(sums).all()
        require(is_valid, "a correction's weights are not valid")
        if counts.vocabulary is None:
            raise ValueError("a correction has no words")
        return cls(source, counts.vocabulary, counts.cells, counts.rows, sums)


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
