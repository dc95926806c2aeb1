"""The loops of fitting weights to (rows, classes, features) held-out scores."""

from typing import Any

import numpy as np

from naively.arrays import Array
from naively.kernels.compiler import inline, summing_kernel


@summing_kernel
def combine(features: Array, weights: Array, offsets: Array, scores: Array) -> None:
    for row in range(features.shape[0]):
        for label in range(features.shape[1]):
            total = offsets[label]
            for feature in range(features.shape[2]):
                total += features[row, label, feature] * weights[feature]
            scores[row, label] = total


@summing_kernel
def differentiate(
    features: Array, chances: Array, labels: Array, weights: Array, slopes: Array, by_class: Array, roots: Array
) -> int:
    """Write each row's gradient of the log-loss, and add the second derivative by class bias and feature weight.

    The one by pairs of feature weights is `roots.T @ roots`, over as many rows of `roots` as are returned.
    """
    rows, classes, width = features.shape
    mean, found = np.empty(width), 0
    for row in range(rows):
        for feature in range(width):
            mean[feature] = 0.0
        for label in range(classes):
            if chances[row, label] > 1e-12:
                for feature in range(width):
                    mean[feature] += chances[row, label] * features[row, label, feature]
        for feature in range(width):
            slopes[row, feature] = mean[feature] - features[row, labels[row], feature]
        for label in range(classes):
            chance = chances[row, label]
            # The rest barely curve the loss, and with many classes they are nearly all.
            if chance > 1e-5 or label == labels[row]:
                root = np.sqrt(weights[row] * chance)
                for feature in range(width):
                    roots[found, feature] = root * (features[row, label, feature] - mean[feature])
                    by_class[label, feature] += root * roots[found, feature]
                found += 1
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
