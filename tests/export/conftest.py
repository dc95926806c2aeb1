"""The real programs that run an export. Each takes a model and an Arrow table, and gives labels and probabilities."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import onnx
import psycopg
import pyarrow as pa
import pytest

# onnxruntime reads this as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

POSTGRES_TYPES = {"bool": "boolean", "int": "bigint", "double": "float8", "float": "real", "decimal": "numeric(9, 3)"}
POSTGRES_TYPES |= {"date": "date", "timestamp[us, tz": "timestamptz", "timestamp": "timestamp", "": "text"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def rows_of(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def in_duckdb(query, table, name):
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'Asia/Tokyo'")
        database.register("given", table).execute(f"CREATE TABLE {quoted(name)} AS FROM given")
        return database.execute(query).description, database.fetchall()


def in_sqlite(query, table, name):
    def stored(cell):
        return cell.isoformat() if hasattr(cell, "isoformat") else float(cell) if hasattr(cell, "as_tuple") else cell

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, table.column_names))})")
        insert = f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * table.num_columns)})"
        database.executemany(insert, (list(map(stored, row)) for row in rows_of(table)))
        return (cursor := database.execute(query)).description, cursor.fetchall()


@pytest.fixture(scope="session")
def in_postgres(lacking):
    """A server of its own, which listens only on a socket in a private folder."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    control = shutil.which("pg_ctl", path=os.pathsep.join(folders)) or lacking("PostgreSQL is not installed")
    # It refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def pg_ctl(*arguments):
            subprocess.run([control, "-s", "-D", f"{folder}/data", *arguments], user=user, cwd=folder, check=True)

        def run(query, table, name):
            with psycopg.connect(host=folder, user="test", dbname="postgres") as database:
                types = [next(own for start, own in POSTGRES_TYPES.items() if str(kind).startswith(start)) for kind in table.schema.types]  # fmt: skip
                columns = [f"{quoted(column)} {kind}" for column, kind in zip(table.column_names, types, strict=True)]
                database.execute(f"CREATE TEMPORARY TABLE {quoted(name)} ({', '.join(columns)})")
                with database.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                    for row in rows_of(table):
                        copy.write_row(row)
                return (cursor := database.execute(query)).description, cursor.fetchall()

        pg_ctl("initdb", "-o", "--no-sync -A trust -U test -E UTF8 --locale=C")
        pg_ctl("start", "-l", "log", "-o", f"-k {folder} -c listen_addresses= -c jit=off -c timezone=Asia/Tokyo")
        yield run
        pg_ctl("stop", "-m", "immediate")


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    """Its dialect, and what runs a query there over one table."""
    return request.param, runner_of(request)


def runner_of(request):
    if request.param == "postgres":
        return request.getfixturevalue("in_postgres")
    return in_duckdb if request.param == "duckdb" else in_sqlite


def as_input(column, kind):
    if kind == "tensor(string)":
        return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)[:, None]
    if pa.types.is_temporal(column.type):
        microseconds = column.cast(pa.timestamp("us")).cast(pa.int64()).cast(pa.float64(), safe=False)
        return microseconds.to_numpy()[:, None] / 1e6
    return column.cast(pa.float64()).to_numpy()[:, None]


@pytest.fixture
def session_of(tmp_path):
    def load(model):
        model.to_onnx(path := tmp_path / "model.onnx")
        onnx.checker.check_model(path, full_check=True)
        return onnxruntime.InferenceSession(path)

    return load


@pytest.fixture(params=["duckdb", "sqlite", "postgres", "onnx"])
def agrees(request, session_of):
    """Asserts that the export answers as the model does."""

    def answers(model, table):
        if request.param == "onnx":
            session = session_of(model)
            inputs = {one.name: as_input(table[one.name], one.type) for one in session.get_inputs()}
            return session.run(["label", "probabilities"], inputs)
        _, rows = runner_of(request)(model.to_sql("rows", request.param), table, "rows")
        return np.array([row[0] for row in rows]), np.array([row[1:] for row in rows], float)

    def check(model, rows):
        table = rows if isinstance(rows, pa.Table) else pa.Table.from_pandas(rows, preserve_index=False)
        labels, probabilities = answers(model, table)
        expected = model.predict_proba(table)
        np.testing.assert_allclose(probabilities, expected, rtol=0, atol=1e-9)
        # Rounding may break a tie either way.
        is_clear = (expected > expected.max(axis=1, keepdims=True) - 1e-9).sum(axis=1) == 1
        assert labels[is_clear].tolist() == model.predict(table)[is_clear].tolist()

    return check
