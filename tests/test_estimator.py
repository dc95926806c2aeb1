import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from known import SPORTS, TENNIS, WEATHER, day
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import naively
from naively import InputError, NaiveBayes


@parametrize_with_checks([NaiveBayes(), NaiveBayes(tune=False)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def tennis(**options):
    return NaiveBayes(alpha=0, tune=False, **options).fit(TENNIS[WEATHER], TENNIS.play)


@pytest.mark.parametrize(
    ("priors", "no"), [("uniform", 0.5), ({"yes": 0.1, "no": 0.9}, 0.9), ([0.2, 0.8], 0.2), (None, 5 / 14)]
)
def test_priors(priors, no):
    joint_no, joint_yes = no * 36 / 625, (1 - no) * 54 / 6561
    chance = tennis(priors=priors).predict_proba(day("sunny cool high windy"))[0, 0]
    assert chance == pytest.approx(joint_no / (joint_no + joint_yes))


def test_costs_move_the_answer_and_not_the_probabilities():
    query = day("sunny cool high windy")  # the odds are 3.89 to 1 on "no"
    assert tennis(costs={("yes", "no"): 3.8}).predict(query).tolist() == ["no"]
    assert tennis(costs={("yes", "no"): 4}).predict(query).tolist() == ["yes"]
    assert tennis(costs={("yes", "no"): 4}).predict_proba(query) == pytest.approx(tennis().predict_proba(query))


@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [7, -3],
        [2.0, 1.0],
        ["é", "z"],
        [b"x", b"y"],
        [datetime.date(2020, 1, 2), datetime.date(2019, 5, 6)],
        np.array([5, 3], np.uint8),
        np.array(["2020-01-02", "2019-05-06"], "datetime64[D]"),
        pd.Series(["b", "a"], dtype=pd.CategoricalDtype(["c", "b", "a"])),
        pl.Series(["b", "a"], dtype=pl.Categorical),
    ],
)
def test_labels_keep_their_type(labels, tmp_path):
    NaiveBayes(tune=False).fit(["one", "two"], labels).save(tmp_path / "model")
    predicted = naively.load(tmp_path / "model").predict(["one", "two"]).tolist()
    expected = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    assert [(label, type(label)) for label in predicted] == [(label, type(label)) for label in expected]


@pytest.mark.parametrize(
    "holder", [list, tuple, iter, np.array, pd.Series, pl.Series, lambda texts: pd.Series(texts, dtype=object)]
)
def test_any_sequence_of_strings_is_one_text_column(holder):
    model = NaiveBayes(tune=False).fit(holder(SPORTS[0]), SPORTS[1])
    assert model.predict_proba(holder(["a very close game"]))[0, 1] == pytest.approx(0.8286396)


def test_no_rows_give_no_answers():
    assert tennis().predict_proba(TENNIS[:0]).shape == (0, 2)


def test_columns_match_by_name_in_any_case_and_others_are_left():
    shouting = TENNIS.rename(columns=str.upper).iloc[:, ::-1].assign(extra=[[1]] * 14)
    assert tennis().predict_proba(shouting) == pytest.approx(tennis().predict_proba(TENNIS[WEATHER].to_numpy()))


def test_a_column_that_starts_empty_is_learned_once_it_fills():
    model = NaiveBayes(tune=False).partial_fit([{"a": "x", "b": None}], [0])
    model.partial_fit([{"a": "x", "b": "p", "c": 1.5}, {"a": "x", "b": "q", "c": 2.5}], [0, 1])
    assert model.columns_ == {"a": "categorical", "b": "categorical", "c": "gaussian"}
    assert model.predict([{"b": "q", "c": 2.5}]).tolist() == [1]


