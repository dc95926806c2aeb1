"""What the blended families with one key a row share: smoothing by class size, and gaps as evidence."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.columns.labels import Labels
from naively.columns.reading import Kind, Source
from naively.families.family import Family, check_amount
from naively.kernels.blending import lift
from naively.scoring.bag_weights import BagWeights
from naively.scoring.encoders import Encoder
from naively.scoring.table import TableTerm
from naively.tallies.tally import require

# Rows' worth of smoothing for the evidence of a gap.
_GAP_SHRINK = 0.5
_LEAST_SHRINK = 1e-9


def evidence(counts: Array, class_totals: Array, shrink: float) -> Array:
    """log P(value | class) / P(value), with `shrink` rows of smoothing shared out by class size.

    Classes run along the last axis. A value that was never seen, or a class with no values, gets 0.
    """
    shares = safe_ratio(class_totals, class_totals.sum(axis=-1, keepdims=True))
    logs = lift(counts, shrink * np.maximum(shares, 1e-30)) - lift(counts.sum(axis=-1, keepdims=True), shrink)
    return np.where((shares > 0) & (np.abs(logs) > 1e-12), logs, 0.0)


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
    def shape(self, tally: Any) -> tuple[int, Array]:
        """The number of keys, and each class's total."""

    @abstractmethod
    def key_totals(self, tally: Any) -> Array:
        """The weight of the rows that have each key."""

    @abstractmethod
    def readings(self, tally: Any, keys: Array, removed: Array) -> list[Array]:
        """Each component's (keys, classes) evidence, with the (keys, classes) amounts in `removed` taken out first."""

    def is_seen(self, tally: Any, keys: Array, removed: Array) -> Any:
        """Whether each key would still be known, shaped to multiply its features."""
        return True

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha)

    def smoothing(self, shrink: Any, n_classes: int) -> Any:
        """The weight to add for this many rows' worth of smoothing."""
        amount = shrink * self.unit if self.alpha is None else 0 * shrink + self.alpha * n_classes
        return np.maximum(amount, _LEAST_SHRINK * self.unit)

    def gap_table(self, tally: Any) -> Array:
        """The weight of each class's rows with a value, and without."""
        present = self.shape(tally)[1]
        return np.stack([present, np.where(tally.rows > present * (1 + 1e-9), tally.rows - present, 0)])

    def _features(self, tally: Any, keys: Array, removed: Array) -> Array:
        """The (keys, classes, features) evidence, for keys in rising order. The key after the last stands for a gap.

        `removed` has a row for each key, or one for them all.
        """
        n_keys = self.shape(tally)[0]
        features = np.zeros((len(keys), len(tally.rows), len(self.components)))
        values = slice(np.count_nonzero(keys < n_keys))
        if n_keys > 1:
            # Sums over a few classes are many times faster when each class is contiguous.
            taken = np.asfortranarray(removed[values])
            for component, reading in enumerate(self.readings(tally, keys[values], taken)):
                features[values, :, component] = reading
        if self.gaps:
            counts = np.maximum(self.gap_table(tally)[(keys >= n_keys).astype(int)] - removed, 0)
            features[..., -1] = evidence(
                counts, np.maximum(tally.rows - removed, 0), self.smoothing(_GAP_SHRINK, len(tally.rows))
            )
        features[values] *= self.is_seen(tally, keys[values], removed[values])
        return features

    def held_out(self, tally: Any, data: Any, labels: Labels) -> Array:
        # Rows that are alike in key, class and weight are worked out once.
        amounts, amount_of = labels.distinct_weights
        sizes = (self.shape(tally)[0] + 2, labels.n_classes, len(amounts))
        encoder = self.encoder(tally)
        keys = encoder.keys_or_gap(data, self.shape(tally)[0]) if self.gaps else encoder.keys(data)
        cases = np.ravel_multi_index((keys + 1, labels.codes, amount_of), sizes)
        cases, case_of = np.unique(cases, return_inverse=True)
        keys, classes, amount_of = np.unravel_index(cases, sizes)
        removed = np.zeros((len(cases), labels.n_classes))
        removed[np.arange(len(cases)), classes] = amounts[amount_of]
        features = self._features(tally, np.maximum(keys - 1, 0), removed) * (keys > 0)[:, None, None]
        return features.astype(np.float32).take(case_of, axis=0)

    def term(self, tally: Any, source: Source, weights: Array) -> TableTerm:
        rows = np.append(self.key_totals(tally), self.gap_table(tally)[1].sum())
        encoder, scores = self.encoder(tally, source.kind is Kind.DATE), self.scores_by_key(tally, weights)
        return TableTerm(source=source, encoder=encoder, scores=scores, rows=rows, scores_gaps=self.gaps)

    def scores_by_key(self, tally: Any, weights: Array) -> Array | BagWeights:
        features = self._features(tally, np.arange(self.shape(tally)[0] + 1), np.zeros((1, len(tally.rows))))
        return (features.reshape(-1, len(weights)) @ weights).reshape(features.shape[:2])
