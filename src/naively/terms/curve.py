"""A term that is a parabola in each of several numeric columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from naively.arrays import Array, frozen
from naively.kernels import scoring
from naively.terms.term import Term


@dataclass(frozen=True)
class Curve(Term):
    # (columns, 2): values are held between these, so that no score overflows.
    limits: Array
    # (columns, classes, 4), as the kernel names them.
    curves: Array

    @classmethod
    def of(cls, low: Array, high: Array, **coefficients: Array) -> Self:
        """From any of `centre`, `constant`, `linear` and `quadratic`, each (classes, columns). The rest are 0."""
        curves = np.zeros((*coefficients["constant"].shape[::-1], 4))
        for name, values in coefficients.items():
            curves[..., getattr(scoring, name.upper())] = values.T
        return cls(np.stack([low, high], axis=1), curves)

    def add_scores(self, data: Array, rows: slice, scores: Array) -> None:
        scoring.add_curves(*_flat(data[rows]), self.limits, self.curves, scores)

    def weighted(self, weights: Array) -> Self:
        curves = self.curves * weights[:, None, None]
        curves[..., scoring.CENTRE] = self.curves[..., scoring.CENTRE]
        return type(self)(self.limits, curves)

    def by_column(self, values: Array) -> Array:
        """The (columns, classes) scores of one row."""
        scores = np.zeros((len(values), 1, self.curves.shape[1]))
        for column, of_column in enumerate(scores):
            one = slice(column, column + 1)
            scoring.add_curves(*_flat(values[None, one]), self.limits[one], self.curves[one], of_column)
        return scores[:, 0]


def _flat(matrix: Array) -> tuple[Array, int, int]:
    """A matrix of any layout as its run of memory, with the steps from row to row and column to column."""
    if matrix.dtype not in (np.float32, np.float64) or min(matrix.strides) < 0 or not matrix.flags.aligned:
        matrix = np.ascontiguousarray(matrix, np.float64)
    if matrix.flags.c_contiguous:
        return frozen(matrix.ravel()), matrix.shape[1], 1
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    reach = (matrix.shape[0] - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
    return as_strided(matrix, (reach,), (matrix.itemsize,), writeable=False), row_step, column_step
