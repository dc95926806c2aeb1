"""The loops of fitting weights to (rows, classes, features) held-out scores."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiler import summing_kernel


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
