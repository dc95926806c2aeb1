"""Fitting a text column's correction to a sample, and again without each fold of it, for held-out scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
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
from naively.scoring.bag_encoders import Tokens
from naively.tallies import Counts, Tally

_VIEWS = ("words", "pairs")
FOLDS = 4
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
    held_out = np.zeros((len(order), labels.n_classes), np.float32)
    solve = partial(rows.solve, np.isin(np.arange(len(order)), places), held_out)
    whole, *_ = threads.run(solve, [None, *range(FOLDS)], rows.lengths.sum() * FOLDS)
    assert whole is not None
    cells, sums = whole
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
    # Where a token may have a weight, and its (cells, folds) counts there.
    cells: Cells
    counts: Array

    @classmethod
    def of(cls, texts: Spans, labels: Labels, offsets: Array, vocabulary: Vocabulary, cells: Cells) -> "_Rows":
        pieces = _tokenized(texts, Tokens(WORDS_AND_PAIRS, vocabulary, is_binary=True))
        n_rows = np.zeros(len(vocabulary))
        for _, bag in pieces:
            counting.add_up(bag.ids, frozen(np.ones(len(bag.ids))), n_rows)
        digests, folds = digests_and_folds(pieces, n_rows, fingerprints(vocabulary.spans))
        counts = np.zeros((len(cells.classes), FOLDS), np.float32)
        for place, bag in pieces:
            own = labels[place]
            given = (bag.indptr, bag.ids, own.codes, own.weights, folds[place])
            margins.count_by_fold(*given, cells.indptr, cells.classes, counts)
        # A token that one row alone has would only remember that row.
        counts[np.repeat(n_rows < 2, np.diff(cells.indptr))] = 0
        _, firsts, alike = np.unique(digests, return_index=True, return_inverse=True)
        is_mixed = np.bincount(alike, labels.codes != labels.codes[firsts][alike])[alike] > 0
        return cls(pieces, labels, offsets, folds, is_mixed, cells, counts)

    @cached_property
    def lengths(self) -> Array:
        return np.concatenate([np.diff(bag.indptr) for _, bag in self.pieces])

    def _passes(self, is_taught: Array) -> Iterator[Array]:
        """Which rows each pass visits. Every fold makes as many, so that their scores are on one scale."""
        for is_visited, most in ((np.ones_like(is_taught), _MOST_PASSES), (self.is_mixed, _PASSES_WHEN_MIXED)):
            affordable = 1 + _TOKENS_TO_VISIT // max(self.lengths[is_visited].sum(), 1)
            yield from [is_visited & is_taught] * min(affordable, most)

    def solve(self, is_scored: Array, held_out: Array, fold: int | None) -> tuple[Cells, Array] | None:
        """Learn all rows, and return the counts and their sums; or all but a fold, and write that fold's scores."""
        is_taught = self.folds != fold
        cells = self._counted(fold)
        sums = np.zeros(len(cells.counts))
        table: Any = (cells.indptr, cells.classes, squared_strengths(cells, self.labels[is_taught].totals), sums)
        duals, costs = np.zeros(held_out.shape, np.float32), _COST * self.labels.weights
        for is_visited in self._passes(is_taught):
            for place, bag in self.pieces:
                if len(rows := np.flatnonzero(is_visited[place])):
                    given = (bag.indptr, bag.ids, rows, self.labels.codes[place], costs[place], self.offsets[place])
                    margins.descend(*given, *table, duals[place])  # type: ignore[call-arg]
        if fold is None:
            return cells, sums.astype(np.float32)
        for place, bag in self.pieces:
            rows = np.flatnonzero(is_scored[place] & ~is_taught[place])
            margins.score(bag.indptr, bag.ids, rows, *table, held_out[place])  # type: ignore[call-arg]
        return None

    def _counted(self, fold: int | None) -> Cells:
        """Only the cells that the other folds have, since even an empty one would tell of a held-out row."""
        counts = reduce(np.add, (self.counts[:, other] for other in range(FOLDS) if other != fold))
        return cells_where(replace(self.cells, counts=counts), counts > 0)


def digests_and_folds(pieces: list[tuple[slice, Bag]], n_rows: Array, prints: Array) -> tuple[Array, Array]:
    """A fingerprint of what each row has of the tokens that are in several; and its fold."""
    size = pieces[-1][0].stop
    digests, signatures = np.zeros(size, np.uint64), np.zeros((size, margins.SIGNATURE_SIZE), np.uint32)
    prints[n_rows < 2] = 0
    for place, bag in pieces:
        margins.sign_rows(bag.indptr, bag.ids, prints, digests[place], signatures[place])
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
