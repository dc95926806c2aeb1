"""A weight says how much a row counts. It must never let a row vouch for itself."""

import numpy as np
import pandas as pd
import pytest
from known import mixed_table
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.utils.class_weight import compute_sample_weight

import naively
from naively import NaiveBayes


def weak_signal(rows, seed):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.3
    return pd.DataFrame({"x": random.normal(1.0 * y, 1), "code": random.integers(0, 300, rows).astype(str) + "a"}), y


@pytest.mark.parametrize("weight", [1 / 500, 1.1, 2, 1000])
def test_the_scale_of_the_weights_changes_nothing(weight):
    X, y = mixed_table(0, rows=500)
    weighted = NaiveBayes().fit(X, y, np.full(500, weight))
    assert_allclose(weighted.predict_proba(X), NaiveBayes().fit(X, y).predict_proba(X), atol=1e-3)


WEIGHTS = {
    "balanced": lambda y, _: compute_sample_weight("balanced", y),
    "five for the rare class": lambda y, _: np.where(y, 5, 1),
    "a survey's": lambda y, random: random.integers(500, 3000, len(y)),
    "boosting's": lambda y, random: random.dirichlet(np.full(len(y), 3)),
    "a bootstrap's": lambda y, random: np.bincount(random.integers(0, len(y), len(y)), minlength=len(y)),
}


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_weighted_rows_are_not_memorised(weights, tmp_path):
    (X, y), (new, truth) = weak_signal(600, 0), weak_signal(3000, 1)
    plain = log_loss(truth, NaiveBayes().fit(X, y).predict_proba(new))
    weights = weights(y, np.random.default_rng(0))
    model = NaiveBayes(priors=[0.7, 0.3]).fit(X, y, weights)
    assert log_loss(truth, model.predict_proba(new)) < plain + 0.03
    assert model.estimated_accuracy_ < 0.82
    model.save(tmp_path / "model")
    merged = naively.merge([naively.load(tmp_path / "model")])
    assert log_loss(truth, merged.predict_proba(new)) < plain + 0.03


def test_a_column_of_noise_is_not_memorised():
    for seed in range(8):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(200, 3)), random.integers(0, 2, 200)
        assert NaiveBayes().fit(X, y).score(X, y) < 0.75
