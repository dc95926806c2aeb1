import pickle

import numpy as np
import pandas as pd
import pytest
from known import EVERY_FAMILY, SPORTS, TENNIS, WEATHER, mixed_table
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV

import naively
from naively import Binned, Categorical, NaiveBayes


def bells(rows, columns=1, seed=0, positives=0.5, gap=1.0):
    random = np.random.default_rng(seed)
    y = (random.random(rows) < positives).astype(int)
    return random.normal(gap * y[:, None], 1, (rows, columns)), y


@pytest.mark.parametrize("columns", [None, EVERY_FAMILY], ids=["inferred", "given"])
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_give_the_prior_and_an_estimate_near_chance(columns, seed):
    X, y = mixed_table(seed, rows=1500)
    model = NaiveBayes(columns).fit(X, np.random.default_rng(seed).permutation(y))
    assert np.abs(model.predict_proba(mixed_table(9)[0]) - model.class_prior_).mean() < 0.03
    assert model.estimated_accuracy_ == pytest.approx(model.class_prior_.max(), abs=0.03)


def test_many_columns_of_noise_do_not_flatter_the_estimate():
    estimates = [NaiveBayes().fit(*bells(100, 60, seed, gap=0)).estimated_accuracy_ for seed in range(6)]
    assert np.mean(estimates) < 0.58


def test_copies_of_a_column_are_not_counted_twice():
    X, y = bells(4000)
    query = np.linspace(-1.5, 2.5, 9)[:, None]
    chances = NaiveBayes().fit(X.repeat(8, axis=1), y).predict_proba(query.repeat(8, axis=1))[:, 1]
    assert_allclose(chances, expit(query[:, 0] - 0.5), atol=0.04)


@pytest.mark.parametrize("columns", [None, EVERY_FAMILY], ids=["inferred", "given"])
def test_tuning_beats_the_textbook_and_its_estimate_holds(columns):
    (X, y), (query, truth) = mixed_table(0, rows=3000), mixed_table(1, rows=3000)
    tuned, plain = (NaiveBayes(columns, tune=tune).fit(X, y) for tune in (True, False))
    assert log_loss(truth, tuned.predict_proba(query)) < log_loss(truth, plain.predict_proba(query))
    assert tuned.estimated_accuracy_ == pytest.approx(tuned.score(query, truth), abs=0.015)


def test_copies_of_rows_do_not_flatter():
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in random.integers(5000, size=12)) for _ in range(700)]
    labels = random.integers(2, size=400).tolist()
    model = NaiveBayes().fit(texts[:400] * 3, labels * 3)
    assert model.estimated_accuracy_ < 0.6
    assert model.predict_proba(texts[400:]).max(axis=1).mean() < 0.75


def test_a_table_of_counts_equals_its_rows():
    cells = pd.DataFrame({"test": ["pos", "pos", "neg", "neg"]}), ["ill", "well", "ill", "well"]
    model = NaiveBayes().fit(*cells, sample_weight=[900, 100, 200, 800])
    assert model.predict_proba([{"test": "pos"}, {"test": "neg"}])[:, 0] == pytest.approx([0.9, 0.2], abs=0.01)


def test_what_the_user_fixes_stays_fixed():
    X, y = mixed_table(0, rows=400)
    fixed = {"colour": Categorical(alpha=7), "size": Binned(bins=3), "height": "gaussian", "title": "ignore"}
    model = NaiveBayes(fixed, priors=[0.1, 0.2, 0.3, 0.4]).fit(X.dropna(), y[X.notna().all(axis=1)])
    chosen = model.inspect().columns.set_index("column").model
    assert (chosen["colour"], chosen["height"], chosen["title"]) == ("categorical(alpha=7.0)", "gaussian", "ignored")
    assert "bins=3" in chosen["size"]
    assert model.predict_proba([{}])[0] == pytest.approx([0.1, 0.2, 0.3, 0.4])


@pytest.mark.parametrize("tune", [True, False])
def test_alpha_by_cross_validation(tune):
    X, y = mixed_table(0, rows=400)
    search = GridSearchCV(NaiveBayes(tune=tune), {"alpha": [0.5, 3000]}, cv=3, scoring="neg_log_loss")
    assert search.fit(X[["title", "colour"]], y).best_params_ == {"alpha": 0.5}


def test_tiny_data():
    assert NaiveBayes().fit(TENNIS[WEATHER], TENNIS.play).score(TENNIS[WEATHER], TENNIS.play) > 0.75
    assert NaiveBayes().fit(*SPORTS).predict(["a great match", "the election"]).tolist() == ["sports", "other"]
    assert NaiveBayes().fit(["win a prize", "lunch at noon"], [1, 0]).predict(["prize", "lunch"]).tolist() == [1, 0]


def test_a_class_of_one_row():
    X, y = mixed_table(0, rows=300)
    y[0], X.loc[0, "title"] = "elk", "antlers hooves forest"
    model = NaiveBayes().fit(X[["title"]], y)
    assert model.predict([{"title": "antlers hooves forest"}]).tolist() == ["elk"]
    assert (model.predict(mixed_table(1)[0]) == "elk").sum() == 0


def test_one_percent_positives_in_more_rows_than_the_sample():
    (X, y), (query, truth) = (bells(100_000, 3, seed, positives=0.01) for seed in (0, 1))
    chances, best = NaiveBayes().fit(X, y).predict_proba(query)[:, 1], expit(query.sum(axis=1) - 1.5 - np.log(99))
    assert roc_auc_score(truth, chances) > roc_auc_score(truth, best) - 0.003
    assert log_loss(truth, chances) < 1.02 * log_loss(truth, best)


