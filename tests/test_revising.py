"""Forgetting, merging and clusters."""

import os
import pickle
import signal
import subprocess
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from known import EVERY_FAMILY, mixed_table
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss

import naively
from naively import InputError, NaiveBayes
from naively.estimator import wrap
from naively.families.blended import tokens
from naively.model.model import Model
from naively.model.settings import Settings
from naively.readers.request import Request
from naively.workflows.judging import learn_files

QUERY = mixed_table(99)[0]


def textbook():
    return NaiveBayes(EVERY_FAMILY, tune=False)


def assert_same(first, second, tolerance=1e-9):
    assert first.classes_.tolist() == second.classes_.tolist()
    assert_allclose(first.predict_proba(QUERY), second.predict_proba(QUERY), atol=tolerance)


def reloaded(model, path):
    model.save(path)
    return naively.load(path)


@pytest.mark.parametrize(("make", "tolerance"), [(textbook, 1e-9), (NaiveBayes, 1e-5)])
@pytest.mark.parametrize("seed", range(3))
def test_forgetting_gives_the_model_that_never_saw_the_rows(seed, make, tolerance):
    X, y = mixed_table(seed, rows=150)
    random = np.random.default_rng(seed)
    gone, weights = (random.random(150) < 0.3) | (y == "bee"), random.uniform(0.1, 1, 150)
    model = make().fit(X, y, weights).forget(X[gone], y[gone], weights[gone])
    assert_same(model, make().fit(X[~gone], y[~gone], weights[~gone]), tolerance)


def test_forgetting_a_huge_outlier():
    X, y = np.random.default_rng(0).normal(size=(100, 1)), np.arange(100) % 2
    model = NaiveBayes(tune=False).fit(np.vstack([X, [1e12]]), [*y, 0]).forget([[1e12]], [0])
    assert_allclose(model.predict_proba(X), NaiveBayes(tune=False).fit(X, y).predict_proba(X), atol=1e-7)
    with pytest.raises(InputError, match="drowned"):
        model.partial_fit([[1e30]], [0]).forget([[1e30]], [0])


@pytest.mark.parametrize("tune", [True, False])
def test_forgotten_words_leave_the_file(tmp_path, tune):
    model = NaiveBayes(tune=tune).fit(
        ["hello there", "good day", "hello zanzibar", "quagmire"], ["a", "b", "a", "secretclass"]
    )
    reloaded(model, tmp_path / "m").forget(["hello zanzibar", "quagmire"], ["a", "secretclass"]).save(tmp_path / "m")
    assert not any(word in (tmp_path / "m").read_bytes() for word in (b"zanz", b"quag", b"secretclass"))


@pytest.mark.parametrize("change", [{"title": "unheard"}, {"colour": "puce"}, {"height": 1e6}])
@pytest.mark.parametrize("make", [textbook, NaiveBayes])
def test_forgetting_what_was_never_learned_is_refused(make, change):
    X, y = mixed_table(0, gaps=0)
    model = make().fit(X, y)
    with pytest.raises(InputError, match=f'Cannot forget.*"{next(iter(change))}"'):
        model.forget(X[:1].assign(**change), y[:1])
    assert_same(model, make().fit(X, y), 0)


@pytest.mark.parametrize("seed", range(3))
def test_merging_equals_one_fit(seed, tmp_path):
    X, y = mixed_table(seed)
    pieces = np.split(np.argsort(y), [1, 40, 90])
    models = [textbook().fit(X.iloc[rows, :: (-1) ** at], y[rows]) for at, rows in enumerate(pieces)]
    before = models[2].predict_proba(QUERY)
    assert_same(reloaded(naively.merge(models), tmp_path / "m"), textbook().fit(X, y))
    assert np.array_equal(models[2].partial_fit(X[:0], y[:0]).predict_proba(QUERY), before)


def test_conflicting_models_name_the_setting():
    with pytest.raises(InputError, match="alpha setting"):
        naively.merge([NaiveBayes(alpha=alpha).fit(["a"], [0]) for alpha in (1, 2)])
    with pytest.raises(InputError, match='column "x" is a'):
        naively.merge([NaiveBayes().fit([{"x": value}], [0]) for value in (1.5, "a")])


def test_the_tuned_default_survives_streaming_and_merging_through_files(tmp_path):
    (X, y), (query, truth) = mixed_table(0, rows=4000), mixed_table(1, rows=3000)
    streamed = NaiveBayes().fit(X[:200], y[:200])
    for start in range(200, 4000, 200):
        streamed = reloaded(streamed, tmp_path / "m").partial_fit(X[start : start + 200], y[start : start + 200])
    merged = naively.merge([reloaded(NaiveBayes().fit(X[at::4], y[at::4]), tmp_path / "m") for at in range(4)])
    whole = NaiveBayes().fit(X, y)
    for model in (streamed, merged):
        assert model.score(query, truth) > whole.score(query, truth) - 0.01
        assert log_loss(truth, model.predict_proba(query)) < 1.1 * log_loss(truth, whole.predict_proba(query))


