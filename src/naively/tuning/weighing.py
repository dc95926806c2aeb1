"""Weighing additions beside the single columns, on held-out scores, and keeping those that help."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Array
from naively.tuning.newton import Problem, fit, prior_on, side_by_side

# How far a factor on what is weighed already, and the weight of a new addition, are expected to move.
_FACTOR_DEVIATION, _WEIGHT_DEVIATION = 0.5, 0.8
# A new addition whose weights are all below this is left out.
_LEAST_WEIGHT = 0.02
# Fitting stops once a step would lower the loss by less than this share.
_ROUGHLY = 3e-3
# A gain of so many standard errors is no chance.
_SURE = 1.5
# It must also be so many nats; and more with few rows a class, where each has a large pull on the weights.
_LEAST_NATS, _LEAST_NATS_BY_ROWS = 3.0, 500
_SINGLES, _ADDED = range(2)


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
    classes: Array
    # The singles come first.
    features: Mapping[str, Feature]
    weights: Mapping[str, Array]
    biases: Array

    @classmethod
    def of(cls, problem: Problem, classes: Array, features: Mapping[str, Feature]) -> Self:
        """Under the expected weights."""
        sums = np.zeros((*problem.features.shape[:2], 2), np.float32)
        for scores, expected, is_addition, _ in features.values():
            sums[..., int(is_addition)] += np.dot(scores.reshape(-1, len(expected)), expected).reshape(sums.shape[:2])
        weights = {name: feature.expected for name, feature in features.items()}
        return cls(replace(problem, features=sums), classes, features, weights, np.zeros(len(classes)))

    @cached_property
    def scores(self) -> Array:
        return self.problem.scores(np.concatenate([np.ones(2), self.biases]))

    @cached_property
    def chances(self) -> Array:
        return self.problem.loss(self.scores)[1]

    @cached_property
    def losses(self) -> Array:
        losses: Array = -np.log(self.chances[np.arange(len(self.chances)), self.problem.labels] + np.finfo(float).tiny)
        return losses

    def gain_over(self, other: Self, shares: Array | float = 1.0) -> Gain:
        """On this share of each row."""
        weights, falls = self.problem.weights * shares, other.losses - self.losses
        return Gain(float(weights @ falls), float(np.sqrt(2 * weights @ np.minimum(falls, 0) ** 2)))

    def is_clearly_bettered_by(self, other: Self, shares: Array | float = 1.0) -> bool:
        """On this share of each row, by more than chance; and not merely because the single columns were too sure."""

        def is_clear(gain: Gain) -> bool:
            return gain.nats > max(
                _LEAST_NATS + _LEAST_NATS_BY_ROWS * len(self.classes) / self.problem.weights.sum(), _SURE * gain.error
            )

        return is_clear(other.gain_over(self, shares)) and is_clear(other.gain_over(self.with_more({}), shares))

    @property
    def loss(self) -> float:
        return float(self.problem.weights @ self.losses)

    def with_more(self, new: Mapping[str, Array]) -> Self:
        """With weights for these scores too. What is weighed already moves together, which is quick."""
        sums = self.problem.features
        old = {str(at): Feature(sums[..., at, None], np.ones(1), at == _ADDED) for at in (_SINGLES, _ADDED)}
        offered = {name: Feature(scores, np.zeros(scores.shape[2]), True, False) for name, scores in new.items()}
        expected = {name: feature.expected for name, feature in (old | offered).items()}
        found = replace(self, features=old | offered, weights=expected).refitted()
        factors = [found.weights[name] for name in old]
        weights = {name: own * factors[self.features[name].is_addition] for name, own in self.weights.items()}
        kept = [name for name in offered if name in found.weights]
        features = {**self.features, **{name: offered[name] for name in kept}}
        return replace(found, features=features, weights=weights | {name: found.weights[name] for name in kept})

    def refitted(self) -> Self:
        """With every weight fitted again, and without the additions that are left with none."""
        features = self.features.values()
        widths = [len(feature.expected) for feature in features]
        expected = np.concatenate([feature.expected for feature in features])
        is_addition = np.repeat([feature.is_addition for feature in features], widths)
        names = list(map(str, range(len(expected))))
        prior = prior_on(names, expected, np.where(expected > 0, _FACTOR_DEVIATION, _WEIGHT_DEVIATION), self.classes)
        columns = [feature.scores[..., at] for feature in features for at in range(len(feature.expected))]
        problem = replace(self.problem, features=side_by_side(columns))
        start = np.concatenate([*self.weights.values(), self.biases[: len(prior.names) - len(names)]])
        found = fit(problem, prior, start, _ROUGHLY)
        *weights, biases = np.split(found.point, np.cumsum(widths))
        kept = {
            name: own
            for (name, feature), own in zip(self.features.items(), weights, strict=True)
            if feature.is_fixed or own.max() > _LEAST_WEIGHT
        }
        return type(self)(
            replace(problem, features=found.by_group([int((~is_addition).sum()), len(is_addition)])),
            self.classes,
            {name: self.features[name] for name in kept},
            kept,
            biases if len(biases) else self.biases,
        )
