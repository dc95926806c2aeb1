"""The loop of a quadratic discriminant."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiler import summing_kernel

# Leaving a row out cannot shrink a determinant by more than this factor.
_LEAST_LEFT = 1e-3


@summing_kernel
def leave_out(
    whitened: Array, centres: Array, labels: Array, pulls: Array, distances: Array, shrinkages: Array
) -> None:
    """Write each row's squared distance from one class, and what is left of that class's determinant, had the row
    been taken out of the scatter by its pull (Sherman and Morrison, 1950).

    `whitened` is the rows less the class's mean, and `centres` is each class's mean less it, in its own metric.
    """
    for row in range(len(whitened)):
        own, far, near, across = centres[labels[row]], np.float32(0), np.float32(0), np.float32(0)
        for column in range(whitened.shape[1]):
            offset = whitened[row, column]
            far += offset * offset
            near += (offset - own[column]) ** 2
            across += offset * (offset - own[column])
        shrinkages[row] = max(1 - pulls[row] * near, _LEAST_LEFT)
        distances[row] = far + pulls[row] * across * across / shrinkages[row]