def test_a_failed_batch_leaves_the_model_as_it_was():
    model = NaiveBayes(tune=False).fit([{"c": "a", "n": 1.0}, {"c": "b", "n": 2.0}], [0, 1])
    with pytest.raises(InputError):
        model.partial_fit([{"c": "a", "n": "many"}], [2])
    assert model.predict_proba([{"c": "a"}])[0] == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, ["a", "b"], [0], "2 rows, but y has 1"),
        ({}, ["a", "b"], [0, None], "no label at row 1"),
        ({}, ["a", "b"], [0, "a"], 'y holds "int", "str"'),
        ({}, "a text", [0], "Put a single text in a list"),
        ({}, [[1, 2], [3]], [0, 1], "Row 1 of X does not have 2 values"),
        ({}, [{"a": 1.0}, {"a": np.inf}], [0, 1], 'column "a", row 1: inf is too large'),
        ({}, [{"a": [1]}, {"a": [2]}], [0, 1], 'Column "a", row 0 holds a list'),
        ({}, pd.DataFrame([[1, 2]], columns=["a", "a"]), [0], 'More than one column is named "a"'),
        ({}, sparse.csr_array([[0, 1], [0, -2]]), [0, 1], 'column "1", row 1: -2 is not a count'),
        ({"columns": "poisson"}, [[1], [-1]], [0, 1], "row 1: -1 is not a count"),
        ({"columns": "gaussian"}, [{"a": "1"}, {"a": "x"}], [0, 1], 'column "a", row 1: "x" is not a number'),
        ({"columns": "gausian"}, [[1]], [0], 'Did you mean "gaussian"'),
        ({"columns": {"agee": "gaussian"}}, [{"age": 1}], [0], 'no column "agee". Did you mean "age"'),
        ({"alpha": -1}, [[1]], [0], "alpha is -1"),
        ({"priors": {0: 0.5, 1: 0.2}}, [[1], [2]], [0, 1], "add up to 0.7"),
        ({"priors": {0: 1.0}}, [[1], [2]], [0, 1], 'no probability for the class "1"'),
        ({"costs": {("spam", "hamm"): 2}}, [[1], [2]], ["ham", "spam"], 'Did you mean "ham"'),
    ],
)
def test_bad_input_is_named(options, X, y, message):
    with pytest.raises(InputError, match=message):
        NaiveBayes(**options).fit(X, y)


def test_an_absent_column_is_an_error():
    with pytest.raises(InputError, match=r'no column "wind", which the model needs\. Did you mean "windy"'):
        tennis().predict(TENNIS.rename(columns={"wind": "windy"}))


def test_importing_loads_nothing_heavy():
    code = "import naively, naively.cli.app, sys; print(*{'numpy', 'numba', 'pyarrow', 'sklearn'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split() == []


@pytest.mark.parametrize(
    "last", ["é" * 50, None, np.nan, 7, "\ud800", "x " * 100_000], ids=lambda last: ascii(last)[:9]
)
def test_much_text_is_read_like_a_little(monkeypatch, last):
    texts, labels = [f"w{row % 7} and {row}" for row in range(1501)] + [last], np.arange(1502) % 2
    expected = NaiveBayes(tune=False).fit(texts, labels).predict_proba(texts)
    monkeypatch.setattr("naively.columns.cells._FEW_STRINGS", 10_000)
    assert np.array_equal(NaiveBayes(tune=False).fit(texts, labels).predict_proba(texts), expected)


def test_a_slip_in_a_key_is_pointed_out():
    model = NaiveBayes(tune=False).fit(TENNIS[WEATHER], TENNIS.play)
    with pytest.warns(naively.Notice, match='Did you mean "humidity"'):
        model.predict([{"outlook": "sunny", "humidty": "high"}])


@pytest.mark.parametrize("front", [lambda frame: frame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def test_labels_that_were_left_among_the_columns_are_set_aside(front):
    frame, X = front(TENNIS[[*WEATHER, "play"]]), TENNIS[WEATHER]
    with pytest.warns(naively.Notice, match='answers of y in "play"'):
        model, judged = NaiveBayes().fit(frame, frame["play"]), NaiveBayes().cross_validate(frame, frame["play"])
    assert model.predict_proba(X) == pytest.approx(NaiveBayes().fit(X, TENNIS.play).predict_proba(X))
    assert judged.to_dict()["log_loss"] == pytest.approx(
        NaiveBayes().cross_validate(X, TENNIS.play).to_dict()["log_loss"]
    )


def test_a_column_that_is_only_named_like_the_labels_is_pointed_out():
    with pytest.warns(naively.Notice, match="also the name of y"):
        NaiveBayes().fit(TENNIS, TENNIS.play[::-1])


@pytest.mark.filterwarnings("ignore:A column-vector")
def test_labels_in_a_frame_of_one_column():
    X, y = TENNIS[WEATHER], TENNIS[["play"]]
    assert NaiveBayes(tune=False).fit(X, y).forget(X[:2], y[:2]).evaluate(X, y).rows == 14
