"""Fitting non-negative weights, and a bias for each class, to held-out scores by Newton's method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.kernels import fitting, scoring
from naively.tuning.ids import bias_id
from naively.tuning.quadratic import Quadratic

_MOST_STEPS = 30
_CELLS_A_PIECE = 1 << 18
# Fitting stops once a step would lower the loss by less than this share.
_CLOSELY = 1e-5
_MOST_BIASES = 256
# A row pulls on the weights by its own loss, and by up to as much again through the counts that score the others.
_PULL = 1.5
# How far all weights together, and a class's bias, are expected to move.
_COMMON_DEVIATION, _BIAS_DEVIATION = 0.7, 0.7


@dataclass(frozen=True)
class Problem:
    """The parameters are a weight for each feature, then any biases."""

    features: Array
    labels: Array
    weights: Array
    log_prior: Array

    def _pieces(self) -> list[slice]:
        return threads.even_slices(len(self.labels), 1 + self.features.size // _CELLS_A_PIECE)

    def scores(self, point: Array) -> Array:
        width, scores = self.features.shape[2], np.empty(self.features.shape[:2])
        offsets = self.log_prior + (point[width:] if len(point) > width else 0.0)
        weights = frozen(point[:width])
        halves = threads.even_slices(len(scores), threads.shares(self.features.size / 4))
        threads.run(lambda rows: fitting.combine(self.features[rows], weights, offsets, scores[rows]), halves)
        return scores

    def loss(self, scores: Array) -> tuple[float, Array]:
        """The log-loss of some scores, and their probabilities."""
        chances = scores.copy()
        scoring.subtract_best(chances)
        own = chances.take(np.arange(0, chances.size, chances.shape[1]) + self.labels)
        totals = np.exp(chances, out=chances) @ np.ones(chances.shape[1])
        scoring.divide_by_total(chances)
        return float(self.weights @ (np.log(totals) - own)), chances

    def expand(self, point: Array, chances: Array, names: list[str]) -> tuple[Quadratic, Array]:
        """The loss near a point, and each row's gradient."""
        n_rows, n_classes, width = self.features.shape
        slopes, curvature = np.empty((n_rows, len(point))), np.zeros((len(point), len(point)))

        def differentiate(rows: slice) -> Array:
            """By each feature, then each class's bias; and by each feature."""
            by_class = np.zeros((n_classes, width))
            roots = np.empty(((rows.stop - rows.start) * n_classes, width), np.float32)
            given = self.features[rows], chances[rows], self.labels[rows], self.weights[rows]
            found = roots[: fitting.differentiate(*given, slopes[rows], by_class, roots)]
            return np.concatenate([found.T @ found, by_class])

        by_pair, by_class = np.split(sum(threads.run(differentiate, self._pieces()), np.zeros((1, width))), [width])
        curvature[:width, :width] = by_pair
        if len(point) > width:
            weighted = chances * self.weights[:, None]
            # The kernel leaves out tiny terms. A little extra here keeps the whole positive definite.
            curvature[width:, width:] = np.diag(self.weights @ chances * 1.001) - weighted.T @ chances
            curvature[width:, :width], curvature[:width, width:] = by_class, by_class.T
        return Quadratic(names, curvature, curvature @ point - self.weights @ slopes), slopes


def side_by_side(features: Sequence[Array]) -> Array:
    """Some (rows, classes) scores as a problem's features."""
    stacked = np.empty((*features[0].shape, len(features)), np.float32)

    def turn(rows: slice) -> None:
        """A few rows at a time, so that it stays in the cache."""
        stacked[rows] = np.array([scores[rows] for scores in features]).transpose(1, 2, 0)

    threads.run(turn, threads.even_slices(len(stacked), 1 + stacked.size // _CELLS_A_PIECE))
    return stacked


def prior_on(names: Sequence[str], usual: Array, deviations: Array, classes: Array) -> Quadratic:
    """What is expected before any row is scored: weights near the usual ones, or all scaled together, and no bias."""
    biases = [bias_id(label) for label in classes] if 1 < len(classes) <= _MOST_BIASES else []
    curvature = np.diag(np.append(deviations, [_BIAS_DEVIATION] * len(biases)) ** -2.0)
    # The inverse of a diagonal matrix plus one of rank one (Sherman and Morrison, 1950).
    scaled = usual / deviations**2
    curvature[: len(names), : len(names)] -= np.outer(scaled, scaled) / (_COMMON_DEVIATION**-2 + scaled @ usual)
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

    @cached_property
    def _without_each_row(self) -> tuple[Array, Array]:
        """About how far the weights would move without each row, by one Newton step; and how the biases follow them."""
        (_, n_classes, width), curvature = self.problem.features.shape, self.whole.curvature
        is_free = (self.point > 0) | (np.arange(len(self.point)) >= width)
        free, inverse = np.ix_(is_free, is_free), np.zeros(curvature.shape)
        inverse[free] = np.linalg.inv(curvature[free])
        shifts = self.slopes @ inverse[:, :width]
        shifts *= _PULL * np.minimum(self.problem.weights, 1)[:, None]
        if len(self.point) == width:
            return shifts, np.zeros((n_classes, width))
        return shifts, np.linalg.solve(curvature[width:, width:], curvature[width:, :width])

    def by_group(self, ends: Sequence[int] | Array) -> Array:
        """The (rows, classes, groups) held-out sums of the runs of features that stop at these places."""
        sums = np.empty((*self.problem.features.shape[:2], len(ends)), np.float32)
        fitting.add_by_group(self.problem.features, self.point, *self._without_each_row, np.array(ends, np.int64), sums)
        return sums

    @cached_property
    def scores(self) -> Array:
        """Held out from the weights too."""
        width = self.problem.features.shape[2]
        scores: Array = self.by_group([width])[..., 0] + self.problem.log_prior
        return scores + self.point[width:] if len(self.point) > width else scores


def fit(problem: Problem, penalty: Quadratic, start: Array | None = None, tolerance: float = _CLOSELY) -> Fit:
    """The parameters that minimise the log-loss plus the penalty."""
    width, names = problem.features.shape[2], list(penalty.names)

    def objective(point: Array) -> tuple[float, Array]:
        loss, chances = problem.loss(problem.scores(point))
        return loss + penalty(point), chances

    # From an overconfident start the steps would overshoot, so it is the better of what is expected and nothing.
    starts = (penalty.lowest(width), np.zeros(len(names))) if start is None else (start,)
    (value, chances), point = min(((objective(start), start) for start in starts), key=lambda tried: tried[0][0])
    for _ in range(_MOST_STEPS):
        near, slopes = problem.expand(point, chances, names)
        whole = near + penalty
        step = whole.lowest(width, point) - point
        if (promised := whole(point) - whole(point + step)) < tolerance * (1 + value - penalty(point)) + 1e-3:
            point = point + step
            break
        length = 1.0
        while (tried := objective(point + length * step))[0] > value - 1e-4 * length * promised and length > 1e-6:
            length /= 4
        point, (value, chances) = point + length * step, tried
    return Fit(problem, point, near, whole, value, slopes)
