"""Numbers, read as blurred bins, as sharp bins and as Gaussians, all from one histogram."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.binned import Binned, histogram_of
from naively.families.blended.lookup import BlendedLookup
from naively.families.family import check_amount
from naively.families.working import Values
from naively.kernels import lookups
from naively.scoring.encoders import Bins, Encoder
from naively.tallies import Histogram
from naively.tallies.histogram import edges_between

_RANGES_SHOWN = 10
# Rows' worth of the pooled variance in each class's own.
_POOLING = 3.0


def row_sums(table: Array) -> Array:
    sums: Array = table @ np.ones(table.shape[-1])
    return sums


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
        shrinks = (self.smoothing(shrink, len(tally.rows)) for shrink in (self.shrink, self.sharp_shrink))
        options: Any = float(self.blur), *shrinks, _POOLING * self.unit
        given = frozen(tally.knots), frozen(tally.table), options
        lookups.read_numbers(*given, keys, cases.codes, cases.weights, is_wanted, ratios)
