"""Which rows of a sample to score, and how much of each to hold out.

Equal rows are one entry of the sample, and a weight may stand for many rows or for the importance of one. Holding out
too little of an entry leaves it to vouch for itself, and tuning would then learn to memorise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.families.part import Part
from naively.tallies import Counts, Histogram, Tally
from naively.tuning.lots import Lot, times_learned_before
from naively.tuning.near_copies import near_copies
from naively.tuning.policy import RowWeights
from naively.tuning.sample import Sample

# An entry that was seen this often will be seen again. So many entries show a pattern, and not chance.
_MANY = 10
# The most entries of a table of counts that does not fill the space of its columns.
_SMALL_TABLE = 100
# Resampling repeats the rows of a class about equally. An entry that is this many times as common as usual stands out.
_STANDS_OUT = 5
# Repeats look natural as the share of entries that are seen once, or that stand out, rises through these ranges.
_SINGLES, _STANDING_OUT = (0.65, 0.8), (0.01, 0.03)
# One entry is one pattern of scores, and may have no more than this share of the say in the weights.
_MOST_SAY = 0.01


@dataclass(frozen=True)
class Trials:
    """The rows to score. `labels.weights` is how much of each to hold out, and `weights` is how much it counts."""

    rows: Array
    labels: Labels
    weights: Array
    # How much each counts in the estimate of accuracy.
    strict_weights: Array
    row_weights: RowWeights
    # Whether a stored model had learned these rows before.
    are_known: bool = False

    @classmethod
    def none(cls, n_classes: int) -> "Trials":
        labels = Labels(np.empty(0, np.int32), n_classes, np.empty(0))
        return cls(np.empty(0, np.int64), labels, np.empty(0), np.empty(0), RowWeights(1.0, np.ones(n_classes)))

    @classmethod
    def of(cls, sample: Sample, parts: Sequence[Part], tallies: Sequence[Tally], lots: Sequence[Lot] = ()) -> "Trials":
        """The `lots` of a stored model may hold the same rows already."""
        weights = sample.stands_for
        peers = weights / sample.weights  # the entries that each stands for
        is_plain = bool((sample.weights == 1).all() and (sample.copies == 1).all())
        variety = 0.0 if is_plain else _variety(parts, tallies, sample)
        fills_space, is_distinctive = variety < np.log(peers.sum()) + 2.5, variety > 2 * np.log(len(sample)) + 5
        times = _times_seen(sample, fills_space)
        is_natural, natural = _natural_repeats(sample, times, peers, fills_space)
        # The share of each entry that is tried with its copies left in. In doubt, both ways are tried.
        again = np.where(times >= _MANY, 1.0, natural) * (0.5 if is_distinctive else 1.0)
        again = np.where(is_natural, 1.0, again) * (times > 1)
        expected_again = np.where(again == 1, 1.0, natural * (times > 1))
        say = weights * np.minimum(max(_MOST_SAY * len(sample), _MANY) / times, 1) if is_distinctive else weights
        # The total says how much there is to go on, to which a copy adds little.
        most = np.where(again == 0, 1, 3 if is_distinctive else 1000)
        say = say * (np.minimum(times, most).sum() / say.sum())

        repeats_itself = bool((times == 1).mean() < _SINGLES[1] or times.max() >= _MANY)
        elsewhere = 0 if fills_space and not is_plain else times_learned_before(lots, sample.sketch, repeats_itself)
        factors = np.maximum(near_copies(sample, parts, tallies), 1 + elsewhere)
        whole = sample.weights * factors
        single = sample.weights / times
        rows, is_among = np.nonzero(np.stack([again < 1, again > 0], axis=1))
        amounts = np.where(is_among, single[rows], whole[rows])
        labels = Labels(frozen(sample.classes[rows], np.int32), len(sample.offered), frozen(amounts))
        tried, expected = (np.where(is_among, share[rows], 1 - share[rows]) for share in (again, expected_again))
        unit = float(sample.weights @ peers / (times @ peers) * np.median(factors))
        row_weights = RowWeights(unit, _heavy(sample, np.where(again > 0, single, whole)))
        return cls(rows, labels, say[rows] * tried, weights[rows] * expected, row_weights, elsewhere > 0)


def _times_seen(sample: Sample, fills_space: bool) -> Array:
    """How many separate rows each entry is. Whole weights are counts, unless they look like a survey's."""
    are_whole = (sample.weights == np.round(sample.weights)).all() and sample.weights.max() < 1e15
    are_counts = are_whole and (fills_space or len(sample) < _SMALL_TABLE or np.median(sample.weights) < _MANY)
    times = np.maximum(sample.weights if are_counts else sample.copies, 1).astype(np.int64)
    if times.max() > 1:
        # A class whose every row was doubled has no more rows than before.
        common = np.zeros(len(sample.offered), np.int64)
        np.gcd.at(common, sample.classes, times)
        times //= np.where(np.bincount(sample.classes)[sample.classes] >= _MANY, common[sample.classes], 1)
    return times


