"""Numbers, read as blurred bins, as sharp bins and as Gaussians, all from one histogram."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.binned import Binned, histogram_of
from naively.families.blended.lookup import BlendedLookup, read_counts
from naively.families.family import check_amount
from naively.families.working import Values
from naively.kernels import lookups
from naively.scoring.encoders import Bins, Encoder
from naively.tallies import Histogram
from naively.tallies.histogram import edges_between

_RANGES_SHOWN = 10
# Rows' worth of the pooled variance in each class's own.
_POOLING = 3.0
_FIRST_GAUSSIAN = 2


def row_sums(table: Array) -> Array:
    sums: Array = table @ np.ones(table.shape[1])
    return sums


def blurred(table: Array, blur: float) -> Array:
    if not blur:
        return table
    lookups.blur(frozen(table), float(blur), result := np.empty_like(table))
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

    def n_keys(self, tally: Histogram) -> int:
        return len(tally.knots)

    def read(self, tally: Histogram, keys: Array, cases: Labels, is_wanted: Array, features: Array) -> None:
        values, summary = np.empty(len(tally.knots)), np.zeros((3, len(tally.rows)))
        lookups.summarise_knots(frozen(tally.knots), frozen(tally.table), values, summary)
        for component, (blur, shrink) in enumerate([(self.blur, self.shrink), (0.0, self.sharp_shrink)]):
            if is_wanted[component]:
                shrinks = [self.smoothing(shrink, len(tally.rows))]
                read_counts(blurred(tally.table, blur), summary[0], keys, cases, shrinks, component, features)
        for component, pooling in enumerate([np.inf, _POOLING * self.unit], _FIRST_GAUSSIAN):
            if is_wanted[component]:
                lookups.read_gaussian(values, summary, keys, cases.codes, cases.weights, pooling, component, features)
