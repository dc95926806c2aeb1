"""The tuned default stays right however its rows arrive."""

import functools

import numpy as np
import pandas as pd
import pytest

import naively
from benchmarks import spoiled
from benchmarks.spoiled import stored
from naively import InputError, NaiveBayes

pytestmark = pytest.mark.filterwarnings("ignore::naively.Notice")


def table(seed, rows):
    """Two columns say the same, one is noise, and one is too fine to repeat."""
    random = np.random.default_rng(seed)
    y = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    size = random.normal(y)
    columns = {"size": size, "weight": size + random.normal(0, 0.3, rows), "noise": random.integers(10**6, size=rows)}
    columns["shop"] = [f"s{shop}" for shop in (5 * y + random.zipf(1.4, rows)) % 300]
    return pd.DataFrame(columns), y


def texts(seed, rows):
    random = np.random.default_rng(seed)
    y = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    ranks = random.zipf(1.15, (rows, 14)) % 5000
    ranks = np.where((random.random(ranks.shape) < 0.2) & (ranks > 8), ranks - ranks % 3 + y[:, None], ranks)
    words = ["".join(word) for word in np.random.default_rng(0).choice(list("abcdefghiklmnoprstuw"), (5003, 5))]
    return pd.DataFrame({"text": [" ".join(words[rank] for rank in row) for row in ranks]}), y


def judged(model, X, y):
    """Accuracy in percent, and the calibration error over ten bins."""
    chances = model.predict_proba(X)
    confidence, is_right = chances.max(axis=1), model.classes_[chances.argmax(axis=1)] == y
    bins = np.minimum(10 * confidence, 9).astype(int)
    return 100 * is_right.mean(), np.abs(np.bincount(bins, confidence - is_right)).sum() / len(y)


@functools.cache
def case(source, seed):
    train, test = source(seed, 4000), source(seed + 100, 12_000)
    return train, test, judged(NaiveBayes().fit(*train), *test)[0]


def shuffled(make, X, y):
    rows = np.random.default_rng(0).permutation(len(y))
    return make().fit(X.iloc[rows], y[rows])


def any_batches(make, X, y):
    model = make()
    for rows in np.split(np.arange(len(y)), [1, 3, 10, 50, 51, 700, 3990]):
        model.partial_fit(X.iloc[rows], y[rows]).predict(X[:1])
    return model


def in_capitals(make, X, y):
    return spoiled.with_rows(make, X, y, X.map(lambda cell: f"{cell.upper()} ") if "text" in X else X, y)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("source", [table, texts])
@pytest.mark.parametrize("way", [*spoiled.WAYS, shuffled, any_batches, in_capitals])
def test_accuracy_and_calibration_survive(way, source, seed):
    train, test, expected = case(source, seed)
    accuracy, calibration_error = judged(way(NaiveBayes, *train), *test)
    # Shards of 80 rows that were stored apart leave little to tune by. A text makes up for it from its counts.
    points, error = (2, 0.1 if source is table else 0.03) if way is spoiled.stored_shards else (1, 0.03)
    assert accuracy > expected - points and calibration_error < error


@pytest.mark.parametrize("way", [spoiled.copies, spoiled.near_copies, in_capitals, spoiled.learned_again])
@pytest.mark.parametrize("source", [table, texts])
def test_copies_do_not_flatter_the_estimate(way, source):
    train, _, expected = case(source, 0)
    assert 100 * way(NaiveBayes, *train).estimated_accuracy_ == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("source", [table, texts])
def test_forgetting_an_update_restores_the_tuning_even_after_others(source):
    before, good, (X, y) = stored(NaiveBayes().fit(*source(0, 1500))), source(1, 100), source(2, 1000)
    spoilt = stored(stored(before).partial_fit(X, (y + 1) % 3))
    assert spoilt.estimated_accuracy_ < before.estimated_accuracy_ - 0.01
    restored = stored(stored(stored(spoilt).forget(X[:400], (y[:400] + 1) % 3)).forget(X[400:], (y[400:] + 1) % 3))
    assert restored.estimated_accuracy_ == pytest.approx(before.estimated_accuracy_)
    assert np.abs(restored.predict_proba(X) - before.predict_proba(X)).mean() < 0.02
    later = stored(spoilt.partial_fit(*good)).forget(X, (y + 1) % 3)
    assert judged(later, X, y)[0] > judged(before, X, y)[0] - 1.5


