"""Weighing bags of tokens for all labels together. A label has too few rows for weights of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from naively.additions.correction_fitting import digests_and_folds
from naively.additions.label_correction import Margins, compact, fit_margins, scale_of
from naively.arrays import Array
from naively.bags.bag import Bag
from naively.bags.vocabulary import fingerprints
from naively.columns.label_sets import EVERY_ROW, LabelSets
from naively.columns.reading import Source
from naively.families.bagged import Bagged
from naively.families.blended import BlendedTokens
from naively.families.by_label import (
    BlendedOdds,
    prior_odds,
    sparse_weights,
    squared_lengths,
    textbook_term,
    usual_weights,
    without_rows,
)
from naively.kernels.blending import inverse_length
from naively.kernels.margins import FOLDS
from naively.tallies import Counts
from naively.tallies.by_label import left_of, of_label, two_classes
from naively.tuning.labels.state import BIASES, Weights
from naively.tuning.newton import Problem, fit
from naively.tuning.quadratic import Quadratic

# A label is corrected if so many rows have it and so many lack it, in a sample that is not tiny.
_FEWEST_EACH_WAY, _FEWEST_ROWS = 3, 30
# What is expected of the factor on the prior's log-odds, and of the weight of a margin.
_PRIOR_FACTOR, _MARGIN_WEIGHT = 1.0, 2.0
_DEVIATION = 1.0
# Folds are scored until they hold this many labels, or this many (row, label) pairs.
_ENOUGH_LABELS, _ENOUGH_PAIRS = 1500, 1 << 20
# Of the pairs without the label, at least so many of the likeliest are fitted to, and at most so many of the others.
_FEWEST_DOUBTFUL, _MOST_PLAIN = 2000, 4000
# No row counts for more than this many usual ones.
_HEAVIEST = 4.0


@dataclass(frozen=True)
class Tokenized:
    """A part, with the rows of a sample as a sparse (rows, keys) matrix."""

    name: str
    family: Bagged
    source: Source
    counts: Counts
    bags: Any
    is_present: Array

    @classmethod
    def of(cls, name: str, family: Bagged, source: Source, counts: Counts, data: Any, n_rows: int) -> "Tokenized":
        bag = Bag.joined(bag for _, bag in family.encoder(counts).bags(data, slice(0, n_rows)))
        values = (bag.values if len(bag.values) else 1.0) * (bag.ids >= 0)
        bags = scipy.sparse.csr_array((values, np.maximum(bag.ids, 0), bag.indptr.copy()), (len(bag), counts.n_keys))
        bags.eliminate_zeros()
        missing = getattr(data, "missing", None)
        return cls(name, family, source, counts, bags, np.ones(len(bag)) if missing is None else 1.0 - missing)

    def scaled(self, rows: Array, squares: Array) -> Any:
        """Some rows, each divided by its length."""
        bags = self.bags[rows]
        bags.data *= np.repeat(inverse_length(bags @ squares), np.diff(bags.indptr))
        return bags

    def held_out(self, rows: Array, sets: LabelSets, unit: float) -> tuple[list[Array], Any]:
        """Some rows' (rows, classes) log-odds under each component, had none been counted; and the rows as scaled."""
        counts = without_rows(self.counts, self.bags[rows], sets[rows], self.is_present[rows])
        is_label = (np.arange(counts.n_classes) != EVERY_ROW) * 1.0
        if isinstance(self.family, BlendedTokens):
            odds = BlendedOdds.of(counts, unit)
            bags = self.scaled(rows, odds.squared_lengths)
            blends = (np.outer(is_label, one) for one in np.eye(len(odds.components)))
            return [_scores(odds.weights(blend), bags, bags.indices) for blend in blends], bags
        term = textbook_term(self.family, counts, self.source, is_label)
        bags, pooled = self.bags[rows], self.family.counted(two_classes(counts, EVERY_ROW))[1]
        known = np.where(of_label(counts, EVERY_ROW)[bags.indices] > 0, bags.indices, -1)
        scores = _scores(term.weights, bags, known if pooled is None else pooled[known])
        scores += 0 if term.when_empty is None else np.outer(self.is_present[rows], term.when_empty)
        return [scores], None


