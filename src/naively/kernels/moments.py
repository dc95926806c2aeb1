"""Sums of weights, values and squares, each held as a pair of floats: about 32 digits.

With that precision plain sums are safe. They add and subtract, a variance survives a huge mean, and
removing an outlier leaves the rest intact. `sums` has the shape (classes, 6, columns).
"""

from typing import Any

from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, kernel
from naively.kernels.instructions import multiply_add

# Where the leading float of each sum is; its remainder follows.
WEIGHT, VALUE, SQUARE = 0, 2, 4


@inline
def _add(high: float, low: float, other_high: float, other_low: float) -> tuple[float, float]:
    total = high + other_high
    taken = total - high
    return total, low + (((high - (total - taken)) + (other_high - taken)) + other_low)


@inline
def _times(high: float, low: float, factor: float) -> tuple[float, float]:
    product = high * factor
    return product, multiply_add(low, factor, multiply_add(high, factor, -product))


@inline
def _add_to(sums: Array, label: Any, which: int, column: int, high: float, low: float) -> None:
    sums[label, which, column], sums[label, which + 1, column] = _add(
        sums[label, which, column], sums[label, which + 1, column], high, low
    )


@kernel
def add_rows(matrix: Array, classes: Array, weights: Array, sums: Array) -> None:
    """Add each row to its class's sums, skipping NaN."""
    for row in range(matrix.shape[0]):
        label = uint64(classes[row])
        weight = weights[row] if len(weights) else 1.0
        for column in range(matrix.shape[1]):
            value = float(matrix[row, column])
            share, value = (weight, value) if value == value else (0.0, 0.0)
            if len(weights):
                high, low = _times(share, 0.0, value)
                _add_to(sums, label, WEIGHT, column, share, 0.0)
            else:
                high, low = value, -0.0
                sums[label, WEIGHT, column] += share
            _add_to(sums, label, VALUE, column, high, low)
            high, low = _times(high, low, value)
            _add_to(sums, label, SQUARE, column, high, low)


@kernel
def add_sums(sums: Array, other: Array, sign: float) -> None:
    """Add another's sums, class by class; or all of its classes, if `sums` has just one."""
    for source in range(other.shape[0]):
        label = min(source, sums.shape[0] - 1)
        for which in range(0, 6, 2):
            for column in range(sums.shape[2]):
                high, low = other[source, which, column], other[source, which + 1, column]
                _add_to(sums, label, which, column, sign * high, sign * low)
                high, low = sums[label, which, column], sums[label, which + 1, column]
                sums[label, which, column], sums[label, which + 1, column] = _add(high, 0.0, low, 0.0)


@kernel
def summarise(sums: Array, means: Array, variances: Array) -> None:
    """Write the mean and variance of each class and column that has any weight."""
    for label in range(sums.shape[0]):
        for column in range(sums.shape[2]):
            weight, weight_low = sums[label, WEIGHT, column], sums[label, WEIGHT + 1, column]
            if weight > 0:
                value, value_low = sums[label, VALUE, column], sums[label, VALUE + 1, column]
                rough = value / weight
                # The sums of (x - rough) and of x (x - rough): the large parts cancel within the pairs.
                high, low = _times(weight, weight_low, -rough)
                high, low = _add(value, value_low, high, low)
                offset = high + low
                high, low = _times(value, value_low, -rough)
                high, low = _add(sums[label, SQUARE, column], sums[label, SQUARE + 1, column], high, low)
                means[label, column] = rough + offset / weight
                variances[label, column] = (high + low - rough * offset - offset * offset / weight) / weight
