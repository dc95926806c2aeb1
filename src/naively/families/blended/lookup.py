"""What the blended families with one key a row share: smoothing by class size, and gaps as evidence."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.family import Family, check_amount
from naively.kernels import lookups
from naively.scoring.bag_weights import BagWeights
from naively.scoring.encoders import Encoder
from naively.scoring.table import TableTerm
from naively.tallies.tally import require

# Rows' worth of smoothing for the evidence of a gap.
_GAP_SHRINK = 0.5
_LEAST_SHRINK = 1e-9
_SLOTS_A_CASE = 8


def read_counts(
    table: Array, totals: Array, keys: Array, cases: Labels, shrinks: Any, first: int, ratios: Array
) -> None:
    lookups.read_counts(
        frozen(table), frozen(totals), keys, cases.codes, cases.weights, np.array(shrinks, float), first, ratios
    )


def no_rows(n_cases: int, n_classes: int) -> Labels:
    """Cases from which nothing is left out."""
    return Labels(frozen(np.zeros(n_cases, np.int32)), n_classes, frozen(np.zeros(n_cases)))


def gap_weight(tally: Any, key_totals: Array) -> float:
    """Of the rows without a value."""
    present, everything = float(key_totals.sum()), sum(tally.rows.tolist())
    return everything - present if everything > present * (1 + 1e-9) else 0.0


def find_cases(keys: Array, labels: Labels, n_expected: int) -> tuple[Array, Array]:
    """Rows that are alike in key, class and weight are one case. The first row of each, and the case of each row."""
    slots = np.full(1 << min(len(keys), n_expected).bit_length(), -1, np.int32)
    firsts, case_of = np.empty(len(keys), np.int64), np.empty(len(keys), np.int32)
    return firsts[: lookups.find_cases(frozen(keys), labels.codes, labels.weights, slots, firsts, case_of)], case_of


@dataclass(frozen=True, kw_only=True, repr=False)
class BlendedLookup(Family):
    """
    alpha: if given, all smoothing is fixed at this much for the average class.
    unit, shrink, gaps: chosen by tuning. What a row weighs, the rows' worth of smoothing, and whether a missing value
        is evidence.
    """

    alpha: float | None = None
    unit: float = 1.0
    shrink: float = 2.0
    gaps: bool = False

    def __post_init__(self) -> None:
        check_amount("alpha", self.alpha or 0)
        check_amount("shrink", self.shrink)
        require(check_amount("unit", self.unit) > 0, "a row weighs nothing")

    @abstractmethod
    def encoder(self, tally: Any, is_date: bool = False) -> Encoder:
        """What gives each value its key."""

    @abstractmethod
    def n_keys(self, tally: Any) -> int: ...

    @abstractmethod
    def key_totals(self, tally: Any) -> Array:
        """The weight of the rows that have each key."""

    @abstractmethod
    def read(self, tally: Any, keys: Array, cases: Labels, is_wanted: Array, ratios: Array) -> None:
        """Write the likelihood ratios of the wanted components, but for gaps, with each case's weight left out.

        Keys that are unseen or stand for a gap get none.
        """

    def still_known(self, tally: Any, keys: Array, amounts: Array) -> Array:
        """The keys, with -1 for any that would be unseen without its amount."""
        return keys

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha)

    def smoothing(self, shrink: float, n_classes: int) -> float:
        """The weight to add for this many rows' worth of smoothing."""
        return float(
            max(shrink * self.unit if self.alpha is None else self.alpha * n_classes, _LEAST_SHRINK * self.unit)
        )

    def gap_table(self, tally: Any) -> Array:
        """The weight of each class's rows with a value, and without."""
        present = tally.class_sizes()
        return np.array([present, (tally.rows - present) * (tally.rows > present * (1 + 1e-9))])

    def _features(self, tally: Any, keys: Array, cases: Labels, is_wanted: Array) -> Array:
        """The (cases, classes, components) evidence. The key after the last stands for a gap."""
        n_keys = self.n_keys(tally)
        ratios = np.ones((len(keys), len(tally.rows), len(self.components)))
        if n_keys > 1:
            self.read(tally, frozen(keys, np.int32), cases, is_wanted, ratios)
        if self.gaps:
            is_gap, shrinks = np.where(keys < 0, -1, keys == n_keys), [self.smoothing(_GAP_SHRINK, len(tally.rows))]
            read_counts(
                self.gap_table(tally),
                tally.rows,
                frozen(is_gap, np.int32),
                cases,
                shrinks,
                len(is_wanted) - 1,
                ratios,
            )
        logs: Array = np.log(ratios, out=ratios)
        return logs

    def held_out(self, tally: Any, data: Any, labels: Labels) -> Array:
        encoder = self.encoder(tally)
        keys = encoder.keys_or_gap(data, self.n_keys(tally)) if self.gaps else encoder.keys(data)
        firsts, case_of = find_cases(keys, labels, self.n_keys(tally) * labels.n_classes * _SLOTS_A_CASE)
        cases = labels[firsts]
        keys = self.still_known(tally, keys[firsts], cases.weights)
        return (
            self._features(tally, keys, cases, np.ones(len(self.components), bool))
            .astype(np.float32)
            .take(case_of, axis=0)
        )

    def _scores(self, tally: Any, keys: Array, weights: Array) -> Array:
        features = self._features(tally, keys, no_rows(len(keys), len(tally.rows)), weights != 0)
        return (features.reshape(-1, len(weights)) @ weights).reshape(features.shape[:2])

    def term(self, tally: Any, source: Source, weights: Array) -> TableTerm:
        rows = np.empty(self.n_keys(tally) + 1)
        rows[:-1] = totals = self.key_totals(tally)
        rows[-1] = gap_weight(tally, totals)
        encoder, scores = self.encoder(tally, source.kind is Kind.DATE), self.scores_by_key(tally, weights)
        return TableTerm(source=source, encoder=encoder, scores=scores, rows=rows, scores_gaps=self.gaps)

    def scores_by_key(self, tally: Any, weights: Array) -> Array | BagWeights:
        return self._scores(tally, np.arange(self.n_keys(tally) + 1, dtype=np.int32), weights)
