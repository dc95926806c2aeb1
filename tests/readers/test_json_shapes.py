"""Every usual shape of JSON gives the same table, and none needs memory in proportion to its rows."""

import gzip
import io
import json
import random
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest

from naively.columns import reading
from naively.errors import InputError
from naively.readers import json_shapes, json_text
from naively.readers.data_file import read_batches
from naively.readers.formats import read_rows
from naively.readers.request import Request


def records(frame):
    # With NaN for what is missing, as Python writes it.
    return frame.to_dict("records")


def lists(frame):
    return json.loads(frame.to_json(orient="values"))


SHAPES = {
    **{
        orient: lambda f, orient=orient: f.to_json(orient=orient) for orient in ("columns", "index", "split", "records")
    },
    "table": lambda f: f.to_json(orient="table", index=False),
    "columns of named rows": lambda f: f.rename(index="r{}".format).to_json(indent=1),
    "named rows": lambda f: f.rename(index="r{}".format).to_json(orient="index"),
    "columns with gaps": lambda f: json.dumps({name: f[name].dropna().to_dict() for name in f}),
    "lists of columns": lambda f: json.dumps(f.to_dict("list")),
    "wrapped": lambda f: json.dumps({"data": records(f)}, indent=2),
    "wrapped among others": lambda f: json.dumps(
        {"team": "all", "links": [{"to": 1}] * 99, "reply": {"n": 60, "docs": records(f)}, "next": None}
    ),
    "a header and rows": lambda f: json.dumps([list(f), *lists(f)]),
    "a list a line": lambda f: "\n".join(map(json.dumps, [list(f), *lists(f)])),
    "an object a line": lambda f: "\r\n\r\n".join(map(json.dumps, records(f))),
    "indented objects": lambda f: "".join(json.dumps(row, indent=2) for row in records(f)),
    "joined lists": lambda f: json.dumps(records(f[:9])) + "\n" + json.dumps(records(f[9:])),
}


@pytest.fixture
def frame(examples):
    frame = pd.read_csv(examples / "tickets.csv")
    frame.loc[0, "message"] += ' für "José" }, {\\'
    return frame


@pytest.fixture
def read(tmp_path):
    def rows_of(text, **request):
        (tmp_path / "data.json").write_text(text, "utf-8")
        return [row for rows in read_rows(tmp_path / "data.json", Request(**request)) for row in rows.cells.to_pylist()]

    return rows_of


@pytest.fixture
def small_window(monkeypatch):
    monkeypatch.setattr(json_text, "LONGEST_ROW", 700)
    monkeypatch.setattr(json_text, "RUN_CHARACTERS", 300)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_predicts_as_the_csv_does(run, frame, shape):
    frame.to_csv("clean", index=False)
    Path("other").write_text(SHAPES[shape](frame))
    answers = []
    for data in "clean", "other":
        assert "from 60 rows" in run("train", data, "--target", "team", "--no-tune").stderr
        answers.append(pd.read_csv(io.StringIO(run("predict", f"{data}.naively", data).stdout)))
    pd.testing.assert_frame_equal(*answers)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_larger_than_the_window(read, frame, shape, small_window):
    found = read(SHAPES[shape](frame), wanted=["team"])
    assert [row["message"] for row in found] == frame.message.fillna("").tolist()


def test_a_damaged_list_is_read_as_python_reads_it_or_refused(read, small_window):
    chance = random.Random(0)
    whole = json.dumps([{"a": f"text {row}", "b": "],}"} for row in range(80)], indent=1)
    for _ in range(300):
        at = chance.randrange(len(whole))
        text = whole[:at] + chance.choice(["", *',"]}[{ ']) + whole[chance.choice([at, at + 1, len(whole)]) :]
        try:
            expected = [row.get("a", "") for row in json.loads(text)]
        except ValueError:
            with pytest.raises(InputError):
                read(text)
        else:
            assert [row["a"] for row in read(text)] == expected


def test_a_long_list_on_one_line(read):
    rows = [{"text": "é" * 100, "y": str(row)} for row in range(45_000)]
    assert read(json.dumps(rows, ensure_ascii=False, separators=(",", ":"))) == rows


@pytest.mark.parametrize("indent", [None, 2])
def test_one_object_is_one_row_though_it_holds_a_list(read, indent):
    text = json.dumps({"text": "hello", "items": [{"n": 1}, {"n": 2}]}, indent=indent)
    assert [row["text"] for row in read(text, wanted=["text"])] == ["hello"]


