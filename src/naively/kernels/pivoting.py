"""The lowest point of a parabola in many parameters, some of which may not be negative."""

import numpy as np
from numpy import uint64

from naively.arrays import Array
from naively.kernels.compiler import inline, summing_kernel

# Keeps a flat direction from bending down by rounding.
_RIDGE = 1e-10
_MOST_PIVOTS_EACH, _PATIENCE = 10, 3


@inline
def _dot(left: Array, right: Array, size: int) -> float:
    total = 0.0
    for at in range(size):
        total += left[at] * right[at]
    return total


@inline
def _solve(curvature: Array, pull: Array, free: Array, root: Array, values: Array) -> None:
    """Write the values of the free parameters at the minimum over those, by Cholesky's method."""
    for row in range(len(free)):
        own = curvature[uint64(free[row])]
        for column in range(row):
            root[row, column] = (own[uint64(free[column])] - _dot(root[row], root[column], column)) * root[
                column, column
            ]
        diagonal = own[uint64(free[row])]
        # The diagonal is kept as its inverse.
        root[row, row] = (abs(diagonal - _dot(root[row], root[row], row)) + _RIDGE * diagonal) ** -0.5
        values[row] = (pull[free[row]] - _dot(root[row], values, row)) * root[row, row]
    for row in range(len(free) - 1, -1, -1):
        values[row] *= root[row, row]
        for column in range(row):
            values[column] -= root[row, column] * values[row]


@summing_kernel
def lowest(curvature: Array, pull: Array, n_bounded: int, is_free: Array, point: Array) -> None:
    """Write the minimum, by block principal pivoting (Júdice and Pires, 1994) from a guess of what `is_free`."""
    size = len(pull)
    root, values, places = np.empty((size, size)), np.empty(size), np.empty(size, np.int64)
    fewest, n_stalled = size + 1, 0
    for _ in range(_MOST_PIVOTS_EACH * size):
        n_free = n_wrong = 0
        for at in range(size):
            places[n_free], point[at] = at, 0.0
            n_free += 1 if is_free[at] or at >= n_bounded else 0
        _solve(curvature, pull, places[:n_free], root, values)
        for at in range(n_free):
            point[places[at]] = values[at]
        for at in range(n_bounded):
            slack = point[at] if is_free[at] else _dot(curvature[at], point, size) - pull[at] + _RIDGE * abs(pull[at])
            places[n_wrong] = at
            n_wrong += 1 if slack < 0 else 0
        if not n_wrong:
            break
        fewest, n_stalled = (n_wrong, 0) if n_wrong < fewest else (fewest, n_stalled + 1)
        # Changing all at once may cycle. One at a time cannot.
        for at in range(0 if n_stalled <= _PATIENCE else n_wrong - 1, n_wrong):
            is_free[places[at]] = not is_free[places[at]]
    for at in range(n_bounded):
        point[at] = max(point[at], 0.0)
