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
from naively.tuning.policy import RowWeights
from naively.tuning.sample import Sample

# An entry that was seen this often will be seen again. So many entries show a pattern, and not chance.
_MANY = 10
# The most entries of a table of counts that does not fill the space of its columns.
_SMALL_TABLE = 100


@dataclass(frozen=True)
class Trials:
    """The rows to score. `labels.weights` is how much of each to hold out, and `weights` is how much it counts."""

    rows: Array
    labels: Labels
    weights: Array
    # How much each counts in the estimate of accuracy.
    strict_weights: Array
    row_weights: RowWeights

    @classmethod
    def none(cls, n_classes: int) -> "Trials":
        labels = Labels(np.empty(0, np.int32), n_classes, np.empty(0))
        return cls(np.empty(0, np.int64), labels, np.empty(0), np.empty(0), RowWeights(1.0, np.ones(n_classes)))

    @classmethod
    def of(cls, sample: Sample, parts: Sequence[Part], tallies: Sequence[Tally]) -> "Trials":
        weights = sample.stands_for
        peers = weights / sample.weights  # the entries that each stands for
        is_plain = bool((sample.weights == 1).all() and (sample.copies == 1).all())
        variety = 0.0 if is_plain else _variety(parts, tallies, sample)
        fills_space, is_distinctive = variety < np.log(peers.sum()) + 2.5, variety > 2 * np.log(len(sample)) + 5
        times = _times_seen(sample, fills_space)
        # The share of each entry that is tried with its copies left in, since copies may come again.
        again = np.where((times >= _MANY) | fills_space, 1.0, _repeats_are_natural(sample.classes, times, peers))
        again = np.where(times > 1, again * (0.5 if is_distinctive else 1.0), 0.0)
        # The total says how much there is to go on, to which a copy adds little.
        most = np.where(again == 0, 1, 3 if is_distinctive else 1000)
        weights *= np.minimum(times, most).sum() / weights.sum()

        rows, is_among = np.nonzero(np.stack([again < 1, again > 0], axis=1))
        amounts = sample.weights[rows] / np.where(is_among, times[rows], 1)
        labels = Labels(frozen(sample.classes[rows], np.int32), len(sample.offered), frozen(amounts))
        shares, strict = np.where(is_among, again[rows], 1 - again[rows]), (again[rows] == 1) | (is_among == 0)
        unit = float(sample.weights @ peers / (times @ peers))
        held = np.where(again > 0, sample.weights / times, sample.weights)
        return cls(rows, labels, weights[rows] * shares, weights[rows] * strict, RowWeights(unit, _heavy(sample, held)))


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


def _repeats_are_natural(classes: Array, times: Array, peers: Array) -> Array:
    """From 0 to 1. Where rows repeat by themselves, most are still seen once; after resampling, far fewer are."""
    singles = np.bincount(classes, peers * (times == 1))[classes] / np.bincount(classes, peers)[classes]
    share: Array = np.clip((singles - 0.65) / 0.15, 0, 1)
    return share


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
