"""Joined columns and correlated numbers: what they find, and that every promise still holds with them."""

import functools
import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import naively
from benchmarks.spoiled import stored
from naively import InputError, NaiveBayes, Notice, threads
from naively.additions.covariance import Covariance
from naively.additions.join import Join
from naively.columns.containers import as_table
from naively.columns.labels import Labels
from naively.tuning import features


def tangled(seed, rows=1500, noise=0.05):
    """No column says anything alone."""
    random = np.random.default_rng(seed)
    columns = {
        name: random.choice(values, rows) for name, values in [("plan", ["monthly", "yearly"]), ("shop", list("abcde"))]
    }
    X = pd.DataFrame(columns | {"tenure": random.normal(size=rows).round(1), "age": random.integers(18, 70, rows)})
    return X, np.where((X.plan == "monthly") ^ (X.tenure > 0) ^ (random.random(rows) < noise), "leaves", "stays")


def correlated(seed, rows=600):
    """The classes differ only across a thin ridge, and in which way two other numbers lean."""
    random = np.random.default_rng(seed)
    y, shared, other = random.integers(3, size=rows), random.normal(size=rows), random.normal(size=rows)
    columns = [shared, shared + 0.3 * (y == 0), other, np.where(y == 1, other, -other)]
    return pd.DataFrame(np.column_stack(columns) + random.normal(0, 0.05, (rows, 4)), columns=list("abcd")).round(2), y


def texts(seed, rows=1500):
    """Ten words come together and say one weak thing, which counts take for ten."""
    random = np.random.default_rng(seed)
    y = random.integers(2, size=rows)
    chorus, cues = y ^ (random.random(rows) < 0.25), y ^ (random.random(rows) < 0.05)
    words = [
        [*(f"{'no' if sings else 'ya'}{letter}" for letter in "abcdefghij"), f"cue{cue}{random.choice(list('uvwxyz'))}"]
        + [f"w{word}" for word in random.integers(300, size=5)]
        for sings, cue in zip(chorus, cues, strict=True)
    ]
    return pd.DataFrame({"note": [" ".join(random.permutation(row)) for row in words]}), y


SOURCES = {tangled: "join", correlated: "covariance", texts: "correction"}
every_source = pytest.mark.parametrize("source", SOURCES)
counted_sources = pytest.mark.parametrize("source", [tangled, correlated])


def added(model):
    return [addition for addition, _ in model.model_.tuned().additions.values()]


@functools.cache
def fitted(source):
    model = NaiveBayes().fit(*source(0))
    assert SOURCES[source] in {addition.name for addition in added(model)}
    return model


def assert_same(model, source, tolerance=1e-4):
    assert_allclose(model.predict_proba(query := source(9)[0]), fitted(source).predict_proba(query), atol=tolerance)


@every_source
def test_it_finds_what_single_columns_cannot_and_knows_how_well(source):
    model, (X, y) = fitted(source), source(1, 5000)
    singles = NaiveBayes(joins=False).fit(*source(0))
    assert not added(singles) and model.score(X, y) > max(0.9, singles.score(X, y) + 0.02)
    assert model.estimated_accuracy_ == pytest.approx(model.score(X, y), abs=0.025)
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.03)


@every_source
@pytest.mark.parametrize("seed", range(4))
def test_shuffled_labels_give_none(source, seed):
    X, y = source(seed)
    model = NaiveBayes().fit(X, np.random.default_rng(seed).permutation(y))
    assert not added(model) and model.estimated_accuracy_ < 1 / len(set(y)) + 0.06


@every_source
def test_batches_order_shards_threads_and_forgetting_change_nothing(source, monkeypatch):
    X, y = source(0)
    order, streamed = np.argsort(y, kind="stable"), NaiveBayes()
    for rows in np.array_split(order, 30):
        streamed.partial_fit(X.iloc[rows, ::-1], y[rows])
    assert_same(streamed, source)
    assert_same(naively.merge(NaiveBayes().fit(X.iloc[rows], y[rows]) for rows in (order[::2], order[1::2])), source)
    assert_same(naively.dask.fit(NaiveBayes(), dd.from_pandas(X.assign(y=y), 3), "y"), source)
    assert_same(NaiveBayes().fit(X, y, np.full(len(y), 0.001)), source, 1e-3)
    more = source(1, 20)
    assert_same(NaiveBayes().fit(pd.concat([X, more[0]]), [*y, *more[1]]).forget(*more), source)
    monkeypatch.setattr(threads, "WORTH_A_THREAD", 10)
    monkeypatch.setenv("NAIVELY_THREADS", "3")
    assert_same(NaiveBayes().fit(X, y), source)


