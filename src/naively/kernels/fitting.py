"""The loops of fitting weights to (rows, classes, features) held-out scores."""

from typing import Any

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, summing_kernel

# Less likely classes barely move the loss, and barely curve it. With many classes they are nearly all.
_NO_CHANCE, _LEAST_CHANCE = 1e-12, 1e-5


@summing_kernel
def combine(features: Array, weights: Array, offsets: Array, scores: Array) -> None:
    for row in range(features.shape[0]):
        for label in range(features.shape[1]):
            total = 0.0
            for feature in range(features.shape[2]):
                total += features[row, label, feature] * weights[feature]
            scores[row, label] = offsets[label] + total


@summing_kernel
def add_by_group(features: Array, weights: Array, shifts: Array, means: Array, ends: Array, sums: Array) -> None:
    """Write the (rows, classes, groups) sums of the runs of features up to `ends`.

    Each row has its own `shifts` on the weights, which act on the features less their (classes, features) `means`.
    """
    for row in range(features.shape[0]):
        for label in range(features.shape[1]):
            start = 0
            for group in range(len(ends)):
                total = 0.0
                for feature in range(uint64(start), uint64(ends[group])):
                    score = features[row, label, feature]
                    total += score * weights[feature] + (score - means[label, feature]) * shifts[row, feature]
                sums[row, label, group], start = total, ends[group]


@summing_kernel
def differentiate(
    features: Array, chances: Array, labels: Array, weights: Array, slopes: Array, by_class: Array, roots: Array
) -> int:
    """Write each row's gradient of the log-loss, and add the second derivative by class bias and feature weight.

    The one by pairs of feature weights is `roots.T @ roots`, over as many rows of `roots` as are returned. It is a
    variance, which grows by one term for each class after the first (West, 1979).
    """
    rows, classes, width = features.shape
    mean, found = np.empty(width), 0
    for row in range(rows):
        best = 0
        for label in range(classes):
            best = label if chances[row, label] > chances[row, best] else best
        reached = chances[row, best]
        for feature in range(width):
            mean[feature] = features[row, best, feature]
        for label in range(classes):
            chance = chances[row, label]
            if label != best and chance > _NO_CHANCE:
                share = chance / (reached + chance)
                root = np.sqrt(weights[row] * reached * share)
                for feature in range(width):
                    offset = features[row, label, feature] - mean[feature]
                    roots[found, feature] = root * offset
                    mean[feature] += share * offset
                reached += chance
                found += chance > _LEAST_CHANCE or label == labels[row]
        for feature in range(width):
            slopes[row, feature] = mean[feature] - features[row, labels[row], feature]
        for label in range(slopes.shape[1] - width):
            slopes[row, width + label] = chances[row, label] - (label == labels[row])
        for label in range(classes):
            if chances[row, label] > _LEAST_CHANCE or label == labels[row]:
                for feature in range(width):
                    by_class[label, feature] += (
                        weights[row] * chances[row, label] * (features[row, label, feature] - mean[feature])
                    )
    return found


@summing_kernel
def add_score_statistics(
    features: Array, prior: Array, labels: Array, weights: Array, slopes: Array, totals: Array
) -> None:
    """How fast each feature alone lowers each row's loss from the prior. `totals` adds up slopes and curvatures."""
    for row in range(features.shape[0]):
        for feature in range(features.shape[2]):
            own, mean, square = features[row, labels[row], feature], 0.0, 0.0
            for label in range(features.shape[1]):
                mean += prior[label] * (features[row, label, feature] - own)
                square += prior[label] * (features[row, label, feature] - own) ** 2
            slopes[row, feature] = -weights[row] * mean
            totals[0, feature] += slopes[row, feature]
            totals[1, feature] += weights[row] * max(square - mean * mean, 0.0)


@inline
def opening(significance: Any, gate: Any) -> Any:
    """How far a gate is open, from 0 to 1. Gate 0 always is; each next one needs twice the significance."""
    return np.minimum(np.maximum(significance * 1.6 / (1 << gate) - 1.0, 1.0 * (gate == 0)), 1.0)


@summing_kernel
def add_gated(features: Array, significances: Array, components: Array, gated: Array) -> None:
    """Add each feature to the (rows, classes, components, gates) sums, as far as each gate is open for that row."""
    for row in range(features.shape[0]):
        for feature in range(features.shape[2]):
            for gate in range(gated.shape[3]):
                share = opening(significances[row, feature], gate)
                if share == 0:
                    break
                for label in range(features.shape[1]):
                    gated[row, label, components[feature], gate] += share * features[row, label, feature]