def test_pairs_are_bounded_and_can_still_be_forgotten(monkeypatch):
    monkeypatch.setattr(tokens, "_MOST_GRAMS", 200)
    X, y = mixed_table(0, rows=600)
    model = NaiveBayes().fit(X.title[:300], y[:300]).partial_fit(X.title[300:], y[300:])
    assert [tally.n_keys for tally in model.model_.tallies][1:] == [100, 100]
    assert model.forget(X.title[:100], y[:100]).class_count_.sum() == 500


def test_a_full_table_of_pairs_still_takes_in_common_ones(monkeypatch):
    monkeypatch.setattr(tokens, "_MOST_GRAMS", 200)
    model = NaiveBayes()
    for batch in range(6):
        texts = [f"a{batch}x{row} b{row} c" for row in range(300)] + [f"late news{batch}"] * 20
        pairs = model.partial_fit(texts, np.arange(320) % 2).model_.tallies[1]
        totals = dict(zip(pairs.vocabulary.spans.to_bytes(), pairs.cells.key_totals, strict=True))
        assert all(totals[b"late news%d" % seen] == 20 for seen in range(batch + 1))
    assert len(totals) <= 200


def test_a_file_sorted_by_class_in_many_batches(run):
    X, y = mixed_table(0, rows=20_000)
    X.assign(y=y).sort_values("y").to_parquet("sorted")
    learn_files(model := Model(Settings(), target="y"), ["sorted"], Request(batch_bytes=1), None)
    (query, truth), whole = mixed_table(1, rows=3000), NaiveBayes().fit(X, y)
    assert log_loss(truth, wrap(model).predict_proba(query)) < 1.03 * log_loss(truth, whole.predict_proba(query))


def test_commands_at_once_lose_nothing(run, naively):
    for number in range(4):
        Path(f"{number}.csv").write_text(f"word,y\nw{number},c{number}\nshared,c0\n")
    run("train", "0.csv", "--target", "y", "-o", "model")
    processes = [subprocess.Popen([naively, "update", "model", f"{number}.csv"]) for number in (1, 2, 3)]
    assert [process.wait(300) for process in processes] == [0, 0, 0]
    assert "3 classes, from 6 rows" in run("forget", "model", "2.csv").stderr
    assert "never learned" in run("forget", "model", "2.csv", fails=True).stderr
    assert "3 classes, from 12 rows" in run("merge", "model", "model", "-o", "model").stderr


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as started:
        yield started


def test_a_cluster_that_loses_a_worker_gives_the_same_model(cluster, tmp_path):
    X, y = mixed_table(0, rows=600)

    def fatal_once(partition):
        if 400 in partition.index and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return partition

    with Client(cluster):
        frame = dd.from_pandas(X.assign(y=y), npartitions=10)
        model = naively.dask.fit(textbook(), frame.map_partitions(fatal_once, meta=frame._meta), "y")
        tuned, answers = naively.dask.fit(NaiveBayes(), frame, "y"), naively.dask.predict(model, frame).compute()
    assert (tmp_path / "killed").exists()
    assert_same(model, textbook().fit(X, y))
    assert np.abs(tuned.predict_proba(QUERY) - NaiveBayes().fit(X, y).predict_proba(QUERY)).mean() < 0.02
    assert answers.prediction.tolist() == model.predict(X).tolist()
    assert_allclose(answers.iloc[:, 1:], model.predict_proba(X))


def test_train_on_a_scheduler(cluster, run, examples):
    frame = pd.read_csv(examples / "tickets.csv")
    frame[:40].drop(columns="plan").to_csv("a.csv", index=False)
    frame[40:].to_csv("b.csv", index=False)
    for data in (["a.csv", "b.csv"], [examples / "tickets.csv"]):
        run("train", *data, "--target", "team", "--no-tune", "-o", "far", "--scheduler", cluster.scheduler_address)
        run("train", *data, "--target", "team", "--no-tune", "-o", "near")
        assert_allclose(naively.load("far").predict_proba(frame), naively.load("near").predict_proba(frame))


@pytest.mark.parametrize("files", ["none some", "some none", "none none some"])
def test_a_scheduler_takes_files_without_labels(cluster, run, tmp_path, files):
    (tmp_path / "none").write_text("x,spare,label\n1,,\n")
    (tmp_path / "some").write_text("x,spare,label\n1,,a\n2,,b\n")
    assert "from 2 rows" in run("train", *files.split(), "--scheduler", cluster.scheduler_address).stderr
    assert "no rows with a label" in run("train", "none", "--scheduler", cluster.scheduler_address, fails=True).stderr