@counted_sources
def test_units_change_nothing(source):
    def converted(X):
        return X.assign(**{name: 1e6 * X[name] + 32 for name in X.select_dtypes("number")})

    (X, y), query = source(0), source(9)[0]
    chances = NaiveBayes().fit(converted(X), y).predict_proba(converted(query))
    assert_allclose(chances, fitted(source).predict_proba(query), atol=1e-4)


@every_source
def test_a_stored_model_answers_alike_and_learns_on(source, tmp_path):
    fitted(source).save(tmp_path / "model")
    assert_same(model := naively.load(tmp_path / "model"), source, 0)
    for seed in range(2, 14):
        model = stored(model.partial_fit(*source(seed, 100)))
    assert model.score(*source(1, 5000)) > fitted(source).score(*source(1, 5000)) - 0.01


@every_source
def test_a_stored_model_forgets_a_mislabelled_update(source):
    X, y = source(2, 500)
    spoilt = stored(stored(fitted(source)).partial_fit(X, y[::-1]))
    assert np.abs(spoilt.predict_proba(X) - fitted(source).predict_proba(X)).mean() > 0.02
    restored = spoilt.forget(X, y[::-1])
    assert np.abs(restored.predict_proba(X) - fitted(source).predict_proba(X)).mean() < 0.002
    assert restored.estimated_accuracy_ == pytest.approx(fitted(source).estimated_accuracy_)


@every_source
def test_stored_models_merge(source):
    merged = stored(naively.merge(stored(NaiveBayes().fit(*source(seed))) for seed in range(3)))
    assert merged.score(*source(9, 5000)) > fitted(source).score(*source(9, 5000)) - 0.01
    older = stored(NaiveBayes(joins=False).fit(*source(4, 100)))
    assert added(naively.merge([older, merged]))


@counted_sources
def test_a_stored_model_subtracts_exactly_even_from_a_sample(source, monkeypatch):
    monkeypatch.setattr(features, "_MOST_ROWS", 500)
    monkeypatch.setattr(features, "_MOST_COUNTED_ROWS", 900)
    X, y = source(0, 3000)
    model = stored(NaiveBayes().fit(X, y))
    before = added(model)[0].class_sizes()
    assert before.sum() < 2000
    after = added(stored(model).forget(X[:1500], y[:1500]))[0].class_sizes()
    assert_allclose(after, before / 2, rtol=0.25)
    more = source(1, 200)
    assert_allclose(added(stored(model).partial_fit(*more).forget(*more))[0].class_sizes(), before)


def test_a_forgotten_value_leaves_the_joins_of_a_file(tmp_path):
    X, y = tangled(0)
    X.loc[:9, "shop"] = "secretshop"
    model = stored(NaiveBayes(joins=[("plan", "tenure"), ("plan", "shop")]).fit(X, y))
    with pytest.warns(Notice, match="could not be subtracted from a join"):
        model.forget(X[:10], y[:10]).save(tmp_path / "model")
    assert b"secretshop" not in (tmp_path / "model").read_bytes()
    assert model.score(*tangled(1)) > 0.9


def test_a_stored_correction_goes_with_any_of_its_rows():
    X, y = texts(0)
    with pytest.warns(Notice, match='a correction of "note"'):
        model = stored(fitted(texts)).forget(X[:5], y[:5])
    singles = NaiveBayes(joins=False).fit(X[5:], y[5:])
    assert_allclose(model.predict_proba(X), singles.predict_proba(X), atol=0.03)
    assert model.estimated_accuracy_ == pytest.approx(singles.estimated_accuracy_, abs=0.01)


