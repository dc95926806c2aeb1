"""Every kind of term and value, in each database and in onnxruntime."""

import datetime
import sqlite3
from contextlib import closing
from decimal import Decimal
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from known import EVERY_FAMILY, mixed_table

from naively import Binned, NaiveBayes
from naively.families import categorical
from naively.scoring.discriminant import DiscriminantTerm

pytestmark = pytest.mark.filterwarnings("ignore::naively.Notice")
WITHOUT_TEXT = EVERY_FAMILY | dict.fromkeys(["title", "body", "notes", "tags"], "ignore")


def with_gaps(frame, share=0.3):
    return frame.mask(np.random.default_rng(1).random(frame.shape) < share)


def telling(values, family=None, tune=False):
    """A model of one column, in which each value has odds of its own."""
    places = np.repeat(np.arange(len(values)), 40)
    y = np.tile(np.arange(40), len(values)) < 1 + 38 * (places + 1) // (len(values) + 1)
    return NaiveBayes(family, tune=tune).fit(pa.table({"v": pa.array(values).take(places)}), y)


@pytest.mark.parametrize("tune", [False, True])
def test_every_family_but_text(agrees, tune):
    model = NaiveBayes(WITHOUT_TEXT, tune=tune).fit(*mixed_table(0, rows=400))
    far = pd.DataFrame({"height": [1e200, -np.inf, np.inf], "size": [-1, 0, 2.5], "visits": [0, 1e6, 1e99]})
    agrees(model, pd.concat([mixed_table(1)[0], mixed_table(2, gaps=0.9)[0], far]))


def test_numbers_that_vary_together(agrees):
    random = np.random.default_rng(0)
    y = random.integers(3, size=900)
    X = pd.DataFrame(np.einsum("rc,rcd->rd", random.normal(size=(900, 4)), random.normal(size=(3, 4, 4))[y]) + y[:, None], columns=list("abcd"))  # fmt: skip
    model = NaiveBayes().fit(X, y)
    assert [term for term in model.model_.predictor.terms if isinstance(term, DiscriminantTerm) and term.curvature]
    agrees(model, pd.concat([X[:50], with_gaps(X, 0.4), 1e9 * X[:20]]))


@cache
def model_of_dates():
    random = np.random.default_rng(0)
    when = pd.Series(pd.to_datetime(random.integers(-2e8, 2e9, 5000), unit="s")).astype("datetime64[us]")
    X = pd.DataFrame({"when": when, "shop_id": random.integers(-1, 20, 5000), "kind": random.choice(list("ab"), 5000)})
    odds = np.sin(when.dt.hour) + when.dt.month % 3 - 1 + (when.dt.day_of_week > 4) * np.where(X.kind == "a", 2, -2)
    y = random.logistic(size=5000) < odds + X.shop_id % 3 - 1 + (when.dt.year - 2000) / 30
    return NaiveBayes(joins=[("when", "kind"), ("shop_id", "kind")]).fit(with_gaps(X, 0.05), y), X


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.date32()], ids=str)
def test_dates_codes_and_their_joins(agrees, kind):
    model, X = model_of_dates()
    starts = pd.DatetimeIndex([f"{year}-{month}-1" for year in (1600, 1900, 1969, 1970, 2000, 2024, 2100) for month in range(1, 13)])  # fmt: skip
    when = starts.append([starts - pd.Timedelta(seconds=1), starts - pd.Timedelta(milliseconds=500)])
    edges = pd.DataFrame({"when": when, "shop_id": np.resize([0, -0.0, 0.5, -1, 19, 20, 1e-9], len(when)), "kind": "a"})
    table = pa.Table.from_pandas(pd.concat([with_gaps(X[:500]), edges]), preserve_index=False)
    agrees(model, table.set_column(0, "when", table["when"].cast(kind, safe=False)))


@pytest.mark.parametrize("tune", [False, True])
def test_other_spellings_and_marks_for_missing(agrees, tune):
    known = ["red", "Red", "New York", "007", "0", "12.0", "1.5", "École", "NA", " pad ", "a.c", "(x]", None, "10"]
    asked = ["RED", " red\t", "\xa0Red", "new york", "NewYork", "7", "0007.00", "7.", "7..0", "70", "00", "0.0", ".0"]
    asked += ["12", "012", "1.50", "01.5", "école", "ÉCOLE", "E\u0301cole", "na", " NA", "?", " ? ", "Null", "null"]
    asked += ["", "  ", "pad", "abc", "A.C", "(X]", "1", "10.0", "100", "-7", "x"]
    agrees(telling(known, tune=tune), pa.table({"v": known + asked}))


@pytest.mark.parametrize(
    ("known", "asked"),
    [
        ([True, False, None], [True, False, None]),
        (["TRUE", "False"], [True, False]),
        ([-1, 0, 10, 200], [-1.0, 0.0, 10.0, 200.0, 2.0, 0.5, None, float("nan")]),
        ([-1.0, 0.1, 10.0], [-1, 10, 1, None]),
        ([-1.0, 0.1, 1.5, 10.0], [Decimal(one) for one in ("-1.000", "0.100", "1.500", "10.000", "1.000")]),
        (["01", "02", "10"], [1, 2, 10, 20]),
        ([datetime.date(2024, 1, day) for day in (1, 2)], [datetime.date(2024, 1, day) for day in (1, 2, 3)]),
    ],
)
def test_booleans_and_numbers_as_categories(agrees, known, asked, request):
    if "onnx" in request.node.name:
        # Its inputs are strings, which the caller spells.
        asked = [f"{one.normalize():f}" if isinstance(one, Decimal) else (one and str(one)) or one for one in asked]
        asked = [None if one is None else str(one) for one in asked]
    agrees(telling(known, "categorical"), pa.table({"v": asked}))


