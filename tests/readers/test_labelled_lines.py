"""The files of fastText and LIBSVM."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file

from naively.readers import lines
from naively.readers.formats import read_rows
from naively.readers.request import Request


def table_of(text):
    Path("data").write_text(text, "utf-8")
    return pa.concat_tables(rows.cells for rows in read_rows(Path("data"), Request()))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_fasttext_label_may_stand_anywhere():
    found = table_of('__label__a one, "two\n\nthree\t__label__é\r\nmy__label__x\n__label__a __label__a four')
    assert found.to_pydict() == {"text": ['one, "two', "three", "my__label__x", "four"], "label": ["a", "é", None, "a"]}


def test_fasttext_from_training_to_judging(run):
    Path("data").write_bytes(gzip.compress(b"__label__fruit apple, pear\n__label__tools a saw\nno label\n"))
    assert "1 row(s) with no label" in run("train", "data").stderr
    run("evaluate", "data.naively", "data")
    found = run("predict", "data.naively", "-", stdin="__label__fruit saw\npear\n").stdout
    assert [line.split(",")[0] for line in found.split()[1:]] == ["tools", "fruit"]


def test_a_table_of_fasttext_labels_is_a_table():
    assert table_of("y\tsays\n__label__a\tone\n").column_names == ["y", "says"]


@pytest.mark.parametrize("text", ["__label__1 one\n__label__2 __label__3 two\n", "1 1:1\n2,3 1:2\n"])
def test_several_labels_are_a_list(run, text):
    assert table_of(text)["label"].to_pylist() == [["1"], ["2", "3"]]
    assert "3 labels" in run("train", "data").stderr


@pytest.mark.parametrize("options", [{}, {"zero_based": False}, {"comment": "1 2:3", "query_id": np.arange(99)}])
def test_libsvm_as_scikit_learn_writes_it(monkeypatch, options):
    monkeypatch.setattr(lines, "PIECE_SIZE", 200)
    chance = np.random.default_rng(0)
    X = chance.normal(size=(99, 6)) * 10.0 ** chance.integers(-9, 9, (99, 6)) * (chance.random((99, 6)) < 0.3)
    X[0] = 0
    y = chance.choice([-1, 1], 99)
    dump_svmlight_file(X, y, "written", **options)
    found = table_of(Path("written").read_text()).to_pandas()
    assert found.pop("label").astype(int).tolist() == y.tolist()
    np.testing.assert_allclose(found, X, rtol=1e-14)


def test_features_that_a_file_never_mentions_are_zero(run):
    Path("data").write_text("+1 1:5 3:1 # one\n1.0 1:6 3:2 1200:1\n-1 2:5\n-1 2:6\n")
    run("train", "data", "--no-tune")
    found = run("predict", "data.naively", "-", stdin="0 2:5\n").stdout.split()
    assert found[0] == "prediction,p_-1,p_1"
    assert found[1].startswith("-1,")


@pytest.mark.parametrize(
    ("line", "said"),
    [("1 2:x", "line 2"), ("1 2", "line 2"), ("1 2:1 2:3", "line 2"), ("1 99999999999:1", "load_svmlight_file")],
)
def test_what_libsvm_cannot_give_is_named(run, line, said):
    Path("data").write_text(f"1 1:1\n{line}\n")
    assert said in run("train", "data", fails=True).stderr