def test_labels_that_start_as_numbers_and_go_on_as_words(run):
    labels = ["9"] * 9000 + ["10"] * 9000 + ["other"] * 9000
    pd.DataFrame({"x": labels, "y": labels}).assign(x=lambda frame: "v" + frame.x).to_parquet("sorted")
    learn_files(model := Model(Settings(), target="y"), ["sorted"], Request(batch_bytes=1), None)
    assert wrap(model).predict([{"x": "v9"}, {"x": "v10"}, {"x": "vother"}]).tolist() == ["9", "10", "other"]


@pytest.mark.parametrize("first", [[0], [0, 1, 2]], ids=["class by class", "one new class"])
def test_a_stored_model_takes_batches_of_one_class_each(first, tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, 5000)
    rows = random.normal(size=(4, 4))[labels] + random.normal(0, 1.3, (5000, 4))
    (X, new), (y, truth) = np.split(rows, [2000]), np.split(labels, [2000])
    model = NaiveBayes().fit(X[np.isin(y, first)], y[np.isin(y, first)])
    for label in range(len(first), 4):
        model.save(tmp_path / "model")
        model = naively.load(tmp_path / "model").partial_fit(X[y == label], y[y == label])
    assert model.score(new, truth) > NaiveBayes().fit(X, y).score(new, truth) - 0.02


def test_dask_wants_the_name_of_the_target():
    frame = pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame({"x": [1, 2], "y": [0, 1]}), 1)
    with pytest.raises(naively.InputError, match="names of columns"):
        naively.dask.fit(NaiveBayes(), frame[["x"]], frame.y)


def tickets():
    """The first 20 tickets are all digits, or missing."""
    random = np.random.default_rng(0)
    codes = np.array(["113803", "2649", None, "347082", "A/5", "PC17599", "LINE"], object)
    drawn = np.append(random.integers(4, size=20), random.integers(7, size=280))
    return pd.DataFrame({"ticket_no": codes[drawn], "age": random.normal(size=300)}), random.random(300) < drawn / 6


def test_numbers_in_one_shard_are_the_codes_of_another():
    X, y = tickets()
    shards = [NaiveBayes().fit(X[:20], y[:20]), NaiveBayes().fit(X[20:], y[20:])]
    assert [one.inspect().columns.kind[0] for one in shards] == ["number", "category"]
    whole, merged = NaiveBayes().fit(X, y), naively.merge(shards)
    assert merged.predict_proba(X) == pytest.approx(whole.predict_proba(X), abs=1e-4)
    assert merged.forget(X[:20], y[:20]).predict_proba(X) == pytest.approx(shards[1].predict_proba(X), abs=1e-4)
    stored = naively.merge(pickle.loads(pickle.dumps(shards)))
    assert stored.predict_proba(X) == pytest.approx(whole.predict_proba(X), abs=0.1)
    assert stored.forget(X[:20], y[:20]).class_count_.tolist() == shards[1].class_count_.tolist()


@pytest.mark.parametrize(
    ("numbers", "others", "tune"),
    [
        (["1.50", "2.5"], ["1.50", "red"], True),
        (["1", "2"], ["1", "red"], False),
        ([str(age % 60) for age in range(300)], ["31", "forty"], True),
    ],
)
def test_numbers_that_cannot_be_codes_are_refused_with_the_remedy(numbers, others, tune):
    def merged(columns):
        shards = ({"v": cells} for cells in (numbers, others))
        return naively.merge(NaiveBayes(columns, tune=tune).fit(X, np.arange(len(X["v"])) % 2) for X in shards)

    with pytest.raises(InputError, match=r'"v" is a .* in one model.*v=categorical'):
        merged(None)
    assert merged({"v": "categorical"}).class_count_.sum() == len(numbers) + 2


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("is_merged", [False, True])
def test_rows_from_before_a_column_had_values_are_its_gaps(tune, is_merged):
    X, y = tickets()
    X.loc[:99, "ticket_no"], y[:100] = None, np.arange(100) % 10 == 0
    early, late = (X[:100], y[:100]), (X[100:], y[100:])
    model = NaiveBayes(tune=tune).fit(*early)
    model = naively.merge([model, NaiveBayes(tune=tune).fit(*late)]) if is_merged else model.partial_fit(*late)
    assert model.predict_proba(X) == pytest.approx(NaiveBayes(tune=tune).fit(X, y).predict_proba(X), abs=1e-4)
    expected = NaiveBayes(tune=tune).fit(*late).predict_proba(X)
    assert model.forget(*early).predict_proba(X) == pytest.approx(expected, abs=1e-4)
