"""Values that are numbers, but that a family cannot take."""

from typing import Any

import numpy as np


class BadValue(ValueError):
    """A family cannot take a value. The model knows the names, and words the message."""

    def __init__(self, row: int, column: int, problem: str) -> None:
        super().__init__(problem)
        self.row, self.column = row, column


def refuse_where(is_bad: Any, matrix: Any, problem: str) -> None:
    """Raise BadValue for the first value that a test holds for, in a dense or CSR matrix."""
    if isinstance(matrix, np.ndarray):
        for row, column in np.argwhere(is_bad(matrix))[:1]:
            raise BadValue(int(row), int(column), f"{matrix[row, column]} {problem}")
    else:
        for at in np.flatnonzero(is_bad(matrix.data))[:1]:
            row = np.searchsorted(matrix.indptr, at, "right") - 1
            raise BadValue(int(row), int(matrix.indices[at]), f"{matrix.data[at]} {problem}")


def refuse_negative(matrix: Any, family: str) -> None:
    values = matrix if isinstance(matrix, np.ndarray) else matrix.data
    if values.size and values.dtype.kind in "fi" and not values.min() >= 0:
        cure = f'is not a count. Negative values in data do not suit "{family}": use "gaussian" or "binned".'
        refuse_where(lambda values: values < 0, matrix, cure)


def refuse_huge(matrix: Any, limit: float) -> None:
    cure = f"is too large to learn from (the limit is {limit:g}). Rescale it, or make it a missing value."
    refuse_where(lambda values: np.abs(values, dtype=np.float64) > limit, matrix, cure)
