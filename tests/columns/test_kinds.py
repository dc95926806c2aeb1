import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from known import TENNIS

import naively
from naively import NaiveBayes
from naively.columns.containers import as_table
from naively.columns.dates import parse_dates
from naively.columns.kinds import SetAside, infer_kind
from naively.columns.numbers import UnreadableCell, parse_numbers
from naively.columns.reading import Kind

N = 300


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("age", [20 + row % 50 for row in range(N)], Kind.NUMBER),
        ("year", range(1700, 1700 + N), Kind.NUMBER),
        ("paid", [7 * row for row in range(N)], Kind.NUMBER),
        ("price", ["1,200.50", "$3", "n/a"] * 100, Kind.NUMBER),
        ("passenger", range(1, N + 1), SetAside.ID),
        ("CustomerID", [7 * row for row in range(N)], SetAside.ID),
        ("order", [f"A-{row}" for row in range(N)], SetAside.ID),
        ("shop_id", [f"s{row % 9}" for row in range(N)], Kind.CATEGORY),
        ("zip", ["02134", "10001", "94110"] * 100, Kind.CATEGORY),
        ("flag", [True, False] * 150, Kind.CATEGORY),
        ("job", ["self employed, no staff", "works for the state"] * 150, Kind.CATEGORY),
        ("name", [f"Person{row} Smith" for row in range(N)], Kind.TEXT),
        ("title", [f"第{row}场足球比赛很精彩" for row in range(N)], Kind.TEXT),
        ("day", [datetime.date(2020, 1, 1 + row % 28) for row in range(N)], Kind.DATE),
        ("day", ["3 March 2021", "Apr 5, 2020", "2020-01-31"] * 100, Kind.DATE),
        ("nothing", [None] * N, SetAside.EMPTY),
    ],
)
def test_kinds(name, values, expected):
    assert infer_kind(as_table({name: list(values), "other": ["x"] * N}), name) is expected


def test_a_bare_array_has_no_ids():
    assert infer_kind(as_table(np.arange(N)[:, None].repeat(2, 1)), 0) is Kind.NUMBER


def strings(*cells):
    return pa.array(cells, pa.large_string())


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,5", "1.234,5", "?"], ".", [1.5, 1234.5, None]),
        (["1,234", " 12 "], ".", [1234, 12]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
        (["1 234,5", "1'000", "−2", "(3)"], None, [1234.5, 1000, -2, -3]),
        (["-$5.50", "7 $", "1,00,000", "1E3", "-inf"], None, [-5.5, 7, 100_000, 1000, -np.inf]),
        (["12%", "0.5"], None, [0.12, 0.5]),
        (["Yes", "no", "NA"], None, [1, 0, None]),
    ],
)
def test_numbers(cells, decimal, expected):
    assert parse_numbers(strings(*cells), decimal)[0].to_pylist() == expected


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-14T15:30",
        "14/03/2021 15:30",
        "3/14/21 3:30 PM",
        "14.03.2021 16:30+01:00",
        "Sun, 14 Mar 2021 15:30:00 GMT",
    ],
)
def test_dates(cell):
    moment = datetime.datetime(2021, 3, 14, 15, 30, tzinfo=datetime.UTC)
    assert parse_dates(strings(cell, None), None)[0].to_pylist() == [moment.timestamp(), None]


def test_ambiguity_is_named_and_can_be_settled():
    with pytest.raises(UnreadableCell, match="--decimal"):
        parse_numbers(strings("1,234"), None)
    with pytest.raises(UnreadableCell, match="--dates"):
        parse_dates(strings("01/02/1970"), None)
    assert parse_dates(strings("01/02/1970"), False)[0].to_pylist() == [86_400]
    assert parse_dates(strings("01/02/1970", "13/01/1970"), None)[0].to_pylist() == [31 * 86_400, 12 * 86_400]


@pytest.mark.parametrize(
    "ids", [{"Day": [f"D{day}" for day in range(1, 15)]}, {"id": range(1, 5)}], ids=["days", "four ids"]
)
def test_a_textbook_table_has_its_row_names_set_aside(ids):
    rows = pd.DataFrame(ids).join(TENNIS)
    with pytest.warns(naively.Notice, match="looks like an id"):
        assert NaiveBayes(tune=False).fit(rows.drop(columns="play"), rows.play).columns_[next(iter(ids))] == "ignore"


def test_pandas_periods_are_dates_and_intervals_are_categories():
    X = pd.DataFrame(
        {"month": pd.period_range("2020-01", periods=40, freq="M"), "age": pd.cut(np.arange(40.0), [0, 20, 40])}
    )
    found = NaiveBayes(tune=False).fit(X.assign(plain=X.age.astype("interval")), np.arange(40) > 20).inspect()
    assert found.columns.kind.tolist() == ["date", "category", "category"]
    assert sorted(found.likelihoods("age").index) == ["(0, 20]", "(20, 40]"]
    assert len(found.likelihoods("plain")) == 2
