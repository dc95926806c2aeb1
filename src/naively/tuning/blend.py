"""How far a lot of rows moved the model from its sum over single columns."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from naively.arrays import Array, safe_ratio


@dataclass(frozen=True)
class Blend:
    """Whatever it does not name is 0, so an empty one changes nothing, and the mean of several is their mean score."""

    # The weights of each addition's components, by its id.
    weights: Mapping[str, Array] = field(default_factory=dict)
    # What is added to the factor of 1 on each part, and to each class's bias.
    shifts: Mapping[str, float] = field(default_factory=dict)
    # What it adds to the estimate of accuracy.
    gain: float = 0.0

    @classmethod
    def mean(cls, blends: Iterable[Self], rows: Iterable[float]) -> Self:
        pairs = [(blend, weight) for blend, weight in zip(blends, rows, strict=True) if weight > 0]
        total, weights = sum(weight for _, weight in pairs), dict[str, Array]()
        shifts: dict[str, float] = defaultdict(float)
        for blend, weight in pairs:
            for name, own in blend.weights.items():
                weights[name] = weights.get(name, np.zeros(len(own))) + own * (weight / total)
            for name, shift in blend.shifts.items():
                shifts[name] += shift * (weight / total)
        return cls(weights, dict(shifts), sum(blend.gain * (weight / total) for blend, weight in pairs))

    def among(self, additions: Container[str]) -> Self:
        """With only these. The single columns take back the part that the others had."""
        weights = {name: own for name, own in self.weights.items() if name in additions}
        if len(weights) == len(self.weights):
            return self
        share = float(safe_ratio(*(np.sum([own.sum() for own in some.values()]) for some in (weights, self.weights))))
        return type(self)(
            weights, {name: share * shift for name, shift in self.shifts.items() if share}, share * self.gain
        )
