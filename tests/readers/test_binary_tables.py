"""Parquet's rarer types, Arrow's files and SQLite are read; other known formats are named."""

import datetime
import gzip
import io
import pickle
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from naively.columns.reading import Kind, read
from naively.readers.data_file import read_batches
from naively.readers.formats import read_rows
from naively.readers.request import Request


@pytest.fixture
def frame(examples):
    return pd.read_csv(examples / "tickets.csv")


def database(path, **tables):
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in tables.items():
            frame.to_sql(name, connection, index=False)


SAVINGS = {
    "Feather": lambda f: f.to_feather("other", chunksize=7),
    "Polars' file": lambda f: pl.from_pandas(f).write_ipc("other", compression="zstd"),
    "Polars' stream": lambda f: pl.from_pandas(f).write_ipc_stream("other"),
    "SQLite": lambda f: database("other", notes=f[["id"]], tickets=f),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_it_predicts_as_the_csv_does(run, frame, saving):
    frame.to_csv("clean", index=False)
    SAVINGS[saving](frame)
    answers = []
    for data in "clean", "other":
        run("train", data, "--target", "team", "--no-tune")
        answers.append(pd.read_csv(io.StringIO(run("predict", f"{data}.naively", data).stdout)))
    pd.testing.assert_frame_equal(*answers)


@pytest.mark.parametrize("saving", SAVINGS)
def test_cut_short_or_compressed_it_gets_a_message(run, frame, saving):
    SAVINGS[saving](frame)
    whole = Path("other").read_bytes()
    Path("cut").write_bytes(whole[: len(whole) // 2])
    Path("packed").write_bytes(gzip.compress(whole))
    assert "Error: " in run("train", "cut", "--target", "team", fails=True).stderr
    assert "Unpack it" in run("train", "packed", "--target", "team", fails=True).stderr


@pytest.mark.parametrize("saving", ["SQLite", "JSON", "JSON columns", "ARFF"])
def test_a_number_keeps_its_point_beside_text_with_commas(tmp_path, saving):
    path = tmp_path / "data"
    frame = pd.DataFrame({"size": ["3,5", "4,25"], "x": [1.375, 2.125]})
    if saving == "SQLite":
        database(path, rows=frame)
    elif saving == "ARFF":
        path.write_text("@relation r\n@attribute size string\n@attribute x real\n@data\n'3,5',1.375\n'4,25',2.125\n")
    else:
        frame.to_json(path, orient="records" if saving == "JSON" else "columns")
    (batch,) = read_batches(str(path), Request())
    assert read(batch.table, ["x"], Kind.NUMBER)[:, 0].tolist() == [1.375, 2.125]


def test_uuids_and_bytes_of_fixed_size(run):
    ids = [uuid.UUID(int=row * 2**100 + 255) for row in range(60)]
    columns = {
        "id": pa.array([own.bytes for own in ids], pa.uuid()),
        "code": pa.array([b"US", b"\xff\0", None] * 20, pa.binary(2)),
        "label": ["a", "b", "c"] * 20,
    }
    pq.write_table(pa.table(columns), "data")
    assert '"id" looks like an id' in run("train", "data").stderr
    found = pd.read_csv(io.StringIO(run("predict", "data.naively", "data", "--keep", "id", "--keep", "code").stdout))
    assert found.id.tolist() == list(map(str, ids))
    assert found.code[:2].tolist() == ["US", "ff00"]
    assert found.prediction[:2].tolist() == ["a", "b"]


def test_int96_dates_beyond_the_range_of_nanoseconds(run):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), datetime.datetime(2020, 1, 8, 10)] * 9
    pq.write_table(pa.table({"until": dates, "label": list("abc") * 9}), "data", use_deprecated_int96_timestamps=True)
    assert next(read_rows(Path("data"), Request())).cells["until"].to_pylist() == dates
    assert "from 27 rows" in run("train", "data").stderr


def test_a_database_is_left_as_it_was_and_its_names_stay_names(run, frame):
    path, table = Path("a?mode=rw#%41.db"), 'x"; DROP TABLE "first'
    database(path, **{"first": frame, table: frame[:20]})
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE VIEW broken AS SELECT * FROM gone")
        connection.execute("CREATE VIEW few AS SELECT plan, team, x'ff' AS blob FROM first LIMIT 9")
    before = path.read_bytes()
    train = "train", path, "--target", "team", "-o", "model"
    assert '4 tables, and "first" was read' in run(*train).stderr
    assert "from 20 rows" in run(*train, "--sheet", table).stderr
    assert "from 9 rows" in run(*train, "--sheet", "few").stderr
    assert 'Did you mean "first"?' in run(*train, "--sheet", "frist", fails=True).stderr
    assert "no such table" in run(*train, "--sheet", "broken", fails=True).stderr
    assert path.read_bytes() == before


def starting(content):
    return lambda _: Path("data").write_bytes(content + bytes(200))


FOREIGN = [
    ("Stata", lambda f: f.to_stata("data", version=114)),
    ("Stata", lambda f: f.to_stata("data", version=118, compression="gzip")),
    ("SPSS", starting(b"$FL2@(#) SPSS DATA FILE")),
    ("SPSS", starting(b"$FL3@(#) SPSS DATA FILE")),
    ("SAS", starting(bytes(12) + bytes.fromhex("c2ea8160b31411cf"))),
    ("SAS", starting(b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!")),
    ("an R data", lambda _: Path("data").write_bytes(gzip.compress(b"RDX3\nX\n\0\0\0\3"))),
    ("ORC", lambda f: f.to_orc("data")),
    ("Avro", lambda f: pl.from_pandas(f).write_avro("data")),
    ("pickle", lambda f: Path("data").write_bytes(pickle.dumps(f))),
    ("NumPy", lambda _: (np.save("data.npy", np.eye(3)), Path("data.npy").rename("data"))),
    ("HTML", lambda f: f.to_html("data")),
    ("XML", lambda f: f.to_xml("data", parser="etree")),
    ("OFX", starting(b"OFXHEADER:100\nDATA:OFXSGML\n")),
    ("PDF", starting(b"%PDF-1.7\n")),
]


@pytest.mark.parametrize(("name", "save"), FOREIGN, ids=[name for name, _ in FOREIGN])
def test_a_known_format_is_named(run, frame, name, save):
    save(frame)
    said = run("train", "data", "--target", "team", fails=True).stderr
    assert name in said and "does not read" in said and "--encoding" not in said


@pytest.mark.parametrize("first", ["PAR1", "FEA1", "ARROW1", "ORCID", "[id]", "1:2"])
def test_a_header_that_starts_like_another_format(run, first):
    Path("data").write_text(f"{first},label\nx,a\ny,b\n")
    assert "from 2 rows" in run("train", "data").stderr


@pytest.mark.parametrize("form", ["csv", "jsonl"])
@pytest.mark.parametrize(
    "hold",
    [
        pa.array,
        lambda cells: pa.array(cells, pa.large_binary()),
        lambda cells: pa.array(cells).dictionary_encode(),
        lambda cells: pa.array([[cell] for cell in cells]),
    ],
)
def test_kept_bytes_are_text_or_hexadecimal(run, hold, form):
    cells = hold([b"\xff\xfe\x01", b"plain\twords", None])
    pq.write_table(pa.table({"x": [1, 2, 4], "blob": cells, "label": list("aba")}), "data")
    run("train", "data", "--column", "blob=ignore")
    first, second, _ = run("predict", "data.naively", "data", "--keep", "blob", "--format", form).stdout.splitlines()[
        -3:
    ]
    assert "fffe01" in first and "plain" in second and "b'" not in second
