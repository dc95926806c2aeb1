"""What holds for every family, and for the tuned default, on seeded awkward tables."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from known import EVERY_FAMILY, mixed_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import naively
from naively import NaiveBayes, threads

pytestmark = pytest.mark.parametrize("seed", range(3))


class Maker:
    """Makes the textbook model with every family, or the default, which is tuned and infers its own."""

    def __init__(self, tune):
        self.tune = tune
        self.columns = {} if tune else EVERY_FAMILY
        # Tuning stops near its optimum, so the order of its sums shows sooner.
        self.tolerance = 1e-6 if tune else 1e-9

    def __call__(self, columns=..., **options):
        return NaiveBayes(self.columns if columns is ... else columns, tune=self.tune, **options)

    def assert_same(self, first, second, query):
        assert_array_equal(first.classes_, second.classes_)
        assert_allclose(first.predict_proba(query), second.predict_proba(query), atol=self.tolerance)


@pytest.fixture(params=[False, True], ids=["textbook", "tuned"])
def make(request):
    return Maker(request.param)


def test_any_batching_equals_one_fit(seed, make):
    X, y = mixed_table(seed)
    streamed = make()
    cuts = np.sort(np.random.default_rng(seed).choice(range(2, len(y)), 9, replace=False))
    for rows in np.split(np.argsort(y)[::-1], [1, *cuts]):
        streamed.partial_fit(X.iloc[rows], y[rows])
    make.assert_same(streamed, make().fit(X, y), mixed_table(99)[0])


def test_threads_change_nothing(seed, make, monkeypatch):
    X, y = mixed_table(seed)
    alone = make().fit(X, y).predict_proba(X)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 10)
    monkeypatch.setenv("NAIVELY_THREADS", str(3 + seed))
    assert_allclose(make().fit(X, y).predict_proba(X), alone, atol=1e-12)


@pytest.mark.parametrize("columns", [EVERY_FAMILY, {"height": "binned", "offset": "binned"}, None])
def test_row_and_column_order_change_nothing(seed, make, columns):
    X, y = mixed_table(seed, rows=700)
    rows = np.random.default_rng(seed).permutation(len(y))
    shuffled = make(columns).fit(X.iloc[rows, ::-1], y[rows])
    make.assert_same(shuffled, make(columns).fit(X, y), X.sample(frac=1, axis=1, random_state=seed))


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "chunked": lambda X: pa.concat_tables([(table := pa.Table.from_pandas(X))[:7], table[7:]]),
    "objects": lambda X: X.astype(object),
    "nullable": lambda X: X.convert_dtypes(),
    "records": lambda X: X.to_dict("records"),
    "sparse records": lambda X: [row.dropna().to_dict() for _, row in X.iterrows()],
    "columns": lambda X: X.to_dict("list"),
    "categories": lambda X: X.astype({"colour": "category", "title": "category"}),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_change_nothing(seed, make, container):
    X, y = mixed_table(seed)
    other, expected = CONTAINERS[container](X), make().fit(X, y).predict_proba(X)
    assert_allclose(make().fit(other, y.tolist()).predict_proba(X), expected, atol=make.tolerance)
    assert_allclose(make().fit(X, y).predict_proba(other), expected, atol=make.tolerance)


@pytest.mark.parametrize(
    "family", ["gaussian", "poisson", "binned", "categorical", "multinomial", "bernoulli", "presence"]
)
def test_layouts_of_a_matrix_change_nothing(seed, make, family):
    random = np.random.default_rng(seed)
    X, y = random.poisson(1, (300, 11)), random.integers(3, size=300)
    expected = make(family).fit(X, y).predict_proba(X)
    layouts = [
        np.asfortranarray(X, float),
        X.astype("f4"),
        X.astype("u1"),
        X.astype(">f8"),
        X.tolist(),
        pd.DataFrame(X),
    ]
    layouts += [np.repeat(X * 1.0, 2, axis=1)[:, ::2], (X[::-1] * 1.0)[::-1], sparse.csc_array(X), sparse.coo_matrix(X)]
    for other in layouts:
        assert_allclose(make(family).fit(other, y).predict_proba(other), expected, atol=1e-12)


@pytest.mark.parametrize("family", ["gaussian", "binned"])
@pytest.mark.parametrize("rows", [40, 2000])
def test_units_change_nothing(seed, make, family, rows):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    X, query = random.normal(y[:, None], 1, (rows, 3)).round(3), random.normal(1, 1, (200, 3)).round(3)
    scale, shift = np.array([1e-9, 1.8, 1e12]), np.array([0, 32, 0])
    converted = make(family).fit(X * scale + shift, y).predict_proba(query * scale + shift)
    assert_allclose(converted, make(family).fit(X, y).predict_proba(query), atol=make.tolerance)


def test_a_missing_value_adds_no_evidence(seed, make):
    X, y = mixed_table(seed)
    model = make().fit(X, y)
    recipes = model.inspect().columns.set_index("column").model
    if not recipes.str.contains("gaps").any():
        assert_allclose(model.predict_proba([{}])[0], pd.Series(y).value_counts(normalize=True).sort_index())
    for name in set(EVERY_FAMILY) - {"apples", "pears"}:
        query = X.assign(**{name: None})
        if make.tune:  # the other columns' weights allow for this one, so they differ from those of a model without it
            assert not model.contributions(query)[name].any() or "gaps" in recipes[name]
        else:
            without = make(make.columns | {name: "ignore"}).fit(X, y)
            assert_allclose(model.predict_proba(query), without.predict_proba(X), atol=make.tolerance)


def test_unseen_values_and_constant_columns_add_no_evidence(seed, make):
    X, y = mixed_table(seed)
    constants = {"one": 0.1, "same": "yes", "cut": 7.0, "fixed": 7.0}
    families = make.columns | {"cut": "binned", "fixed": naively.Binned(edges=[1, 9])}
    model = make(families).fit(X.assign(**constants), y)
    texts = {name: X[name] + " unheard of" for name in ("title", "body", "notes", "tags")}
    query = X.assign(colour="puce", code=-5, **texts, **constants | {"one": 55.0})
    if make.tune:  # unseen words have known letters, and a gap may be evidence
        assert_allclose(model.contributions(query)[["colour", *constants]], 0, atol=make.tolerance)
    else:
        expected = make().fit(X, y).predict_proba(X.assign(colour=None, code=None))
        assert_allclose(model.predict_proba(query), expected, atol=make.tolerance)


def test_weights_equal_repeated_rows(seed, make):
    X, y = mixed_table(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(y)) * (y != "dog")
    repeated = np.repeat(np.arange(len(y)), weights)
    make.assert_same(make().fit(X, y, weights), make().fit(X.iloc[repeated], y[repeated]), X)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize(("columns", "tune"), [(EVERY_FAMILY, False), (EVERY_FAMILY, True), (None, True)])
def test_probabilities_are_finite_and_sum_to_one(seed, alpha, columns, tune):
    X, y = mixed_table(seed, rows=12)
    wild = mixed_table(seed + 10)[0].assign(
        height=np.resize([np.inf, -np.inf, 1e308, 5e-324], 120), visits=np.resize([np.inf, 1e308], 120), apples=1e308
    )
    wild.loc[0, "title"] = "a b " * 50_000
    model = NaiveBayes(columns, alpha=alpha, tune=tune).fit(X, y)
    assert_allclose(model.predict_proba(wild).sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(wild)), model.predict_proba(wild), atol=1e-12)


def test_predicting_changes_nothing(seed, make, tmp_path):
    X, y = mixed_table(seed)
    query = mixed_table(seed + 10)[0]
    kept = query.copy(deep=True)
    model = make().fit(X, y)
    model.save(tmp_path / "before")
    model.predict(query)
    model.save(tmp_path / "after")
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()
    pd.testing.assert_frame_equal(query, kept)


def test_saving_and_copying_change_nothing(seed, make, tmp_path):
    X, y = mixed_table(seed)
    more = mixed_table(seed + 10)
    model = make(make.columns | {"offset": "binned"}, priors="uniform", costs={("ant", "bee"): 9}).fit(X, y)
    model.save(tmp_path / "model")
    copies = [naively.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    for other in copies:
        assert_array_equal(other.predict_proba(X), model.predict_proba(X))
        assert_array_equal(other.predict(X), model.predict(X))
    model.partial_fit(*more)
    for other in copies:
        # A copy holds no rows to tune on, only a summary of their loss.
        differences = np.abs(other.partial_fit(*more).predict_proba(X) - model.predict_proba(X))
        assert differences.mean() < 0.02 if make.tune else differences.max() < make.tolerance
