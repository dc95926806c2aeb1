"""A linear correction to the counts of tokens for several labels a row, each fitted against the rest.

Tokens are scaled by their log-ratio for the label, and then fitted for a wide margin (Wang and Manning, 2012).
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from naively import threads
from naively.arrays import LARGEST_VALUE, Array, frozen, safe_ratio
from naively.bags.vocabulary import Vocabulary
from naively.columns.label_sets import LabelSets
from naively.families.by_label import log_ratios, shares_of
from naively.kernels.separating import BLOCK, separate
from naively.tallies import Counts
from naively.tallies.tally import require

# What a shortfall from the margin costs a usual row, against the size of the weights.
_COST = 1.0
# Rows of smoothing in a token's log-ratio.
_SMOOTHING = 0.25
# A token whose every row has the label is freer by this much, since a label is mostly told by one or two such.
_FOR_PRECISION = 3.0
# A row has many more runs of characters than words, and each says less.
_SCALES = {"characters": 0.3}
# The bias starts at the margin for no, and moves as a token of this squared scale would.
_BIAS_SQUARE = 0.02
# No row counts for more than this many usual ones.
_HEAVIEST = 4.0
# In a large sample, each weight has been set by many rows after the first passes. Work is in tokens times blocks.
_FEWEST_PASSES, _MOST_PASSES, _WORK = 2, 5, 50_000_000
# Weights are dropped below this share of the margin, and past this many for all labels.
_FAINTEST, _MOST_CELLS = 0.001, 3_000_000


class Margins(NamedTuple):
    """Sparse (keys, classes) weights, and a bias for each class."""

    weights: Any
    biases: Array


class SignedCounts(Counts):
    """Weights by key and class. They are stored as counts, which cannot be negative, and their signs."""

    def arrays(self) -> dict[str, Array]:
        weights = self.cells.counts
        return super().arrays() | {"counts": np.abs(weights), "is_negative": (weights < 0).astype(np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], n_classes: int) -> Self:
        signed = super().from_arrays(arrays, n_classes)
        weights = signed.cells.counts
        require((weights < LARGEST_VALUE).all(), "a correction is out of range")
        weights *= np.where(arrays["is_negative"].reshape(len(weights)), -1, 1)
        return signed


def fit_margins(bags: Any, views: Array, sets: LabelSets, is_learned: Array) -> Margins:
    """For the classes that `is_learned`, from sparse (rows, keys) values. `views` has each key's `scale_of`."""
    used, ids = _in_use(bags)
    rows = scipy.sparse.csr_array((bags.data.astype(np.float32), ids, bags.indptr), (len(sets), len(used)))
    places = np.flatnonzero(is_learned)
    blocks = np.split(places, range(BLOCK, len(places), BLOCK))
    n_passes = int(np.clip(_WORK // (1 + rows.nnz * len(blocks)), _FEWEST_PASSES, _MOST_PASSES))
    amounts = np.minimum(sets.weights / np.median(sets.weights), _HEAVIEST).astype(np.float32)
    solve = partial(_solve, rows, views[used], sets.members.tocsc(), amounts, n_passes, _MOST_CELLS // len(blocks))
    keys, classes, weights, biases = map(np.concatenate, zip(*threads.run(solve, blocks, rows.nnz), strict=True))
    shape = bags.shape[1], len(sets.classes)
    return Margins(
        scipy.sparse.csr_array((weights, (used[keys], classes)), shape), np.bincount(places, biases, shape[1])
    )


def _in_use(bags: Any) -> tuple[Array, Array]:
    """The keys that some row has, and each token's place among them."""
    is_used = np.bincount(bags.indices, minlength=bags.shape[1]) > 0
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1)[bags.indices]


def scale_of(view: str) -> float:
    return _SCALES.get(view, 1.0)


def _solve(
    rows: Any, views: Array, members: Any, amounts: Array, n_passes: int, most: int, places: Array
) -> tuple[Array, ...]:
    """The key, class and size of each weight of one block of labels; and their biases."""
    padding = (0, 0), (0, BLOCK - len(places))
    has = members[:, places].toarray().astype(np.float32)
    has, signs = np.pad(has, padding), np.pad(2 * has - 1, padding)
    squares = _squared_scales(rows, views, has * amounts[:, None], amounts)
    weights, biases = np.zeros_like(squares), np.full(BLOCK, -1, np.float32)
    given = frozen(rows.indptr, np.int64), frozen(rows.indices, np.int32), frozen(rows.data), frozen(signs)
    separate(*given, frozen(1 / (2 * _COST * amounts)), frozen(squares), _BIAS_SQUARE, n_passes, weights, biases)
    kept = _largest(weights.ravel(), most, _FAINTEST)
    return kept // BLOCK, places[kept % BLOCK], weights.ravel()[kept].astype(np.float64), biases[: len(places)]


def _squared_scales(rows: Any, views: Array, has: Array, amounts: Array) -> Array:
    """Of shape (keys, BLOCK), so that the squared length of an average row is 1 for each label that it has."""
    present = scipy.sparse.csr_array((np.ones_like(rows.data), rows.indices, rows.indptr), rows.shape).T
    counts, totals, sizes = present @ has, (present @ amounts)[:, None], has.sum(axis=0)
    shares = shares_of(np.append(amounts.sum() + _SMOOTHING, sizes))[1:].astype(np.float32)
    squares = np.abs(log_ratios(counts, totals, shares, _SMOOTHING)) * views[:, None].astype(np.float32)
    squares *= 1 + _FOR_PRECISION * (counts / (totals + 1)) ** 2
    squares *= safe_ratio(sizes.sum(), np.einsum("kl,kl->", squares, counts))
    return squares


def _largest(weights: Array, most: int, least: float = 0.0) -> Array:
    """The places of the weights to keep."""
    kept = np.flatnonzero(np.abs(weights) > least)
    return kept if len(kept) <= most else np.sort(kept[np.argpartition(np.abs(weights[kept]), -most)[-most:]])


def compact(weights: Any, vocabulary: Vocabulary | None) -> Counts:
    """The largest of some sparse (keys, classes) weights, with only the words that have any."""
    cells = weights.tocoo()
    kept = _largest(cells.data, _MOST_CELLS)
    rows = scipy.sparse.csr_array((cells.data[kept], (cells.row[kept], cells.col[kept])), cells.shape)
    if vocabulary is None:
        return SignedCounts.of_matrix(rows, None)
    used = np.flatnonzero(np.diff(rows.indptr))
    return SignedCounts.of_matrix(rows[used], Vocabulary.of(vocabulary.spans[used]))


def summed(corrections: Sequence[tuple[Counts, Any]]) -> Counts:
    """Each times a sparse matrix, which scales its classes and gives them new places."""
    first, moves = corrections[0]
    total = Counts(moves.shape[1], first.n_keys if first.vocabulary is None else Vocabulary())
    for correction, moves in corrections:
        total = total.plus(Counts.of_matrix(correction.matrix() @ moves, correction.vocabulary))
    return compact(total.matrix(), total.vocabulary)


def on_keys_of(counts: Counts, correction: Counts) -> Any:
    """As a sparse matrix with a row for each key of a tally."""
    cells = correction.matrix().tocoo()
    keys = cells.row
    if counts.vocabulary is not None and correction.vocabulary is not None:
        keys = counts.vocabulary.find(correction.vocabulary.spans)[keys]
    is_known = keys >= 0
    return scipy.sparse.coo_array(
        (cells.data[is_known], (keys[is_known], cells.col[is_known])), (counts.n_keys, cells.shape[1])
    )
