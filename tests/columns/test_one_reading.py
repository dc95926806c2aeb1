"""A cell means the same to a model, whatever it came in and whatever stands beside it."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import naively
from naively import InputError, NaiveBayes, Notice


def predicted(run, *arguments):
    return pd.read_csv(io.StringIO(run("predict", *arguments).stdout)).filter(like="p_").to_numpy()


def write_untidy(path):
    random, lines = np.random.default_rng(0), ["age,job,zip,country,is_new,day,note,label"]
    for y in random.integers(2, size=600):
        job = random.choice(
            [" Clerk", " clerk ", " Smith", " ?"], p=[0.1, 0.1, 0.7, 0.1] if y else [0.3, 0.2, 0.1, 0.4]
        )
        note = " ".join(random.choice(["late", "fee", "thanks", "good", "card", "lost"][y : 5 + y], 7))
        cells = [random.integers(20, 50 + 20 * y), job, f"0{1001 + (random.integers(4) + 2 * y) * 37 % 11}"]
        cells += [random.choice(["NA", "DE"], p=[0.2 + 0.5 * y, 0.8 - 0.5 * y]), random.random() < 0.3 + 0.4 * y]
        cells += [f"{random.integers(1, 29):02}/0{random.integers(1, 5 + 4 * y)}/2024", note, "yes" if y else "no"]
        lines.append(",".join(map(str, cells)))
    Path(path).write_text("\n".join(lines) + "\n")


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("trainer", ["command", "strings", "pandas"])
def test_every_front_gives_the_same_probabilities(run, trainer, tune):
    write_untidy("rows.csv")
    strings, frame = pd.read_csv("rows.csv", dtype=str, keep_default_na=False), pd.read_csv("rows.csv")
    if trainer == "command":
        run("train", "rows.csv", *["--no-tune"] * (not tune))
    else:
        rows = strings if trainer == "strings" else frame
        NaiveBayes(tune=tune).fit(rows.drop(columns="label"), rows.label).save("rows.naively")
    if trainer == "strings":  # this model knows "NA" as a country, which pandas would lose
        frame["country"] = strings.country
    model, expected = naively.load("rows.naively"), predicted(run, "rows.naively", "rows.csv")
    frame.to_parquet("rows.parquet")
    assert_allclose(predicted(run, "rows.naively", "rows.parquet"), expected, atol=1e-9)
    for rows in (frame, strings, pl.read_csv("rows.csv"), frame.to_dict("records"), pa.Table.from_pandas(frame)):
        assert_allclose(model.predict_proba(rows), expected, atol=1e-9)
    assert_allclose(
        [model.predict_proba([row])[0] for row in strings[:30].to_dict("records")], expected[:30], atol=1e-9
    )
    assert model.contributions(frame).zip.any()


def test_python_revises_a_model_of_a_file_as_the_command_does(run):
    write_untidy("rows.csv")
    run("train", "rows.csv", "--no-tune")
    frame, model = pd.read_csv("rows.csv"), naively.load("rows.naively")
    before = model.predict_proba(frame)
    run("update", "rows.naively", "rows.csv")
    assert_allclose(
        model.partial_fit(frame, frame.label).predict_proba(frame), predicted(run, "rows.naively", "rows.csv")
    )
    assert_allclose(model.forget(frame, frame.label).predict_proba(frame), before, atol=0.02)


def test_the_decimal_mark_is_remembered(run):
    rows = [f"1.{234 + 30 * row},50;big" if row % 2 else f"{row},25;small" for row in range(24)]
    Path("sums.csv").write_text("\n".join(["amount;label", *rows]))
    run("train", "sums.csv", "--no-tune")
    model = naively.load("sums.naively")
    expected = model.predict_proba([{"amount": 2500}])
    for cells in (["2.500"], ["2.500", "12,50"]):
        Path("new.csv").write_text("\n".join(["amount;note", *(f"{cell};x" for cell in cells)]))
        assert_allclose(predicted(run, "sums.naively", "new.csv")[:1], expected)
        assert_allclose(model.predict_proba({"amount": cells})[:1], expected)
    assert model.predict({"amount": ["12.5", "1300.75"]}).tolist() == ["small", "big"]
    Path("new.csv").write_text("amount\n2.500\n12.5\n")
    assert "can be read two ways" in run("predict", "sums.naively", "new.csv", fails=True).stderr
    assert "big" not in run("predict", "sums.naively", "new.csv", "--decimal", ".").stdout.partition("\n")[2]


def test_the_order_of_a_date_is_remembered():
    def days(*spellings):
        return pd.DataFrame({"day": spellings})

    model = NaiveBayes(tune=False).partial_fit(days("13/01/2024", "02/06/2024"), ["winter", "summer"])
    model.partial_fit(days("06/01/2024", "01/06/2024"), ["winter", "summer"])
    assert model.predict(days("06/01/2024", "01/06/2024")).tolist() == ["winter", "summer"]
    with pytest.raises(InputError, match="not in the order that the model was trained on"):
        model.predict(days("06/01/2024", "06/13/2024"))


def test_a_misnamed_key_is_refused():
    model = NaiveBayes().fit({"tenure": [1, 2, 30, 40], "plan": list("abab")}, [1, 1, 0, 0])
    with pytest.raises(InputError, match='Did you mean "tenure"'):
        model.predict([{"tenure_months": 3, "plan": "a"}])
    assert len(model.predict([{"customer": "Ada", "plan": "a"}])) == 1


@pytest.mark.parametrize("store", [lambda cells: cells.dictionary_encode(), lambda cells: cells.cast(pa.binary())])
def test_sentences_are_text_however_they_are_stored(store):
    cells, y = pa.array([f"it was {word} on day {day}" for day in range(30) for word in ("fine", "awful")]), [1, 0] * 30
    model = NaiveBayes().fit(pa.table({"review": store(cells), "stars": [3] * 60}), y)
    assert model.predict({"review": ["just awful", "so fine"], "stars": [3, 3]}).tolist() == [0, 1]


def test_whole_numbers_that_are_names_are_tried_as_categories(tmp_path):
    random = np.random.default_rng(0)
    merchants, risks = random.integers(3000, size=40_000), random.beta(1, 1, 3000)
    X, y = (
        pd.DataFrame({"merchant_id": merchants, "amount": random.random(40_000)}),
        random.random(40_000) < risks[merchants],
    )
    NaiveBayes().fit(X[:30_000], y[:30_000]).save(tmp_path / "model")
    named = X.assign(merchant_id="m" + X.merchant_id.astype(str))
    expected = NaiveBayes().fit(named[:30_000], y[:30_000]).score(named[30_000:], y[30_000:])
    model = naively.load(tmp_path / "model")
    assert model.score(X[30_000:], y[30_000:]) > expected - 0.01
    assert [item.column for item in model.explain(X[:1])[0].evidence].count("merchant_id") == 1
    assert "points to" in repr(model.inspect())


def test_a_row_counter_is_set_aside_in_a_textbook_table():
    with pytest.warns(Notice, match='"RID" looks like an id'):
        NaiveBayes(tune=False).fit({"RID": range(1, 15), "student": list("ynnyynynnyynyn")}, [0, 1] * 7)


def test_a_column_of_which_nothing_is_recognised_is_named(run):
    pd.DataFrame({"plan": ["free", "paid"] * 20, "size": 1, "label": [0, 1] * 20}).to_csv("rows.csv", index=False)
    run("train", "rows.csv")
    Path("new.csv").write_text("plan,size\nF,1\nP,1\n")
    assert run("predict", "rows.naively", "new.csv").stderr.startswith(
        'The model knows none of the values in column "plan"'
    )
    assert not run("predict", "rows.naively", "rows.csv").stderr
    with pytest.warns(Notice, match='"plan"'):
        naively.load("rows.naively").predict(pd.read_csv("new.csv"))


def test_a_target_of_ever_new_numbers_is_refused_in_any_format(run):
    frame = pd.DataFrame({"size": np.arange(3000) % 5, "label": np.arange(3000) % 2994})
    frame.to_parquet("rows.parquet")
    assert "2,994 different values" in run("train", "rows.parquet", fails=True).stderr


def test_many_classes_are_predicted_in_pieces(run):
    pd.DataFrame({"shop": [f"s{row % 4903}" for row in range(30_000)]}).assign(label=lambda f: f.shop).to_csv(
        "rows.csv", index=False
    )
    run("train", "rows.csv", "--no-tune")
    tracemalloc.start()
    answers = pd.read_csv(io.StringIO(run("predict", "rows.naively", "rows.csv", "--top", 1, "--keep", "shop").stdout))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(answers) == 30_000 and (answers.prediction == answers.shop).all() and peak < 600e6


@pytest.fixture(scope="module")
def scheduler():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("labels", [["1", "2"], ["1", "other"]])
def test_a_cluster_reads_files_as_one_machine_does(run, scheduler, labels):
    Path("a.csv").write_text("size,note,cost,label\n" + "1,,,1\n2,,,2\n" * 10)
    Path("b.csv").write_text("size,note,cost,label\n" + f"3,red,1.5,{labels[0]}\n4,blue,2.5,{labels[1]}\n" * 10)
    Path("c.csv").write_text("size,note,cost,label\n" + "5,7,3,1\n6,8,4,2\n" * 10)
    files = ["a.csv", "b.csv", "c.csv"]
    run("train", *files, "--no-tune", "-o", "alone")
    run("train", *files, "--no-tune", "-o", "together", "--scheduler", scheduler)
    assert naively.load("alone").classes_.tolist() == naively.load("together").classes_.tolist()
    assert_allclose(predicted(run, "together", *files), predicted(run, "alone", *files))


def test_dask_keeps_the_type_of_labels_and_waits_for_a_column_to_have_values():
    import dask
    import dask.dataframe as dd

    frame = pd.DataFrame(
        {"note": [None] * 10 + ["red", "blue"] * 5 + ["7", "8"] * 5, "y": np.array([0, 1] * 15, object)}
    )
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, npartitions=3)
    model, alone = naively.dask.fit(NaiveBayes(), lazy, "y"), NaiveBayes().fit(frame[["note"]], frame.y)
    assert model.classes_.tolist() == [0, 1]
    assert naively.dask.predict(model, lazy).compute().prediction.tolist() == alone.predict(frame).tolist()