@pytest.mark.parametrize("starts", [(0, 0), (0, 0, 0), (0, 1000), (0, 500, 1000, 1500, 2000)])
def test_stored_models_may_have_learned_some_of_the_same_rows(starts):
    (X, y), test, expected = case(table, 0)
    model = naively.merge(stored(NaiveBayes().fit(X[at : at + 2000], y[at : at + 2000])) for at in starts)
    accuracy, calibration_error = judged(model, *test)
    assert accuracy > expected - 1 and calibration_error < 0.03


def mostly_wrong_after(source, first):
    """Rows, of which the last 700 have wrong labels; and those."""
    X, y = source(2, first + 700)
    y[first:] = (y[first:] + 1) % 3
    return (X, y), (X[first:], y[first:])


@pytest.mark.parametrize("source", [table, texts])
def test_bad_labels_that_came_among_good_ones_leave_the_tuning(source):
    (update, bad), test = mostly_wrong_after(source, 700), source(3, 6000)
    before = stored(NaiveBayes().fit(*source(0, 1500)))
    expected = stored(before).partial_fit(update[0][:700], update[1][:700])
    model = stored(stored(stored(before).partial_fit(*update)).forget(*bad))
    accuracy, calibration_error = judged(model, *test)
    assert accuracy > judged(expected, *test)[0] - 1 and calibration_error < 0.04
    assert 100 * model.estimated_accuracy_ == pytest.approx(accuracy, abs=4)


@pytest.mark.filterwarnings("error::naively.Notice")
def test_a_model_tuned_only_among_bad_labels_says_so_and_gives_no_estimate():
    rows, bad = mostly_wrong_after(table, 2000)
    model = stored(NaiveBayes(joins=False).fit(*rows))
    assert stored(model).forget(rows[0][::3], rows[1][::3]).estimated_accuracy_ == pytest.approx(model.estimated_accuracy_)  # fmt: skip
    with pytest.warns(naively.Notice, match="Train again"):
        assert np.isnan(model.forget(*bad).estimated_accuracy_)


def test_small_updates_are_followed_through_files(tmp_path):
    random = np.random.default_rng(0)

    def batch(rows, strengths):
        y = random.integers(2, size=rows)
        return random.normal(np.outer(y, strengths)), y

    kept = NaiveBayes().fit(*batch(2000, [2, 0, 0]))
    kept.save(path := tmp_path / "model")
    first = kept.estimated_accuracy_
    for _ in range(200):
        kept.partial_fit(*(rows := batch(80, [0, 3, 0])))
        naively.load(path).partial_fit(*rows).save(path)
    test, model = batch(5000, [0, 3, 0]), naively.load(path)
    assert model.score(*test) > kept.score(*test) - 0.01 and model.estimated_accuracy_ > first + 0.03
    assert path.stat().st_size < 200_000


def stores(rows):
    store = np.arange(rows) % 200
    return pd.DataFrame({"store_id": store, "noise": np.random.default_rng(0).normal(size=rows)}), store * store % 7 < 2


def test_a_few_rows_cannot_make_a_column_an_id():
    import dask.dataframe as dd

    X, y = stores(5005)
    pieces = [X.assign(y=y)[rows] for rows in (slice(5), slice(5, None))]
    models = [
        naively.merge([stored(NaiveBayes().fit(X[:5], y[:5])), stored(NaiveBayes().fit(X[5:], y[5:]))]),
        NaiveBayes().partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:]),
        naively.dask.fit(NaiveBayes(), dd.concat([dd.from_pandas(piece, 1) for piece in pieces]), "y"),
    ]
    assert [model.score(X, y) for model in models] == [1, 1, 1]


