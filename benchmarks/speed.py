"""The default model where a user waits longest: on a new install, on a million rows, and on 10,000 columns."""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import pandas as pd
from sklearn.datasets import make_classification

import naively
from benchmarks.accuracy import speeds
from benchmarks.commands import EXAMPLES
from benchmarks.interfaces import SHAPES, bells
from benchmarks.measuring import NAIVELY, print_table, seconds
from naively import NaiveBayes


def starting(folder):
    """Python's own bytecode is there, as pip leaves it. Numba's cache is empty."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    environment |= {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}

    def run(*command):
        with tempfile.TemporaryDirectory() as kernels:
            subprocess.run(command, check=True, capture_output=True, env=environment | {"NUMBA_CACHE_DIR": kernels})

    model = f"{folder}/tickets.naively"
    train = seconds(lambda: run(NAIVELY, "train", EXAMPLES / "tickets.csv", "--target", "team", "-o", model))
    predict = seconds(lambda: run(NAIVELY, "predict", model, EXAMPLES / "new-tickets.csv"))
    peer = seconds(lambda: run(sys.executable, "-c", "import sklearn.naive_bayes"))
    for name, own in (("`train` and `predict`", train + predict), ("`predict`", predict)):
        yield (
            f"The README's {name} on a new install",
            f"{own:.2f} s",
            f"{own / peer:.2f} of `import sklearn.naive_bayes`",
        )
    bells_file = f"{folder}/bells.csv"
    X, y = bells(5000, 10, 3)
    pd.DataFrame(X).assign(label=y).to_csv(bells_file, index=False)
    start = time.perf_counter()
    run(NAIVELY, "train", bells_file, "-o", model)
    yield "The first `train` on a larger table, which compiles", f"{time.perf_counter() - start:.0f} s", ""


def million_rows():
    X, y = make_classification(1_000_000, 20, n_informative=10, random_state=0)
    frame = pd.DataFrame(X)
    for verb, ratio in zip(("Fit", "Predict"), speeds(frame, y, frame), strict=True):
        yield f"{verb} a million rows of 20 numbers", "", f"{ratio:.1f} times as fast as LightGBM"


def many_columns(folder):
    X, y = bells(*SHAPES["10,000 columns"])
    model, path = NaiveBayes().fit(X, y), f"{folder}/wide.naively"
    model.save(path)
    yield "Fit 500 rows of 10,000 columns", f"{seconds(lambda: NaiveBayes().fit(X, y)):.1f} s", ""
    yield "Load that model, and predict", f"{seconds(lambda: naively.load(path).predict(X[:1])):.1f} s", ""
    yield "Predict one more row", f"{1000 * seconds(lambda: model.predict(X[:1])):.2f} ms", ""


def main():
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Work", "Time", "Beside a peer"], [*starting(folder), *million_rows(), *many_columns(folder)])


if __name__ == "__main__":
    main()
