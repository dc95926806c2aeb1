"""Categories, read under three amounts of smoothing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.columns.reading import Kind
from naively.columns.spans import Spans
from naively.families.blended.lookup import SHRINKS, BlendedLookup, evidence, first_best, held_out_losses
from naively.families.categorical import count_categories, restore_categories
from naively.families.family import RowWeights
from naively.kernels.blending import lift
from naively.tallies import Counts
from naively.tallies.tally import require
from naively.terms import BagTerm, BagWeights, Lookup, Term

_DAY = 86_400


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedCategories(BlendedLookup):
    name = "blended categories"
    ways = ("chosen smoothing", "light smoothing", "heavy smoothing", "gaps")

    def reads(self, kind: Kind) -> Kind:
        return Kind.CATEGORY

    def tally(self, data: Any, labels: Labels) -> Counts:
        return count_categories(data, labels)

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Counts:
        return restore_categories(arrays, n_classes)

    def codes(self, tally: Counts) -> Callable[[Any], Array]:
        assert tally.vocabulary is not None
        return tally.vocabulary.find

    def is_missing(self, data: Spans) -> Array:
        missing: Array = data.lengths == 0
        return missing

    def shape(self, tally: Counts) -> tuple[int, Array]:
        return tally.n_keys, tally.cells.class_totals(tally.n_classes)

    def is_seen(self, tally: Counts, keys: Array, removed: Array) -> Any:
        return (tally.cells.key_totals[keys] > removed.sum(axis=1) * (1 + 1e-9))[:, None, None]

    def usual_weights(self, width: int) -> Array:
        return np.array([0.7, 0, 0, 0])

    def _shrinks(self, n_classes: int) -> Any:
        return self.smoothing(np.array([self.shrink, 0.1, 32.0]), n_classes)

    def chosen(self, tally: Counts, heavy: Array) -> Self:
        cells, totals = tally.cells, self.shape(tally)[1]
        shares, shrinks = safe_ratio(totals, totals.sum())[cells.classes], self.smoothing(SHRINKS, tally.n_classes)
        losses = held_out_losses(
            cells.counts, heavy[cells.classes], cells.counts, cells.key_totals[cells.keys], shares, shrinks
        )
        return replace(self, shrink=float(SHRINKS[first_best(losses)]))

    def readings(self, tally: Counts, keys: Array, removed: Array) -> list[Array]:
        counts = np.maximum(tally.cells.rows_of(keys, tally.n_classes) - removed, 0)
        totals = np.maximum(self.shape(tally)[1] - removed, 0)
        return [evidence(counts, totals, shrink) for shrink in self._shrinks(tally.n_classes)]

    def weighted_term(self, tally: Counts, weights: Array) -> Term:
        if tally.n_keys * tally.n_classes <= Lookup.MOST_CELLS:
            return super().weighted_term(tally, weights)
        # The same evidence as cells, over three baselines: the key's own rarity, being present, and being a gap.
        cells, (n_keys, totals), shrinks = tally.cells, self.shape(tally), self._shrinks(tally.n_classes)
        lifts = lift(cells.counts[:, None], shrinks * (totals / totals.sum())[cells.classes, None]) @ weights[:-1]
        strengths = np.zeros((n_keys + 1, 3))
        strengths[:-1, 0], strengths[:-1, 1], strengths[-1, 2] = (
            lift(cells.key_totals[:, None], shrinks) @ weights[:-1],
            1,
            1,
        )
        gaps = weights[-1] * self._features(tally, np.array([0, n_keys]), np.zeros((2, tally.n_classes)))[..., -1]
        indptr, baselines = np.append(cells.indptr, len(lifts)), np.vstack([-1.0 * (totals > 0), gaps])
        return BagTerm.of_codes(self.encoder(tally), BagWeights.of(indptr, cells.classes, lifts, strengths, baselines))


@dataclass(frozen=True, kw_only=True, repr=False)
class Calendar(BlendedCategories):
    """A date's place in a cycle, in UTC."""

    name = "calendar"

    cycle: Literal["hour", "weekday", "month"] = "weekday"

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.cycle in ("hour", "weekday", "month"), "there is no such cycle")

    @property
    def key_names(self) -> list[str]:
        weekdays, months = "Mon Tue Wed Thu Fri Sat Sun", "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
        return {"hour": [f"{hour}:00" for hour in range(24)], "weekday": weekdays.split(), "month": months.split()}[
            self.cycle
        ]

    def reads(self, kind: Kind) -> Kind:
        return Kind.DATE

    def _places(self, data: Array) -> Array:
        seconds = np.clip(np.nan_to_num(data[:, 0]), -1e15, 1e15).astype(np.int64)
        if self.cycle == "month":
            places = seconds.view("datetime64[s]").astype("datetime64[M]").view(np.int64) % 12
        else:
            places = (
                seconds // 3600 % 24 if self.cycle == "hour" else (seconds // _DAY + 3) % 7
            )  # 1970 began on a Thursday
        return frozen(np.where(self.is_missing(data), -1, places), np.int32)

    def tally(self, data: Any, labels: Labels) -> Counts:
        counts = Counts(labels.n_classes, len(self.key_names))
        counts.add_codes(self._places(data), labels)
        counts.rows = labels.totals
        return counts

    def restore(self, arrays: Any, n_classes: int, kind: Kind, width: int) -> Counts:
        counts = Counts.from_arrays(arrays, n_classes)
        require(counts.vocabulary is None and counts.n_keys == len(self.key_names), "a cycle has the wrong length")
        return counts

    def codes(self, tally: Counts) -> Callable[[Any], Array]:
        return self._places

    def is_missing(self, data: Any) -> Array:
        missing: Array = np.isnan(data[:, 0])
        return missing

    def usual_weights(self, width: int) -> Array:
        return np.zeros(4)

    def rivals(self, tally: Counts, row: RowWeights) -> list[Self]:
        return [self.chosen(tally, row.heavy)]  # the date's own part weighs its gaps
