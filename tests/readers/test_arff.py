"""ARFF is read as Weka reads it. The expected rows are what Weka 3.6.14 made of the same text."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io.arff import loadarff

from naively.errors import InputError
from naively.readers import lines
from naively.readers.arff import WEIGHT
from naively.readers.formats import read_rows
from naively.readers.request import Request

HEADER = "@relation r\n@attribute a numeric\n@attribute b numeric % note\n@attribute y {p,q,NA,'x y'} % note\n@data\n"


@pytest.fixture
def read(tmp_path):
    def rows_of(text):
        (tmp_path / "data").write_text(text, "utf-8")
        pieces = read_rows(tmp_path / "data", Request())
        return [list(row.values()) for rows in pieces for row in rows.cells.to_pylist()]

    return rows_of


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("1,2,p % odd", ["1", "2", "p", ""]),
        ('1,2,"q"%odd, isn\'t it', ["1", "2", "q", ""]),
        ("1,2,p,", ["1", "2", "p", ""]),
        ("1\t2\tq", ["1", "2", "q", ""]),
        ("1 2 NA", ["1", "2", "NA", ""]),
        (",1,,2 , 'x y'", ["1", "2", "x y", ""]),
        ("?,?,p", ["", "", "p", ""]),
        ("1,2,p,{0.5}", ["1", "2", "p", "0.5"]),
        ("{1 4, 2 q}, {2}", ["0", "4", "q", "2"]),
        ("{0 1}{3} % odd", ["1", "0", "p", "3"]),
        ("{1,4,2,q}", ["0", "4", "q", ""]),
        ("{1 ?}", ["0", "", "p", ""]),
        ("{}", ["0", "0", "p", ""]),
    ],
)
def test_a_row(read, line, expected):
    assert read(f"{HEADER}% first\n\n{line}\r\n  % last") == [expected]


@pytest.mark.parametrize(
    "line",
    [
        "1,2,z",
        "1,x,p",
        "1,,p",
        "1,2,p,4",
        "{1 4, 2 q",
        "{5 1}",
        "{1}",
        "{1 1, 1 2}",
        "{x 1}",
        "1,2,'p",
        "{",
        "{2}, {2}",
    ],
)
def test_a_bad_row_is_named(read, line):
    with pytest.raises(InputError, match="line 7"):
        read(f"{HEADER}1,2,p\n{line}\n")


def test_quotes_escapes_and_dates(read):
    header = (
        "@RELATION 'a b'\n@attribute\t's t'\tSTRING\n@attribute y{a,b}\n@attribute d date \"dd/MM/yyyy'T'HH\"\n@DATA\n"
    )
    assert read(header + r"'it\'s 5% {x},\n\\',a,01/02/2020T07") == [
        ["it's 5% {x},\n\\", "a", "2020-02-01 07:00:00", ""]
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("@relation r\n@attribute a numeric\n1\n@data\n", "line 3"),
        ("@relation r\n@attribute a numeric\n@data 1\n2\n", "line 3"),
        ("@relation r\n@attribute a numeric\n", "no line that says @data"),
        ("@relation r\n@attribute my name numeric\n@data\n", "quotes around a name"),
        ("@relation r\n@attribute a numeric\n@attribute a real\n@data\n", '"a" more than once'),
        ("@relation r\n@attribute bag relational\n@attribute a real\n@end bag\n@data\n", "Flatten"),
    ],
)
def test_a_bad_header_is_named(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)


def test_declared_values_are_categories_and_weights_are_no_feature(tmp_path):
    (tmp_path / "data").write_text(HEADER)
    (rows,) = read_rows(tmp_path / "data", Request())
    assert rows.categories == ("y",)
    assert rows.asides == (WEIGHT,)


def test_a_rows_weight_counts_in_training(run):
    Path("data").write_text(HEADER + "1,2,p\n{1 4, 2 q}, {2.5}\n3,4,p,{0.5}\n5,6,?,{9}\n")
    priors = json.loads(run("train", "data", "--target", "y", "--no-tune", "--json").stdout)["priors"]
    assert [row["prior"] for row in priors] == pytest.approx([1.5 / 4, 2.5 / 4])
    assert len(run("predict", "data.naively", "data").stdout.splitlines()) == 1 + 4


def test_a_published_file_in_small_pieces_agrees_with_scipy(corpora, monkeypatch):
    monkeypatch.setattr(lines, "PIECE_SIZE", 999)
    path = corpora / "as-published/credit-g.arff"
    expected, _ = loadarff(path)
    pieces = list(read_rows(path, Request()))
    assert len(pieces) > 100
    for name in expected.dtype.names:
        found = np.array([cell for rows in pieces for cell in rows.cells[name].to_pylist()], expected[name].dtype)
        assert (found == expected[name]).all()


def test_a_declared_na_is_a_class(run, tmp_path):
    (tmp_path / "data").write_text(HEADER + "1,2,NA\n3,4,p\n5,6,?\n")
    assert "2 classes, from 2 rows" in run("train", "data", "--target", "y").stderr
