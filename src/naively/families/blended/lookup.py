"""What the blended families with one key a row share: smoothing by class size, and gaps as evidence."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from naively.arrays import Array, frozen, safe_ratio
from naively.columns.labels import Labels
from naively.families.family import Family, RowWeights, check_amount
from naively.kernels.blending import lift
from naively.tallies.tally import require
from naively.terms import Lookup, Term

# Rows' worth of smoothing that tuning tries. The first wins a tie.
SHRINKS = np.array([2.0, 0.5, 0.1, 0.02, 8.0, 32.0])
# Gaps count as evidence if there are this many, and they save this much log-loss in all.
_FEWEST_GAPS, _GAPS_MUST_SAVE = 5, 3.0
_LEAST_SHRINK = 1e-9


def evidence(counts: Array, class_totals: Array, shrink: float) -> Array:
    """log P(value | class) / P(value), with `shrink` rows of smoothing shared out by class size.

    Classes run along the last axis. A value that was never seen, or a class with no values, gets 0.
    """
    shares = safe_ratio(class_totals, class_totals.sum(axis=-1, keepdims=True))
    logs = lift(counts, shrink * np.maximum(shares, 1e-30)) - lift(counts.sum(axis=-1, keepdims=True), shrink)
    return np.where((shares > 0) & (np.abs(logs) > 1e-12), logs, 0.0)


def held_out_losses(weights: Array, heavy: Array, counts: Array, totals: Array, shares: Array, shrinks: Array) -> Array:
    """For each shrink, the leave-one-out log-loss of predicting the class from this column alone.

    The arguments run over cells: each one's weight, that of a heavy row of its class, its (perhaps blurred) count,
    its key's total and its class's share.
    """
    row, shrinks = np.minimum(weights, heavy), shrinks[:, None]
    chances = (np.maximum(counts - row, 0) + shrinks * shares) / (np.maximum(totals - row, 0) + shrinks)
    losses: Array = -np.log(chances) @ weights
    return losses


def first_best(losses: Array) -> int:
    """The first of the lowest, so that rounding cannot decide between equals."""
    return int(np.flatnonzero(losses.ravel() <= losses.min() * (1 + 1e-9) + 1e-9)[0])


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
    def codes(self, tally: Any) -> Callable[[Any], Array]:
        """What gives each value its key, or -1 if it is missing or unseen."""

    @abstractmethod
    def is_missing(self, data: Any) -> Array: ...

    @abstractmethod
    def shape(self, tally: Any) -> tuple[int, Array]:
        """The number of keys, and each class's total."""

    @abstractmethod
    def readings(self, tally: Any, keys: Array, removed: Array) -> list[Array]:
        """Each way's (keys, classes) evidence, with the (keys, classes) amounts in `removed` taken out first."""

    @abstractmethod
    def chosen(self, tally: Any, heavy: Array) -> Self:
        """With the options that suit this tally best, when a row of each class weighs up to `heavy`."""

    def is_seen(self, tally: Any, keys: Array, removed: Array) -> Any:
        """Whether each key would still be known, shaped to multiply its features."""
        return True

    def with_alpha(self, alpha: float) -> Self:
        return replace(self, alpha=alpha)

    def with_unit(self, unit: float) -> Self:
        return replace(self, unit=unit)

    def smoothing(self, shrink: Any, n_classes: int) -> Any:
        """The weight to add for this many rows' worth of smoothing."""
        amount = shrink * self.unit if self.alpha is None else 0 * shrink + self.alpha * n_classes
        return np.maximum(amount, _LEAST_SHRINK * self.unit)

    def _gap_table(self, tally: Any) -> Array:
        """The weight of each class's rows with a value, and without."""
        present = self.shape(tally)[1]
        return np.stack([present, np.where(tally.rows > present * (1 + 1e-9), tally.rows - present, 0)])

    def rivals(self, tally: Any, row: RowWeights) -> list[Self]:
        table, heavy = self._gap_table(tally) / row.unit, row.heavy / row.unit
        keys, classes = np.nonzero(table)
        cells, shares = table[keys, classes], safe_ratio(tally.rows, tally.rows.sum())[classes]
        loss = held_out_losses(cells, heavy[classes], cells, table.sum(axis=1)[keys], shares, SHRINKS[:1])[0]
        helps = table[1].sum() >= _FEWEST_GAPS and loss < -np.log(shares) @ cells - _GAPS_MUST_SAVE
        return [replace(self, gaps=bool(helps)).chosen(tally, row.heavy)]

    def _features(self, tally: Any, keys: Array, removed: Array) -> Array:
        """The (keys, classes, features) evidence, for keys in rising order. The key after the last stands for a gap.

        `removed` has a row for each key, or one for them all.
        """
        n_keys = self.shape(tally)[0]
        features = np.zeros((len(keys), len(tally.rows), len(self.usual_weights(1))))
        values = slice(np.count_nonzero(keys < n_keys))
        if n_keys > 1:
            # Sums over a few classes are many times faster when each class is contiguous.
            taken = np.asfortranarray(removed[values])
            for way, reading in enumerate(self.readings(tally, keys[values], taken)):
                features[values, :, way] = reading
        if self.gaps:
            counts = np.maximum(self._gap_table(tally)[(keys >= n_keys).astype(int)] - removed, 0)
            features[..., -1] = evidence(
                counts, np.maximum(tally.rows - removed, 0), self.smoothing(0.5, len(tally.rows))
            )
        features[values] *= self.is_seen(tally, keys[values], removed[values])
        return features

    def _encode(self, codes: Callable[[Any], Array], gap: int, data: Any) -> Array:
        return frozen(np.where(self.is_missing(data), gap, codes(data)), np.int32) if self.gaps else codes(data)

    def encoder(self, tally: Any) -> Callable[[Any], Array]:
        return partial(self._encode, self.codes(tally), self.shape(tally)[0])

    def held_out(self, tally: Any, data: Any, labels: Labels) -> Array:
        # Rows that are alike in key, class and weight are worked out once.
        amounts, amount_of = labels.distinct_weights
        sizes = (self.shape(tally)[0] + 2, labels.n_classes, len(amounts))
        cases = np.ravel_multi_index((self.encoder(tally)(data) + 1, labels.codes, amount_of), sizes)
        cases, case_of = np.unique(cases, return_inverse=True)
        keys, classes, amount_of = np.unravel_index(cases, sizes)
        removed = np.zeros((len(cases), labels.n_classes))
        removed[np.arange(len(cases)), classes] = amounts[amount_of]
        features = self._features(tally, np.maximum(keys - 1, 0), removed) * (keys > 0)[:, None, None]
        return features.astype(np.float32).take(case_of, axis=0)

    def term(self, tally: Any) -> Term:
        return self.weighted_term(tally, self.usual_weights(1))

    def weighted_term(self, tally: Any, weights: Array) -> Term:
        return Lookup(self.encoder(tally), self.scores_by_key(tally, weights))

    def scores_by_key(self, tally: Any, weights: Array) -> Array:
        features = self._features(tally, np.arange(self.shape(tally)[0] + 1), np.zeros((1, len(tally.rows))))
        return (features.reshape(-1, len(weights)) @ weights).reshape(features.shape[:2])