def test_lists_that_are_not_read_are_counted_and_can_be_chosen(read):
    text = json.dumps({"test": [{"y": "a"}] * 2, "train": [{"y": "b"}] * 3})
    said = []
    assert read(text, wanted=["y"], tell=said.append) == [{"y": "b"}] * 3
    assert "test (2)" in said[0]
    assert read(text, sheet="test") == [{"y": "a"}] * 2


def test_numbers_stay_as_typed_and_lists_are_words(read):
    text = '[{"x": 1.10, "tags": ["a", 7], "deep": {"n": [1]}}, {"x": "n/a", "tags": true, "deep": null}]'
    assert read(text) == [
        {"x": "1.10", "tags": "a 7", "deep": '{"n": ["1"]}'},
        {"x": "n/a", "tags": "true", "deep": ""},
    ]


def test_bare_values_take_names(read):
    assert read('[[1, "a"], [2, "b"]]', names=["x", "y"]) == [{"x": "1", "y": "a"}, {"x": "2", "y": "b"}]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"y": 1}\n{"y": 2}\n{"y": }\n', "line 3 is not JSON"),
        ('[{"y": 1}, 2]', "row 2 is not a JSON object"),
        ('[["x", "y"], [1]]', "row 2 has 1 value"),
        ('{"x": [1, 2], "y": [1]}', "different lengths"),
        ('["one", "two"]', "not of objects"),
        ('// a comment\n{"y": 1}\n', "line 1 is not JSON"),
        ("[]", "empty"),
        ('{"data": []}', "empty"),
        pytest.param('{"y": ' * 5000, "too deeply", id="deep"),
        pytest.param('[{"y": "' + "x" * (9 << 20) + '"}]', "limit of 4 MB", id="long"),
        pytest.param(
            "\n".join(f'{{"k{row}": 1, "y": "a"}}' for row in range(10_000)), "different keys", id="rare keys"
        ),
        pytest.param(json.dumps([dict.fromkeys(range(10_001), 1)]), "limit of 10,000", id="wide"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)


def test_columns_too_large_to_hold_are_refused_with_the_cure(read, frame, monkeypatch):
    monkeypatch.setattr(json_shapes, "_MOST_CELLS_HELD", 100)
    with pytest.raises(InputError, match='orient="records"'):
        read(frame.to_json())


@pytest.mark.parametrize("wrapping", ["%s", '{"data": %s}'])
def test_a_compressed_list_is_never_held_whole(tmp_path, wrapping):
    text = wrapping % json.dumps([{"text": "word " * 1000}] * 20_000)
    (tmp_path / "data").write_bytes(gzip.compress(text.encode(), 1))
    tracemalloc.start()
    try:
        n_rows = sum(len(rows.numbers) for rows in read_rows(tmp_path / "data", Request(encoding="utf-8")))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert n_rows == 20_000
    assert peak < len(text) / 2


@pytest.mark.parametrize("shape", ["records", "columns", "split"])
@pytest.mark.parametrize("n_before", [0, 40_000], ids=["side by side", "far apart"])
def test_a_number_keeps_its_point_among_strings_with_commas(tmp_path, shape, n_before):
    numbers = [2] * n_before + [1.375] * (n_before + 1)
    pd.DataFrame({"x": [*numbers, "3,5"], "label": "a"}).to_json(tmp_path / "data.json", orient=shape)
    batches = read_batches(str(tmp_path / "data.json"), Request(["label"]))
    found = [value for batch in batches for value in reading.read(batch.table, ["x"], reading.Kind.NUMBER)[:, 0]]
    assert found == [*numbers, 3.5]


@pytest.mark.parametrize("shape", ["records", "columns", "split", "index"])
def test_several_labels_are_a_list(run, shape):
    pd.DataFrame({"x": list("pqrst"), "label": ["a", ["b"], [], None, ["a b", 2]]}).to_json("many.json", orient=shape)
    pd.DataFrame({"x": list("pq"), "label": [["a"], ["b"]]}).to_json("one.json", orient=shape)
    assert "4 labels" in run("train", "many.json").stderr
    assert "2 classes" in run("train", "one.json").stderr
    found = run("predict", "one.naively", "many.json", "--keep", "label", "--format", "jsonl").stdout
    assert [json.loads(line)["label"] for line in found.splitlines()] == [["a"], ["b"], None, None, ["a b", "2"]]
