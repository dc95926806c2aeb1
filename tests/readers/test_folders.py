"""A folder of tables is one table, and a folder of documents by class is still that."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from naively.columns.reading import Kind, read
from naively.readers.data_file import read_batches
from naively.readers.request import Request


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
    assert "2.csv, which has column(s)" in said and '"z"' in said


@pytest.mark.parametrize("content", ["x,y\n1,a\n2,b\n3,b,c,d\n", "y\nb\n"])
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
