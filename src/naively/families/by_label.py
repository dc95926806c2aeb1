"""Counting a part once for all labels, and reading the counts of tokens for all labels at once.

A token that a label never had weighs the same as any other that is as common, so only the others need a cell.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy

from naively.arrays import Array, safe_ratio
from naively.bags.cells import Cells
from naively.columns.label_sets import EVERY_ROW, LabelSets
from naively.columns.reading import Source
from naively.families.bagged import Bagged, bag_term
from naively.families.blended import BlendedTokens
from naively.families.family import Family
from naively.scoring.bag_weights import BagWeights, RarelyRead
from naively.scoring.labelled import YES_LESS_NO, GroupedWeights
from naively.scoring.token_weights import BagTerm
from naively.tallies import Counts, Tally
from naively.tallies.by_label import left_of, like, of_label, two_classes

# The weights of a token's log-ratio, its precision, and its precision and recall, until rows show better.
_USUAL_WEIGHTS = np.array([0.1, 0.1, 0.5])
# Rows of smoothing in the log-ratio, and in the precision.
_RATIO_SMOOTHING, _PRECISION_SMOOTHING = 2.0, 1.0
# The squared length of an average row. It is small, so only rows that are much longer are scaled down.
_USUAL_LENGTH = 0.1
# Keeps the log-odds finite of a label that no row has, or that all have.
_RAREST = 1e-9


def tally_labels(family: Family, data: Any, sets: LabelSets) -> Tally:
    """With a class for every row, and one for each label."""
    if not isinstance(family, Bagged):
        rows, labels = sets.one_at_a_time()
        return family.tally(data[rows], labels)
    # Counted by set, a text is tokenized once however many labels it has.
    by_set, members = sets.distinct
    counts = family.tally(data, by_set)
    return like(counts, counts.matrix() @ members, counts.rows @ members)


def shares_of(class_weights: Array) -> Array:
    """The share of all rows that each class has."""
    return np.clip(safe_ratio(class_weights, class_weights[EVERY_ROW]), _RAREST, 1 - _RAREST)


def prior_odds(class_weights: Array) -> Array:
    """Each class's log-odds before any evidence."""
    shares = shares_of(class_weights)
    log_odds: Array = np.log(shares / (1 - shares))
    return log_odds


def usual_weights(family: Family) -> Array:
    return _USUAL_WEIGHTS if isinstance(family, BlendedTokens) else np.ones(1)


def log_ratios(counts: Array, totals: Array, shares: Array, smoothing: float) -> Array:
    """How much likelier a token is with a label than without it. Smoothing is shared out by their rows."""
    ratios: Array = np.log((counts / shares + smoothing) / (np.maximum(totals - counts, 0) / (1 - shares) + smoothing))
    return ratios


def squared_lengths(counts: Counts) -> Array:
    """What each key adds to a row's squared length."""
    totals = of_label(counts, EVERY_ROW)
    lengths: Array = (totals > 0) * safe_ratio(_USUAL_LENGTH * counts.rows[EVERY_ROW], totals.sum())
    return lengths


class BlendedOdds(NamedTuple):
    """The default reading of tokens. A label is told by a few of a row's tokens, so the surest count for the most."""

    counts: Counts
    # (components, cells); and for each key, the first component where it has no cell.
    components: Array
    when_unseen: Array
    squared_lengths: Array

    @classmethod
    def of(cls, counts: Counts, unit: float) -> "BlendedOdds":
        """`unit` is what a row weighs."""
        cells, key_totals = counts.cells, of_label(counts, EVERY_ROW) / unit
        seen, totals = cells.counts / unit, key_totals[cells.keys]
        shares = shares_of(counts.rows)[cells.classes]
        # Log-ratios add up over all of a row's tokens, so they are scaled for the usual number of those.
        scale = np.sqrt(safe_ratio(counts.rows[EVERY_ROW] / unit, key_totals.sum()))
        when_unseen = -scale * np.log1p(key_totals / _RATIO_SMOOTHING)
        ratios = scale * log_ratios(seen, totals, shares, _RATIO_SMOOTHING) - when_unseen[cells.keys]
        precisions = np.clip((seen - totals * shares) / (totals + _PRECISION_SMOOTHING) / (1 - shares), 0, 1) ** 2
        recalls = seen / (counts.rows[cells.classes] / unit + _PRECISION_SMOOTHING)
        components = np.array([ratios, precisions, precisions**2 * np.sqrt(recalls)]) * (cells.classes != EVERY_ROW)
        return cls(counts, components, when_unseen, squared_lengths(counts))

    def weights(self, blend: Array, correction: Any = None) -> BagWeights:
        """Under a (classes, components) blend, and with a sparse (keys, classes) correction."""
        cells = self.counts.cells
        cells = replace(cells, counts=np.einsum("kc,ck->c", self.components, blend[cells.classes]))
        if correction is not None:
            more = correction.tocoo()
            layers = [(self.counts.cells.keys, cells.classes, cells.counts)]
            layers.append((more.row.astype(np.int32), more.col.astype(np.int32), more.data))
            cells = Cells.gather(layers, *correction.shape)
        return BagWeights.of(cells.indptr, cells.classes, cells.counts, self.when_unseen, blend[:, 0])


