"""The loops of fitting weights to (rows, classes, features) held-out scores."""

from typing import Any

import numpy as np
from numpy import float32, uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, kernel, summing_kernel

# Less likely classes barely move the loss, and barely curve it. With many classes they are nearly all.
_NO_CHANCE, _LEAST_CHANCE = 1e-12, 1e-5
_FIRST_OPENING, _LEAST_CURVATURE = 1.6, 1e-9


@kernel
def find_nonzero(block: Array, is_found: Array) -> None:
    """Write whether each column has anything but zeros."""
    for column in range(block.shape[1]):
        row = 0
        while row < len(block) and not block[row, column]:
            row += 1
        is_found[column] = row < len(block)


@kernel
def place_columns(block: Array, columns: Array, first: int, stacked: Array) -> None:
    """Copy some columns of a block to those of `stacked` from `first` on."""
    for at in range(len(columns)):
        source, target = uint64(columns[at]), uint64(first + at)
        for row in range(len(block)):
            stacked[row, target] = block[row, source]


@summing_kernel
def combine(features: Array, point: Array, offsets: Array, labels: Array, weights: Array, scores: Array) -> float:
    """Write the scores less each row's best, and return how far in all the rows' own classes fall short of that."""
    shortfall = 0.0
    for row in range(features.shape[0]):
        best = float32(-np.inf)
        for label in range(features.shape[1]):
            total = offsets[label]
            for feature in range(features.shape[2]):
                total += features[row, label, feature] * point[feature]
            scores[row, label], best = total, max(best, total)
        for label in range(features.shape[1]):
            scores[row, label] -= best
        shortfall -= weights[row] * scores[row, labels[row]]
    return shortfall


@summing_kernel
def add_by_group(
    features: Array, weights: Array, point: Array, shifts: Array, means: Array, ends: Array, sums: Array
) -> None:
    """Write the (rows, classes, groups) sums of the runs of features up to `ends`.

    Each row has its own `shifts` on the point, which act on the features less their (classes, features) `means`.
    """
    for row in range(features.shape[0]):
        pull = float32(min(weights[row], 1.0))
        for label in range(features.shape[1]):
            start = 0
            for group in range(len(ends)):
                total = float32(0)
                for feature in range(uint64(start), uint64(ends[group])):
                    score = features[row, label, feature]
                    total += score * point[feature] + (score - means[label, feature]) * shifts[row, feature] * pull
                sums[row, label, group], start = total, ends[group]


@summing_kernel
def differentiate(
    features: Array,
    odds: Array,
    labels: Array,
    weights: Array,
    totals: Array,
    slopes: Array,
    by_class: Array,
    roots: Array,
) -> int:
    """Write each row's gradient of the log-loss, and add the second derivative by class bias and each parameter.

    The one by pairs of feature weights is `roots.T @ roots`, over as many rows of `roots` as are returned. It is a
    variance, which grows by one term for each class after the best (West, 1979). `odds` are against the best class,
    and their `totals` are written too.
    """
    rows, classes, width = features.shape
    n_biases, rivals, found = slopes.shape[1] - width, np.empty(classes + 1, np.int64), 0
    for row in range(rows):
        # Which class is best cannot be predicted, so this has no branches.
        best, n_rivals, total, own = 0, 0, float32(0), labels[row]
        for label in range(classes):
            best, total = max(best, label * (odds[row, label] == 1)), total + odds[row, label]
        for label in range(classes):
            rivals[uint64(n_rivals)] = label
            n_rivals += 1 if (label != best) & (odds[row, label] > _NO_CHANCE) else 0
        totals[row], chance, weight = total, float32(1) / total, float32(weights[row])
        # The row's slopes hold the mean of its features less the best class's, and then its probabilities.
        for feature in range(width):
            slopes[row, feature] = 0
        for label in range(n_biases):
            slopes[row, uint64(width + label)] = odds[row, label] * chance if odds[row, label] > _NO_CHANCE else 0
        reached, top = float32(1), uint64(best)
        for at in range(n_rivals):
            rival = uint64(rivals[at])
            share = odds[row, rival] / (reached + odds[row, rival])
            root = np.sqrt(weight * reached * share * chance)
            for feature in range(width):
                offset = features[row, rival, feature] - features[row, top, feature] - slopes[row, feature]
                roots[uint64(found), feature] = root * offset
                slopes[row, feature] += share * offset
            reached += odds[row, rival]
            found += 1 if (odds[row, rival] > _LEAST_CHANCE) | (rivals[at] == own) else 0
        for at in range(n_rivals if n_biases else 0):
            rival = uint64(rivals[at])
            if odds[row, rival] > _LEAST_CHANCE:
                amount = weight * odds[row, rival] * chance
                # The derivatives by all biases add up to 0.
                for feature in range(width):
                    offset = features[row, rival, feature] - features[row, top, feature] - slopes[row, feature]
                    by_class[rival, feature] += amount * offset
                    by_class[top, feature] -= amount * offset
                for other in range(uint64(width), uint64(width + n_biases)):
                    offset = float32(other == uint64(width) + rival) - slopes[row, other]
                    by_class[rival, other] += amount * offset
                    by_class[top, other] -= amount * offset
        for feature in range(width * (own != best)):
            slopes[row, feature] += features[row, best, feature] - features[row, own, feature]
        if n_biases:
            slopes[row, width + own] -= 1
    return found


@inline
def opening(slope: Any, curvature: Any, gate: Any) -> Any:
    """How far a gate is open, from 0 to 1. Gate 0 always is; each next one needs twice the significance."""
    significance = slope / np.sqrt(2 * curvature + _LEAST_CURVATURE)
    return np.minimum(np.maximum(significance * _FIRST_OPENING / (1 << gate) - 1.0, 1.0 * (gate == 0)), 1.0)


@summing_kernel
def add_gated(features: Array, prior: Array, labels: Array, weights: Array, totals: Array, gated: Array) -> None:
    """Add to `totals` how fast each feature alone lowers the loss from the prior, and its curvature. Then add the
    feature to the (components, gates, classes, rows) sums, as far as each gate is open for that row.
    """
    n_rows, n_classes, width = features.shape
    scores, owns = np.empty((n_classes, n_rows), float32), np.empty(n_rows, float32)
    slopes, squares, shares = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows, float32)
    for feature in range(width):
        for row in range(n_rows):
            owns[row], slopes[row], squares[row] = features[row, uint64(labels[row]), feature], 0.0, 0.0
        for label in range(n_classes):
            for row in range(n_rows):
                scores[label, row] = features[row, label, feature]
            for row in range(n_rows):
                slopes[row] += prior[label] * (owns[row] - scores[label, row])
                squares[row] += prior[label] * (owns[row] - scores[label, row]) ** 2
        slope, curvature = totals[0, feature], totals[1, feature]
        for row in range(n_rows):
            slope += weights[row] * slopes[row]
            curvature += weights[row] * max(squares[row] - slopes[row] ** 2, 0.0)
        totals[0, feature], totals[1, feature] = slope, curvature
        for gate in range(gated.shape[1]):
            sums, opened = gated[feature % len(gated), gate], float32(0)
            for row in range(n_rows):
                # A row counts twice in the total: it is scored by the others, and it scores them.
                shares[row] = opening(slope - 2 * weights[row] * slopes[row], curvature, gate)
                opened += shares[row]
            if not opened:
                break
            for label in range(n_classes):
                for row in range(n_rows):
                    sums[label, row] += shares[row] * scores[label, row]