@pytest.mark.parametrize("tune", [False, True])
def test_a_column_that_starts_constant_becomes_text(tune):
    (X, y), query = texts(0, 1500), texts(1, 300)[0].assign(size=1.0)
    X = X.assign(size=np.arange(1500) % 7.0)
    X.loc[y == 0, "text"] = "no comment"
    whole, parts = NaiveBayes(tune=tune).fit(X, y), [(X[y == 0], y[y == 0]), (X[y > 0], y[y > 0])]
    streamed = NaiveBayes(tune=tune).partial_fit(*parts[0]).partial_fit(*parts[1])
    for model in (streamed, naively.merge(NaiveBayes(tune=tune).fit(*part) for part in parts)):
        assert model.predict_proba(query) == pytest.approx(whole.predict_proba(query), abs=1e-4)
        assert model.forget(X[:50], y[:50]).class_count_.sum() == 1450


def test_a_long_sorted_file_is_as_if_shuffled(run):
    X, y = texts(0, 3000)
    constant = pd.DataFrame({"text": "nothing to report here " * 8, "size": 1, "label": ["none"] * 45_000})
    pd.concat([constant, X.assign(size=1, label=y)]).to_csv("sorted.csv", index=False)
    run("train", "sorted.csv")
    test, truth = texts(1, 3000)
    expected = NaiveBayes().fit(X, y).score(test, truth)
    assert naively.load("sorted.naively").score(test.assign(size=1), truth.astype(str)) > expected - 0.015


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_many_forgettings_with_uneven_weights(tune, seed):
    (X, y), weights = table(seed, 400), np.random.default_rng(seed).lognormal(0, 3, 400)
    X["text"] = texts(seed, 400)[0].text
    model = NaiveBayes(tune=tune).fit(X, y, weights)
    for rows in np.split(np.argsort(-weights), 20)[:18]:
        model.forget(X.iloc[rows], y[rows], weights[rows])
    assert model.class_count_.sum() == pytest.approx(np.sort(weights)[:40].sum())
    with pytest.raises(InputError, match="Cannot forget"):
        model.forget(X.iloc[rows], y[rows], weights[rows])


@pytest.mark.parametrize("name", ["rt-polarity", "trec-qc"])
def test_a_stock_answer_in_real_text(corpora, name):
    train, test = (pd.read_parquet(corpora / "text" / name / f"{part}.parquet") for part in ("train", "test"))
    labels = np.random.default_rng(0).choice(train.label.unique(), 8000)
    model = NaiveBayes().fit([*train.text, *["no comment"] * 8000], [*train.label, *labels])
    clean = NaiveBayes().fit(train.text, train.label)
    assert model.score(test.text, test.label) >= clean.score(test.text, test.label) - 0.01


def test_merchants_that_repeat_by_nature(corpora):
    frame = pd.read_parquet(corpora / "workplace/card-purchases.parquet")
    X, y = frame[["merchant"]], frame.category
    is_early, is_drawn = frame.date < "2017-04-01", np.random.default_rng(0).random(len(frame)) < 0.75
    assert NaiveBayes().fit(X[is_early], y[is_early]).score(X[~is_early], y[~is_early]) >= 0.63
    model = NaiveBayes().fit(X[is_drawn], y[is_drawn])
    assert model.estimated_accuracy_ == pytest.approx(model.score(X[~is_drawn], y[~is_drawn]), abs=0.03)


def test_a_small_first_batch_does_not_keep_the_weights_shared():
    """Six of twelve columns are one column, which only weights of their own can allow for."""
    random = np.random.default_rng(0)
    y = random.integers(2, size=8000)
    X = pd.DataFrame(random.normal(0.5 * y[:, None], 1, (8000, 7))[:, [0, 1, 2, 3, 4, 5, 6, 6, 6, 6, 6, 6]])
    model = NaiveBayes()
    for rows in spoiled.pieces(X[:3000], y[:3000], 50):
        model = stored(model.partial_fit(*rows))
    assert model.score(X[3000:], y[3000:]) > NaiveBayes().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) - 0.01


def test_a_category_that_turns_to_numbers_stays_a_category():
    model = NaiveBayes().partial_fit({"seat": ["aisle", "window"], "size": [1, 2]}, [0, 1])
    model.partial_fit({"seat": [str(row) for row in range(300)], "size": [1, 2] * 150}, [0, 1] * 150)
    assert model.inspect().columns.kind.tolist() == ["category", "number"]