def test_nan_is_a_gap_and_a_value_on_an_edge_is_above_it(agrees):
    edges = [0.1, 1 / 3, 1e15 + 2]
    model = telling([0, 0.2, 5, 2e15], Binned(edges=edges))
    agrees(model, pa.table({"v": [*edges, *np.nextafter(edges, 0), np.nan, None]}))


def test_booleans_as_counts(agrees):
    agrees(telling([True, False], "bernoulli"), pa.table({"v": [True, False, None]}))


def test_a_sparse_table_of_many_values(agrees, monkeypatch):
    monkeypatch.setattr(categorical, "MOST_CELLS", 0)
    X = pd.DataFrame({"v": [f"the customer with number {number}" for number in range(1500)]})
    model = NaiveBayes("categorical", tune=False).fit(X, np.arange(len(X)) % 7)
    assert not isinstance(model.model_.predictor.terms[0].scores, np.ndarray)
    agrees(model, pd.concat([X[::7], X[::11] + " ", X[::13] + "x"]))


def test_costs_decide_and_a_class_may_have_no_prior(agrees):
    X, y = mixed_table(0, rows=400)
    priors = {"ant": 0.5, "bee": 0.3, "cow": 0.2, "dog": 0}
    model = NaiveBayes(WITHOUT_TEXT, tune=False, priors=priors, costs={("cow", "ant"): 30, ("cow", "bee"): 30}).fit(
        X, y
    )
    assert (model.predict(X) != model.classes_[model.predict_proba(X).argmax(axis=1)]).any()
    agrees(model, X)


def test_a_row_without_evidence_gets_the_plain_prior(agrees):
    model = NaiveBayes(WITHOUT_TEXT | {"is_new": "ignore", "is_big": "ignore"}).fit(*(data := mixed_table(0, 400, 0)))
    empty = data[0][:2].mask(np.ones((2, data[0].shape[1]), bool))
    predictor = model.model_.predictor
    assert np.ptp(predictor.intercept - predictor.log_prior) > 1e-3
    assert model.predict_proba(empty)[0] == pytest.approx(model.class_prior_)
    agrees(model, empty)


def test_one_class(agrees):
    agrees(NaiveBayes(tune=False).fit(pa.table({"v": ["a", "b"]}), [3, 3]), pa.table({"v": ["a", "c"]}))


@pytest.mark.parametrize("family", [None, "multinomial", "complement", "bernoulli", "presence"])
def test_a_matrix_of_counts_is_one_input(session_of, family):
    random = np.random.default_rng(0)
    y = random.integers(3, size=600)
    X = random.poisson(random.gamma(0.3, 0.3, (3, 300))[y]).astype(float)
    model = NaiveBayes(family, tune=family is None).fit(scipy.sparse.csr_array(X[:400]), y[:400])
    X[random.random(X.shape) < 0.02] = np.nan
    labels, probabilities = session_of(model).run(None, {"X": X})
    np.testing.assert_allclose(probabilities, model.predict_proba(scipy.sparse.csr_array(X)), rtol=0, atol=1e-9)
    assert labels.tolist() == model.predict(X).tolist()


def test_columns_without_names_go_by_position(session_of):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = NaiveBayes(tune=False).fit(X, X.sum(axis=1) > 0)
    labels, _ = session_of(model).run(None, {"0": X[:, :1], "1": X[:, 1:]})
    assert labels.tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_a_negative_count_gets_no_answer(database, session_of, family):
    (dialect, run), table = database, pa.table({"a": [1, -1, None], "b": [0, 2, 3]})
    model = NaiveBayes(family, tune=False, costs={(0, 1): 2}).fit({"a": [0, 5], "b": [3, 1]}, [0, 1])
    _, rows = run(model.to_sql("rows", dialect), table, "rows")
    assert [row.count(None) for row in rows] == [0, 3, 0]
    with pytest.raises(Exception, match="a count is negative"):
        session_of(model).run(None, {"a": np.array([[-1.0]]), "b": np.array([[2.0]])})


@pytest.mark.parametrize(
    ("known", "read", "unread"),
    [
        ([1.0, 2000.0], [1, "2.5", None, "", " NA", "-", "Unknown"], ["1,234.50", "$5", "ten"]),
        (
            [datetime.date(2020, 1, 1), datetime.date(2024, 1, 1)],
            ["2023-05-01", "2023-05-01T10:00:00Z", 1682899200, 230 * 86400, None, "?"],
            ["01/05/2023", "2023-13-01", 20230501, "20230501", 1682899200000],
        ),
    ],
)
def test_what_sqlite_cannot_read_gets_no_answer(known, read, unread):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t (v)").executemany("INSERT INTO t VALUES (?)", zip(read + unread))
        rows = database.execute(telling(known).to_sql("t", "sqlite")).fetchall()
    assert [row.count(None) for row in rows] == [0] * len(read) + [3] * len(unread)


@pytest.mark.parametrize("known", [["Yes", "No"], ["t", "f"], ["9:30", "14:00"]])
def test_categories_that_duckdb_loads_as_another_type(known, tmp_path):
    (path := tmp_path / "rows.csv").write_text("\n".join(["v", *known]))
    with duckdb.connect() as database:
        database.read_csv(path, header=True).create("loaded")
        rows = database.execute((model := telling(known)).to_sql("loaded")).fetchall()
    assert np.array([row[1:] for row in rows]) == pytest.approx(model.predict_proba({"v": known}))
