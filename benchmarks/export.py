"""How fast a model of adult scores once it is exported."""

import os
import tempfile
import time

import duckdb
import numpy as np
import pandas as pd

from benchmarks.corpora import data_folder
from benchmarks.measuring import print_table, seconds
from naively import NaiveBayes

# onnxruntime reads this as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

MILLION, SINGLE_ROWS = 1_000_000, 1000


def wall_and_cpu(work):
    wall, start = seconds(work), time.process_time()
    work()
    return wall, time.process_time() - start


def in_duckdb(model, X):
    database, query = duckdb.connect(), model.to_sql("adult")
    database.register("drawn", X.sample(MILLION, replace=True, random_state=0))
    database.execute("CREATE TABLE adult AS FROM drawn")
    return wall_and_cpu(lambda: database.execute(f"CREATE OR REPLACE TABLE scored AS {query}"))


def in_onnxruntime(model, X):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        model.to_onnx(f"{folder}/adult.onnx")
        session = onnxruntime.InferenceSession(f"{folder}/adult.onnx", options)
    columns = {
        one.name: X[[one.name]].fillna("").to_numpy(object) if one.type == "tensor(string)" else X[[one.name]].to_numpy(np.float64)
        for one in session.get_inputs()
    }  # fmt: skip
    rows = [{name: column[row : row + 1] for name, column in columns.items()} for row in range(SINGLE_ROWS)]
    return [total / SINGLE_ROWS for total in wall_and_cpu(lambda: [session.run(None, row) for row in rows])]


def main():
    X = pd.read_parquet(data_folder() / "tables" / "adult.parquet").drop(columns="fold")
    y = X.pop("label")
    model = NaiveBayes().fit(X, y)
    print_table(
        ["Job", "Wall time", "CPU time", "Goal"],
        [
            ["DuckDB, a million rows", *(f"{one:.2f} s" for one in in_duckdb(model, X)), "5 s"],
            ["onnxruntime, one row", *(f"{one * 1e6:.0f} µs" for one in in_onnxruntime(model, X)), "200 µs"],
        ],
    )


if __name__ == "__main__":
    main()
