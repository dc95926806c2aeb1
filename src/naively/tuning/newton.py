"""Fitting non-negative weights, and a bias for each class, to held-out scores by Newton's method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.kernels import fitting, scoring
from naively.tuning.quadratic import Quadratic

_MOST_STEPS = 30
_CELLS_A_PIECE = 1 << 18
# Fitting stops once a step would lower the loss by less than this share.
_CLOSELY, ROUGHLY = 1e-5, 3e-3
# Or by less than this. A step is cut short, down to this length, until it gains this share of what it promised.
_LEAST_GAIN, _SHORTEST, _ENOUGH = 1e-3, 1e-6, 1e-4
_MOST_BIASES = 256
# A row pulls on the weights by its own loss, and by up to as much again through the counts that score the others.
_PULL = 1.5
# How far all weights together, and a class's bias, are expected to move.
_COMMON_DEVIATION, _BIAS_DEVIATION = 0.7, 0.7


class Expansion(NamedTuple):
    """The loss at a point, the parabola that has its slope and curvature there, and each row's gradient."""

    loss: float
    near: Quadratic
    slopes: Array


@dataclass(frozen=True)
class Problem:
    """The parameters are a weight for each of the float32 (rows, classes, features), then any biases."""

    features: Array
    labels: Array
    weights: Array
    log_prior: Array

    def __getitem__(self, rows: slice | Array) -> Self:
        return type(self)(self.features[rows], frozen(self.labels[rows]), self.weights[rows], self.log_prior)

    @cached_property
    def pieces(self) -> list[slice]:
        return _pieces(self.features)

    @property
    def loss_of_prior(self) -> float:
        return float(self.weights @ (np.logaddexp.reduce(self.log_prior) - self.log_prior)[self.labels])

    def losses(self, scores: Array) -> tuple[Array, Array]:
        """Each row's log-loss under some scores, and its probabilities."""
        chances = scores.astype(np.float64)
        scoring.subtract_best(chances)
        own = chances.take(np.arange(0, chances.size, chances.shape[1]) + self.labels)
        totals = np.exp(chances, out=chances) @ np.ones(chances.shape[1])
        scoring.divide_by_total(chances)
        return np.log(totals) - own, chances

    def expand(self, point: Array, names: Sequence[str]) -> Expansion:
        n_rows, _, width = self.features.shape
        offsets = (self.log_prior + point[width:] if len(point) > width else self.log_prior).astype(np.float32)
        narrow, slopes = point.astype(np.float32), np.empty((n_rows, len(point)), np.float32)

        def expand(rows: slice) -> tuple[float, Array, Array]:
            features, labels, weights = self.features[rows], self.labels[rows], self.weights[rows]
            odds = np.empty(features.shape[:2], np.float32)
            roots = np.empty((odds.size, width), np.float32)
            shortfall = fitting.combine(features, narrow, offsets, labels, weights, odds)
            curvature = np.zeros((len(point), len(point)), np.float32)
            given = features, np.exp(odds, out=odds), labels, weights, (totals := np.empty(len(labels)))
            n_roots = fitting.differentiate(*given, slopes[rows], curvature[width:], roots)
            curvature[:width, :width] = roots[:n_roots].T @ roots[:n_roots]
            return shortfall + weights @ np.log(totals), weights.astype(np.float32) @ slopes[rows], curvature

        losses, gradients, curvatures = zip(*threads.run(expand, self.pieces), strict=True)
        curvature = sum(curvatures[1:], curvatures[0].astype(np.float64))
        curvature[:, width:] = curvature[width:].T
        return Expansion(sum(losses), Quadratic(names, curvature, curvature @ point - sum(gradients, 0.0)), slopes)