def test_a_thousand_classes():
    random = np.random.default_rng(0)
    centres, y = random.normal(0, 3, (1000, 6)), np.arange(10_000) % 1000
    X, query = random.normal(centres[y]), random.normal(centres)
    model = NaiveBayes().fit(X, y)
    assert model.score(query, y[:1000]) > NaiveBayes(tune=False).fit(X, y).score(query, y[:1000])
    assert model.predict_proba(query).max(axis=1).mean() == pytest.approx(model.score(query, y[:1000]), abs=0.05)


def test_a_few_useful_columns_among_very_many():
    (X, y), (query, truth) = (bells(600, 300, seed, gap=np.arange(300) < 4) for seed in (0, 1))
    assert NaiveBayes().fit(X, y).score(query, truth) > 0.79  # the best possible is 0.84


def test_gaps_are_evidence_only_where_they_help():
    X, y = bells(1000, 2, gap=0)
    X[(y == 1) & (np.arange(1000) % 2 == 0), 0], X[::3, 1] = np.nan, np.nan
    model = NaiveBayes().fit(X, y)
    assert model.predict_proba([[np.nan, np.nan]])[0, 1] > 0.95
    assert [item.column for item in model.explain([[np.nan, np.nan]])[0].evidence] == [0, "(prior)"]


def test_dates_are_read_by_the_calendar():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500)})
    is_weekend = days.day.dt.day_of_week.to_numpy() > 4
    assert NaiveBayes().fit(days[:1000], is_weekend[:1000]).score(days[1000:], is_weekend[1000:]) == 1


def test_a_sparse_matrix():
    random = np.random.default_rng(0)
    y = random.integers(3, size=1200)
    X = sparse.csr_array(random.poisson(random.gamma(2, 0.03, (3, 300))[y]))
    tuned, plain = (NaiveBayes(tune=tune).fit(X[:600], y[:600]).score(X[600:], y[600:]) for tune in (True, False))
    assert tuned > plain - 0.015


def test_order_units_weights_and_batches_change_nothing():
    X, y = mixed_table(0, rows=500)
    rows, expected = np.random.default_rng(0).permutation(500), NaiveBayes().fit(X, y).predict_proba(X)
    assert np.array_equal(NaiveBayes().fit(X, y).predict_proba(X), expected)
    assert_allclose(NaiveBayes().fit(X.iloc[rows, ::-1], y[rows]).predict_proba(X), expected, atol=1e-5)
    converted = X.assign(height=X.height * 2.54, size=X["size"] * 1.8 + 32)
    assert_allclose(NaiveBayes().fit(converted, y).predict_proba(converted), expected, atol=1e-5)
    streamed = NaiveBayes().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    assert_allclose(streamed.predict_proba(X), expected, atol=1e-5)
    twice = np.append(rows, rows[:100])
    weighted = NaiveBayes().fit(X, y, np.bincount(twice)).predict_proba(X)
    assert_allclose(NaiveBayes().fit(X.iloc[twice], y[twice]).predict_proba(X), weighted, atol=1e-5)


def test_a_pickle_holds_no_training_rows():
    model = NaiveBayes().fit(["my secret is that I like it", "another text here"], [0, 1])
    assert b"secret is that" not in pickle.dumps(model)


@pytest.mark.filterwarnings("ignore::naively.Notice")
def test_titanic_reaches_eighty_percent(corpora):
    frame = pd.read_csv(corpora / "as-published/titanic.csv")
    X, y, folds = frame.drop(columns="Survived"), frame.Survived, np.arange(len(frame)) % 5
    assert (
        np.mean([NaiveBayes().fit(X[folds != k], y[folds != k]).score(X[folds == k], y[folds == k]) for k in range(5)])
        > 0.8
    )


def test_many_weak_columns_add_up_as_in_the_textbook():
    (X, y), (query, truth) = (bells(1000, 200, seed, gap=0.1) for seed in (0, 1))
    model = NaiveBayes().fit(X, y)
    assert model.score(query, truth) > NaiveBayes(tune=False).fit(X, y).score(query, truth) - 0.01
    assert model.estimated_accuracy_ == pytest.approx(model.score(query, truth), abs=0.05)


@pytest.mark.parametrize("settings", [{"priors": "uniform"}, {"costs": {(1, 0): 9}}])
def test_the_estimate_is_of_the_answers_that_the_user_will_get(settings):
    model = NaiveBayes(**settings).fit(*bells(20_000, positives=0.1))
    assert model.estimated_accuracy_ == pytest.approx(model.score(*bells(20_000, seed=1, positives=0.1)), abs=0.03)
    assert model.estimated_accuracy_ < 0.8


def test_stored_models_of_one_class_each_merge_into_one_without_an_estimate():
    X, y = bells(600)
    shards = [pickle.loads(pickle.dumps(NaiveBayes().fit(X[y == label], y[y == label]))) for label in (0, 1)]
    for model in (naively.merge(shards), shards[0].partial_fit(X[y == 1], y[y == 1])):
        assert np.isnan(pickle.loads(pickle.dumps(model)).estimated_accuracy_)
        assert "Estimated" not in repr(model.inspect())
        assert model.score(X, y) > 0.6