def _scores(weights: Any, bags: Any, keys: Array) -> Array:
    weights.add(Bag.of(bags.indptr, keys, bags.data), scores := np.zeros((bags.shape[0], weights.baselines.shape[1])))
    return scores


class Weighed(NamedTuple):
    """Weights by part, each class's factor on its margins, and the (rows, classes) log-odds of the scored rows."""

    weights: Weights
    factors: Array
    held_out: Array


class TokenTuner:
    """Each fold of the sample is scored by the counts and the margins of the others."""

    def __init__(
        self, parts: Sequence[Tokenized], sets: LabelSets, prints: Array, class_weights: Array, unit: float
    ) -> None:
        self._parts, self._sets, self._prints, self._unit = parts, sets, prints, unit
        self._prior_odds = prior_odds(class_weights)
        self._blended = [part for part in parts if isinstance(part.family, BlendedTokens) and part.counts.n_keys]

    def weighed(self, corrects: bool, scores_all: bool) -> tuple[Weighed, Weighed, dict[str, Counts]]:
        """With the corrections and without them; and those, under a factor of 1. Rows not scored have NaN."""
        sets = self._sets
        n_rows = sets.members.sum(axis=0)
        is_corrected = np.minimum(n_rows, len(sets) - n_rows) >= _FEWEST_EACH_WAY
        is_corrected &= corrects and bool(self._blended) and len(sets) >= _FEWEST_ROWS
        rows, features = self._held_out(is_corrected, scores_all)
        plain = self._fitted(rows, features[:-1], np.arange(len(n_rows)) != EVERY_ROW)
        if not is_corrected.any() or not len(rows):
            return plain, plain, {}
        found = self._fitted(rows, features, is_corrected)
        margins = self._margins(np.arange(len(sets)), is_corrected)
        weights = {
            name: np.where(is_corrected[:, None], own, plain.weights[name]) for name, own in found.weights.items()
        }
        factors = found.factors * is_corrected
        weights[BIASES] += (factors * margins.biases)[:, None]
        ends = np.cumsum([part.counts.n_keys for part in self._blended])
        corrections = {
            part.name: compact(margins.weights[end - part.counts.n_keys : end], part.counts.vocabulary)
            for part, end in zip(self._blended, ends, strict=True)
        }
        return Weighed(weights, factors, np.where(is_corrected, found.held_out, plain.held_out)), plain, corrections

    @cached_property
    def _folds(self) -> Array:
        """Near copies share one, or else they would vouch for each other."""
        worded = [(part.bags, part.counts.vocabulary) for part in self._blended if part.family.view != "characters"]
        prints = [fingerprints(vocabulary.spans) for _, vocabulary in worded if vocabulary is not None]
        folds: Array = self._prints % np.uint64(FOLDS)
        if not prints:
            return folds
        bags = scipy.sparse.hstack([bags for bags, vocabulary in worded if vocabulary is not None], "csr")
        pieces = [(slice(0, len(folds)), Bag.of(bags.indptr, bags.indices))]
        digests, by_words = digests_and_folds(pieces, bags.sum(axis=0), np.concatenate(prints))
        return np.where(digests, by_words, folds.astype(np.int32))

    @cached_property
    def _scaled(self) -> Any:
        rows = np.arange(len(self._sets))
        return scipy.sparse.hstack([part.scaled(rows, squared_lengths(part.counts)) for part in self._blended], "csr")

    def _margins(self, rows: Array, is_corrected: Array) -> Margins:
        views = np.concatenate([np.full(part.counts.n_keys, scale_of(part.family.view)) for part in self._blended])
        return fit_margins(self._scaled[rows], views, self._sets[rows], is_corrected)

    def _held_out(self, is_corrected: Array, scores_all: bool) -> tuple[Array, list[Array]]:
        """The scored rows, and their (rows, classes) features: the prior, each part's components, and the margins."""
        sets, scored, by_fold = self._sets, np.empty(0, np.int64), []
        for fold in np.unique(self._folds):
            rows, others = np.flatnonzero(self._folds == fold), np.flatnonzero(self._folds != fold)
            # A sample is scored under its own mix of labels, so that one which is mostly of one teaches no bias for it.
            features = [np.tile(prior_odds(sets.totals), (len(rows), 1))]
            scaled = []
            for part in self._parts:
                scores, bags = part.held_out(rows, sets, self._unit)
                features += scores
                scaled += [bags] * any(part is one for one in self._blended)
            features.append(np.zeros_like(features[0]))
            if is_corrected.any() and len(others):
                margins = self._margins(others, is_corrected)
                bags = scipy.sparse.hstack(scaled, "csr")
                weights = sparse_weights(Counts.of_matrix(margins.weights, None).cells, len(sets.classes))
                features[-1] = _scores(weights, bags, bags.indices) + margins.biases
            by_fold.append(np.array(features, np.float32))
            scored = np.append(scored, rows)
            is_enough = sets.members[scored].nnz - len(scored) >= _ENOUGH_LABELS
            if (is_enough or len(scored) * len(sets.classes) >= _ENOUGH_PAIRS) and not scores_all:
                break
        return scored, list(np.concatenate(by_fold, axis=1))

    def _fitted(self, rows: Array, features: list[Array], is_weighed: Array) -> Weighed:
        """One weight for each feature and one bias, for all the classes that `is_weighed`."""
        sets, n_classes = self._sets, len(is_weighed)
        usual = [usual_weights(part.family) for part in self._parts]
        ends = np.cumsum([1, *map(len, usual)])
        expected = np.concatenate([[_PRIOR_FACTOR], *usual, [_MARGIN_WEIGHT]])[: len(features)]
        # A label that all of the sample has, or none of it, has a prior that no evidence is needed to improve on.
        is_weighed = is_weighed & (sets.totals > 0) & (left_of(sets.totals[:1], sets.totals) > 0)
        has = sets.members[rows].toarray()[:, is_weighed].ravel()
        amounts = np.repeat(np.minimum(sets.weights[rows] / self._unit, _HEAVIEST), is_weighed.sum())
        pairs = np.array([one[:, is_weighed].ravel() for one in features])
        kept, stands_for = _thinned(np.einsum("f,fp->p", expected, pairs), has)
        *weights, bias = fit_odds(list(pairs[:, kept]), has[kept], amounts[kept] * stands_for, expected)
        held_out = np.full((len(sets), n_classes), np.nan)
        held_out[rows] = np.einsum("f,frc->rc", weights, features) + bias
        by_part = {
            part.name: np.tile(weights[start:stop], (n_classes, 1))
            for part, start, stop in zip(self._parts, ends, ends[1:], strict=False)
        }
        biases = (weights[0] - 1) * self._prior_odds + bias
        return Weighed(by_part | {BIASES: biases[:, None]}, np.full(n_classes, weights[-1]), held_out)


