"""Numbers, read as blurred bins, as sharp bins and as bell curves, all from one histogram."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.families.binned import histogram_of
from naively.families.blended.lookup import SHRINKS, BlendedLookup, evidence, first_best, held_out_losses
from naively.families.family import check_amount
from naively.kernels import blending
from naively.tallies import Histogram
from naively.tallies.histogram import bin_codes, edges_between
from naively.terms import Stairs

# The share of the data over which a count fades to 1/e. The first wins a tie.
_BLURS = (0.04, 0.1, 0.2, 0.015, 0.005, 0.0)
_MOST_ALONE, _FEWEST_BLURRED = 0.2, 5
# Rows' worth of the pooled variance in each class's own.
_POOLING = 3.0


def _row_sums(table: Array) -> Array:
    sums: Array = table @ np.ones(table.shape[1])
    return sums


def blurred(table: Array, blur: float) -> Array:
    if not blur:
        return table
    # Distance is half in rows and half in distinct values: no unit can change it, and a common value stands apart.
    sizes = _row_sums(table)
    gaps = (sizes[:-1] + sizes[1:]) / (4 * sizes.sum()) + 0.5 / len(sizes)
    blending.blur(frozen(table), np.exp(-gaps / blur), result := np.empty_like(table))
    return result


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedNumbers(BlendedLookup):
    """blur, sharp_shrink: chosen by tuning. How far counts spread, and the smoothing of those that do not."""

    name = "blended numbers"
    ways = ("blurred bins", "sharp bins", "gaussian with one variance", "gaussian", "gaps")

    blur: float = _BLURS[0]
    sharp_shrink: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_amount("blur", self.blur)
        check_amount("sharp_shrink", self.sharp_shrink)

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE if kind is Kind.DATE else Kind.NUMBER

    def tally(self, data: Array, labels: Labels) -> Histogram:
        return histogram_of(data, labels)

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Histogram:
        return Histogram.from_arrays(arrays, n_classes)

    def codes(self, tally: Histogram) -> Callable[[Any], Array]:
        edges = edges_between(tally.knots)
        return lambda data: (
            bin_codes(data[:, 0], edges) if len(tally.knots) else frozen(np.full(len(data), -1, np.int32))
        )

    def is_missing(self, data: Array) -> Array:
        missing: Array = np.isnan(data[:, 0])
        return missing

    def shape(self, tally: Histogram) -> tuple[int, Array]:
        return len(tally.knots), tally.class_sizes()

    def usual_weights(self, width: int) -> Array:
        return np.array([0.4, 0, 0.1, 0.2, 0])

    def chosen(self, tally: Histogram, heavy: Array) -> Self:
        if len(tally.knots) < 2:
            return self
        keys, classes = np.nonzero(tally.table)
        cells, shares = tally.table[keys, classes], (tally.table.sum(axis=0) / tally.table.sum())[classes]
        shrinks, tables = self.smoothing(SHRINKS, len(tally.rows)), (blurred(tally.table, blur) for blur in _BLURS)
        losses = np.array(
            [
                held_out_losses(cells, heavy[classes], t[keys, classes], _row_sums(t)[keys], shares, shrinks)
                for t in tables
            ]
        )
        # Where values rarely repeat, a narrow blur only remembers each row, and wins by luck.
        rows = _row_sums(tally.table) / heavy.max()
        is_fine = rows[rows <= 1 + 1e-9].sum() > _MOST_ALONE * rows.sum()
        narrowest = min(_FEWEST_BLURRED / rows.sum(), _BLURS[0]) if is_fine else 0
        blur, shrink = divmod(first_best(np.where(np.array(_BLURS)[:, None] < narrowest, np.inf, losses)), len(shrinks))
        return replace(
            self, blur=_BLURS[blur], shrink=float(SHRINKS[shrink]), sharp_shrink=float(SHRINKS[first_best(losses[-1])])
        )

    def readings(self, tally: Histogram, keys: Array, removed: Array) -> list[Array]:
        totals = np.maximum(tally.class_sizes() - removed, 0)
        ways = (blurred(tally.table, self.blur), self.shrink), (tally.table, self.sharp_shrink)
        bins = [
            evidence(np.maximum(table.T.take(keys, 1).T - removed, 0), totals, self.smoothing(shrink, len(tally.rows)))
            for table, shrink in ways
        ]
        return [*bins, *_bells(tally, keys, removed, _POOLING * self.unit)]

    def weighted_term(self, tally: Histogram, weights: Array) -> Stairs:
        table = self.scores_by_key(tally, weights)
        return Stairs.of(edges_between(tally.knots), table[:-1], table[-1])


def _bells(tally: Histogram, keys: Array, removed: Array, pooling: float) -> Array:
    """The evidence of normal curves with one variance for all classes, and with each class's own."""
    table, sizes, weights = tally.table, _row_sums(tally.table), tally.class_sizes()
    values = (tally.knots - tally.knots[0]) / (tally.knots[-1] - tally.knots[0])
    values -= values @ sizes / weights.sum()
    values /= np.sqrt(values**2 @ sizes / weights.sum()) or 1.0
    means = safe_ratio(values @ table, weights)
    scatters = ((values - means[:, None]) ** 2 * table.T).sum(axis=1)
    bells = np.empty((2, len(keys), len(weights)))
    blending.read_bells(values[keys], frozen(removed), np.array([weights, means, scatters]), pooling, bells)
    return bells