def _pieces(features: Array) -> list[slice]:
    """A few rows at a time stay in the cache."""
    return threads.even_slices(len(features), 1 + features.size // _CELLS_A_PIECE)


def side_by_side(blocks: Sequence[Array], chosen: Sequence[Array] = ()) -> Array:
    """Some (rows, classes, features) scores as a problem's: all, or the `chosen` features of each."""
    chosen = chosen or [np.arange(block.shape[2]) for block in blocks]
    (n_rows, n_classes, _), firsts = blocks[0].shape, list(accumulate(map(len, chosen), initial=0))
    stacked = np.empty((n_rows, n_classes, firsts[-1]), np.float32)
    target, *sources = (block.reshape(n_rows * n_classes, block.shape[2]) for block in (stacked, *blocks))

    def place(rows: slice) -> None:
        cells = slice(rows.start * n_classes, rows.stop * n_classes)
        for source, columns, first in zip(sources, chosen, firsts, strict=False):
            fitting.place_columns(source[cells], columns, first, target[cells])

    threads.run(place, _pieces(stacked))
    return stacked


def prior_on(names: Sequence[str], usual: Array, deviations: Array, biases: Sequence[str]) -> Quadratic:
    """What is expected before any row is scored: weights near the usual ones, or all scaled together, and no bias."""
    biases = biases if 1 < len(biases) <= _MOST_BIASES else []
    curvature = np.diag(np.concatenate([deviations, [_BIAS_DEVIATION] * len(biases)]) ** -2.0)
    # The inverse of a diagonal matrix plus one of rank one (Sherman and Morrison, 1950).
    scaled = usual / deviations**2
    curvature[: len(names), : len(names)] -= scaled[:, None] * (scaled / (_COMMON_DEVIATION**-2 + scaled @ usual))
    return Quadratic([*names, *biases], curvature, curvature[:, : len(names)] @ usual)


@dataclass(frozen=True)
class Fit:
    problem: Problem
    point: Array
    # The rows' loss near the point; and that with the penalty.
    near: Quadratic
    whole: Quadratic
    loss: float
    # Each row's gradient.
    slopes: Array

    def by_group(self, ends: Sequence[int]) -> Array:
        """The (rows, classes, groups) sums of the runs of features that stop at these places.

        Each row's are under about the weights that the others would give, by one Newton step. The biases follow those.
        """
        problem, curvature = self.problem, self.whole.curvature
        n_rows, n_classes, width = problem.features.shape
        free = np.concatenate([self.point[:width].nonzero()[0], np.arange(width, len(self.point))])
        inverse, means = np.zeros(curvature.shape, np.float32), np.zeros((n_classes, width), np.float32)
        inverse[free[:, None], free] = _PULL * np.linalg.inv(curvature.take(free, 0).take(free, 1))
        if len(self.point) > width:
            means[:] = np.linalg.solve(curvature[width:, width:], curvature[width:, :width])
        sums, point = np.empty((n_rows, n_classes, len(ends)), np.float32), self.point.astype(np.float32)

        def add(rows: slice) -> None:
            shifts = self.slopes[rows] @ inverse[:, :width]
            given = problem.features[rows], problem.weights[rows], point, shifts, means
            fitting.add_by_group(*given, np.array(ends, np.int64), sums[rows])

        threads.run(add, problem.pieces)
        return sums

    def scores(self, sums: Array) -> Array:
        """From those of `by_group`."""
        biases = self.point[self.problem.features.shape[2] :]
        return scores_of(sums, self.problem.log_prior + biases if len(biases) else self.problem.log_prior)


def scores_of(sums: Array, offsets: Array) -> Array:
    """The (rows, classes) total of some groups."""
    scores: Array = (sums.reshape(-1, sums.shape[2]) @ np.ones(sums.shape[2])).reshape(sums.shape[:2]) + offsets
    return scores


def fit(problem: Problem, penalty: Quadratic, start: Array | None = None, tolerance: float = _CLOSELY) -> Fit:
    """The parameters that minimise the log-loss plus the penalty."""
    width = problem.features.shape[2]

    def tried(point: Array) -> tuple[Array, float, Expansion]:
        expansion = problem.expand(point, penalty.names)
        return point, expansion.loss + penalty(point), expansion

    point, value, (loss, near, slopes) = tried(penalty.lowest(width) if start is None else start)
    # From an overconfident start the steps would overshoot, so it is the better of what is expected and nothing.
    if start is None and value > problem.loss_of_prior:
        point, value, (loss, near, slopes) = tried(np.zeros(len(point)))
    for _ in range(_MOST_STEPS):
        whole = near + penalty
        step = whole.lowest(width, point) - point
        promised = step @ (whole.pull - whole.curvature @ (point + step / 2))
        if promised < tolerance * (1 + loss) + _LEAST_GAIN:
            return Fit(problem, point + step, near, whole, value, slopes)
        length = 1.0
        while (found := tried(point + length * step))[1] > value - _ENOUGH * length * promised and length > _SHORTEST:
            length /= 4
        point, value, (loss, near, slopes) = found
    return Fit(problem, point, near, near + penalty, value, slopes)
