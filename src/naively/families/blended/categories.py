"""Categories, read under three amounts of smoothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.blended.lookup import BlendedLookup, read_counts
from naively.families.categorical import count_categories, restore_categories
from naively.families.working import Counted, Values
from naively.kernels.blending import lift
from naively.scoring.bag_weights import BagWeights
from naively.scoring.encoders import CYCLES, Categories, Codes, DatePart, Encoder
from naively.scoring.table import MOST_CELLS
from naively.tallies import Counts
from naively.tallies.tally import require

# Rows' worth of smoothing, beside the one that tuning chooses.
_LIGHT, _HEAVY = 0.1, 32.0


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedCategories(BlendedLookup):
    name = "blended categories"
    components = ("chosen smoothing", "light smoothing", "heavy smoothing", "gaps")

    def reads(self, kind: Kind) -> Kind:
        return Kind.CATEGORY

    def tally(self, data: Any, labels: Labels) -> Counts:
        return count_categories(data, labels)

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts:
        return restore_categories(arrays, n_classes)

    def encoder(self, tally: Counts, is_date: bool = False) -> Encoder:
        assert tally.vocabulary is not None
        return Categories(tally.vocabulary)

    def values(self, tally: Counts, source: Source) -> Values:
        return Values(Counted(tally.cells, tally.cells.key_totals > 0, tally.rows), self.encoder(tally))

    def key_totals(self, tally: Counts) -> Array:
        return tally.cells.key_totals

    def n_keys(self, tally: Counts) -> int:
        return tally.n_keys

    def still_known(self, tally: Counts, keys: Array, amounts: Array) -> Array:
        return np.where(np.concatenate([tally.cells.key_totals, [np.inf]])[keys] > amounts * (1 + 1e-9), keys, -1)

    def _shrinks(self, n_classes: int) -> Any:
        return np.array([self.smoothing(shrink, n_classes) for shrink in (self.shrink, _LIGHT, _HEAVY)])

    def read(self, tally: Counts, keys: Array, cases: Labels, is_wanted: Array, ratios: Array) -> None:
        # Cases are fewer than the values of a column that has very many.
        if tally.n_keys <= len(keys):
            table = tally.dense()
        else:
            is_known = (keys >= 0) & (keys < tally.n_keys)
            table = tally.cells.rows_of(keys * is_known, tally.n_classes)
            keys = frozen(np.where(is_known, np.arange(len(keys)), -1), np.int32)
        read_counts(table, tally.class_sizes(), keys, cases, self._shrinks(tally.n_classes), 0, ratios)

    def scores_by_key(self, tally: Counts, weights: Array) -> Array | BagWeights:
        if tally.n_keys * tally.n_classes <= MOST_CELLS:
            return super().scores_by_key(tally, weights)
        # The same evidence as cells, over three baselines: the key's own rarity, being present, and being a gap.
        cells, n_keys, totals = tally.cells, tally.n_keys, tally.class_sizes()
        shrinks = self._shrinks(tally.n_classes)
        lifts = lift(cells.counts[:, None], shrinks * (totals / totals.sum())[cells.classes, None]) @ weights[:-1]
        strengths = np.zeros((n_keys + 1, 3))
        strengths[:-1, 0] = lift(cells.key_totals[:, None], shrinks) @ weights[:-1]
        strengths[:-1, 1] = strengths[-1, 2] = 1
        gaps = self._scores(tally, np.array([0, n_keys]), np.append(np.zeros(len(shrinks)), weights[-1]))
        indptr, baselines = np.append(cells.indptr, len(lifts)), np.vstack([-1.0 * (totals > 0), gaps])
        return BagWeights.of(indptr, cells.classes, lifts, strengths, baselines)


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedCodes(BlendedCategories):
    """A number that may be a name, as a merchant's is."""

    name = "blended codes"

    @property
    def view(self) -> str:
        return "as a category"

    def reads(self, kind: Kind) -> Kind:
        return Kind.NUMBER

    def encoder(self, tally: Counts, is_date: bool = False) -> Encoder:
        assert tally.vocabulary is not None
        return Codes(tally.vocabulary)

    def tally(self, data: Any, labels: Labels) -> Counts:
        return count_categories(Codes.as_bytes(data), labels)

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts:
        counts = restore_categories(arrays, n_classes)
        require((np.diff(arrays["word_offsets"]) == np.float64().itemsize).all(), "a code is no number")
        return counts


@dataclass(frozen=True, kw_only=True, repr=False)
class Calendar(BlendedCategories):
    """A date's place in a cycle, in UTC."""

    name = "calendar"

    cycle: Literal["hour", "weekday", "month"] = "weekday"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.cycle in CYCLES, "there is no such cycle")

    @property
    def view(self) -> str:
        return self.cycle

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE

    def encoder(self, tally: Counts, is_date: bool = False) -> Encoder:
        return DatePart(self.cycle)

    def tally(self, data: Any, labels: Labels) -> Counts:
        counts = Counts(labels.n_classes, len(CYCLES[self.cycle]))
        counts.add_codes(self.encoder(counts).keys(data), labels)
        counts.rows = labels.totals
        return counts

    def restore(self, arrays: Mapping[str, Array], n_classes: int, source: Source) -> Counts:
        counts = Counts.from_arrays(arrays, n_classes)
        require(counts.vocabulary is None and counts.n_keys == len(CYCLES[self.cycle]), "a cycle has the wrong length")
        return counts
