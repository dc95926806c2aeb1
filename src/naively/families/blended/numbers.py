"""Numbers, read as blurred bins, as sharp bins and as Gaussians, all from one histogram."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.binned import Binned, histogram_of
from naively.families.blended.lookup import BlendedLookup, evidence
from naively.families.family import check_amount
from naively.families.working import Values
from naively.kernels import blending
from naively.scoring.encoders import Bins, Encoder
from naively.tallies import Histogram
from naively.tallies.histogram import edges_between

_RANGES_SHOWN = 10
# Rows' worth of the pooled variance in each class's own.
_POOLING = 3.0


def row_sums(table: Array) -> Array:
    sums: Array = table @ np.ones(table.shape[1])
    return sums


def blurred(table: Array, blur: float) -> Array:
    if not blur:
        return table
    # Distance is half in rows and half in distinct values: no unit can change it, and a common value stands apart.
    sizes = row_sums(table)
    gaps = (sizes[:-1] + sizes[1:]) / (4 * sizes.sum()) + 0.5 / len(sizes)
    blending.blur(frozen(table), np.exp(-gaps / blur), result := np.empty_like(table))
    return result


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedNumbers(BlendedLookup):
    """blur, sharp_shrink: chosen by tuning. The share of the data over which a count fades to 1/e, and the
    smoothing of counts that are not blurred.
    """

    name = "blended numbers"
    components = ("blurred bins", "sharp bins", "gaussian with one variance", "gaussian", "gaps")

    blur: float = 0.04
    sharp_shrink: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_amount("blur", self.blur)
        check_amount("sharp_shrink", self.sharp_shrink)

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE if kind is Kind.DATE else Kind.NUMBER

    def tally(self, data: Array, labels: Labels) -> Histogram:
        return histogram_of(data, labels)

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Histogram:
        return Histogram.from_arrays(arrays, n_classes)

    def encoder(self, tally: Histogram, is_date: bool = False) -> Encoder:
        return Bins(edges_between(tally.knots), is_date, tally.knots)

    def values(self, tally: Histogram, source: Source) -> Values:
        return replace(Binned(bins=_RANGES_SHOWN).values(tally, source), smoothing=None)

    def key_totals(self, tally: Histogram) -> Array:
        return row_sums(tally.table)

    def shape(self, tally: Histogram) -> tuple[int, Array]:
        return len(tally.knots), tally.class_sizes()

    def readings(self, tally: Histogram, keys: Array, removed: Array) -> list[Array]:
        totals = np.maximum(tally.class_sizes() - removed, 0)
        tables = (blurred(tally.table, self.blur), self.shrink), (tally.table, self.sharp_shrink)
        bins = [
            evidence(np.maximum(table.T.take(keys, 1).T - removed, 0), totals, self.smoothing(shrink, len(tally.rows)))
            for table, shrink in tables
        ]
        return [*bins, *_gaussians(tally, keys, removed, _POOLING * self.unit)]


def _gaussians(tally: Histogram, keys: Array, removed: Array, pooling: float) -> Array:
    """The evidence of normal curves with one variance for all classes, and with each class's own."""
    table, sizes, weights = tally.table, row_sums(tally.table), tally.class_sizes()
    values = (tally.knots - tally.knots[0]) / (tally.knots[-1] - tally.knots[0])
    values -= values @ sizes / weights.sum()
    values /= np.sqrt(values**2 @ sizes / weights.sum()) or 1.0
    means = safe_ratio(values @ table, weights)
    scatters = ((values - means[:, None]) ** 2 * table.T).sum(axis=1)
    evidences = np.empty((2, len(keys), len(weights)))
    blending.read_gaussians(values[keys], frozen(removed), np.array([weights, means, scatters]), pooling, evidences)
    return evidences