@pytest.mark.filterwarnings("ignore::naively.Notice")
def test_no_one_row_is_forgotten_from_the_counts_alone():
    """Some of these fall in a sum of the sketch that is 0, and so seem to be no part of the lot."""
    (X, y), model = texts(0), stored(fitted(texts))
    assert not any(added(stored(model).forget(X[row : row + 1], y[row : row + 1])) for row in range(25))


@every_source
def test_a_stored_model_takes_a_new_class(source):
    X, y = source(0)
    new = source(3, 200)[0]
    new = new.assign(**{name: 99 if name in new.select_dtypes("number") else "odd one" for name in new})
    model = stored(fitted(source)).partial_fit(new, [label := "new" if y.dtype.kind == "U" else 7] * len(new))
    assert (model.predict(new) == label).all() and (model.predict(X) != label).mean() > 0.98


@every_source
def test_evidence_is_exact_with_gaps_too(source):
    model, X = fitted(source), source(1, 30)[0].astype(object)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.2)
    parts = model.contributions(X, of=model.classes_[0])
    log_chances = model.predict_log_proba(X)
    assert_allclose(parts.sum(axis=1), log_chances[:, 0] - log_chances[:, 1:].max(axis=1), atol=1e-9)
    for why, steps, chances in zip(model.explain(X), model.steps(X), np.exp(log_chances), strict=True):
        assert sum(item.log_odds for item in why.evidence) == pytest.approx(why.log_odds)
        assert {name for item in why.evidence for name in item.columns} <= set(X)
        assert_allclose(steps.posteriors, chances, atol=1e-9)
    assert_allclose(model.predict_proba([{}])[0], model.class_prior_)


def test_a_join_reads_as_its_columns_and_values():
    model = NaiveBayes(joins=[("Tenure", "plan")]).fit(*tangled(0))
    (why,) = model.explain([{"tenure": 2, "plan": "monthly", "shop": "a", "age": 30}])
    first = why.evidence[0]
    assert (first.column, first.value, first.columns) == ("tenure × plan", "2, monthly", ("tenure", "plan"))
    assert why.reasons(1).startswith("tenure × plan: 2, monthly")
    assert json.dumps(why.to_dict()["evidence"][0]["columns"]) == '["tenure", "plan"]'
    found = model.inspect()
    size = model.contributions(tangled(0)[0])["tenure × plan"].abs().mean()
    assert found.joins.to_dict("records") == [
        {"join": "tenure × plan", "columns": ["tenure", "plan"], "importance": pytest.approx(size)}
    ]
    alone = model.contributions(tangled(0)[0]).abs().mean()[["plan", "tenure"]]
    assert_allclose(found.importance.set_index("column").importance[alone.index], alone + size / 2)
    assert "tenure × plan" in repr(found)
    (image,) = naively.plots.effect(found, ("plan", "tenure")).axes[0].images
    assert_allclose(image.get_array().ravel(), found.effects("tenure × plan").stays)


def test_an_unknown_value_leaves_the_others_of_its_join():
    X, y = tangled(0, 4000)
    model = NaiveBayes(joins=[("shop", "plan", "tenure")]).fit(X, y)
    assert model.score(X.assign(shop=None), y) > 0.92
    assert_allclose(model.predict_proba(X[:1].assign(shop="new")), model.predict_proba(X[:1].assign(shop=None)))


def test_a_gap_among_correlated_numbers_is_no_evidence_of_a_far_row():
    X, y = correlated(1, 3000)
    chances = fitted(correlated).predict_proba(X.assign(a=np.nan))
    # Without `a`, classes 0 and 2 are alike, and 1 still leans the other way.
    assert (chances[y == 1, 1] > 0.5).mean() > 0.8 and chances[y != 1].max(axis=1).mean() < 0.65


@pytest.mark.parametrize(("n_columns", "n_joined", "n_rows"), [(2, 2, 100), (4, 2, 2000), (3, 3, 400), (8, 3, 3000)])
@pytest.mark.parametrize("is_balanced", [False, True])
def test_parity_in_few_different_rows(n_columns, n_joined, n_rows, is_balanced):
    numbers = np.arange(n_rows) if is_balanced else np.random.default_rng(0).integers(1 << n_columns, size=n_rows)
    X = numbers[:, None] >> np.arange(n_columns) & 1
    y = X[:, :n_joined].sum(axis=1) % 2
    assert NaiveBayes().fit(X, y).score(X, y) == 1


