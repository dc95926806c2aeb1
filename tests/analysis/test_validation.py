import json
import warnings

import numpy as np
import pandas as pd
import pytest

from naively import InputError, NaiveBayes, Notice


def figures(run, table, *options):
    table.to_csv("data.csv", index=False)
    return json.loads(run("evaluate", "data.csv", "--no-tune", "--json", *options).stdout)


def test_a_group_is_never_on_both_sides(run):
    # Only who it is tells the label, and some write their name in capitals.
    people = np.random.default_rng(0).permutation(600) % 60
    names = [f"p{one}".upper() if row % 7 == 0 else f"p{one}" for row, one in enumerate(people)]
    table = pd.DataFrame({"who": names, "label": people % 2})
    assert figures(run, table)["accuracy"] == 1
    found = figures(run, table, "--group", "Who")
    assert found["rows"] == 600 and found["accuracy"] <= 0.5
    X = pd.DataFrame({"who": people.astype(str)})
    for group in ("who", people, pd.Series(people), list(people)):
        found = NaiveBayes("categorical", tune=False).cross_validate(X, table.label, group=group)
        assert found.to_dict()["accuracy"] <= 0.5


def test_time_learns_only_from_the_past_in_any_order_of_rows(run):
    # The rule turns round in the last third, which a model of the past must get all wrong.
    day, is_red = np.arange(300) // 10, np.arange(300) % 2 == 0
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(day * 3, "D")
    table = pd.DataFrame({"when": when.strftime("%d/%m/%Y"), "red": is_red, "label": (is_red ^ (day >= 20)) * 1})
    table = pd.concat([table, table[:7].assign(when="n/a")]).sample(frac=1, random_state=0)
    found = figures(run, table, "--time", "when", "--folds", 2, "--column", "when=ignore")
    assert (found["rows"], found["accuracy"]) == (200, 0.5)
    found = NaiveBayes(tune=False).cross_validate(is_red[:, None], is_red ^ (day >= 20), time=when, folds=2)
    assert (found.rows, found.to_dict()["accuracy"]) == (200, 0.5)


def test_months_are_in_order_as_numbers():
    months = [f"2024-{month}" for month in (9, 10, 11) for _ in range(10)] + [None]
    found = NaiveBayes(tune=False).cross_validate([["a"]] * 31, ["x"] * 10 + ["y"] * 21, time=months, folds=2)
    assert found.confusion[0].sum() == 0 and found.rows == 20


def test_a_class_and_a_column_may_begin_late():
    X = pd.DataFrame({"t": np.arange(300.0), "late": np.where(np.arange(300) < 200, np.nan, 1), "c": ["a", "b"] * 150})
    y = np.where(X.t >= 250, "new", X.c)
    assert NaiveBayes().cross_validate(X, y, time="t").to_dict()["classes"][2]["recall"] == 0


@pytest.mark.parametrize(
    "options", [{"time": "c"}, {"time": "same"}, {"group": "same"}, {"group": "d"}, {"group": [1]}, {"folds": 1}]
)
def test_folds_that_cannot_be_made_are_refused(options):
    with pytest.raises(InputError):
        NaiveBayes().cross_validate(pd.DataFrame({"c": ["a", "b"] * 9, "same": 1}), [0, 1] * 9, **options)


def test_cross_validation_lists_the_wrong_labels(run):
    labels = np.arange(200) % 2
    table = pd.DataFrame({"x": 9 * labels + np.random.default_rng(0).normal(size=200), "label": labels})
    table.loc[[5, 50, 150], "label"] ^= 1
    rows = [mistake["row"] for mistake in figures(run, table, "--mistakes", 3)["mistakes"]]
    assert np.diff(sorted(rows)).tolist() == [45, 100]
    assert "Probability" in run("evaluate", "data.csv", "--no-tune", "--mistakes", 3).stdout


def with_column(make):
    random = np.random.default_rng(0)
    y = random.random(400) < 0.4
    return pd.DataFrame({"age": random.normal(y), "after": make(y, random)}), y


@pytest.mark.parametrize("tune", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda y, random: np.where(y, random.choice(["gone", "absent"], 400), "stayed"),
        lambda y, random: 20 * y + random.normal(size=400),
        lambda y, random: np.where(y, random.normal(size=400), np.nan),
        lambda y, random: np.where(y, "refunded", None),
    ],
)
def test_a_column_that_gives_the_answer_away_is_named(make, tune, run):
    X, y = with_column(make)
    with pytest.warns(Notice, match='"after" alone all but gives'):
        NaiveBayes(tune=tune).fit(X, y)
    X.assign(label=y).to_csv("data.csv", index=False)
    assert '--column "after=ignore"' in run("train", "data.csv", *["--no-tune"] * (not tune)).stderr


@pytest.mark.parametrize("weight", [1, 1000, 0.001])
@pytest.mark.parametrize("family", ["categorical", "binned", "gaussian"])
def test_values_that_never_repeat_give_nothing_away(family, weight):
    with warnings.catch_warnings(action="error", category=Notice):
        NaiveBayes({"after": family}, tune=False).fit(*with_column(lambda y, random: random.normal(2 * y)), weight)
