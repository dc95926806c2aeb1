"""Weights for a text whose rows are gone, fitted to rows that are drawn from its counts.

Text tells far more as its counts grow, so weights that were tuned while a model was small do not suit it later.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import frozen, safe_ratio
from naively.bags.bag import Bag
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.families.blended import BlendedTokens
from naively.families.part import Part
from naively.tallies import Counts
from naively.tuning.lots import outgrown
from naively.tuning.newton import Problem, fit
from naively.tuning.policy import prior_deviation, prior_means
from naively.tuning.quadratic import Quadratic
from naively.tuning.state import Choice, Tuning

_MOST_ROWS, _MOST_TOKENS, _MOST_SCORES = 3000, 1 << 20, 1 << 21
# Drawn tokens are independent. Real ones repeat each other's news, and deserve about this share of the weight.
_FOR_DEPENDENCE = 0.47


def for_its_size(tuning: Tuning, parts: Sequence[Part], tallies: Sequence[Any]) -> Tuning:
    """With the texts' weights replaced, as far as the model has outgrown its lots."""
    if not (share := outgrown(tuning.lots, tuning.learned)):
        return tuning
    choices, n_views = list(tuning.choices), Counter(part.source for part in parts)
    for place, (part, tally, choice) in enumerate(zip(parts, tallies, tuning.choices, strict=True)):
        if part.kind is Kind.TEXT and isinstance(choice.family, BlendedTokens) and tally.n_keys:
            weights = _fitted(choice.family, tally) * _FOR_DEPENDENCE / n_views[part.source]
            choices[place] = Choice(choice.family, (1 - share) * choice.weights + share * weights)
    # The biases belong to the former weights.
    is_all_text = all(part.kind is Kind.TEXT for part in parts)
    return replace(tuning, choices=choices, biases=tuning.biases * (1 - share * is_all_text))


def _fitted(family: BlendedTokens, tally: Counts) -> Any:
    labels, bag = _drawn(tally, family.unit)

    def bags(rows: slice) -> list[tuple[slice, Bag]]:
        indptr = bag.indptr[rows.start : rows.stop + 1]
        return [(slice(len(indptr) - 1), Bag.of(indptr - indptr[0], bag.ids[indptr[0] : indptr[-1]]).distinct())]

    log_prior = np.log(np.maximum(tally.rows / tally.rows.sum(), 1e-300))
    problem = Problem(family.held_out_bags(tally, bags, labels), labels.codes, np.ones(len(labels)), log_prior)
    curvature = np.eye(len(family.components)) / prior_deviation(family) ** 2
    return fit(problem, Quadratic(family.components, curvature, curvature @ prior_means(family, 1))).point


def _drawn(tally: Counts, unit: float) -> tuple[Labels, Bag]:
    """Rows of their class's mean length, whose tokens come as often as they were counted in it."""
    random, cells, totals = np.random.default_rng(0), tally.cells, tally.class_sizes()
    lengths = np.ceil(safe_ratio(totals, tally.rows)).astype(np.int64)
    n_rows = max(1, min(_MOST_ROWS, _MOST_TOKENS // max(lengths.max(), 1), _MOST_SCORES // tally.n_classes))
    classes = random.choice(tally.n_classes, n_rows, p=tally.rows / tally.rows.sum())
    class_of = np.repeat(classes, lengths[classes])
    draws = (np.cumsum(totals) - totals)[class_of] + random.random(len(class_of)) * totals[class_of]
    by_class = np.argsort(cells.classes, kind="stable")
    drawn = by_class.take(np.searchsorted(np.cumsum(cells.counts[by_class]), draws), mode="clip")
    labels = Labels(frozen(classes, np.int32), tally.n_classes, frozen(np.full(n_rows, unit)))
    return labels, Bag.of(np.cumsum([0, *lengths[classes]]), cells.keys[drawn])