def label_term(
    family: Bagged, counts: Counts, source: Source, blend: Array, unit: float, correction: Any = None
) -> BagTerm:
    """The term that gives every label's log-odds, under a (classes, components) blend that is 0 for EVERY_ROW."""
    if isinstance(family, BlendedTokens):
        odds = BlendedOdds.of(counts, unit)
        term = _term(family, counts, source, odds.weights(blend, correction))
        return replace(term, squared_strengths=odds.squared_lengths)
    return textbook_term(family, counts, source, blend[:, 0])


def _term(family: Bagged, counts: Counts, source: Source, weights: BagWeights) -> BagTerm:
    """Its training counts are those of all rows, held as if by the first label."""
    everything = two_classes(counts, EVERY_ROW)
    term = bag_term(source, family.values(everything, source), weights)
    counts_for = family.name if family.takes_only_counts(source.kind) else ""
    rows = np.pad(everything.rows, (0, counts.n_classes - len(everything.rows)))
    return replace(term, rows=rows, view=family.view, counts_for=counts_for)


class _Grouping:
    """Gathers the weights of each label in turn. Keys that are equally common make a group."""

    def __init__(self, totals: Array, n_classes: int) -> None:
        distinct, self._group_of = np.unique(totals, return_inverse=True)
        self._table = np.zeros((len(distinct), n_classes))
        self._layers: list[tuple[Array, Array, Array]] = []

    def add(self, place: int, factor: float, weights: BagWeights | RarelyRead, is_unseen: Array) -> None:
        odds = factor * (weights.of_keys(np.arange(len(is_unseen))) * YES_LESS_NO).sum(axis=1)
        self._table[self._group_of[is_unseen], place] = odds[is_unseen]
        odds -= self._table[self._group_of, place]
        keys = np.flatnonzero(odds).astype(np.int32)
        self._layers.append((keys, np.full(len(keys), place, np.int32), odds[keys]))

    def weights(self) -> BagWeights:
        cells = Cells.gather(self._layers, len(self._group_of), self._table.shape[1])
        own = sparse_weights(cells, self._table.shape[1])
        groups = BagWeights.of_table(self._table)
        return GroupedWeights(**vars(own), group_of=np.append(self._group_of, -1), groups=groups)


def textbook_term(family: Bagged, counts: Counts, source: Source, factors: Array) -> BagTerm:
    """Each label's own term as log-odds, times its factor."""
    totals = family.counted(two_classes(counts, EVERY_ROW))[0].cells.key_totals
    presences, absences = (_Grouping(totals, len(factors)) for _ in range(2))
    when_empty = np.zeros(len(factors))
    for place, factor in enumerate(factors[1:], 1):
        own = family.term(two_classes(counts, place), source, np.ones(1))
        is_unseen = np.bincount(own.counts.keys, own.counts.classes, len(totals)) == 0
        presences.add(place, factor, own.weights, is_unseen)
        if own.when_empty is not None and own.absences is not None:
            when_empty[place] = factor * own.when_empty @ YES_LESS_NO
            absences.add(place, factor, own.absences, is_unseen)
    term = _term(family, counts, source, presences.weights())
    return replace(term, when_empty=when_empty, absences=absences.weights()) if when_empty.any() else term


def sparse_weights(cells: Cells, n_classes: int) -> BagWeights:
    no_baselines = np.empty((len(cells.indptr) - 1, 0)), np.empty((0, n_classes))
    return BagWeights.of(cells.indptr, cells.classes, cells.counts, *no_baselines)


def without_rows(counts: Counts, bags: Any, sets: LabelSets, is_present: Array) -> Counts:
    """Less some rows that it holds, given as a sparse (rows, keys) matrix. Every key keeps its place."""
    weighted = sets.members * sets.weights[:, None]
    gone, cells = (bags.T @ weighted).tocoo(), counts.cells
    places = cells.places(gone.row, gone.col)
    left = left_of(cells.counts, np.bincount(places[places >= 0], gone.data[places >= 0], len(cells.counts)))
    matrix = scipy.sparse.csr_array((left, cells.classes, cells.indptr), gone.shape, copy=True)
    matrix.eliminate_zeros()
    return like(counts, matrix, left_of(counts.rows, is_present @ weighted))
