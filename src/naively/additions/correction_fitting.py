"""Fitting a text column's correction to a sample, and again without each fold of it, for held-out scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from naively import threads
from naively.additions.correction import WORDS_AND_PAIRS, Correction, cells_where, squared_strengths
from naively.arrays import Array, frozen
from naively.bags.bag import Bag
from naively.bags.cells import Cells
from naively.bags.tokenizer import split_by_size
from naively.bags.vocabulary import Vocabulary, fingerprints
from naively.columns.labels import Labels
from naively.columns.reading import Source
from naively.columns.spans import Spans
from naively.families.family import Family
from naively.kernels import counting, margins
from naively.kernels.margins import FOLDS, TAUGHT, WHOLE
from naively.scoring.bag_encoders import Tokens
from naively.tallies import Counts, Tally

_VIEWS = ("words", "pairs")
# What a shortfall from the margin costs a usual row, against the size of the weights.
_COST = 1.5
# No row counts for more than this many usual ones, so that a stock answer cannot drown the rest.
_HEAVIEST = 4.0
# A small sample needs several passes. In a large one, each weight has been set by many rows after the first.
_MOST_PASSES, _TOKENS_TO_VISIT = 5, 2_000_000
# Equal texts with different labels undo each other's steps, and take longer to settle.
_PASSES_WHEN_MIXED = 20
# Past these, rare tokens and then rows are left out. Work is in bytes times classes, and a row costs some bytes itself.
_MOST_CELLS, _MOST_WORK, _WORK_A_ROW = 1_500_000, 1 << 31, 256
_FEWEST_ROWS_A_CLASS = 5
# Each thread that counts needs a table of its own.
_MOST_COUNTERS = 3
# A token that more rows have is no clue to which of them are copies.
_MOST_COPIES = 100
# A token that two rows have weighs at least twice the lightest row, give or take rounding.
_TWICE = 2 - 1e-6


def fit_correction(
    source: Source,
    texts: Spans,
    labels: Labels,
    prints: Array,
    views: Sequence[tuple[Family, Tally]],
    scored: Array,
    offsets: Array | None = None,
) -> tuple[Correction, Array] | None:
    """The correction, and its own held-out (scored, classes, 1) scores; or None, if there is too little to fit it to.

    `views` are the column's parts, which have counted these rows. `scored` lists the rows whose scores are wanted.
    It learns what `offsets` get wrong, which are the (rows, classes) scores of earlier corrections.
    """
    tallies = [tally for family, tally in views if family.view in _VIEWS and isinstance(tally, Counts)]
    order = np.lexsort((labels.codes, prints))
    order = order[texts.lengths[order] > 0]
    order = order[np.cumsum(texts.lengths[order] + _WORK_A_ROW) * labels.n_classes <= _MOST_WORK]
    n_present = np.count_nonzero(labels[order].totals)
    if not tallies or n_present < 2 or len(order) < _FEWEST_ROWS_A_CLASS * n_present:
        return None
    weights = labels.weights[order] if len(labels.weights) else np.ones(len(order))
    amounts = np.minimum(weights / np.median(weights), _HEAVIEST)
    vocabulary, cells = _candidates(tallies, _TWICE * weights.min())
    taught = Labels(frozen(labels.codes[order]), labels.n_classes, frozen(amounts))
    offsets = np.empty((0, labels.n_classes)) if offsets is None else offsets[order]
    rows = _Rows.of(texts[order], taught, frozen(offsets, np.float64), vocabulary, cells)
    if not rows.counts.any():
        return None
    places = np.full(len(labels), -1)
    places[order] = np.arange(len(order))
    places = places[scored]
    sums, held_out = rows.solve(np.isin(np.arange(len(order)), places))
    cells = replace(rows.cells, counts=rows.counts[:, WHOLE].astype(np.float64))
    correction = Correction(source, *_only_used(vocabulary, cells), taught.totals, sums, labels.totals)
    scores = held_out[places]
    if (is_left_out := (places < 0) & (texts.lengths[scored] > 0)).any():
        scores[is_left_out] = correction.scores(texts[scored[is_left_out]])
    scores[texts.lengths[scored] == 0] = 0
    return correction, scores[..., None]


def _candidates(tallies: list[Counts], least: float) -> tuple[Vocabulary, Cells]:
    """The tokens that may be in two rows, or the commonest of them; and the classes in which each was seen."""
    totals = np.concatenate([tally.cells.key_totals for tally in tallies])
    sizes = np.concatenate([np.diff(tally.cells.indptr) for tally in tallies])
    if sizes[totals > least].sum() > _MOST_CELLS:
        commonest = np.argsort(-totals)
        least = totals[commonest[np.searchsorted(np.cumsum(sizes[commonest]), _MOST_CELLS)]] * 2 / _TWICE
    vocabulary, layers = Vocabulary(), []
    vocabulary.reserve(int(np.count_nonzero(totals > least)))
    for tally in tallies:
        assert tally.vocabulary is not None
        keys = np.flatnonzero(tally.cells.key_totals > least)
        kept, starts = tally.cells.of_keys(keys)
        ids = vocabulary.add(tally.vocabulary.spans[keys])
        layers.append((np.repeat(ids, np.diff(starts)), tally.cells.classes[kept], tally.cells.counts[kept]))
    return vocabulary, Cells.gather(layers, len(vocabulary), tallies[0].n_classes)


def _only_used(vocabulary: Vocabulary, cells: Cells) -> tuple[Vocabulary, Cells]:
    used = np.flatnonzero(np.diff(cells.indptr))
    starts = np.append(cells.indptr[used], len(cells.counts))
    return Vocabulary.of(vocabulary.spans[used]), replace(cells, indptr=starts)


@dataclass(frozen=True)
class _Rows:
    """The rows to learn, in an order that their content decides."""

    # A few rows at a time, with their place among all.
    pieces: list[tuple[slice, Bag]]
    labels: Labels
    offsets: Array
    folds: Array
    is_mixed: Array
    # Where a token has a weight, and its (cells, lanes) counts there.
    cells: Cells
    counts: Array

    @classmethod
    def of(cls, texts: Spans, labels: Labels, offsets: Array, vocabulary: Vocabulary, cells: Cells) -> "_Rows":
        pieces = _tokenized(texts, Tokens(WORDS_AND_PAIRS, vocabulary, is_binary=True))
        n_rows = np.zeros(len(vocabulary))
        for _, bag in pieces:
            counting.add_up(bag.ids, frozen(np.ones(len(bag.ids))), n_rows)
        digests, folds = digests_and_folds(pieces, n_rows, fingerprints(vocabulary.spans))
        amounts = frozen(labels.weights[:, None] * TAUGHT[folds], np.float32)

        def count(share: slice) -> Array:
            counts = np.zeros((len(cells.classes), len(TAUGHT)), np.float32)
            for place, bag in pieces[share]:
                given = bag.indptr, bag.ids, labels.codes[place], amounts[place]
                margins.count_by_lane(*given, cells.indptr, cells.classes, counts)
            return counts

        shares = threads.even_slices(len(pieces), min(threads.count(), _MOST_COUNTERS))
        counts = reduce(iadd, threads.run(count, shares))
        # A token that one row alone has would only remember that row.
        is_used = np.repeat(n_rows > 1, np.diff(cells.indptr)) & (counts[:, WHOLE] > 0)
        _, firsts, alike = np.unique(digests, return_index=True, return_inverse=True)
        is_mixed = np.bincount(alike, labels.codes != labels.codes[firsts][alike])[alike] > 0
        cells, counts = cells_where(cells, is_used), counts.compress(is_used, axis=0)
        return cls(pieces, labels, offsets, folds, is_mixed, cells, counts)

    @cached_property
    def lengths(self) -> Array:
        return np.concatenate([np.diff(bag.indptr) for _, bag in self.pieces])

    def _passes(self) -> Iterator[Array]:
        """Which rows each pass visits."""
        for is_visited, most in ((np.ones_like(self.is_mixed), _MOST_PASSES), (self.is_mixed, _PASSES_WHEN_MIXED)):
            affordable = 1 + _TOKENS_TO_VISIT // max(self.lengths[is_visited].sum(), 1)
            yield from [is_visited] * min(affordable, most)

    def _squares(self, lane: int) -> Array:
        cells = replace(self.cells, counts=self.counts[:, lane].astype(np.float64))
        return squared_strengths(cells, self.labels[self.folds != lane].totals)

    def solve(self, is_scored: Array) -> tuple[Array, Array]:
        """Each cell's sums when all rows are learned; and the scores of some rows when their fold is not."""
        cells, n_lanes, sums = self.cells, len(TAUGHT), np.zeros_like(self.counts)
        squares = np.stack(threads.run(self._squares, range(n_lanes), sums.size), axis=1, dtype=np.float32)
        table: Any = (cells.indptr, cells.classes, squares, sums)
        cell_folds = np.full(len(sums), WHOLE, np.uint8)
        for fold in range(FOLDS):
            cell_folds[self.counts[:, fold] == 0] = fold
        duals = np.zeros((len(self.labels), n_lanes, self.labels.n_classes), np.float32)
        by_row = self.folds, self.labels.codes, _COST * self.labels.weights, self.offsets
        for is_visited in self._passes():
            for place, bag in self.pieces:
                if len(rows := np.flatnonzero(is_visited[place])):
                    given: Any = bag.indptr, bag.ids, rows, *(values[place] for values in by_row)
                    margins.descend(*given, *table, cell_folds, duals[place])  # type: ignore[call-arg]
        held_out = np.zeros((len(self.labels), self.labels.n_classes), np.float32)

        def score(piece: tuple[slice, Bag]) -> None:
            place, bag = piece
            given: Any = bag.indptr, bag.ids, np.flatnonzero(is_scored[place]), self.folds[place]
            margins.score(*given, *table, held_out[place])  # type: ignore[call-arg]

        threads.run(score, self.pieces)
        return sums[:, WHOLE].copy(), held_out


