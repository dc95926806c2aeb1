"""What tuning expects of each family, and the options that it may fill in. A family that is not named gets defaults."""

from dataclasses import replace
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.families import Binned
from naively.families.blended import BlendedCategories, BlendedCodes, BlendedNumbers, BlendedTokens, Calendar
from naively.families.blended.lookup import BlendedLookup, gap_weight
from naively.families.blended.numbers import blurred, row_sums
from naively.families.family import Family
from naively.families.smoothing import Smoothed
from naively.tallies import Counts, Histogram

# The means of the prior on each component's weight, and how far from them weights are expected to end up.
_PRIOR_MEANS: dict[type[Family], tuple[float, ...]] = {
    BlendedCategories: (0.7, 0, 0, 0),
    BlendedCodes: (0, 0, 0, 0),
    Calendar: (0, 0, 0, 0),
    BlendedNumbers: (0.4, 0, 0.1, 0.2, 0),
    BlendedTokens: (0.1, 0.3, 0.3, 0),
}
_DEVIATION, _DEVIATION_OF_TOKENS = 0.7, 2.0
# What is tried. The first of each wins a tie.
_ALPHAS = (1.0, 0.2, 0.03, 0.004, 5.0)
_BINS, _ALPHAS_WITH_BINS = (8, 4, 16, 48, 128), 2
_SHRINKS = np.array([2.0, 0.5, 0.1, 0.02, 8.0, 32.0])
_BLURS = np.array([0.04, 0.1, 0.2, 0.015, 0.005, 0.0])
# Gaps count as evidence if there are this many, and they save this much log-loss in all.
_FEWEST_GAPS, _GAPS_MUST_SAVE = 5, 3.0
# Where more than this share of rows have a value to themselves, a blur must span so many rows.
_MOST_ALONE, _FEWEST_BLURRED = 0.2, 5
_ROUNDING = 1e-9


class RowWeights(NamedTuple):
    """What one row weighs, which a tally alone cannot tell."""

    # On average; and in each class, as much as nearly any row does.
    unit: float
    heavy: Array


def prior_means(family: Family, width: int) -> Array:
    return np.array(_PRIOR_MEANS.get(type(family), np.ones(family.n_weights(width))), float)


def prior_deviation(family: Family) -> float:
    return _DEVIATION_OF_TOKENS if isinstance(family, BlendedTokens) else _DEVIATION


def with_unit(family: Any, unit: float) -> Family:
    """For rows of this weight, if it measures its smoothing in rows."""
    scaled: Family = replace(family, unit=unit) if hasattr(family, "unit") and family.unit != unit else family
    return scaled


@singledispatch
def candidates(family: Family, tally: Any, row: RowWeights) -> list[Family]:
    """The ways to fill in the options that the user left open."""
    return [family]


@candidates.register
def _smoothings(family: Smoothed, tally: Any, row: RowWeights) -> list[Family]:
    is_open = family.alpha is None and family.m is None and not family.components
    smoothings: list[Any] = [family.with_alpha(alpha * row.unit) for alpha in _ALPHAS] if is_open else [family]
    if isinstance(family, Binned) and family.bins is None and family.edges is None:
        return [replace(smoothed, bins=bins) for smoothed in smoothings[:_ALPHAS_WITH_BINS] for bins in _BINS]
    return smoothings


@candidates.register
def _best_for_categories(family: BlendedCategories, tally: Counts, row: RowWeights) -> list[Family]:
    cells, totals = tally.cells, tally.class_sizes()
    shares, shrinks = totals / (totals.sum() or 1), _shrinks(family, tally.n_classes)
    key_totals = cells.key_totals[cells.keys]
    losses = _losses(cells.counts, row.heavy[cells.classes], cells.counts, key_totals, shares[cells.classes], shrinks)
    # The column's main view weighs its gaps.
    gaps = family.is_main_view and _do_gaps_help(family, tally, row)
    return [replace(family, gaps=gaps, shrink=float(_SHRINKS[_first_best(losses)]))]


@candidates.register
def _best_for_numbers(family: BlendedNumbers, tally: Histogram, row: RowWeights) -> list[Family]:
    gaps = _do_gaps_help(family, tally, row)
    if len(tally.knots) < 2:
        return [replace(family, gaps=gaps)]
    keys, classes = tally.table.nonzero()
    cells, sizes, shrinks = tally.table[keys, classes], tally.class_sizes(), _shrinks(family, len(tally.rows))
    tables = blurred(tally.table, _BLURS)
    counts, totals = tables[:, keys, classes], row_sums(tables).take(keys, axis=1)
    losses = _losses(
        cells, row.heavy[classes], counts[:, None], totals[:, None], (sizes / sizes.sum())[classes], shrinks
    )
    # Where values rarely repeat, a narrow blur only remembers each row, and wins by luck.
    rows = row_sums(tally.table) / row.heavy.max()
    is_fine = rows[rows <= 1 + _ROUNDING].sum() > _MOST_ALONE * rows.sum()
    narrowest = min(_FEWEST_BLURRED / rows.sum(), _BLURS[0]) if is_fine else 0
    blur, shrink = divmod(_first_best(np.where(_BLURS[:, None] < narrowest, np.inf, losses)), len(shrinks))
    sharp_shrink = float(_SHRINKS[_first_best(losses[-1])])
    chosen = {"blur": float(_BLURS[blur]), "shrink": float(_SHRINKS[shrink]), "sharp_shrink": sharp_shrink}
    return [replace(family, gaps=gaps, **chosen)]


def _shrinks(family: BlendedLookup, n_classes: int) -> Array:
    return np.array([family.smoothing(shrink, n_classes) for shrink in _SHRINKS.tolist()])


def _do_gaps_help(family: BlendedLookup, tally: Any, row: RowWeights) -> bool:
    if gap_weight(tally, family.key_totals(tally)) / row.unit < _FEWEST_GAPS * (1 - _ROUNDING):
        return False
    table, heavy = family.gap_table(tally) / row.unit, row.heavy / row.unit
    keys, classes = np.nonzero(table)
    cells, shares = table[keys, classes], safe_ratio(tally.rows, tally.rows.sum())[classes]
    (loss,) = _losses(cells, heavy[classes], cells, table.sum(axis=1)[keys], shares, _SHRINKS[:1])
    return bool(loss < -np.log(shares) @ cells - _GAPS_MUST_SAVE)


def _losses(weights: Array, heavy: Array, counts: Array, totals: Array, shares: Array, shrinks: Array) -> Array:
    """For each shrink, the leave-one-out log-loss of predicting the class from this column alone.

    The arguments run over cells: each one's weight, that of a heavy row of its class, its (perhaps blurred) count,
    its key's total and its class's share.
    """
    row, shrinks = np.minimum(weights, heavy), shrinks[:, None]
    odds = np.maximum(totals - row, 0) + shrinks
    odds /= np.maximum(counts - row, 0) + shrinks * shares
    losses: Array = np.log(odds, out=odds) @ weights
    return losses


def _first_best(losses: Array) -> int:
    """The first of the lowest, so that rounding cannot decide between equals."""
    return int((losses <= losses.min() * (1 + _ROUNDING) + _ROUNDING).argmax())
