"""The array type, and views that give every kernel one signature to compile."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
# Beyond this, sums of squares could overflow.
LARGEST_VALUE = 1e100


def frozen(array: Array, dtype: DTypeLike | None = None) -> Array:
    """A contiguous, read-only view. Numba compiles a kernel anew for each layout and for writeable arrays."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(False)  # type: ignore[call-arg]  # the keyword would double the cost
    return view


# Kernels read an empty array of weights or values as "all ones".
ONES = frozen(np.empty(0))


def grown(array: Array, size: int) -> Array:
    """A longer copy, which ends in zeros."""
    longer = np.zeros(size, array.dtype)
    longer[: len(array)] = array
    return longer


def as_numpy(column: Any) -> Array:
    """A view of a numeric Arrow array without nulls. Arrow's own `to_numpy` would import pandas."""
    return np.from_dlpack(column)


def safe_ratio(top: Array, bottom: Array | float, otherwise: Array | float = 0.0) -> Array:
    """`top / bottom` where the bottom is positive."""
    positive = np.greater(bottom, 0)
    return np.where(positive, top / np.where(positive, bottom, 1.0), otherwise)
