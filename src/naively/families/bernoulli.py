"""Families that ask of each token only whether a row has it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.columns.labels import Labels
from naively.families.bagged import Absences, Bagged
from naively.families.working import Counted
from naively.scoring.bag_weights import BagWeights, RarelyRead
from naively.tallies import Counts

_MOST_LEVELS = 16


@dataclass(frozen=True, kw_only=True, repr=False)
class Presence(Bagged):
    """P(token | class) is (rows that have it + alpha) / (rows + 2 alpha). Only a row's own tokens are scored.

    alpha, m, prior : the smoothing, as `Smoothed` describes it.
    split, ngrams and the other options for text : as `TextOptions` and `Bagged` describe them.

    "win" is in (1 + 1) / (1 + 2) of class 0 and (0 + 1) / (1 + 2) of class 1:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Presence(), tune=False).fit(["win win cash", "lunch"], [0, 1])
    >>> model.predict_proba(["win"]).round(3).tolist()
    [[0.667, 0.333]]
    """

    name = "presence"
    is_binary = True
    scores_absence: ClassVar[bool] = False

    def chances(self, counts: Array, rows: Array, pseudo: Array | float) -> tuple[Array, Array]:
        """The logarithms of P(present) and P(absent)."""
        total = self.pseudo_total(2)
        bottom = np.log(rows + total)
        absent = np.log(np.maximum(rows - counts, 0) + (total - pseudo)) - bottom
        return np.log(counts + pseudo) - bottom, absent if self.scores_absence else 0 * absent

    def derive(self, counted: Counted, has_gaps: bool) -> tuple[BagWeights, Absences | None]:
        cells, pseudo = counted.cells, self.pseudo_of(counted)
        if self._is_dense(counted, has_gaps):
            return self._derive_dense(counted, has_gaps)
        if not self.scores_absence:
            return self.weights(counted), None
        # Each weight is what presence says, less the absence that `when_empty` has already counted.
        present, absent = self.chances(cells.counts, counted.rows[cells.classes], pseudo)
        unseen_present, unseen_absent = self.chances(0 * counted.rows, counted.rows, pseudo)
        absent -= unseen_absent[cells.classes]
        weights = present - absent - unseen_present[cells.classes]
        when_empty = counted.known.sum() * unseen_absent + np.bincount(cells.classes, absent, len(counted.rows))
        baseline = unseen_present - unseen_absent
        if not has_gaps:
            by_key = RarelyRead(cells.indptr, cells.classes, absent, counted.known, unseen_absent)
            presences = BagWeights.of(cells.indptr, cells.classes, weights, counted.known, baseline)
            return presences, Absences(when_empty, by_key)
        # A gap takes its column's absence back. Its baseline differs, so it gets a strength on a second one.
        width = len(counted.known) // 2
        indptr = np.concatenate([cells.indptr[:width], cells.indptr[: width + 1] + len(weights)])
        strengths = np.kron(np.eye(2), counted.known[:width, None])
        classes = np.tile(cells.classes, 2)
        by_key = RarelyRead(indptr, classes, np.tile(absent, 2), np.tile(counted.known[:width], 2), unseen_absent)
        both = np.concatenate([weights, -absent]), strengths, np.stack([baseline, -unseen_absent])
        return BagWeights.of(indptr, classes, *both), Absences(when_empty, by_key)

    def held_out_bag(self, tally: Counts, counted: Counted, bag: Bag, labels: Labels) -> Array:
        cells, has_gaps = counted.cells, self.counts_gaps(tally)
        width = len(counted.known) // 2 if has_gaps else len(counted.known)
        weights, absences = self.derive(counted, has_gaps)
        scores = np.zeros((len(labels), labels.n_classes)) + (absences.when_empty if absences else 0.0)
        weights.add(bag, scores)
        pseudo = np.broadcast_to(self.pseudo_of(counted), len(counted.known))[:width]
        rows, keys, _ = bag.counted()
        rows, keys = rows[counted.known[keys % width]], keys[counted.known[keys % width]]
        is_gap, keys, amounts = keys >= width, keys % width, labels.weights[rows]
        # A token that only this row has becomes unseen: neither present nor absent, for any class.
        vanishes = (cells.key_totals[keys] <= amounts * (1 + 1e-9)) & (tally.vocabulary is not None)
        is_scored = ~(vanishes | is_gap)
        np.subtract.at(
            scores, rows[vanishes], self.chances(0 * counted.rows, counted.rows, pseudo[keys[vanishes], None])[0]
        )
        if not self.scores_absence and not self._is_dense(counted, has_gaps):
            # The sparse weights leave out the smoothed numerator that all classes share.
            scores += np.bincount(rows, np.log(pseudo[keys]), len(labels))[:, None]
        # Only the row's own class has changed, so its score is worked out afresh.
        for label in np.unique(labels.codes):
            counts = np.bincount(cells.keys[cells.classes == label], cells.counts[cells.classes == label], 2 * width)
            counts, seen = counts[:width], counted.rows[label] - counts[width : 2 * width]
            mine, is_own = labels.codes[rows] == label, labels.codes == label
            key, left = keys[mine], np.maximum(seen[keys[mine]] - amounts[mine], 0)
            present = self.chances(np.maximum(counts[key] - amounts[mine], 0), left, pseudo[key])[0]
            absent = self.chances(counts[key], left, pseudo[key])[1]
            scores[is_own, label] = np.bincount(rows[mine], is_scored[mine] * present - absent, len(labels))[is_own]
            if self.scores_absence:
                # Exact for a few different weights. With more, the sum is interpolated between them.
                levels = np.unique(labels.weights[is_own])
                levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), _MOST_LEVELS)).astype(int)]
                sums = [
                    self.chances(counts, np.maximum(seen - level, 0), pseudo)[1] @ counted.known[:width]
                    for level in levels
                ]
                scores[is_own, label] += np.interp(labels.weights[is_own], levels, sums)
        return scores

    def counts_and_rows(self, counted: Counted, has_gaps: bool, keys: Array) -> tuple[Array, Array, Array]:
        """For some keys: the rows of each class that have them, the rows that could have, and the pseudo-counts."""
        width, n_classes = len(counted.known) // (2 if has_gaps else 1), len(counted.rows)
        gaps = counted.cells.rows_of(keys % width + width, n_classes) if has_gaps else np.zeros((len(keys), 1))
        pseudo = np.broadcast_to(self.pseudo_of(counted), len(counted.known))[keys % width, None]
        return counted.cells.rows_of(keys % width, n_classes), counted.rows - gaps, pseudo

    def _is_dense(self, counted: Counted, has_gaps: bool) -> bool:
        has_counted_gaps = has_gaps and counted.cells.indptr[len(counted.known) // 2] < len(counted.cells.counts)
        return bool(has_counted_gaps or (self.scores_absence and np.ndim(self.pseudo_of(counted))))

    def _derive_dense(self, counted: Counted, has_gaps: bool) -> tuple[BagWeights, Absences | None]:
        """For when the fractions of unseen tokens differ from key to key, so that no baseline can stand for them."""
        keys = np.arange(len(counted.known) // (2 if has_gaps else 1))
        present, absent = (
            counted.known[keys, None] * logs for logs in self.chances(*self.counts_and_rows(counted, has_gaps, keys))
        )
        weights = np.concatenate([present - absent, -absent])[: len(counted.known)]
        by_key = BagWeights.of_table(np.concatenate([absent, absent])[: len(counted.known)])
        return BagWeights.of_table(weights), Absences(absent.sum(axis=0), by_key) if self.scores_absence else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Bernoulli(Presence):
    """As `Presence`, and each known token that a row lacks is scored too.

    alpha, m, prior : the smoothing, as `Smoothed` describes it.
    split, ngrams and the other options for text : as `TextOptions` and `Bagged` describe them.

    "win", no "cash" and no "lunch" give 2/3 · 1/3 · 2/3 for class 0, and 1/3 · 2/3 · 1/3 for class 1:

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Bernoulli(), tune=False).fit(["win win cash", "lunch"], [0, 1])
    >>> model.predict_proba(["win"]).round(3).tolist()
    [[0.667, 0.333]]
    """

    name = "bernoulli"
    scores_absence = True
