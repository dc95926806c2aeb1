"""Families that ask of each token only whether a row has it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from naively.arrays import Array
from naively.bags.bag import Bag
from naively.columns.labels import Labels
from naively.families.bagged import Bagged
from naively.families.smoothing import Sample
from naively.tallies import Counts
from naively.terms import BagWeights


@dataclass(frozen=True, kw_only=True, repr=False)
class Presence(Bagged):
    """P(token | class) is (rows that have it + alpha) / (rows + 2 alpha). Only a row's own tokens are scored."""

    name = "presence"
    is_binary = True
    scores_absence: ClassVar[bool] = False

    def chances(self, counts: Array, rows: Array, pseudo: Array | float) -> tuple[Array, Array]:
        """The logarithms of P(present) and P(absent)."""
        total = self.pseudo_total(2)
        bottom = np.log(rows + total)
        absent = np.log(np.maximum(rows - counts, 0) + (total - pseudo)) - bottom
        return np.log(counts + pseudo) - bottom, absent if self.scores_absence else 0 * absent

    def derive(self, sample: Sample, has_gaps: bool) -> tuple[BagWeights, Array | None]:
        cells, pseudo = sample.cells, self.pseudo_of(sample)
        if self._is_dense(sample, has_gaps):
            return self._derive_dense(sample, has_gaps)
        if not self.scores_absence:
            return self.weights(sample), None
        # Each weight is what presence says, less the absence that `when_empty` has already counted.
        present, absent = self.chances(cells.counts, sample.rows[cells.classes], pseudo)
        unseen_present, unseen_absent = self.chances(0 * sample.rows, sample.rows, pseudo)
        absent -= unseen_absent[cells.classes]
        weights = present - absent - unseen_present[cells.classes]
        when_empty = sample.known.sum() * unseen_absent + np.bincount(cells.classes, absent, len(sample.rows))
        baseline = unseen_present - unseen_absent
        if not has_gaps:
            return BagWeights.of(cells.indptr, cells.classes, weights, sample.known, baseline), when_empty
        # A gap takes its column's absence back. Its baseline differs, so it gets a strength on a second one.
        width = len(sample.known) // 2
        indptr = np.concatenate([cells.indptr[:width], cells.indptr[: width + 1] + len(weights)])
        strengths = np.kron(np.eye(2), sample.known[:width, None])
        both = np.tile(cells.classes, 2), np.concatenate([weights, -absent])
        return BagWeights.of(indptr, *both, strengths, np.stack([baseline, -unseen_absent])), when_empty

    def held_out_bag(self, tally: Counts, sample: Sample, bag: Bag, labels: Labels) -> Array:
        cells, has_gaps = sample.cells, self.counts_gaps(tally)
        width = len(sample.known) // 2 if has_gaps else len(sample.known)
        weights, when_empty = self.derive(sample, has_gaps)
        scores = np.zeros((len(labels), labels.n_classes)) + (0.0 if when_empty is None else when_empty)
        weights.add(bag, scores)
        pseudo = np.broadcast_to(self.pseudo_of(sample), len(sample.known))[:width]
        rows, keys, _ = bag.counted()
        rows, keys = rows[sample.known[keys % width]], keys[sample.known[keys % width]]
        is_gap, keys, amounts = keys >= width, keys % width, labels.weights[rows]
        # A token that only this row has becomes unseen: neither present nor absent, for any class.
        vanishes = (cells.key_totals[keys] <= amounts * (1 + 1e-9)) & (tally.vocabulary is not None)
        is_scored = ~(vanishes | is_gap)
        np.subtract.at(
            scores, rows[vanishes], self.chances(0 * sample.rows, sample.rows, pseudo[keys[vanishes], None])[0]
        )
        if not self.scores_absence and not self._is_dense(sample, has_gaps):
            # The sparse weights leave out the smoothed numerator that all classes share.
            scores += np.bincount(rows, np.log(pseudo[keys]), len(labels))[:, None]
        # Only the row's own class has changed, so its score is worked out afresh.
        for label in np.unique(labels.codes):
            counts = np.bincount(cells.keys[cells.classes == label], cells.counts[cells.classes == label], 2 * width)
            counts, seen = counts[:width], sample.rows[label] - counts[width : 2 * width]
            mine, is_own = labels.codes[rows] == label, labels.codes == label
            key, left = keys[mine], np.maximum(seen[keys[mine]] - amounts[mine], 0)
            present = self.chances(np.maximum(counts[key] - amounts[mine], 0), left, pseudo[key])[0]
            absent = self.chances(counts[key], left, pseudo[key])[1]
            scores[is_own, label] = np.bincount(rows[mine], is_scored[mine] * present - absent, len(labels))[is_own]
            if self.scores_absence:
                # Exact for up to 16 different weights. With more, the sum is interpolated between them.
                levels = np.unique(labels.weights[is_own])
                levels = levels[np.linspace(0, len(levels) - 1, min(len(levels), 16)).astype(int)]
                sums = [
                    self.chances(counts, np.maximum(seen - level, 0), pseudo)[1] @ sample.known[:width]
                    for level in levels
                ]
                scores[is_own, label] += np.interp(labels.weights[is_own], levels, sums)
        return scores

    def counts_and_rows(self, sample: Sample, has_gaps: bool, keys: Array) -> tuple[Array, Array, Array]:
        """For some keys: the rows of each class that have them, the rows that could have, and the pseudo-counts."""
        width, n_classes = len(sample.known) // (2 if has_gaps else 1), len(sample.rows)
        gaps = sample.cells.rows_of(keys % width + width, n_classes) if has_gaps else np.zeros((len(keys), 1))
        pseudo = np.broadcast_to(self.pseudo_of(sample), len(sample.known))[keys % width, None]
        return sample.cells.rows_of(keys % width, n_classes), sample.rows - gaps, pseudo

    def absence(self, sample: Sample, has_gaps: bool, keys: Array) -> Array:
        is_known = sample.known[keys % (len(sample.known) // (2 if has_gaps else 1)), None]
        absent: Array = is_known * self.chances(*self.counts_and_rows(sample, has_gaps, keys))[1]
        return absent

    def _is_dense(self, sample: Sample, has_gaps: bool) -> bool:
        has_counted_gaps = has_gaps and sample.cells.indptr[len(sample.known) // 2] < len(sample.cells.counts)
        return bool(has_counted_gaps or (self.scores_absence and np.ndim(self.pseudo_of(sample))))

    def _derive_dense(self, sample: Sample, has_gaps: bool) -> tuple[BagWeights, Array | None]:
        """For when the fractions of unseen tokens differ from key to key, so that no baseline can stand for them."""
        keys = np.arange(len(sample.known) // (2 if has_gaps else 1))
        present, absent = (
            sample.known[keys, None] * logs for logs in self.chances(*self.counts_and_rows(sample, has_gaps, keys))
        )
        weights = np.concatenate([present - absent, -absent])[: len(sample.known)]
        return BagWeights.of_table(weights), absent.sum(axis=0) if self.scores_absence else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Bernoulli(Presence):
    """As `Presence`, and each known token that a row lacks is scored too."""

    name = "bernoulli"
    scores_absence = True