def _thinned(usual_scores: Array, has: Array) -> tuple[Array, Array]:
    """The pairs to fit to, and how many each stands for. Most lack the label and plainly so, which teaches little."""
    lacking = np.flatnonzero(has == 0)
    lacking = lacking[np.argsort(-usual_scores[lacking], kind="stable")]
    doubtful, plain = np.split(lacking, [max(_FEWEST_DOUBTFUL, len(has) - len(lacking))])
    whole, spaced = np.append(np.flatnonzero(has), doubtful), plain[:: 1 + len(plain) // _MOST_PLAIN]
    return np.append(whole, spaced), np.append(np.ones(len(whole)), np.full(len(spaced), len(plain)) / len(spaced))


def fit_odds(features: Sequence[Array], has: Array, amounts: Array, expected: Array, offset: float = 0.0) -> Array:
    """Logistic regression: a weight from 0 up for each feature, near the `expected` one, and last a bias."""
    if not len(has):
        return np.append(expected, 0)
    pairs = np.zeros((len(has), 2, len(features)), np.float32)
    pairs[:, 1] = np.transpose(features)
    names = list(map(str, range(len(features) + 2)))
    curvature = np.eye(len(names)) / _DEVIATION**2
    problem = Problem(pairs, has.astype(np.int32), amounts, np.array([0, offset]))
    *weights, no, yes = fit(problem, Quadratic(names, curvature, curvature @ np.append(expected, [0, 0]))).point
    return np.array([*weights, yes - no])