def _natural_repeats(sample: Sample, times: Array, peers: Array, fills_space: bool) -> tuple[Array, Array]:
    """Whether each entry surely repeats by nature; and from 0 to 1, how natural the repeats of its class look.

    Resampling keeps a row's label, leaves few rows single, and makes none far commoner than the rest.
    """

    if times.max() == 1:
        return np.zeros(len(times), bool), np.zeros(len(times))

    def class_mean(values: Array) -> Array:
        means: Array = np.bincount(sample.classes, peers * values)[sample.classes]
        return means / np.bincount(sample.classes, peers)[sample.classes]

    _, row_of, n_labels = np.unique(sample.prints, return_inverse=True, return_counts=True)
    stands_out = times >= _STANDS_OUT * np.exp(class_mean(np.log(times)))
    is_natural = fills_space | (n_labels[row_of] > 1) | (stands_out & (times >= _MANY))
    by_singles = np.interp(class_mean(times == 1), _SINGLES, (0, 1))
    by_tail = np.interp(np.average(stands_out, weights=peers), _STANDING_OUT, (0, 1))
    return is_natural, np.maximum(by_singles, by_tail)


def _heavy(sample: Sample, amounts: Array) -> Array:
    """For each class, an amount that nine in ten of its entries stay within."""
    sizes = np.bincount(sample.classes, minlength=len(sample.offered))
    if amounts.min() == amounts.max():
        return np.full(len(sizes), amounts[0])
    ordered = amounts[np.lexsort((amounts, sample.classes))]
    heavy: Array = ordered[np.maximum(np.cumsum(sizes) - 1 - sizes // 10, 0)]
    return heavy


def _variety(parts: Sequence[Part], tallies: Sequence[Tally], sample: Sample) -> float:
    """The logarithm of how many different rows the columns could make."""
    entropy: Any = 0.0
    for part, tally in zip(parts, tallies, strict=True):
        if part.kind is Kind.TEXT or _never_repeats(part, sample):
            return np.inf
        if isinstance(tally, Histogram) or (isinstance(tally, Counts) and not part.family.pools_columns):
            sizes = tally.table.sum(axis=1) if isinstance(tally, Histogram) else tally.cells.key_totals
            shares = sizes[sizes > 0] / sizes.sum() if sizes.any() else np.ones(1)
            entropy -= shares @ np.log(shares)
        else:
            entropy += len(part.columns) / 2
    return float(entropy)


def _never_repeats(part: Part, sample: Sample) -> bool:
    """Whether a measurement is so fine that hardly two entries share a value."""
    if part.kind not in (Kind.NUMBER, Kind.DATE) or part.source not in sample.data or len(sample) < 2 * _MANY:
        return False
    return len(np.unique(sample.data[part.source][:, 0])) > 0.9 * len(sample)
