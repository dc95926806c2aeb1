"""Families that ask of each token only whether a row has it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from naively.arrays import Array
from naively.families.bagged import Bagged
from naively.families.smoothing import Sample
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
        has_counted_gaps = has_gaps and cells.indptr[len(sample.known) // 2] < len(cells.counts)
        if has_counted_gaps or (self.scores_absence and np.ndim(pseudo)):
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

    def _derive_dense(self, sample: Sample, has_gaps: bool) -> tuple[BagWeights, Array | None]:
        """For when the fractions of unseen tokens differ from key to key, so that no baseline can stand for them."""
        table = np.zeros((len(sample.known), len(sample.rows)))
        table[sample.cells.keys, sample.cells.classes] = sample.cells.counts
        width = len(table) // 2 if has_gaps else len(table)
        rows = sample.rows - table[width:] if has_gaps else sample.rows
        pseudo = np.broadcast_to(self.pseudo_of(sample), len(table))[:width, None]
        present, absent = (sample.known[:width, None] * logs for logs in self.chances(table[:width], rows, pseudo))
        weights = np.concatenate([present - absent, -absent])[: len(table)]
        return BagWeights.of_table(weights), absent.sum(axis=0) if self.scores_absence else None


@dataclass(frozen=True, kw_only=True, repr=False)
class Bernoulli(Presence):
    """As `Presence`, and each known token that a row lacks is scored too."""

    name = "bernoulli"
    scores_absence = True
