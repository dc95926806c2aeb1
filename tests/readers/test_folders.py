"""A folder of tables is one table, and a folder of documents by class is still that."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from naively.columns.reading import Kind, read
from naively.model.model import Model
from naively.model.settings import Settings
from naively.readers.data_file import read_batches
from naively.readers.request import Request
from naively.workflows.judging import learn_files


@pytest.fixture
def frame(examples):
    frame = pd.read_csv(examples / "tickets.csv")
    return frame.assign(year=2023 + frame.id % 2, place=["a/b=c", "São Paulo", None] * 20)


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def halves(save):
    def save_both(frame):
        Path("lake/more").mkdir(parents=True)
        save(frame[:30], "lake/one")
        save(frame[30:].iloc[:, ::-1], "lake/more/two")

    return save_both


def csv_by_year(frame):
    write(
        {
            f"lake/year={year}/part-00000": rows.drop(columns="year").to_csv(index=False)
            for year, rows in frame.groupby("year")
        }
    )


LAKES = {
    "Arrow's partitions": lambda f: f.to_parquet("lake", partition_cols=["year", "place"]),
    "partitions by the label": lambda f: f.to_parquet("lake", partition_cols=["team"]),
    "Polars' partitions": lambda f: pl.from_pandas(f).write_parquet("lake", partition_by=["year", "place"]),
    "partitions of CSV": csv_by_year,
    "Parquet with no suffix": halves(lambda f, name: f.to_parquet(name)),
    "CSV": halves(lambda f, name: f.to_csv(f"{name}.CSV", index=False)),
    "gzipped JSON Lines": halves(lambda f, name: f.to_json(f"{name}.jsonl.gz", orient="records", lines=True)),
    "Excel": halves(lambda f, name: f.to_excel(f"{name}.xlsx", index=False)),
}


@pytest.mark.parametrize("lake", LAKES)
def test_a_folder_of_tables_predicts_as_the_one_table_does(run, frame, lake):
    frame.to_csv("clean", index=False)
    LAKES[lake](frame)
    write({"lake/_SUCCESS": "", "lake/.one.crc": "x", "lake/_temporary/0/part-00000.csv": "cut", "lake/part-00009": ""})
    answers = []
    for data in "clean", "lake":
        assert (
            "from 60 rows"
            in run("train", data, "--target", "team", "--no-tune", "--column", "message=multinomial").stderr
        )
        found = run("predict", f"{data}.naively", data, "--keep", "id", "--keep", "place").stdout
        answers.append(pd.read_csv(io.StringIO(found), index_col="id").sort_index())
    pd.testing.assert_frame_equal(*answers)


def test_what_is_left_out_is_said(run):
    write({"d/1.csv": "x,y\n1,a\n", "d/2.csv": "x,z,y\n2,3,b\n", "d/README.md": "Hi", "d/info.json": '{"rows": 2}'})
    said = run("train", "d", "--target", "y").stderr
    assert "2 file(s)" in said and '"README.md", "info.json"' in said
    assert 'Not every file has "z"' in said and "1.csv" in said


SAVERS = {
    "csv": lambda rows, name: rows.to_csv(name, index=False),
    "parquet": lambda rows, name: rows.to_parquet(name, index=False),
    "jsonl": lambda rows, name: rows.to_json(name, orient="records", lines=True),
}


@pytest.mark.parametrize("data", ["d", "d/*"])
@pytest.mark.parametrize("suffix", SAVERS)
def test_a_column_that_only_some_files_have_is_learned_with_gaps(run, frame, suffix, data):
    Path("d").mkdir()
    lacks = [["spend", "plan"], [], ["plan"]]
    parts = [frame[20 * at :][:20].drop(columns=names) for at, names in enumerate(lacks)]
    for at, part in enumerate(parts):
        SAVERS[suffix](part, f"d/{at}.{suffix}")
    pd.concat(parts).to_csv("clean", index=False)

    def answers(source):
        run("train", source, "--target", "team", "-o", "m")
        judged = json.loads(run("evaluate", source, "--target", "team", "--no-tune", "--json").stdout)
        return pd.read_csv(io.StringIO(run("predict", "m", source).stdout)).assign(loss=judged["log_loss"])

    pd.testing.assert_frame_equal(answers(data), answers("clean"))


@pytest.mark.parametrize("tune", [False, True])
def test_a_column_that_starts_in_a_later_batch_is_learned(tmp_path, tune):
    write({tmp_path / "d/1.csv": "x,y\n" + "1,a\n2,b\n" * 30, tmp_path / "d/2.csv": "x,z,c,y\n1,5,p,a\n2,7,q,b\n"})
    model, request = Model(Settings.of(tune=tune), target="y"), Request(batch_bytes=1)
    learn_files(model, [str(tmp_path / "d")], request, None)
    assert model.schema.needed == ["x", "z", "c"]


def test_a_column_that_may_have_been_renamed_is_not_taken_for_gaps(run):
    write({"d/1.csv": "x,amount,y\n1,5,a\n2,7,b\n", "d/2.csv": "x,amout,y\n1,5,a\n", "3.csv": "x,Betrag\n1,5\n"})
    assert 'Did you mean "amout"?' in run("train", "d", "--target", "y", fails=True).stderr
    run("train", "d/1.csv", "--target", "y")
    assert '3.csv has no column "amount"' in run("predict", "1.naively", "d/1.csv", "3.csv", fails=True).stderr


def test_a_partition_may_start_in_a_later_file(tmp_path):
    write({tmp_path / "1.csv": "x,y\n1,a\n", tmp_path / "year=2024/2.csv": "x,y\n2,b\n"})
    (batch,) = read_batches(str(tmp_path), Request())
    assert batch.table.column("year").to_pylist() == [None, "2024"]


def test_a_feature_that_a_libsvm_file_never_mentions_is_zero(tmp_path):
    write({tmp_path / "1.svm": "0 1:2\n1 1:3\n", tmp_path / "2.svm": "1 1:1 2:4\n"})
    (batch,) = read_batches(str(tmp_path), Request())
    assert batch.raw["f2"].to_pylist() == [0, 0, 4]


@pytest.mark.parametrize("content", ["x,y\n1,a\n2,b\n3,b,c,d\n", "x\n3\n"])
def test_a_fault_names_its_file(run, content):
    write({"d/1.csv": "x,y\n1,a\n2,b\n", "d/2.csv": content})
    assert "2.csv" in run("train", "d", "--target", "y", fails=True).stderr.splitlines()[-1]


@pytest.mark.parametrize("data", ["d", "d/*.csv"])
def test_small_files_settle_a_kind_together(run, data):
    write({"d/1.csv": "x,y\n1,a\n2,b\n", "d/2.csv": "x,y\nred,a\nblue,b\n"})
    assert "category" in run("train", data, "--target", "y").stdout


def test_a_cell_among_small_files_is_named_by_its_own_file_and_row(run):
    write({f"d/{n}.csv": f"x,y\n{n}.5,\n{n}.25,a\n{'slip' if n == 17 else n},b\n" for n in range(30)})
    assert '17.csv, column "x", row 4: "slip"' in run("train", "d", "--target", "y", fails=True).stderr


def test_small_files_keep_their_own_decimal_marks(tmp_path):
    for name, cells in enumerate([["1,5", "1,375"], ["2.5", "2.375"], ["3"], ["4,5"]]):
        (tmp_path / f"{name}.csv").write_text("x;y\n" + "".join(f"{cell};a\n" for cell in cells))
    found = [read(batch.table, ["x"], Kind.NUMBER)[:, 0] for batch in read_batches(str(tmp_path), Request())]
    assert np.concatenate(found).tolist() == [1.5, 1.375, 2.5, 2.375, 3, 4.5]


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("save", [pd.DataFrame.to_feather, pd.DataFrame.to_parquet])
def test_small_files_may_have_categories_of_their_own(tmp_path, save, is_ordered):
    values = [f"v{n}" for n in range(300)]
    for part in range(3):
        save(pd.DataFrame({"x": pd.Categorical(values[100 * part :][:100], ordered=is_ordered)}), tmp_path / str(part))
    (batch,) = read_batches(str(tmp_path), Request())
    assert batch.raw["x"].to_pylist() == values


def test_a_document_of_ascii_is_read_as_it_stands(tmp_path):
    (tmp_path / "1.txt").write_text("Car+Bus-Pass")
    (batch,) = read_batches(str(tmp_path), Request())
    assert batch.raw["text"].to_pylist() == ["Car+Bus-Pass"]


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_a_table_with_a_log_of_deletions_is_refused(run, frame, log):
    write({f"lake/{log}": "{}"})
    frame.to_parquet("lake/0.parquet")
    assert "deleted" in run("train", "lake", "--target", "team", fails=True).stderr


@pytest.mark.parametrize("suffix", ["txt", "csv", "json"])
def test_documents_by_class_may_look_like_tables(run, suffix):
    words = {"fruit": "apple pear", "_tools": "hammer saw", "subscriptions": "monthly fee", "a=b": "left right"}
    write({f"docs/{label}/1.{suffix}": json.dumps({"says": text}) for label, text in words.items()})
    assert "from 4 rows" in run("train", "docs").stderr
    found = pd.read_csv(io.StringIO(run("predict", "docs.naively", "docs", "--keep", "label").stdout))
    assert found.prediction.tolist() == found.label.tolist() == sorted(words)


def test_a_table_among_documents_does_not_hide_them(run):
    write({"docs/a/1.txt": "one", "docs/b/1.txt": "two", "docs/b/courier.txt": "three", "docs/list.csv": "label\nc\n"})
    said = run("train", "docs").stderr
    assert "from 2 rows" in said and "1 row(s) with no label" in said and "courier.txt" in said


def test_tables_of_text_and_label_are_not_taken_for_documents(run):
    write({f"d/{year}/1.csv": "text,label\nan apple a day,a\nthe old rusty saw,b\n" for year in (2023, 2024)})
    assert "from 4 rows" in run("train", "d").stderr
    assert len(run("predict", "d.naively", "d").stdout.splitlines()) == 1 + 4


def test_small_files_with_categories_and_unlabelled_rows_train_and_validate(run):
    write({f"d/{n}.csv": "colour,y\nred,a\nBlue,b\nblue,\nred,a\nblue,b\n" for n in range(5)})
    assert "from 20 rows" in run("train", "d", "--target", "y").stderr
    assert json.loads(run("evaluate", "d", "--target", "y", "--json").stdout)["accuracy"] == 1
