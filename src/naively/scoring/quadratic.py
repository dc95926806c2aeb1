"""A term that is a parabola in each of several numeric columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from naively.arrays import Array, frozen, safe_ratio
from naively.columns.reading import Kind
from naively.display import number, spell_date
from naively.kernels import scoring
from naively.scoring.term import Effect, Term, evenly_by_weight, size_of

# Means over the training rows take each class to be normal (Gauss-Hermite quadrature), for at most so many classes.
_NODES, _MOST_CLASSES = 16, 40
_POINTS, _DEVIATIONS_SHOWN = 101, 2.5


def parabolas_of(**coefficients: Array) -> Array:
    """From any of `centre`, `constant`, `linear` and `quadratic`, each (classes, columns). The rest are 0."""
    parabolas = np.zeros((*coefficients["constant"].shape[::-1], 4))
    for name, values in coefficients.items():
        parabolas[..., getattr(scoring, name.upper())] = values.T
    return parabolas


def add_parabolas(values: Array, limits: Array, parabolas: Array, scores: Array) -> None:
    scoring.add_curves(*_flat(values), limits, parabolas, scores)


@dataclass(frozen=True, kw_only=True)
class QuadraticTerm(Term):
    # (columns, 2): values are held between these, so that no score overflows.
    limits: Array
    # (columns, classes, 4), as the kernel names them.
    parabolas: Array
    # The (classes, columns) weight, mean and variance of the training values.
    moments: tuple[Array, Array, Array]

    def add_scores(self, data: Array, rows: slice, scores: Array) -> None:
        add_parabolas(data[rows], self.limits, self.parabolas, scores)

    def weighted(self, weights: Array) -> Self:
        parabolas = self.parabolas * weights[:, None, None]
        parabolas[..., scoring.CENTRE] = self.parabolas[..., scoring.CENTRE]
        return replace(self, parabolas=parabolas)

    def _of_column(self, column: int, values: Array) -> Array:
        one, scores = slice(column, column + 1), np.zeros((len(values), self.parabolas.shape[1]))
        add_parabolas(values[:, None], self.limits[one], self.parabolas[one], scores)
        return scores

    def contributions(self, data: Array, rows: slice) -> Array:
        return np.stack([self._of_column(column, values) for column, values in enumerate(data[rows].T)], axis=1)

    @cached_property
    def _summary(self) -> tuple[Array, Array]:
        nodes, node_weights = np.polynomial.hermite_e.hermegauss(_NODES)
        means, importances = np.zeros(self.parabolas.shape[:2]), np.zeros(len(self.parabolas))
        most_rows = self.moments[0].sum(axis=0).max()
        for column, (rows, centres, variances) in enumerate(np.transpose(self.moments, (2, 0, 1))):
            is_few = len(rows) <= _MOST_CLASSES or not rows.any()
            chosen = np.arange(len(rows)) if is_few else evenly_by_weight(rows, _MOST_CLASSES)
            shares = np.outer(rows if is_few else np.ones(len(chosen)), node_weights).ravel()
            shares = safe_ratio(shares, shares.sum())
            scores = self._of_column(
                column, (centres[chosen, None] + np.outer(variances[chosen] ** 0.5, nodes)).ravel()
            )
            means[column] = shares @ scores
            importances[column] = shares @ size_of(scores - means[column]) * safe_ratio(rows.sum(), most_rows)
        return means, importances

    def means(self) -> Array:
        return self._summary[0]

    def importances(self) -> Array:
        return self._summary[1]

    def table(self, column: int, most: int | None) -> Effect:
        rows, centres, variances = (moment[:, column] for moment in self.moments)
        centres, deviations = centres[rows > 0, None], np.sqrt(variances[rows > 0, None])
        ends = np.clip(centres + _DEVIATIONS_SHOWN * deviations * [-1, 1], *self.limits[column])
        values = np.unique(np.linspace(ends.min(), ends.max(), most or _POINTS)) if ends.size else np.empty(0)
        near = rows[rows > 0] @ np.exp(-0.5 * safe_ratio(values - centres, deviations) ** 2)
        names = list(map(spell_date if self.source.kind is Kind.DATE else number, values))
        return Effect(names, self._of_column(column, values), safe_ratio(near * rows.sum(), near.sum()), values)


def _flat(matrix: Array) -> tuple[Array, int, int]:
    """A matrix of any layout as its run of memory, with the steps from row to row and column to column."""
    if matrix.dtype not in (np.float32, np.float64) or min(matrix.strides) < 0 or not matrix.flags.aligned:
        matrix = np.ascontiguousarray(matrix, np.float64)
    if matrix.flags.c_contiguous:
        return frozen(matrix.ravel()), matrix.shape[1], 1
    row_step, column_step = (stride // matrix.itemsize for stride in matrix.strides)
    reach = (matrix.shape[0] - 1) * row_step + (matrix.shape[1] - 1) * column_step + 1
    return as_strided(matrix, (reach,), (matrix.itemsize,), writeable=False), row_step, column_step
