"""Tokens, counted once a row, weighted by how well each tells the classes apart, under four amounts of smoothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from naively import threads
from naively.arrays import Array, frozen, safe_ratio
from naively.bags.bag import Bag
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.errors import InputError
from naively.families.bagged import Bagged, bag_term
from naively.families.blended.lookup import find_cases
from naively.families.family import check_amount
from naively.families.multinomial import Multinomial
from naively.kernels import blending
from naively.scoring.bag_weights import BagWeights
from naively.scoring.token_weights import BagTerm
from naively.tallies import Counts
from naively.tallies.tally import require

_MOST_GRAMS = 1_200_000
_MOST_CASES = 1 << 14
_ALPHAS = np.array([0.02, 0.2, 1.5, 10.0])
# Gives some rows, a few at a time, with their place among those rows.
Bags = Callable[[slice], Iterable[tuple[slice, Bag]]]


class _Spread(NamedTuple):
    """How a tally's tokens are spread over the classes."""

    # Of each class, its share of all tokens; and what each level of smoothing adds to its counts.
    shares: Array
    pseudo_counts: Array
    # Of each key.
    divergences: Array
    # Most cells are alike in class and count. Each case of those is worked out once.
    cases: Labels
    case_of: Array

    def lifts(self) -> Array:
        """Of each case, under each level of smoothing."""
        lifts: Array = blending.lift(self.cases.weights[:, None], self.pseudo_counts[self.cases.codes])
        return lifts


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedTokens(Bagged):
    """unit: chosen by tuning. What a row weighs."""

    name = "blended tokens"
    components = tuple(f"alpha {alpha:g}" for alpha in _ALPHAS)
    is_binary = True

    unit: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(check_amount("unit", self.unit) > 0, "a row weighs nothing")

    @property
    def view(self) -> str:
        if self.split == "marks":
            return "words" if self.ngrams == 1 else "pairs"
        return "characters" if self.split == "characters" else "presence"

    @property
    def is_main_view(self) -> bool:
        return self.split == "marks" and self.ngrams == 1

    def bounded(self, tally: Counts) -> Counts:
        # Words level off, but pairs of them never do.
        return tally if self.ngrams == 1 else tally.within(_MOST_GRAMS)

    def _spread(self, tally: Counts, shares: Array | None) -> _Spread:
        cells = tally.cells
        if shares is None:
            totals = cells.class_totals(tally.n_classes)
            shares = np.maximum(safe_ratio(totals, totals.sum()), 1e-30)
        alphas = _ALPHAS * self.unit if self.alpha is None else np.full(len(_ALPHAS), max(self.alpha, 1e-9))
        by_cell = Labels(frozen(cells.classes), tally.n_classes, frozen(cells.counts))
        firsts, case_of = find_cases(cells.counts.clip(max=_MOST_CASES).astype(np.int32), by_cell, _MOST_CASES)
        cases, divergences = by_cell[firsts], np.empty(tally.n_keys)
        parts = blending.divergence_part(cases.weights, shares[cases.codes])
        blending.add_up_cases(frozen(cells.indptr), case_of, parts, divergences)
        if self.counts_gaps(tally):
            divergences[tally.n_keys // 2 :] = -np.inf
        return _Spread(shares, tally.n_classes * shares[:, None] * alphas, divergences, cases, case_of)

    def held_out(self, tally: Counts, data: Any, labels: Labels, shares: Array | None = None) -> Array:
        """The classes' shares of all tokens count as a setting: they do not change with the row."""
        order = labels.order  # a token's next row is then likely to be of the same class
        scores = self.held_out_bags(tally, partial(self.encoder(tally).bags, data[order]), labels[order], shares)
        return scores.take(np.argsort(order), axis=0)

    def held_out_bags(self, tally: Counts, bags: Bags, labels: Labels, shares: Array | None = None) -> Array:
        cells, spread = tally.cells, self._spread(tally, shares)
        lifts = spread.lifts().astype(np.float32)
        by_cell = cells.indptr, cells.classes, cells.counts, spread.case_of
        arrays = (*by_cell, lifts, spread.divergences, cells.key_totals, spread.shares, spread.pseudo_counts)
        known = [frozen(array) for array in arrays]
        scores = np.zeros((len(labels), labels.n_classes, len(_ALPHAS)), np.float32)

        def score(rows: slice) -> None:
            for place, bag in bags(rows):
                own = labels[rows][place]
                given: Any = (bag.indptr, bag.ids, own.codes, own.weights, self.unit, *known, scores[rows][place])
                blending.hold_out_tokens(*given)

        threads.run(score, threads.even_slices(len(labels), threads.shares(1000 * len(labels), 1e6)))
        return scores

    def term(self, tally: Counts, source: Source, weights: Array, shares: Array | None = None) -> BagTerm:
        cells, spread = tally.cells, self._spread(tally, shares)
        squared = blending.squared_strength(spread.divergences, cells.key_totals, self.unit)
        lifts = (spread.lifts() @ weights).take(spread.case_of) * np.repeat(np.sqrt(squared), np.diff(cells.indptr))
        none = np.empty((tally.n_keys, 0)), np.empty((0, tally.n_classes))
        term = bag_term(source, self.values(tally, source), BagWeights.of(cells.indptr, cells.classes, lifts, *none))
        return replace(term, squared_strengths=squared)


@dataclass(frozen=True, kw_only=True, repr=False)
class Text(Multinomial):
    """A column is text, whatever it looks like, and is read as the default reads text. It takes no options.

    Tuning blends its words, pairs and characters, and corrects them. With `tune=False` it is "multinomial":

    >>> from naively import NaiveBayes
    >>> model = NaiveBayes(Text(), tune=False).fit(["win win cash", "lunch"], [0, 1])
    >>> model.predict_proba(["win"]).round(3).tolist()
    [[0.667, 0.333]]
    """

    name = "text"

    def __post_init__(self) -> None:
        for option in self.options():
            raise InputError(f'"text" has no option "{option}", as tuning chooses for it. Use "multinomial".')

    def reads(self, kind: Kind) -> Kind:
        return Kind.TEXT
