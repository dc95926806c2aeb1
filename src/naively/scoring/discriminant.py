"""A term for numbers that vary together: a linear discriminant plus a quadratic one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from naively.arrays import Array, safe_ratio
from naively.columns.table import Name
from naively.display import number
from naively.scoring.joint import TIMES
from naively.scoring.term import Effect, Term, evenly_by_weight, size_of

# The degrees of freedom of Student's t, whose tails forgive a far row.
FREEDOM = 8
OTHERS = "other numbers"
_CELLS_A_PIECE = 1 << 16
# Means over the training rows are taken over so many that are drawn from the classes.
_TYPICAL_ROWS = 400
_POINTS, _DEVIATIONS_SHOWN = 41, 2.5


@dataclass(frozen=True)
class Standard:
    """Puts (rows, columns) numbers on one scale, held between limits."""

    lows: Array
    highs: Array
    centres: Array
    scales: Array

    def __call__(self, data: Array) -> Array:
        values: Array = (np.clip(data, self.lows, self.highs, dtype=np.float64) - self.centres) / self.scales
        return values


def filled(values: Array, guesses: Array) -> tuple[Array, Array | float]:
    """With each gap guessed from the other numbers; and how far to trust each row, from 0 if it has under two."""
    is_gap = np.isnan(values)
    if not is_gap.any():
        return values, 1.0
    known, width = np.where(is_gap, 0, values), values.shape[1]
    trust = np.maximum(width - is_gap.sum(axis=1, keepdims=True) - 1, 0) / (width - 1)
    return np.where(is_gap, known @ guesses, known), trust**2


def student(distances: Array, width: int) -> Array:
    """The log-density at some squared Mahalanobis distances, but for a constant."""
    logs: Array = -(FREEDOM + width) / 2 * np.log1p(distances / FREEDOM)
    return logs


@dataclass(frozen=True, kw_only=True)
class DiscriminantTerm(Term):
    """A class scores `constants + values @ slopes + curvature * student(|values @ whiteners - offsets|²)`.

    A row with gaps is filled, gains `for_gaps`, and is scaled by its trust.
    """

    standard: Standard
    # (columns, columns): how each column follows from the others.
    guesses: Array
    # (classes,)
    constants: Array
    # The (columns, columns) inverse of the pooled covariance, times the linear discriminant's weight.
    precision: Array
    curvature: float
    # (classes, columns, columns); and each class's (classes, columns) mean and (classes,) weight.
    whiteners: Array
    class_means: Array
    rows: Array

    @cached_property
    def slopes(self) -> Array:
        slopes: Array = self.precision @ self.class_means.T
        return slopes

    @cached_property
    def offsets_of_classes(self) -> Array:
        offsets: Array = np.einsum("kc,kcd->kd", self.class_means, self.whiteners)
        return offsets

    @cached_property
    def _side_by_side(self) -> Array:
        return np.hstack(list(self.whiteners))

    @cached_property
    def columns(self) -> Sequence[Name]:
        return [f"{name}{TIMES}{OTHERS}" for name in self.source.columns]

    def behind(self, column: int) -> tuple[Name, ...]:
        names = self.source.columns
        return (names[column], *names[:column], *names[column + 1 :])

    def credited(self, column: int) -> tuple[Name, ...]:
        return (self.source.columns[column],)

    def _whitened(self, values: Array) -> Array:
        whitened: Array = (values @ self._side_by_side).reshape(len(values), *self.class_means.shape)
        whitened -= self.offsets_of_classes
        return whitened

    def _pulls(self, whitened: Array) -> Array:
        """Half the (rows, columns, classes) gradient of each distance."""
        pulls: Array = np.einsum("rkd,kcd->rck", whitened, self.whiteners, optimize=True)
        return pulls

    def for_gaps(self, values: Array, is_gap: Array) -> Array:
        """What some filled rows' scores gain when each class may move one guess to where it fits best.

        With one gap, that is the density of the other numbers alone.
        """
        gaps, whitened, width = is_gap[..., None], self._whitened(values), values.shape[1]
        stiffness, distances = (self.whiteners**2).sum(axis=2).T, (whitened**2).sum(axis=2)
        nearer = distances - (gaps * self._pulls(whitened) ** 2 / stiffness).max(axis=1)
        curved = student(nearer, width) - student(distances, width) - is_gap @ np.log(stiffness) / 2
        pulls = (values @ self.precision)[..., None] - self.slopes
        straight = safe_ratio(gaps * pulls**2, np.diag(self.precision)[:, None]).max(axis=1) / 2
        gains: Array = straight + self.curvature * curved
        return gains

    def add_scores(self, data: Array, rows: slice, scores: Array) -> None:
        for first in range(0, len(scores), step := 1 + _CELLS_A_PIECE // self.class_means.size):
            values, trust = filled(given := self.standard(data[rows][first : first + step]), self.guesses)
            logs = self.constants + values @ self.slopes
            if self.curvature:
                whitened = self._whitened(values)
                logs += self.curvature * student(np.einsum("rkc,rkc->rk", whitened, whitened), values.shape[1])
            if values is not given:
                has_gap = np.isnan(given).any(axis=1)
                logs[has_gap] += self.for_gaps(values[has_gap], np.isnan(given[has_gap]))
            scores[first : first + step] += trust * logs

    def _by_column(self, values: Array) -> Array:
        """A distance is a sum over pairs of columns, and each column gets half of each of its pairs."""
        width = values.shape[1]
        parts = (values[..., None] - self.class_means.T) * self._pulls(self._whitened(values))
        distances = parts.sum(axis=1, keepdims=True)
        curved = self.curvature * parts * safe_ratio(student(distances, width), distances)
        scores: Array = self.constants / width + values[..., None] * self.slopes + curved
        return scores

    def contributions(self, data: Array, rows: slice) -> Array:
        """What is owed to a gap is shared by the numbers that are there."""
        values, trust = filled(given := self.standard(data[rows]), self.guesses)
        is_there = ~np.isnan(given)[..., None]
        scores: Array = is_there * np.reshape(trust, (-1, 1, 1)) * self._by_column(values)
        self.add_scores(data, rows, rest := -scores.sum(axis=1))
        scores += is_there * safe_ratio(rest[:, None], is_there.sum(axis=1, keepdims=True))
        return scores

    def weighted(self, weights: Array) -> Self:
        scaled = {name: weights[0] * getattr(self, name) for name in ("constants", "precision", "curvature")}
        return replace(self, **scaled)

    @cached_property
    def _typical(self) -> Array:
        classes = evenly_by_weight(self.rows, _TYPICAL_ROWS)
        noise = np.random.default_rng(0).normal(size=(len(classes), len(self.guesses)))
        typical: Array = self.class_means[classes] + np.einsum(
            "rd,rdc->rc", noise, np.linalg.inv(self.whiteners)[classes]
        )
        return self.standard(typical * self.standard.scales + self.standard.centres)

    @cached_property
    def _summary(self) -> tuple[Array, Array]:
        scores = self._by_column(self._typical)
        return scores.mean(axis=0), size_of(scores - scores.mean(axis=0)).mean(axis=0)

    def means(self) -> Array:
        return self._summary[0]

    def importances(self) -> Array:
        return self._summary[1]

    def table(self, column: int, most: int | None) -> Effect:
        """With the other numbers at their means."""
        standard, values = self.standard, np.zeros((most or _POINTS, len(self.guesses)))
        ends = standard.centres[column] + _DEVIATIONS_SHOWN * standard.scales[column] * np.array([-1, 1])
        low, high = np.clip(ends, standard.lows[column], standard.highs[column])
        positions = np.linspace(low, high, len(values))
        values[:, column] = (positions - standard.centres[column]) / standard.scales[column]
        near = np.exp(-0.5 * values[:, column] ** 2)
        rows = near * self.rows.sum() / near.sum()
        return Effect(list(map(number, positions)), self._by_column(values)[:, column], rows, positions)
