"""The same rows give the same answers, whatever holds them."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from naively import InputError, NaiveBayes, Notice

QUERY = """
    select (i % 7 + i % 2)::decimal(6, 2) as amount, (['red', 'blue', null])[1 + i % 4 % 3] as colour,
        date '2020-01-01' + (i % 2 * 40 + i % 50)::int as day, (['a', 'b'])[1 + i % 3 % 2]::enum('a', 'b') as plan
    from range(60) rows(i)
"""
Y = np.arange(60) % 2


class Stream:
    """Offers nothing but Arrow's PyCapsule interface."""

    def __init__(self, source):
        self.source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self.source.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize(
    "opened",
    [
        lambda: duckdb.sql(QUERY).arrow(),
        lambda: duckdb.sql(QUERY),
        lambda: pa.table(duckdb.sql(QUERY)).to_reader(7),
        lambda: Stream(pa.table(duckdb.sql(QUERY))),
    ],
    ids=["duckdb reader", "duckdb relation", "batches", "capsule"],
)
def test_a_stream_is_read_as_its_table(opened):
    frame = duckdb.sql(QUERY).df()
    model = NaiveBayes(tune=False).fit(opened(), Y)
    assert list(model.columns_) == ["amount", "colour", "day", "plan"]
    assert_allclose(model.predict_proba(opened()), NaiveBayes(tune=False).fit(frame, Y).predict_proba(frame))


def test_a_stream_of_strings_is_text():
    model = NaiveBayes(tune=False).fit(Stream(pa.chunked_array([["good film"], ["bad film"]])), [1, 0])
    assert model.predict(["so bad", "so good"]).tolist() == [0, 1]


def test_a_stream_that_is_used_up_says_so():
    reader = pa.table({"size": Y}).to_reader()
    model = NaiveBayes(tune=False).fit(reader, Y)
    with pytest.warns(Notice, match="open it again"):
        assert not len(model.predict(reader))
    with pytest.warns(Notice), pytest.raises(InputError):
        NaiveBayes().fit(reader, Y)


HOLDERS = {
    "array": lambda rows: rows,
    "frame": lambda rows: pd.DataFrame(rows, columns=["a", "b"]),
    "mixed frame": lambda rows: pd.DataFrame({"a": rows[:, 0], "b": rows[:, 1], "c": ["x", "y", "z"] * 20}),
    "dict": lambda rows: {"a": rows[:, 0], "b": rows[:, 1]},
    "records": lambda rows: np.rec.fromarrays(rows.T, names="a,b"),
    "scalars": lambda rows: [{"a": a, "b": b} for a, b in rows],
}


@pytest.mark.parametrize("family", [None, "gaussian", "binned", "categorical", "multinomial", "bernoulli", "poisson"])
@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("dtype", [np.float16, np.longdouble, ">f4", ">f8", ">i4"], ids=str)
def test_any_type_of_number_gives_the_answers_of_its_values(dtype, holder, family):
    values = np.random.default_rng(0).poisson(2 + Y[:, None] * [1, 3]).astype(float)

    def chances(rows):
        columns = dict.fromkeys("ab", family) if family and holder == "mixed frame" else family
        model = NaiveBayes(columns, tune=family is None)
        return model.fit(HOLDERS[holder](rows), Y).predict_proba(HOLDERS[holder](rows))

    assert_allclose(chances(values.astype(dtype)), chances(values), atol=1e-6)
