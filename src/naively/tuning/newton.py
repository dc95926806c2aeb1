"""Fitting non-negative weights, and a bias for each class, to held-out scores by Newton's method."""

from dataclasses import dataclass

import numpy as np

from naively import threads
from naively.arrays import Array, frozen
from naively.kernels import fitting, scoring
from naively.tuning.quadratic import Quadratic

_MOST_STEPS = 30
_CELLS_A_PIECE = 1 << 18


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
        own = chances[np.arange(len(chances)), self.labels]
        totals = np.exp(chances, out=chances) @ np.ones(chances.shape[1])
        chances /= totals[:, None]
        return float((self.weights * (np.log(totals) - own)).sum()), chances

    def expand(self, point: Array, chances: Array, names: list[str]) -> tuple[Quadratic, Array]:
        """The loss near a point, and each row's gradient by the features' weights."""
        n_rows, n_classes, width = self.features.shape
        slopes, by_class, by_pair = np.empty((n_rows, width)), np.zeros((n_classes, width)), np.zeros((width, width))
        pieces = self._pieces()
        roots = np.empty(((n_rows // len(pieces) + 1) * n_classes, width))
        for rows in pieces:
            given = self.features[rows], chances[rows], self.labels[rows], self.weights[rows]
            found = roots[: fitting.differentiate(*given, slopes[rows], by_class, roots)]
            by_pair += found.T @ found
        curvature, gradient = by_pair, self.weights @ slopes
        if len(point) > width:
            weighted = chances * self.weights[:, None]
            expected = weighted.sum(axis=0)
            # The kernel leaves out tiny terms. A little extra here keeps the whole positive definite.
            biases = np.diag(expected * 1.001) - weighted.T @ chances
            curvature = np.block([[by_pair, by_class.T], [by_class, biases]])
            gradient = np.concatenate([gradient, expected - np.bincount(self.labels, self.weights, n_classes)])
        return Quadratic(names, curvature, curvature @ point - gradient), slopes


@dataclass(frozen=True)
class Fit:
    point: Array
    # The rows' loss near the point.
    near: Quadratic
    # Each row's scores under about the weights that the other rows alone would have given.
    scores: Array
    loss: float


def fit(problem: Problem, penalty: Quadratic) -> Fit:
    """The parameters that minimise the log-loss plus the penalty."""
    width, names = problem.features.shape[2], list(penalty.names)

    def objective(point: Array) -> tuple[float, Array]:
        loss, chances = problem.loss(problem.scores(point))
        return loss + penalty(point), chances

    # From an overconfident start the steps would overshoot, so it is the better of what is expected and nothing.
    starts = penalty.lowest(width), np.zeros(len(names))
    (value, chances), point = min(((objective(start), start) for start in starts), key=lambda tried: tried[0][0])
    for _ in range(_MOST_STEPS):
        near, slopes = problem.expand(point, chances, names)
        whole = near + penalty
        step = whole.lowest(width) - point
        if (promised := whole(point) - whole(point + step)) < 1e-5 * (1 + value - penalty(point)) + 1e-3:
            point = point + step
            break
        length = 1.0
        while (tried := objective(point + length * step))[0] > value - 1e-4 * length * promised and length > 1e-6:
            length /= 4
        point, (value, chances) = point + length * step, tried
    scores = problem.scores(point) + _optimism(problem, point, whole, slopes)
    return Fit(point, near, scores, value)


def _optimism(problem: Problem, point: Array, whole: Quadratic, slopes: Array) -> Array:
    """How each row's scores would change if the weights had been fitted without it: one Newton step away."""
    width = problem.features.shape[2]
    active = np.flatnonzero(point[:width] > 0)
    free = np.concatenate([active, np.arange(width, len(point))])
    inverse = np.zeros((width, width))
    inverse[np.ix_(active, active)] = np.linalg.inv(whole.curvature[np.ix_(free, free)])[: len(active), : len(active)]
    shifts = slopes @ inverse * np.minimum(problem.weights, 1)[:, None]
    # A row pulls on the weights by its own loss, and by up to as much again through the counts that score the others.
    shifts *= 1.5
    changes: Array = np.einsum("rcf,rf->rc", problem.features, shifts.astype(np.float32))
    return changes
