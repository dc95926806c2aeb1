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
# Beside so many, its own is nothing.
_ONLY_POOLED = 1e100
_FIRST_GAUSSIAN = 2


def row_sums(table: Array) -> Array:
    sums: Array = table @ np.ones(table.shape[-1])
    return sums


def blurred(table: Array, blurs: Array) -> Array:
    """A table for each."""
    lookups.blur(frozen(table), blurs, tables := np.empty((len(blurs), *table.shape)))
    return tables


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

    def read(self, tally: Histogram, keys: Array, cases: Labels, is_wanted: Array, ratios: Array) -> None:
        table, values, summary = frozen(tally.table), np.empty(len(tally.knots)), np.zeros((3, len(tally.rows)))
        lookups.summarise_knots(frozen(tally.knots), table, values, summary)
        blurs, shrinks = (self.blur, 0.0), (self.shrink, self.sharp_shrink)
        for component in is_wanted[:_FIRST_GAUSSIAN].nonzero()[0].tolist():
            counts = blurred(table, np.array([blurs[component]], float))[0] if blurs[component] else table
            shrink = self.smoothing(shrinks[component], len(tally.rows))
            read_counts(counts, summary[0], keys, cases, [shrink], component, ratios)
        for component, pooling in enumerate([_ONLY_POOLED, _POOLING * self.unit], _FIRST_GAUSSIAN):
            if is_wanted[component]:
                lookups.read_gaussian(values, summary, keys, cases.codes, cases.weights, pooling, component, ratios)