def test_a_part_of_a_date_and_a_category_of_thousands():
    random = np.random.default_rng(0)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(700, size=50_000), "D")
    X = pd.DataFrame(
        {"when": when, "shop": np.char.add("s", (shops := random.integers(2000, size=50_000)).astype(str))}
    )
    X["plan"] = random.choice(["monthly", "yearly"], len(X))
    for y in ((X.plan == "yearly") ^ (when.weekday > 4), (X.plan == "yearly") ^ (shops % 2 == 0)):
        assert NaiveBayes().fit(X[:40_000], y[:40_000]).score(X[40_000:], y[40_000:]) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"joins": [("plan", "tenur")]}, 'no column "tenur".*"tenure"'),
        ({"joins": ("plan", "tenure")}, "a list such as"),
        ({"joins": [("plan", "Plan")]}, "different columns"),
        ({"joins": [("plan", "shop")], "columns": {"shop": "text"}}, 'Cannot join "shop"'),
        ({"joins": [("age", "shop")], "columns": {"age": "gaussian", "tenure": "gaussian"}}, "pool"),
        ({"joins": [("plan", "shop")], "tune": False}, "textbook"),
    ],
)
def test_a_join_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        NaiveBayes(**options).fit(*tangled(0, 50))


def test_named_joins_take_any_family_and_few_rows():
    X, y = tangled(0)
    model = NaiveBayes({"tenure": "gaussian", "plan": "categorical"}, joins=[("plan", "tenure")])
    assert model.fit(X, y).score(*tangled(1)) > 0.9
    assert model.fit(X[:20], y[:20]).inspect().joins["join"].tolist() == ["plan × tenure"]


def test_the_command_joins(run):
    X, y = tangled(0)
    X.assign(label=y).to_csv("churn.csv", index=False)
    assert "×" not in run("train", "churn.csv", "--no-joins").stdout
    assert "tenure × plan" in run("train", "churn.csv", "--join", "tenure,plan").stdout
    assert "tenure × plan" in run("explain", "churn.naively", "churn.csv", "--row", 1).stdout
    assert "monthly" in run("inspect", "churn.naively", "--column", "tenure × plan").stdout
    assert "tenure × plan" in run(
        "inspect", "churn.naively", "--column", "tenure × plan", "--json"
    ).stdout.encode().decode("unicode_escape")
    run("report", "churn.naively", "-o", "page.html")
    assert "what tenure × plan shows" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(("source", "kind"), [(tangled, Join), (correlated, Covariance)])
def test_held_out_scores_are_those_of_a_model_without_the_row(source, kind):
    (X, y), model = source(0), fitted(source).model_
    addition = next(one for one in added(fitted(source)) if isinstance(one, kind))
    for row in range(5):
        data = model.schema.read(as_table(X[row : row + 1]))
        labels = Labels(
            np.searchsorted(model.classes, y[row : row + 1]).astype(np.int32), len(model.classes), np.ones(1)
        )
        for weights, expected in zip(np.eye(2), addition.held_out(data, labels)[0].T, strict=True):
            (term,) = addition.without_rows(data, labels).terms(weights)
            term.add_scores(
                term.data_in(data | {term.source: X[row : row + 1].to_numpy()}),
                slice(0, 1),
                scores := np.zeros((1, len(expected))),
            )
            assert_allclose(scores[0] - scores.max(), expected - expected.max(), rtol=0.01, atol=0.01)


def test_the_quadratic_discriminant_is_students_density():
    X, y = correlated(0, 30_000)
    X += np.random.default_rng(0).normal(0, 1, X.shape)
    covariance = next(one for one in added(NaiveBayes().fit(X, y)) if isinstance(one, Covariance))
    query = X[(X.abs() < 2).all(axis=1)][:50].to_numpy()
    covariance.terms(np.array([0.0, 1.0]))[0].add_scores(query, slice(0, 50), scores := np.zeros((50, 3)))
    expected = np.column_stack(
        [stats.multivariate_t(X[y == c].mean(), X[y == c].cov(), 8).logpdf(query) for c in range(3)]
    )
    assert_allclose(scores - scores[:, :1], expected - expected[:, :1], atol=0.03)