def digests_and_folds(pieces: list[tuple[slice, Bag]], n_rows: Array, prints: Array) -> tuple[Array, Array]:
    """A fingerprint of what each row has of the tokens that are in several; and its fold."""
    size = pieces[-1][0].stop
    digests, signatures = np.zeros(size, np.uint64), np.zeros((size, margins.SIGNATURE_SIZE), np.uint32)
    prints[n_rows < 2] = 0

    def sign(piece: tuple[slice, Bag]) -> None:
        place, bag = piece
        margins.sign_rows(bag.indptr, bag.ids, prints, digests[place], signatures[place])

    threads.run(sign, pieces)
    folds = (digests % np.uint64(FOLDS)).astype(np.int32)
    # Near copies share a fold too, or else they would vouch for each other.
    is_rare, last_rows = n_rows <= _MOST_COPIES, np.full(len(prints), -1, np.int32)
    for place, bag in pieces:
        margins.follow_copies(bag.indptr, bag.ids, place.start, is_rare, signatures, last_rows, folds)
    return digests, folds


def _tokenized(texts: Spans, encoder: Tokens) -> list[tuple[slice, Bag]]:
    def read(rows: slice) -> list[tuple[slice, Bag]]:
        # The copy frees the room of unknown and repeated tokens.
        return [
            (slice(rows.start + place.start, rows.start + place.stop), replace(bag, ids=frozen(bag.ids.copy())))
            for place, bag in encoder.bags(texts, rows)
        ]

    shares = split_by_size(texts, threads.shares(float(texts.lengths.sum())))
    return [piece for pieces in threads.run(read, shares) for piece in pieces]
