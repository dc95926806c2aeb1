"""Weighing additions beside the single columns, on held-out scores, and keeping those that help."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Array
from naively.tuning.newton import ROUGHLY, Problem, fit, prior_on, scores_of, side_by_side

# How far a factor on what is weighed already, and the weight of a new addition, are expected to move.
_FACTOR_DEVIATION, _WEIGHT_DEVIATION = 0.5, 0.8
# A new addition whose weights are all below this is left out.
_LEAST_WEIGHT = 0.02
# A gain of so many standard errors is no chance.
_SURE = 1.5
# It must also be so many nats; and more with few rows a class, where each has a large pull on the weights.
_LEAST_NATS, _LEAST_NATS_BY_ROWS = 3.0, 500


class Feature(NamedTuple):
    """(rows, classes, components) held-out scores, and the weights that are expected of them."""

    scores: Array
    expected: Array
    is_addition: bool
    # Whether it stays even if it gets no weight.
    is_fixed: bool = True


class Gain(NamedTuple):
    """How far the log-loss of some rows fell, and the standard error of that if the rises are any guide to chance."""

    nats: float
    error: float


@dataclass(frozen=True)
class Weighing:
    # Its features are the (rows, classes, 2) sums of the singles and of the additions, each row's under about the
    # weights that the other rows would have given.
    problem: Problem
    # The singles come first.
    features: Mapping[str, Feature]
    weights: Mapping[str, Array]
    biases: Array

    @classmethod
    def of(cls, problem: Problem, features: Mapping[str, Feature]) -> Self:
        """Under the expected weights."""
        stacked = side_by_side([feature.scores for feature in features.values()])
        by_sum = [
            (0, weight) if one.is_addition else (weight, 0) for one in features.values() for weight in one.expected
        ]
        sums = (stacked.reshape(-1, len(by_sum)) @ np.array(by_sum, np.float32)).reshape(*stacked.shape[:2], -1)
        weights = {name: feature.expected for name, feature in features.items()}
        return cls(replace(problem, features=sums), features, weights, np.zeros(stacked.shape[1]))

    @cached_property
    def scores(self) -> Array:
        return scores_of(self.problem.features, self.problem.log_prior + self.biases)

    @cached_property
    def _judged(self) -> tuple[Array, Array]:
        return self.problem.losses(self.scores)

    @property
    def losses(self) -> Array:
        return self._judged[0]

    @property
    def chances(self) -> Array:
        return self._judged[1]

    @cached_property
    def _rescaled(self) -> Self:
        return self.with_more({})

    def gain_over(self, other: Self, shares: Array | float = 1.0) -> Gain:
        """On this share of each row."""
        weights, falls = self.problem.weights * shares, other.losses - self.losses
        return Gain(float(weights @ falls), float(np.sqrt(2 * weights @ np.minimum(falls, 0) ** 2)))

    def is_clearly_bettered_by(self, other: Self, shares: Array | float = 1.0) -> bool:
        """On this share of each row, by more than chance; and not merely because the single columns were too sure."""

        def is_clear(gain: Gain) -> bool:
            return gain.nats > max(
                _LEAST_NATS + _LEAST_NATS_BY_ROWS * len(self.biases) / self.problem.weights.sum(), _SURE * gain.error
            )

        return is_clear(other.gain_over(self, shares)) and is_clear(other.gain_over(self._rescaled, shares))

    @property
    def loss(self) -> float:
        return float(self.problem.weights @ self.losses)

    def with_more(self, new: Mapping[str, Array]) -> Self:
        """With weights for these scores too. What is weighed already moves together, which is quick."""
        offered = {name: Feature(scores, np.zeros(scores.shape[2]), True, False) for name, scores in new.items()}
        so_far = Feature(self.problem.features, np.ones(2), is_addition=False)
        start = np.concatenate([feature.expected for feature in (so_far, *offered.values())])
        sums, (factors, *found), biases = self._fitted([so_far, *offered.values()], start, n_singles=1)
        weights = {name: own * factors[int(self.features[name].is_addition)] for name, own in self.weights.items()}
        weights |= _kept(offered, found)
        return self._with(sums, {**self.features, **offered}, weights, biases)

    def refitted(self) -> Self:
        """With every weight fitted again."""
        n_singles = sum(len(feature.expected) for feature in self.features.values() if not feature.is_addition)
        start = np.concatenate(list(self.weights.values()))
        sums, weights, biases = self._fitted(list(self.features.values()), start, n_singles)
        return self._with(sums, self.features, _kept(self.features, weights), biases)

    def _fitted(self, features: Sequence[Feature], start: Array, n_singles: int) -> tuple[Array, list[Array], Array]:
        """The two held-out sums, each feature's weights, and the biases."""
        expected = np.concatenate([feature.expected for feature in features])
        names = list(map(str, range(len(expected) + len(self.biases))))
        deviations = np.where(expected > 0, _FACTOR_DEVIATION, _WEIGHT_DEVIATION)
        prior = prior_on(names[: len(expected)], expected, deviations, names[len(expected) :])
        problem = replace(self.problem, features=side_by_side([feature.scores for feature in features]))
        found = fit(problem, prior, np.concatenate([start, self.biases])[: len(prior.names)], ROUGHLY)
        spans = pairwise(accumulate((len(feature.expected) for feature in features), initial=0))
        weights, biases = [found.point[start:stop] for start, stop in spans], found.point[len(expected) :]
        return found.by_group([n_singles, len(expected)]), weights, biases if len(biases) else self.biases

    def _with(self, sums: Array, features: Mapping[str, Feature], weights: Mapping[str, Array], biases: Array) -> Self:
        features = {name: features[name] for name in weights}
        return type(self)(replace(self.problem, features=sums), features, weights, biases)


def _kept(features: Mapping[str, Feature], weights: Sequence[Array]) -> dict[str, Array]:
    """Without the additions that are left with no weight."""
    pairs = zip(features.items(), weights, strict=True)
    return {name: own for (name, feature), own in pairs if feature.is_fixed or max(own.tolist()) > _LEAST_WEIGHT}
