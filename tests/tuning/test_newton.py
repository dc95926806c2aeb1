"""The fit of the weights, against SciPy's solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

from naively.tuning.newton import Problem, fit, prior_on, side_by_side
from naively.tuning.quadratic import Quadratic

WIDTH = 6


def problem_of(n_classes, seed, n_rows=300):
    """Of its features, the first two tell the class, and the third misleads."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows).astype(np.int32)
    features = rng.normal(size=(n_rows, n_classes, WIDTH)).astype(np.float32)
    features[np.arange(n_rows), labels, :3] += [1.5, 0.5, -0.5]
    return Problem(features, labels, rng.uniform(0.5, 2, n_rows), np.log(rng.dirichlet([5] * n_classes)))


def loss_of(problem, point):
    scores = problem.features @ point[:WIDTH] + problem.log_prior + point[WIDTH:]
    return -problem.weights @ special.log_softmax(scores, axis=1)[np.arange(len(scores)), problem.labels]


def prior_for(n_classes):
    return prior_on(list("abcdef"), np.full(WIDTH, 0.5), np.ones(WIDTH), [f"class {at}" for at in range(n_classes)])


@pytest.mark.parametrize("seed", range(20))
def test_the_lowest_point_is_that_of_bounded_least_squares(seed):
    rng = np.random.default_rng(seed)
    size, n_bounded = (size := rng.integers(1, 40)), rng.integers(size + 1)
    matrix, target = rng.normal(size=(60, size)) * 10.0 ** rng.integers(-3, 4, size), rng.normal(size=60)
    lows = np.where(np.arange(size) < n_bounded, 0, -np.inf)
    expected = optimize.lsq_linear(matrix, target, (lows, np.inf), "bvls", tol=1e-14).x
    parabola = Quadratic(list(map(str, range(size))), matrix.T @ matrix, matrix.T @ target)
    for near in (None, rng.normal(size=size)):
        assert_allclose(matrix @ parabola.lowest(n_bounded, near), matrix @ expected, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_the_expansion_has_the_loss_and_its_derivatives(n_classes):
    problem, point = problem_of(n_classes, 0), np.random.default_rng(1).random(WIDTH + n_classes)
    loss, near, _ = problem.expand(point, prior_for(n_classes).names)

    def gradient(at):
        return np.array([loss_of(problem, at + step) - loss_of(problem, at - step) for step in steps]) / 2e-4

    steps = 1e-4 * np.eye(len(point))
    curvature = np.array([gradient(point + step) - gradient(point - step) for step in steps]) / 2e-4
    assert loss == pytest.approx(loss_of(problem, point), rel=1e-6)
    assert_allclose(near.curvature @ point - near.pull, gradient(point), atol=1e-3)
    assert_allclose(near.curvature, curvature, atol=0.02)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_fit_has_the_least_penalised_loss(n_classes):
    problem, prior = problem_of(n_classes, 2), prior_for(n_classes)
    bounds = [(0, None)] * WIDTH + [(None, None)] * n_classes
    expected = optimize.minimize(lambda at: loss_of(problem, at) + prior(at), np.zeros(len(bounds)), bounds=bounds).x
    assert expected[2] == 0
    assert_allclose(fit(problem, prior).point, expected, atol=2e-3)


def test_blocks_are_laid_side_by_side():
    blocks = [np.random.default_rng(width).random((40_000, 3, width), np.float32) for width in (1, 4, 2)]
    assert (side_by_side(blocks) == np.concatenate(blocks, axis=2)).all()
    chosen = side_by_side(blocks, [np.array([], int), np.array([1, 3]), np.array([0])])
    assert (chosen == np.concatenate(blocks, axis=2)[..., [2, 4, 5]]).all()
